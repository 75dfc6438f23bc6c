//! The write barrier's slow path, and the remembered set: the slots of marked objects, and of watched
//! stacks, that point at white objects.
//!
//! The set is a fixed table with one place for each slot, so a slot that is written again and again
//! is remembered once, and only its last value survives. A slot whose place is taken evicts the
//! other, whose value is marked immediately. That can keep an object for longer, but needs no memory
//! and never fails. Nothing is scanned outside a safepoint.

use cowrt_abi::part;

use super::{Marker, Phase, Tracer};
use crate::address::WORD;
use crate::space::{BLOCK_BYTES, Contents, Kind};
use crate::{Address, Allocator, Error, Heap, Memory, Word, handle};

const PLACE_BITS: u32 = if cfg!(miri) { 4 } else { 12 };

pub struct RememberedSet {
    /// Whether the barrier adds to it. If not, the next marking follows whitening.
    pub is_active: bool,
    /// Whether any place is taken.
    is_used: bool,
    places: [Address; 1 << PLACE_BITS],
}

impl RememberedSet {
    pub const fn new() -> Self {
        Self { is_active: false, is_used: false, places: [Address::NULL; _] }
    }

    /// Empties the set and makes it inactive, because all marks are about to be dropped.
    pub fn reset(&mut self) {
        self.is_active = false;
        if core::mem::take(&mut self.is_used) {
            self.places.fill(Address::NULL);
        }
    }

    /// Adds a slot, and returns the one that had its place, or null.
    #[inline(always)]
    fn insert(&mut self, slot: Address) -> Address {
        self.is_used = true;
        let place = ((slot.0 / WORD) as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - PLACE_BITS);
        core::mem::replace(&mut self.places[place as usize], slot)
    }
}

impl<M: Memory> Heap<M> {
    /// Stores a pointer, with the barrier. Without barriers it is a plain store.
    ///
    /// # Safety
    ///
    /// `slot` is an aligned, writable word anywhere in memory.
    #[inline(always)]
    pub unsafe fn write(&mut self, slot: Address, value: Word) {
        // SAFETY: the slot is aligned and writable.
        unsafe {
            slot.store(value);
            if self.allocator.space.guards.may_guard(slot) {
                self.remember(slot);
            }
        }
    }

    /// The inserted barrier's test, for bytes that were just written.
    #[inline(always)]
    pub fn may_need_barrier(&self, start: Address, bytes: usize) -> bool {
        bytes > BLOCK_BYTES || self.allocator.space.guards.may_guard(start)
    }

    /// The barrier's slow path, after the store.
    ///
    /// # Safety
    ///
    /// `slot` is an aligned word that has just been written, and has passed one of the tests of
    /// [`cowrt_abi::barrier`].
    #[inline(always)]
    pub unsafe fn remember(&mut self, slot: Address) {
        // SAFETY: the slot has just been written.
        unsafe { self.note_strays(slot, slot + WORD) };
        let space = &self.allocator.space;
        space.numbers.forget_word(slot);
        let Some(span) = space.table.find(slot).filter(|span| span.kind.get().is_collected())
        else {
            // SAFETY: the slot has just been written.
            return unsafe { self.write_range(slot, WORD) };
        };
        if !self.remembered.is_active {
            if span.guarded.get() {
                self.stop_guarding(slot);
            }
            return;
        }
        let may_have_odd_handles =
            span.kind.get() == Kind::Scan && space.has_handles() && !span.is_white(slot);
        // SAFETY: the slot is aligned, and has just been written.
        if space.table.filter(unsafe { slot.load() }).get() != 0 && !span.is_white(slot) {
            // SAFETY: the slot is a word of a collected object.
            unsafe { self.remember_young(slot, slot + WORD) }
        }
        if may_have_odd_handles {
            self.mark_odd_handles(slot, slot + WORD);
        }
    }

    /// Tells the verifier of the [stale handles](super::strays) that a range overlaps.
    ///
    /// # Safety
    ///
    /// The range is readable.
    #[inline(always)]
    unsafe fn note_strays(&mut self, start: Address, end: Address) {
        let Allocator { space, pacer, .. } = &self.allocator;
        if pacer.checks_barrier() && space.has_handles() && space.table.exists() {
            let words = (Address(start.0 & !(WORD - 1)), end + (WORD - 1));
            let is_unswept = |span: &_| space.sweep_list.is_unswept(span);
            // SAFETY: memory ends on a whole word.
            unsafe { self.mark_buffers.strays.note(&space.table, words, is_unswept) };
        }
    }

