//! A growable array.
#![allow(unsafe_code)]

use crate::{Memory, NoRoom};
use core::alloc::Layout;
use core::cell::Cell;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

const FIRST_CAPACITY: usize = 8;

/// A growable array in a [`Memory`]. Dropping it leaks its items.
pub struct Table<T> {
    items: NonNull<T>,
    /// This many of them are initialised.
    length: usize,
    capacity: usize,
}

impl<T: Copy> Default for Table<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Table<T> {
    /// An empty one, which has no memory.
    pub const fn new() -> Self {
        Self { items: NonNull::dangling(), length: 0, capacity: 0 }
    }

    /// Changes nothing if there is no room.
    #[inline]
    pub fn push(&mut self, memory: &mut impl Memory, item: T) -> Result<(), NoRoom> {
        self.make_room(memory)?;
        // SAFETY: `length < capacity`.
        unsafe { self.items.add(self.length).write(item) };
        self.length += 1;
        Ok(())
    }

    /// Sees to it that the next push cannot fail.
    #[inline]
    pub fn make_room(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        if self.length == self.capacity { self.grow(memory) } else { Ok(()) }
    }

    /// Removes the last item.
    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.length -= 1;
        Some(last)
    }

    /// Keeps at most `length` items.
    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    /// Empties it, and gives its memory back.
    pub fn release(&mut self, memory: &mut impl Memory) {
        let Self { items, capacity, .. } = core::mem::take(self);
        if let (1.., Ok(layout)) = (capacity, Layout::array::<T>(capacity)) {
            // SAFETY: the block was allocated with this layout, and nothing points to it.
            unsafe { memory.release(items.cast(), layout) };
        }
    }

    #[cold]
    fn grow(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        let layout = |capacity| Layout::array::<T>(capacity).map_err(|_| NoRoom);
        let capacity = FIRST_CAPACITY.max(2 * self.capacity);
        let old_layout = layout(self.capacity)?;
        let items = memory.allocate(layout(capacity)?)?.cast::<T>();
        if self.capacity != 0 {
            // SAFETY: the new block is larger, and the old one was allocated with this layout.
            unsafe {
                items.copy_from_nonoverlapping(self.items, self.length);
                memory.release(self.items.cast(), old_layout);
            }
        }
        (self.items, self.capacity) = (items, capacity);
        Ok(())
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: the type's invariant.
        unsafe { core::slice::from_raw_parts(self.items.as_ptr(), self.length) }
    }
}

impl<T> DerefMut for Table<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the type's invariant.
        unsafe { core::slice::from_raw_parts_mut(self.items.as_ptr(), self.length) }
    }
}

/// A table in a record that is shared.
pub struct TableCell<T>(Cell<Table<T>>);

impl<T: Copy> TableCell<T> {
    pub const fn new() -> Self {
        Self(Cell::new(Table::new()))
    }

    /// Leaves an empty table's memory unwritten, which counts in a walk over a million records.
    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(T)) {
        // SAFETY: no reference into the cell ever exists.
        if unsafe { (*self.0.as_ptr()).length } != 0 {
            self.lend(|items| items.iter().for_each(|&item| visit(item)));
        }
    }

    /// As [`Table::release`], but it writes nothing if the table has no memory.
    #[inline(always)]
    pub fn release(&self, memory: &mut impl Memory) {
        // SAFETY: no reference into the cell ever exists.
        if unsafe { (*self.0.as_ptr()).capacity } != 0 {
            self.0.replace(Table::new()).release(memory);
        }
    }

    /// The cell is empty while `work` runs.
    #[inline(always)]
    pub fn lend<R>(&self, work: impl FnOnce(&mut Table<T>) -> R) -> R {
        let mut table = self.0.replace(Table::new());
        let result = work(&mut table);
        self.0.set(table);
        result
    }
}
