//! A *card* for each block of scanned memory from `malloc`, which says whether the collector must read it.
//!
//! Without the inserted barrier every such block is always dirty. With it, a block is in one of
//! three states:
//!
//! | State | Meaning | Left by |
//! |---|---|---|
//! | blank | no possible pointer was stored since it was zeroed | a store with the barrier |
//! | dirty | it may point at an object that is not marked | a scan |
//! | clean | it points only at marked objects | a store with the barrier, or whitening |
//!
//! A blank block stays so when it is freed, and `malloc` then hands it out again without zeroing it.
//!
//! The barrier tests only the block in which a store starts, and a store may run on into the next. So
//! a block that is not dirty is *armed*, and so is the block before it in its span. An armed block
//! counts as guarded in the [filter](super::GuardFilter).
#![allow(unsafe_code)]

use cowrt_abi::part;

use super::{BLOCK_BYTES, Contents, GuardFilter, Kind, Space, Span, Table, Taken};
use crate::{Address, Memory};

/// The block is in a `Malloc` span.
pub const IN_USE: u8 = 1;
/// The next scan must read it.
pub const DIRTY: u8 = 2;
/// It is not blank.
pub const WRITTEN: u8 = 4;
const ARMED: u8 = 8;

/// The cards of a heap that has the inserted barrier.
#[derive(Clone, Copy)]
pub struct Cards<'a> {
    table: &'a Table,
    guards: &'a GuardFilter,
}

impl<'a> Cards<'a> {
    pub fn new(table: &'a Table, guards: &'a GuardFilter) -> Self {
        Self { table, guards }
    }

    fn set(self, block: Address, card: u8) {
        if (self.table.card(block).replace(card) ^ card) & ARMED != 0 {
            self.guards.count(block, card & ARMED != 0);
        }
    }

    fn is_blank(self, block: Address) -> bool {
        self.table.card(block).get() & (ARMED | WRITTEN) == ARMED
    }

    /// Whether the block at this address is clean.
    #[inline(always)]
    pub fn is_clean(self, at: Address) -> bool {
        self.table.card(at).get() == IN_USE | ARMED | WRITTEN
    }

    /// Notes that a block of `span` has been scanned, and whether it `may_point`. One of
    /// [bytes](Contents::Bytes) that holds no handle is as good as blank.
    pub fn clean(self, span: &Span, block: Address, may_point: bool) {
        self.set(block, IN_USE | ARMED | if may_point { WRITTEN } else { 0 });
        if block != span.start.get() {
            self.arm(block - BLOCK_BYTES);
        }
    }

    /// Arms a block, because the next is not dirty.
    pub fn arm(self, block: Address) {
        self.set(block, self.table.card(block).get() | ARMED);
    }

    /// Notes a store to `start..end`, which lies in one span.
    #[inline(always)]
    pub fn note_write(self, start: Address, end: Address) {
        if self.table.card(start).get() & ARMED != 0 || end - start > BLOCK_BYTES {
            self.dirty(start, end);
        }
    }

    #[inline(never)]
    fn dirty(self, start: Address, end: Address) {
        let span = self.table.span(start);
        if span.kind.get() != Kind::Malloc {
            return;
        }
        let mut block = Address(start.0 & !(BLOCK_BYTES - 1));
        while block < end.min(span.end()) {
            self.set(block, IN_USE | WRITTEN | DIRTY);
            block += BLOCK_BYTES;
        }
        if block < span.end() {
            self.table.card(block).update(|card| card | WRITTEN | DIRTY);
        }
    }

    /// Leaves no block below `top` blank or clean.
    pub(super) fn dirty_all(self, top: Address) {
        for block in self.table.base().up_to(top, BLOCK_BYTES) {
            let is_in_use = self.table.card(block).get() & IN_USE != 0;
            self.set(block, if is_in_use { IN_USE | WRITTEN | DIRTY } else { 0 });
        }
    }

    /// Has a block read again if it may hold pointers, because all marks are being dropped.
    pub fn whiten(self, block: Address) {
        self.table.card(block).update(|card| if card & WRITTEN == 0 { card } else { card | DIRTY });
    }
}

