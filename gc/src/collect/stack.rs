//! The mark stack: ranges of words, in a fixed array.

use core::marker::PhantomData;

use crate::Address;

/// Set in an entry's start if the range is part of an object with a layout.
const HAS_LAYOUT: usize = 1;

/// Aligned words to scan; at least one.
#[derive(Clone, Copy)]
pub struct Entry {
    tagged_start: usize,
    pub end: Address,
}

impl Entry {
    pub const EMPTY: Self = Self::new(Address::NULL, Address::NULL, false);

    #[inline(always)]
    pub const fn new(start: Address, end: Address, has_layout: bool) -> Self {
        Self { tagged_start: start.0 | has_layout as usize, end }
    }

    #[inline(always)]
    pub fn start(self) -> Address {
        Address(self.tagged_start & !HAS_LAYOUT)
    }

    #[inline(always)]
    pub fn has_layout(self) -> bool {
        self.tagged_start & HAS_LAYOUT != 0
    }
}

/// The position in a stack, which only that stack can make.
#[derive(Clone, Copy)]
pub struct Top(*mut Entry);

pub struct Stack<'a> {
    bottom: *mut Entry,
    pub top: Top,
    limit: *mut Entry,
    entries: PhantomData<&'a mut [Entry]>,
}

impl<'a> Stack<'a> {
    /// The first `depth` entries are on it already.
    pub fn new(entries: &'a mut [Entry], depth: usize) -> Self {
        let depth = depth.min(entries.len());
        let core::ops::Range { start: bottom, end: limit } = entries.as_mut_ptr_range();
        Self { bottom, top: Top(bottom.wrapping_add(depth)), limit, entries: PhantomData }
    }

    pub fn depth(&self) -> usize {
        (self.top.0.addr() - self.bottom.addr()) / size_of::<Entry>()
    }

    /// A copy for a loop to keep in registers. The caller stores its `top` back.
    #[inline(always)]
    pub fn reborrow(&mut self) -> Stack<'_> {
        Stack { ..*self }
    }

    pub fn is_empty(&self) -> bool {
        self.top.0 == self.bottom
    }

    pub fn is_half_full(&self) -> bool {
        self.top.0.addr() - self.bottom.addr() >= self.limit.addr() - self.top.0.addr()
    }

    /// Says whether there was room.
    #[inline(always)]
    pub fn push(&mut self, entry: Entry) -> bool {
        let has_room = self.top.0 != self.limit;
        if has_room {
            // SAFETY: the top is below the limit, so it is in the array.
            unsafe {
                self.top.0.write(entry);
                self.top.0 = self.top.0.add(1);
            }
        }
        has_room
    }

    /// Pops the top entry, or just its first `max_bytes` if it is longer.
    #[inline(always)]
    pub fn pop_up_to(&mut self, max_bytes: usize) -> Option<Entry> {
        if self.is_empty() {
            return None;
        }
        // SAFETY: the top is above the bottom, so the entry below it is in the array.
        let last = unsafe { self.top.0.sub(1) };
        // SAFETY: `last` is in the array.
        let entry = unsafe { last.read() };
        if entry.end - entry.start() <= max_bytes {
            self.top.0 = last;
            return Some(entry);
        }
        // SAFETY: `last` is in the array.
        unsafe { (*last).tagged_start += max_bytes };
        Some(Entry { end: entry.start() + max_bytes, ..entry })
    }
}
