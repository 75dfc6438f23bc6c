//! A vector in the runtime's own memory, which is not scanned: addresses in it keep nothing alive.

use crate::state;
use core::alloc::Layout;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use cowrt_sched::{Memory, NoRoom};

const LEAST_CAPACITY: usize = 16;

/// It has no destructor: [`clear`](Self::clear) releases its memory.
pub struct Table<T> {
    start: NonNull<T>,
    length: usize,
    capacity: usize,
}

impl<T: Copy> Table<T> {
    pub const EMPTY: Self = Self { start: NonNull::dangling(), length: 0, capacity: 0 };

    #[inline]
    pub fn push(&mut self, item: T) -> Result<(), NoRoom> {
        if self.length == self.capacity {
            self.resize((2 * self.capacity).max(LEAST_CAPACITY))?;
        }
        // SAFETY: there is room.
        unsafe { self.start.add(self.length).write(item) };
        self.length += 1;
        Ok(())
    }

    pub fn truncate(&mut self, length: usize) {
        self.length = self.length.min(length);
    }

    pub fn swap_remove(&mut self, index: usize) -> T {
        let last = self[self.length - 1];
        let item = core::mem::replace(&mut self[index], last);
        self.length -= 1;
        item
    }

    /// Gives back memory, if most of it is unused.
    pub fn shrink(&mut self) {
        if self.length < self.capacity / 8 {
            _ = self.resize((4 * self.length).max(LEAST_CAPACITY));
        }
    }

    pub fn clear(&mut self) {
        if let (1.., Ok(layout)) = (self.capacity, Layout::array::<T>(self.capacity)) {
            // SAFETY: `resize` allocated it so.
            state::with(|runtime| unsafe { runtime.heap.release(self.start.cast(), layout) });
        }
        *self = Self::EMPTY;
    }

    #[cold]
    fn resize(&mut self, capacity: usize) -> Result<(), NoRoom> {
        let layout = Layout::array::<T>(capacity).map_err(|_| NoRoom)?;
        let start = state::with(|runtime| runtime.heap.allocate(layout))?.cast();
        let length = self.length;
        // SAFETY: callers ask for no less than the length.
        unsafe { self.start.copy_to_nonoverlapping(start, length) };
        self.clear();
        *self = Self { start, length, capacity };
        Ok(())
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        // SAFETY: that many have been written.
        unsafe { core::slice::from_raw_parts(self.start.as_ptr(), self.length) }
    }
}

impl<T> DerefMut for Table<T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as above.
        unsafe { core::slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }
    }
}