    /// Marks the young objects whose handles overlap a part of a marked object or buffer at odd addresses. Those are too
    /// rare to be worth remembering.
    #[inline(never)]
    fn mark_odd_handles(&mut self, start: Address, end: Address) {
        let (table, top) = (self.allocator.space.table, self.allocator.space.top);
        let (start, end) = ((start - (WORD - 1)).max(table.base()), (end + (WORD - 1)).min(top));
        // SAFETY: the range is in the heap.
        unsafe {
            handle::for_each(start, end, false, |word| {
                if handle::span_of(&table, word).is_some() {
                    self.mark_if_young(word);
                }
            });
        }
    }

    /// Whitening comes before the next marking, which guards the span again.
    #[cold]
    #[inline(never)]
    fn stop_guarding(&self, slot: Address) {
        let space = &self.allocator.space;
        space.guards.set(&space.table, space.table.span(slot), false);
    }

    /// The barrier for `size` bytes that were just written, anywhere in memory. It looks at every
    /// word that they overlap.
    ///
    /// # Safety
    ///
    /// If the range starts in a collected object, it is all within that object.
    #[inline(never)]
    pub unsafe fn write_range(&mut self, start: Address, size: usize) {
        // SAFETY: the bytes have just been written.
        unsafe { self.note_strays(start, start + size) };
        if self.allocator.space.has_handles() && self.keeps_card_clean(start, size) {
            self.allocator.space.numbers.forget(start, start + size);
            // SAFETY: the words are in a buffer.
            unsafe { self.remember_young(Address(start.0 & !(WORD - 1)), start + size) };
            return self.mark_odd_handles(start, start + size);
        }
        self.allocator.space.note_write(start, start + size);
        let space = &self.allocator.space;
        if !space.table.is_guarded(start) {
            return;
        }
        let (mut slot, end) = (Address(start.0 & !(WORD - 1)), start + size);
        let span = space.table.span(start);
        if !self.remembered.is_active {
            // A stack stays guarded, since a whole collection would not watch it again.
            if span.kind.get().is_collected() {
                self.stop_guarding(start);
            }
            return;
        }
        if span.kind.get() == Kind::System && part::inserted_barrier::is_linked() {
            // SAFETY: the range starts in a watched stack, so it is within that.
            return unsafe { self.remember_stack(slot, end) };
        }
        if span.kind.get() == Kind::Scan && space.has_handles() {
            if span.is_white(start) {
                return;
            }
            self.mark_odd_handles(start, end);
        }
        let (space, span) = (&self.allocator.space, self.allocator.space.table.span(start));
        while slot < end {
            // SAFETY: the range starts in a guarded block, so it is within a collected object.
            if space.table.filter(unsafe { slot.load() }).get() != 0 {
                if !span.is_white(start) {
                    // SAFETY: these are words of that object.
                    unsafe { self.remember_young(slot, end) };
                }
                return;
            }
            slot += WORD;
        }
    }

    /// Whether a write is treated as one to an object, although it is to a buffer. During marking, a program that stores all
    /// over a large vector would dirty its cards faster than steps can read them.
    #[inline(always)]
    fn keeps_card_clean(&self, start: Address, size: usize) -> bool {
        let space = &self.allocator.space;
        let is_clean = |at| {
            space.table.find(at).is_some() && space.cards().is_some_and(|cards| cards.is_clean(at))
        };
        self.cycle.phase() == Phase::Marking
            && self.remembered.is_active
            && (1..BLOCK_BYTES).contains(&size)
            && is_clean(start)
            && is_clean(start + (size - 1))
            && {
                let span = space.table.span(start);
                let (bits, mask) = span.bit(span.slot_of(start));
                span.has_buffers()
                    && span.contents() == Contents::Words
                    && bits.marked() & mask != 0
            }
    }

    /// The barrier for a range that may cover many objects, and any other memory.
    ///
    /// # Safety
    ///
    /// The range is readable.
    #[inline(never)]
    pub unsafe fn write_anywhere(&mut self, start: Address, end: Address) {
        let mut slot = Address(start.0 & !(WORD - 1));
        while slot < end {
            if self.allocator.space.guards.may_guard(slot) {
                // SAFETY: the slot is aligned and readable, and has passed the test.
                unsafe { self.remember(slot) };
                slot += WORD;
            } else {
                slot = Address((slot.0 | (BLOCK_BYTES - 1)).saturating_add(1));
            }
        }
    }