impl<M: Memory> Space<M> {
    /// There are none to keep unless the barrier sees every store.
    #[inline(always)]
    pub fn cards(&self) -> Option<Cards<'_>> {
        let has_cards =
            part::inserted_barrier::is_linked() && self.sees_every_store && self.table.exists();
        has_cards.then(|| Cards::new(&self.table, &self.guards))
    }

    /// Gives cards to blocks that were just taken.
    pub(super) fn deal_cards(&self, start: Address, end: Address, kind: Kind) {
        let card = if kind == Kind::Malloc { IN_USE | WRITTEN | DIRTY } else { 0 };
        for block in start.up_to(end, BLOCK_BYTES) {
            match self.cards() {
                Some(cards) if card != 0 && cards.is_blank(block) => {
                    cards.set(block, IN_USE | ARMED)
                }
                Some(cards) => cards.set(block, card),
                None => self.table.card(block).set(card),
            }
        }
    }

    /// Takes the cards of blocks that are being freed. A block that has held a misleading number does not
    /// stay blank, since the note of that goes now. Nor does one of bytes, which may look like any address.
    pub(super) fn take_cards(&self, start: Address, end: Address, contents: Contents) {
        let may_stay_blank = |block| contents != Contents::Bytes && !self.numbers.are_near(block);
        for block in start.up_to(end, BLOCK_BYTES) {
            match self.cards() {
                Some(cards) if cards.is_blank(block) && may_stay_blank(block) => {
                    cards.set(block, ARMED)
                }
                Some(cards) => cards.set(block, 0),
                None => self.table.card(block).set(0),
            }
        }
    }

    /// Rids a `Malloc` span that was just taken of stale pointers, and if `zero`, of stale numbers too.
    pub fn blank(&self, taken: Taken, zero: bool) {
        // SAFETY: the span is in no use yet.
        unsafe {
            match zero {
                true => taken.start.fill(taken.dirty_bytes, 0),
                false => self.erase(taken.start, taken.start + taken.dirty_bytes),
            }
        }
        self.note_blank(self.table.block(taken.start));
    }

    /// Notes that a `Malloc` span holds no pointers.
    pub fn note_blank(&self, span: &Span) {
        if let Some(cards) = self.cards() {
            let blocks = span.start.get().up_to(span.end(), BLOCK_BYTES);
            blocks.for_each(|block| cards.set(block, IN_USE | ARMED));
        }
    }

    /// Whether any block that `start..end` overlaps is not blank.
    pub fn may_hold_pointers(&self, start: Address, end: Address) -> bool {
        let mut blocks = Address(start.0 & !(BLOCK_BYTES - 1)).up_to(end, BLOCK_BYTES);
        self.cards().is_none_or(|cards| blocks.any(|block| !cards.is_blank(block)))
    }

    /// As [`erase`](Self::erase), for a slot. Poison is no pointer, and stays.
    ///
    /// # Safety
    ///
    /// As `erase`.
    #[inline(always)]
    pub unsafe fn erase_slot(&self, start: Address, bytes: usize) {
        // SAFETY: this method has the same conditions, and a slot is a multiple of 8.
        unsafe {
            if (start.0 % BLOCK_BYTES) + bytes > BLOCK_BYTES || self.poisons {
                self.erase(start, start + if self.poisons { 0 } else { bytes });
            } else if !Cards::new(&self.table, &self.guards).is_blank(start) {
                start.zero_slots(bytes);
            }
        }
    }

    /// Zeroes the parts of `start..end` that may hold pointers.
    ///
    /// # Safety
    ///
    /// The range lies in a `Malloc` span, and nothing needs what it holds.
    #[inline(never)]
    pub unsafe fn erase(&self, mut start: Address, end: Address) {
        let next_block = |at: Address| Address((at.0 | (BLOCK_BYTES - 1)) + 1).min(end);
        while start < end {
            let is_blank = |at| self.cards().is_some_and(|cards| cards.is_blank(at));
            let mut stop = start;
            while stop < end && !is_blank(stop) {
                stop = next_block(stop);
            }
            if stop != start {
                // SAFETY: this is part of the range.
                unsafe { start.fill(stop - start, 0) };
            }
            start = next_block(stop);
        }
    }
}
