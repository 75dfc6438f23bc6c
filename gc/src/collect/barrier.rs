//! The write barrier's slow path, and the log of slots in marked objects that point at white ones.
//!
//! The log is a fixed table with one place for each slot, so a slot that is written again and again
//! is logged once, and only its last value survives. A slot that needs a place already taken evicts
//! the other, whose value is marked there and then. That can keep an object for longer, but needs no
//! memory and never fails. Nothing is scanned outside a safepoint.

use crate::raw::{self, WORD};
use crate::roots::{Tracer, aligned_words};
use crate::{Heap, Memory};

const LOG_BITS: u32 = if cfg!(miri) { 4 } else { 12 };

pub struct Log {
    /// Whether any place is taken.
    used: bool,
    slots: [usize; 1 << LOG_BITS],
}

impl Log {
    pub const fn new() -> Self {
        Self { used: false, slots: [0; _] }
    }

    pub fn clear(&mut self) {
        if core::mem::take(&mut self.used) {
            self.slots.fill(0);
        }
    }

    /// Logs a slot, and returns the one that had its place, or 0.
    #[inline(always)]
    fn insert(&mut self, slot: usize) -> usize {
        self.used = true;
        let place = ((slot / WORD) as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - LOG_BITS);
        core::mem::replace(&mut self.slots[place as usize], slot)
    }
}

impl<M: Memory> Heap<M> {
    /// Stores a pointer, with the barrier. Without barriers it is a plain store.
    ///
    /// # Safety
    ///
    /// `slot` is an aligned word that is the caller's to write, anywhere in memory.
    #[inline(always)]
    pub unsafe fn write(&mut self, slot: usize, value: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            raw::store(slot, value);
            if self.space.table.is_guarded(slot) {
                self.remember(slot);
            }
        }
    }

    /// The barrier's slow path, after the store.
    ///
    /// # Safety
    ///
    /// `slot` is an aligned word that has passed the test of [`cowrt_abi::barrier`].
    #[inline(never)]
    pub unsafe fn remember(&mut self, slot: usize) {
        // SAFETY: a guarded block is the heap's.
        let value = unsafe { raw::load(slot) };
        if self.cycle.remembering
            && self.is_young(value)
            && !self.space.table.span(slot).is_white(slot)
        {
            self.log_slot(slot);
        }
    }

    /// The barrier for `size` bytes that were just written, anywhere in memory.
    ///
    /// # Safety
    ///
    /// If the range starts in a collected object, it is all within that object.
    pub unsafe fn write_range(&mut self, start: usize, size: usize) {
        let table = &self.space.table;
        if self.cycle.remembering && table.is_guarded(start) && !table.span(start).is_white(start) {
            for slot in aligned_words(start, start.saturating_add(size)).step_by(WORD) {
                // SAFETY: the caller's promise.
                if self.is_young(unsafe { raw::load(slot) }) {
                    self.log_slot(slot);
                }
            }
        }
    }

    /// Whether a word points into a white object that is not known to be dead.
    #[inline(always)]
    fn is_young(&self, word: usize) -> bool {
        self.space.table.filter(word).get() != 0 && {
            let span = self.space.table.span(word);
            span.kind.get().is_collected()
                && span.is_white(word)
                && !self.space.suspects.is_unswept(span)
        }
    }

    #[inline(always)]
    fn log_slot(&mut self, slot: usize) {
        let evicted = self.log.insert(slot);
        if evicted != 0 && evicted != slot {
            self.mark_value(evicted);
        }
    }

    /// Marks what a logged slot points at, and scans nothing.
    #[inline(never)]
    fn mark_value(&mut self, slot: usize) {
        // SAFETY: the slot's object may have been freed, but its memory is still the heap's.
        let value = unsafe { raw::load(slot) };
        if self.is_young(value) {
            self.marker(0).0.word(value);
        }
    }

    /// Empties the log into the mark stack.
    pub(super) fn mark_log(&mut self) {
        if core::mem::take(&mut self.log.used) {
            for place in 0..self.log.slots.len() {
                match core::mem::take(&mut self.log.slots[place]) {
                    0 => {}
                    slot => self.mark_value(slot),
                }
            }
        }
    }
}
