//! A growable array in system memory, for the heap's own registries.

use core::alloc::Layout;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use super::System;
use crate::space::Space;
use crate::{Error, Memory};

/// Every call must be given the same heap's system memory. Dropping a buffer does not free it.
pub struct Buffer<T> {
    /// `None` while the capacity is 0, so that a new buffer is all zero.
    items: Option<NonNull<T>>,
    len: usize,
    capacity: usize,
}

impl<T: Copy> Buffer<T> {
    pub const fn new() -> Self {
        Self { items: None, len: 0, capacity: 0 }
    }

    fn with_capacity<M: Memory>(
        capacity: usize,
        system: &mut System,
        space: &mut Space<M>,
    ) -> Result<Self, Error> {
        let layout = Layout::array::<T>(capacity).or(Err(Error::TooLarge))?;
        let items = system.alloc(layout, space).ok_or(Error::OutOfMemory)?;
        Ok(Self { items: Some(items.cast()), len: 0, capacity })
    }

    pub fn filled<M: Memory>(
        item: T,
        len: usize,
        system: &mut System,
        space: &mut Space<M>,
    ) -> Result<Self, Error> {
        let mut buffer = Self::with_capacity(len, system, space)?;
        for index in 0..len {
            // SAFETY: within the capacity.
            unsafe { buffer.first_item().add(index).write(item) };
        }
        buffer.len = len;
        Ok(buffer)
    }

    pub fn push<M: Memory>(
        &mut self,
        item: T,
        system: &mut System,
        space: &mut Space<M>,
    ) -> Result<(), Error> {
        if self.len == self.capacity {
            let mut grown = Self::with_capacity(2 * self.len + 8, system, space)?;
            // SAFETY: the new memory is apart from the old, and larger.
            unsafe { grown.first_item().copy_from_nonoverlapping(self.first_item(), self.len) };
            grown.len = self.len;
            core::mem::replace(self, grown).free(system, space);
        }
        // SAFETY: within the capacity.
        unsafe { self.first_item().add(self.len).write(item) };
        self.len += 1;
        Ok(())
    }

    pub fn free<M: Memory>(self, system: &mut System, space: &mut Space<M>) {
        if let (Some(items), Ok(layout)) = (self.items, Layout::array::<T>(self.capacity)) {
            // SAFETY: `with_capacity` allocated it with this layout, and the buffer is consumed.
            unsafe { system.free(items.as_ptr().cast(), layout, space) };
        }
    }
}

impl<T> Buffer<T> {
    #[inline(always)]
    fn first_item(&self) -> *mut T {
        self.items.unwrap_or(NonNull::dangling()).as_ptr()
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `len` items are initialised, and the buffer owns them.
        unsafe { core::slice::from_raw_parts(self.first_item(), self.len) }
    }
}

impl<T> DerefMut for Buffer<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { core::slice::from_raw_parts_mut(self.first_item(), self.len) }
    }
}
