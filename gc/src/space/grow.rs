//! Getting more blocks: first the donated range, then pages from the memory.
//!
//! A table that is too short moves to the start of the new room, so that what is free stays in one
//! piece with the next grant. The last block of the address space is left out, so that the end of
//! a span, and a run's limit plus a slot, never wrap.
#![allow(unsafe_code)]

use super::{BLOCK_BYTES, FreeSpans, Kind, Space, Table};
use crate::{Address, Memory, PAGE_BYTES};

/// The least step of growth, since `memory.grow` is slow on some engines.
const MIN_STEP_BYTES: usize = 256 << 10;

impl<M: Memory> Space<M> {
    /// Adds room, towards a free span of `bytes`: `step` if it can be had, and else as much of it
    /// as halving finds, down to the exact need. Returns false if nothing could be added.
    #[cold]
    pub(super) fn grow(&mut self, bytes: usize, step: usize) -> bool {
        let step = step.max(self.owned_bytes / 32).max(MIN_STEP_BYTES);
        let (start, end) = core::mem::take(&mut self.donated);
        if start < end && Table::bytes_for(end - start) < end - start {
            self.untouched = end;
            self.adopt(start, end, Table::bytes_for(end - start));
            return true;
        }
        let Some(start) = self.memory.pages().checked_mul(PAGE_BYTES).map(Address) else {
            return false;
        };
        let need = bytes.saturating_sub(start - self.room_start(start)).max(1);
        let leeway = if self.serves_rust { BLOCK_BYTES } else { 0 };
        let mut want = need.saturating_add(leeway).max(step);
        loop {
            if self.grow_by(start, want, true) {
                return true;
            }
            if want <= need.max(PAGE_BYTES) {
                return self.grow_by(start, need, false);
            }
            want = need.max(want / 2);
        }
    }

    /// Where the free room would start if a grant came at `start`.
    fn room_start(&self, start: Address) -> Address {
        if start == self.top { FreeSpans::start_before(&self.table, start) } else { start }
    }

    /// Grows by `bytes`, and by a new table if need be: a `roomy` one lets the heap grow on.
    fn grow_by(&mut self, start: Address, bytes: usize, roomy: bool) -> bool {
        let end_after = |pages: usize| {
            Address(start.0.saturating_add(pages.saturating_mul(PAGE_BYTES)) & !(BLOCK_BYTES - 1))
        };
        let mut pages = bytes.div_ceil(PAGE_BYTES);
        let mut table_bytes = 0;
        if !(self.table.exists() && self.table.covers(end_after(pages))) {
            let base = if self.table.exists() { self.table.base() } else { start };
            let extent = end_after(pages) - base;
            // The table must cover itself too, and takes under a thirty-second of what it covers.
            let spare = if roomy { self.spare_extent(extent) } else { extent / 32 };
            table_bytes = Table::bytes_for(extent.saturating_add(spare.max(2 * PAGE_BYTES)));
            pages = bytes.saturating_add(table_bytes).div_ceil(PAGE_BYTES);
        }
        let room =
            self.hard_limit.wrapping_sub(1).saturating_sub(self.owned_bytes).saturating_add(1);
        let granted = pages <= room / PAGE_BYTES && self.memory.grow(pages).is_some();
        if granted {
            self.adopt(start, end_after(pages), table_bytes);
        }
        granted
    }

    /// How far past `extent` a new table is to reach. Moving a table is a pause, in proportion to what it
    /// covers. So a large heap gets one that lasts, most of which is never touched.
    fn spare_extent(&self, extent: usize) -> usize {
        const FIRST_LEAP_BYTES: usize = 32 << 20;
        let mut reach = 8 * FIRST_LEAP_BYTES;
        while reach <= extent && reach != usize::MAX {
            reach = reach.saturating_mul(16);
        }
        let leap = if extent < FIRST_LEAP_BYTES { extent } else { reach - extent };
        leap.min(self.hard_limit.wrapping_sub(1))
    }

    /// Makes `start..end` free, but for a new table of `table_bytes` if that is not 0.
    fn adopt(&mut self, start: Address, end: Address, table_bytes: usize) {
        let (old_table, old_top) = (self.table, self.top);
        let mut free_start = start;
        if table_bytes != 0 {
            let place = self.room_start(start);
            if place != start {
                self.free.remove(&self.table, place);
            }
            self.move_table(place, table_bytes);
            free_start = place + table_bytes;
        }
        if old_table.exists() && old_top != start {
            self.table.describe_gap(old_top, start);
        }
        self.guess_hits(start, end);
        self.top = end;
        self.owned_bytes += end - start;
        if free_start != end {
            self.free.release(&self.table, free_start, end);
        }
        if table_bytes != 0 && old_table.exists() {
            self.release_span(old_table.address());
        }
    }

    /// Moves the table to the lowest free span that holds it, if it has a free span just below
    /// it. Otherwise a heap that has emptied could not serve one object of most of its size.
    pub fn lower_table(&mut self) {
        let Some(old) = self.table.find(self.table.address()) else { return };
        let (old_start, bytes) = (old.start.get(), old.bytes.get());
        if FreeSpans::start_before(&self.table, old_start) == old_start {
            return;
        }
        let place = (self.spans().take_while(|span| span.start.get() < old_start))
            .find(|span| span.kind.get() == Kind::Free && span.bytes.get() >= bytes)
            .map(|span| span.start.get());
        if let Some(place) = place {
            let end = self.free.remove(&self.table, place);
            self.free.insert(&self.table, place + bytes, end);
            self.move_table(place, bytes);
            self.release_span(old_start);
        }
    }

    /// Moves the table to blocks that are in no list and no use. The first table starts the heap.
    fn move_table(&mut self, place: Address, bytes: usize) {
        let base = if self.table.exists() { self.table.base() } else { place };
        // SAFETY: the blocks are zero once their dirty part is filled, and no table is ever
        // smaller than the one before.
        unsafe {
            place.fill(self.touch(place, bytes), 0);
            self.table.move_to(place, bytes, base, self.top);
        }
        self.table.describe(place, bytes, Kind::Internal);
        self.deal_cards(place, place + bytes, Kind::Internal);
    }
}
