//! A vector in a record that is shared.
#![allow(unsafe_code)]

use core::cell::Cell;
use cowrt_collections::{Allocator, NoRoom, Vector};

pub struct VectorCell<T>(Cell<Vector<T>>);

impl<T: Copy> VectorCell<T> {
    pub const fn new() -> Self {
        Self(Cell::new(Vector::new()))
    }

    /// It writes nothing if the vector is empty, which matters in a walk over a million records.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(T)) {
        // SAFETY: no other reference into the cell exists, and this one ends at once.
        if !unsafe { &*self.0.as_ptr() }.is_empty() {
            self.lend(|items| items.iter().for_each(|&item| visit(item)));
        }
    }

    /// As [`Vector::release`], but it writes nothing if the vector has no memory.
    #[inline(always)]
    pub fn release(&self, memory: &mut impl Allocator) {
        // SAFETY: no other reference into the cell exists, and this one ends at once.
        if unsafe { &*self.0.as_ptr() }.capacity() != 0 {
            self.0.take().release(memory);
        }
    }

    #[inline(always)]
    pub fn last(&self) -> Option<T> {
        // SAFETY: no other reference into the cell exists, and this one ends at once.
        unsafe { &*self.0.as_ptr() }.last().copied()
    }

    /// Adds an item, and returns its index.
    #[inline(always)]
    pub fn push(&self, memory: &mut impl Allocator, item: T) -> Result<usize, NoRoom> {
        // SAFETY: no other reference into the cell exists, and the allocator knows nothing of the cell.
        let items = unsafe { &mut *self.0.as_ptr() };
        items.push(memory, item).map(|()| items.len() - 1)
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
