//! A vector in a record that is shared.
#![allow(unsafe_code)]

use core::cell::Cell;
use cowrt_collections::{Allocator, NoRoom, Vector};

pub struct VectorCell<T>(Cell<Vector<T>>);

impl<T: Copy> VectorCell<T> {
    pub const fn new() -> Self {
        Self(Cell::new(Vector::new()))
    }

    /// Unlike [`lend`](Self::lend), it moves nothing. So `work` is only ever a step on the vector itself.
    #[inline(always)]
    fn in_place<R>(&self, work: impl FnOnce(&mut Vector<T>) -> R) -> R {
        // SAFETY: no other reference into the cell exists, and no `work` here can reach the cell.
        work(unsafe { &mut *self.0.as_ptr() })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.in_place(|items| items.len())
    }

    /// It writes nothing if the vector is empty, which matters in a walk over a million records.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(T)) {
        if self.len() != 0 {
            self.lend(|items| items.iter().for_each(|&item| visit(item)));
        }
    }

    /// As [`Vector::release`], but it writes nothing if the vector has no memory.
    #[inline(always)]
    pub fn release(&self, memory: &mut impl Allocator) {
        if self.in_place(|items| items.capacity()) != 0 {
            self.0.take().release(memory);
        }
    }

    #[inline(always)]
    pub fn last(&self) -> Option<T> {
        self.in_place(|items| items.last().copied())
    }

    #[inline(always)]
    pub fn set_last(&self, item: T) {
        self.in_place(|items| items.last_mut().map(|last| *last = item));
    }

    /// Adds an item, and returns its index.
    #[inline(always)]
    pub fn push(&self, memory: &mut impl Allocator, item: T) -> Result<usize, NoRoom> {
        self.in_place(|items| items.push(memory, item).map(|()| items.len() - 1))
    }

    #[inline(always)]
    pub fn truncate(&self, length: usize) {
        self.in_place(|items| items.truncate(length));
    }

    /// The cell is empty while `work` runs.
    #[inline(always)]
    pub fn lend<R>(&self, work: impl FnOnce(&mut Vector<T>) -> R) -> R {
        let mut vector = self.0.take();
        let result = work(&mut vector);
        self.0.set(vector);
        result
    }
}