    /// Where the object or the block of `malloc` at this address ends at the latest, if there is one.
    pub fn span_end(&self, address: Address) -> Option<Address> {
        let span = self.allocator.space.table.find(address)?;
        (span.kind.get().is_collected() || span.kind.get() == Kind::Malloc).then(|| span.end())
    }

    /// Remembers the slots in `start..end` that point at young objects.
    ///
    /// # Safety
    ///
    /// `start` is aligned, and the range is within a collected object or a buffer.
    #[inline(never)]
    unsafe fn remember_young(&mut self, start: Address, end: Address) {
        for slot in start.up_to(end, WORD) {
            // SAFETY: the slot is an aligned word of the object.
            if self.is_young(unsafe { slot.load() }) {
                self.add_slot(slot);
            }
        }
    }

    /// As [`remember_young`](Self::remember_young), for a [watched stack](Tracer::watch_stack). A word there
    /// also keeps the object that ends at its address.
    ///
    /// # Safety
    ///
    /// `start` is aligned, and the range is readable.
    #[inline(never)]
    unsafe fn remember_stack(&mut self, start: Address, end: Address) {
        for slot in start.up_to(end, WORD) {
            // SAFETY: the slot is an aligned word of the range.
            let value = unsafe { slot.load() };
            if self.is_young(value) || self.is_young(Word(value.0.wrapping_sub(1))) {
                self.add_slot(slot);
            }
        }
    }

    /// Starts to skip `malloc` memory that was not written, and to heed
    /// [`note_number`](Self::note_number) in the heap and in the static data `start..end`. From now on
    /// every store that may be of a pointer must have the barrier, anywhere in those, unless it fills a
    /// word of a new object that has not been noted.
    pub fn watch_stores(&mut self, start: Address, end: Address) {
        self.allocator.space.watch_stores(start, end);
    }

    /// Starts to skip the blocks of a static variable that were not written. It lies above any that was
    /// given before. [`watch_stores`](Self::watch_stores) has been called.
    ///
    /// # Safety
    ///
    /// The variable stays readable.
    pub unsafe fn watch_static(&mut self, start: Address, end: Address) -> Result<(), Error> {
        self.allocator.space.watch_static(start..end)
    }

    /// Notes that an aligned word holds no pointer, until it is next written with the barrier.
    #[inline(always)]
    pub fn note_number(&mut self, slot: Address, is_static: bool) {
        self.allocator.space.note_number(slot, is_static);
    }

    /// Whether a word points into a white object or buffer that is not known to be dead.
    #[inline(always)]
    fn is_young(&self, word: Word) -> bool {
        let space = &self.allocator.space;
        space.table.filter(word).get() != 0 && {
            let span = space.table.span(word);
            if span.kind.get().is_collected() {
                return span.is_white(word) && !space.sweep_list.is_unswept(span);
            }
            span.has_buffers() && space.has_handles() && {
                let (bits, mask) = span.bit(span.slot_of(word));
                mask & if self.are_claims_open() { bits.white.get() } else { bits.unmarked() } != 0
            }
        }
    }

    #[inline(always)]
    fn add_slot(&mut self, slot: Address) {
        let evicted = self.remembered.insert(slot);
        if !evicted.is_null() && evicted != slot {
            self.mark_value(evicted);
        }
    }

    /// Marks what a remembered slot points at, and scans nothing.
    #[inline(never)]
    fn mark_value(&mut self, slot: Address) {
        // SAFETY: the slot's object may have been freed, but its memory is still the heap's.
        let value = unsafe { slot.load() };
        let is_stack = self.allocator.space.table.span(slot).kind.get() == Kind::System;
        for word in (0..=usize::from(is_stack)).map(|back| Word(value.0.wrapping_sub(back))) {
            self.mark_if_young(word);
        }
    }

    #[inline(always)]
    fn mark_if_young(&mut self, word: Word) {
        if self.is_young(word) {
            Marker::new(&mut self.mark_buffers, &mut self.allocator, &mut self.records, 0)
                .word(word);
        }
    }

    /// Empties the set into the mark stack.
    pub(super) fn mark_remembered(&mut self) {
        if core::mem::take(&mut self.remembered.is_used) {
            for place in 0..self.remembered.places.len() {
                match core::mem::take(&mut self.remembered.places[place]) {
                    Address::NULL => {}
                    slot => self.mark_value(slot),
                }
            }
        }
    }
}
