//! A growable array for code that has no global allocator.
//!
//! The collector keeps its tables in memory that it manages itself, so an array cannot hold a
//! reference to its allocator, as `Vec` would. Each call that needs memory is given the
//! [`Allocator`] instead, and reports a shortage as [`NoRoom`].
#![no_std]
#![allow(unsafe_code)]

use core::alloc::Layout;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

const FIRST_CAPACITY: usize = 8;

/// Memory ran short, and the operation changed nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoRoom;

/// A source of memory that is freed by a call, and that no collector scans.
///
/// # Safety
///
/// A block fits its layout, overlaps no other, and stays valid until it is released. All the
/// allocators that one container is given stand for the same source.
pub unsafe trait Allocator {
    /// Returns a block with any contents.
    fn allocate(&mut self, layout: Layout) -> Result<NonNull<u8>, NoRoom>;

    /// Gives a block back.
    ///
    /// # Safety
    ///
    /// `block` came from [`allocate`](Self::allocate) with `layout`, and is not used again.
    unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout);
}

/// The part of a vector that does not depend on the type of its items, so that a guest has one
/// copy of the code that grows it.
struct Buffer {
    /// It is `None` while the capacity is 0, so that an empty vector is all zero.
    start: Option<NonNull<u8>>,
    /// This many items at the start are initialised.
    length: usize,
    capacity: usize,
}

impl Buffer {
    /// Moves the items to a block of `capacity` items, which is at least the length.
    #[cold]
    #[inline(never)]
    fn resize(
        &mut self,
        allocator: &mut impl Allocator,
        item: Layout,
        capacity: usize,
    ) -> Result<(), NoRoom> {
        let layout = |count: usize| {
            Layout::from_size_align(count.saturating_mul(item.size()), item.align()).or(Err(NoRoom))
        };
        let old_layout = layout(self.capacity)?;
        let new = if capacity == 0 { None } else { Some(allocator.allocate(layout(capacity)?)?) };
        if let Some(old) = core::mem::replace(&mut self.start, new) {
            // SAFETY: both blocks hold at least `length` items, and they do not overlap. The old
            // one was allocated with `old_layout`, and nothing points to it now.
            unsafe {
                new.inspect(|new| new.copy_from_nonoverlapping(old, self.length * item.size()));
                allocator.release(old, old_layout);
            }
        }
        self.capacity = capacity;
        Ok(())
    }
}

/// A growable array. It has no destructor: [`release`](Self::release) gives its memory back.
pub struct Vector<T> {
    buffer: Buffer,
    items: core::marker::PhantomData<T>,
}

impl<T: Copy> Default for Vector<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Vector<T> {
    /// An empty vector, which has no memory.
    pub const fn new() -> Self {
        let buffer = Buffer { start: None, length: 0, capacity: 0 };
        Self { buffer, items: core::marker::PhantomData }
    }

    /// A vector of `length` copies of an item, with no spare room.
    pub fn filled(allocator: &mut impl Allocator, item: T, length: usize) -> Result<Self, NoRoom> {
        let mut vector = Self::new();
        vector.buffer.resize(allocator, Layout::new::<T>(), length)?;
        (0..length).try_for_each(|_| vector.push(allocator, item))?;
        Ok(vector)
    }

    /// How many items fit in its memory.
    #[inline(always)]
    pub fn capacity(&self) -> usize {
        self.buffer.capacity
    }

    /// Ensures that the next push cannot fail.
    #[inline]
    pub fn make_room(&mut self, allocator: &mut impl Allocator) -> Result<(), NoRoom> {
        let Buffer { length, capacity, .. } = self.buffer;
        if length != capacity {
            return Ok(());
        }
        self.buffer.resize(allocator, Layout::new::<T>(), FIRST_CAPACITY.max(2 * capacity))
    }

    /// Adds an item at the end.
    #[inline]
    pub fn push(&mut self, allocator: &mut impl Allocator, item: T) -> Result<(), NoRoom> {
        self.make_room(allocator)?;
        // SAFETY: `make_room` has left the length below the capacity.
        unsafe { self.start().add(self.buffer.length).write(item) };
        self.buffer.length += 1;
        Ok(())
    }

    /// Adds items at the end.
    pub fn append(&mut self, allocator: &mut impl Allocator, items: &[T]) -> Result<(), NoRoom> {
        let Buffer { length, capacity, .. } = self.buffer;
        let needed = length.checked_add(items.len()).ok_or(NoRoom)?;
        if needed > capacity {
            self.buffer.resize(allocator, Layout::new::<T>(), needed.max(2 * capacity))?;
        }
        // SAFETY: there is room for them, and they are not the vector's own, which is borrowed.
        unsafe { self.start().add(length).copy_from_nonoverlapping(items.as_ptr(), items.len()) };
        self.buffer.length = needed;
        Ok(())
    }

    /// Removes the last item.
    #[inline]
    pub fn pop(&mut self) -> Option<T> {
        let last = *self.last()?;
        self.buffer.length -= 1;
        Some(last)
    }

    /// Removes an item, and moves the last one into its place.
    pub fn swap_remove(&mut self, index: usize) -> Option<T> {
        let last = *self.last()?;
        let item = core::mem::replace(self.get_mut(index)?, last);
        self.buffer.length -= 1;
        Some(item)
    }

    /// Keeps at most `length` items.
    #[inline]
    pub fn truncate(&mut self, length: usize) {
        self.buffer.length = self.buffer.length.min(length);
    }

    /// Gives back part of the memory if most of it is unused.
    pub fn shrink(&mut self, allocator: &mut impl Allocator) {
        let Buffer { length, capacity, .. } = self.buffer;
        if length < capacity / 8 && capacity > FIRST_CAPACITY {
            _ = self.buffer.resize(allocator, Layout::new::<T>(), FIRST_CAPACITY.max(4 * length));
        }
    }

    /// Removes every item, and gives the memory back.
    #[inline]
    pub fn release(&mut self, allocator: &mut impl Allocator) {
        if self.buffer.capacity != 0 {
            self.buffer.length = 0;
            _ = self.buffer.resize(allocator, Layout::new::<T>(), 0);
        }
    }
}

impl<T> Vector<T> {
    #[inline(always)]
    fn start(&self) -> *mut T {
        self.buffer.start.map_or(NonNull::dangling(), NonNull::cast).as_ptr()
    }
}

impl<T> Deref for Vector<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: the first `length` items are initialised, and only this vector points to them.
        unsafe { core::slice::from_raw_parts(self.start(), self.buffer.length) }
    }
}

impl<T> DerefMut for Vector<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: the first `length` items are initialised, and only this vector points to them.
        unsafe { core::slice::from_raw_parts_mut(self.start(), self.buffer.length) }
    }
}
