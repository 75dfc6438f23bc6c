//! Free spans, in bins by length, with a bitmap of the bins that have any.
//!
//! No two free spans touch. Every block of one has the kind `Free`; its first and last also have
//! its `start`, which is how a neighbour finds it. Nothing is written to the blocks themselves.

use super::{BLOCK_BYTES, Kind, Table};
use crate::Address;

const BINS: usize = u64::BITS as usize;

pub struct FreeSpans {
    pub(crate) heads: [Address; BINS],
    pub(crate) occupied: u64,
    pub bytes: usize,
}

/// One bin for each length under 8 blocks, then four to each doubling.
pub fn bin_of(bytes: usize) -> usize {
    let blocks = bytes / BLOCK_BYTES;
    let step_log = (blocks | 4).ilog2() as usize - 2;
    (4 * step_log + (blocks >> step_log)).min(BINS - 1)
}

impl FreeSpans {
    pub const fn new() -> Self {
        Self { heads: [Address::NULL; BINS], occupied: 0, bytes: 0 }
    }

    /// A free span of at least `bytes`. Spans in the request's own bin may be too short, and only
    /// `patience` of them are tried.
    pub fn find(&self, table: &Table, bytes: usize, patience: usize) -> Option<Address> {
        let bin = bin_of(bytes);
        let mut start = self.heads[bin];
        for _ in 0..patience {
            if start.is_null() {
                break;
            }
            if table.block(start).bytes.get() >= bytes {
                return Some(start);
            }
            start = table.block(start).next.get();
        }
        let longer = self.occupied & (!1 << bin);
        self.heads.get(longer.trailing_zeros() as usize).copied()
    }

    /// The free spans that may have `bytes`, shorter bins first.
    pub fn candidates(&self, table: &Table, bytes: usize) -> impl Iterator<Item = Address> {
        let (mut bins, mut next) = (self.occupied & (!0 << bin_of(bytes)), Address::NULL);
        core::iter::from_fn(move || {
            if next.is_null() {
                next = *self.heads.get(bins.trailing_zeros() as usize)?;
                bins &= bins - 1;
            }
            let after = table.block(next).next.get();
            Some(core::mem::replace(&mut next, after))
        })
    }

    /// Takes a free span off its list, and returns its end.
    pub fn remove(&mut self, table: &Table, start: Address) -> Address {
        let span = table.block(start);
        let bin = bin_of(span.bytes.get());
        table.unlink(&mut self.heads[bin], span);
        if self.heads[bin].is_null() {
            self.occupied &= !(1 << bin);
        }
        self.bytes -= span.bytes.get();
        span.end()
    }

    /// Lists blocks that already have the kind `Free` and touch no free span. There may be none.
    pub fn insert(&mut self, table: &Table, start: Address, end: Address) {
        if start == end {
            return;
        }
        let span = table.block(start);
        span.start.set(start);
        span.bytes.set(end - start);
        table.block(end - 1).start.set(start);
        let bin = bin_of(end - start);
        table.link(&mut self.heads[bin], span);
        self.occupied |= 1 << bin;
        self.bytes += end - start;
    }

    /// The start of the free span that ends at `end`, or else `end`.
    pub fn start_before(table: &Table, end: Address) -> Address {
        let last = table.block(end - 1);
        if last.kind.get() == Kind::Free { last.start.get() } else { end }
    }

    /// Frees blocks and merges them with their neighbours.
    pub fn release(&mut self, table: &Table, start: Address, mut end: Address) {
        for block in start.up_to(end, BLOCK_BYTES) {
            table.block(block).kind.set(Kind::Free);
        }
        let merged_start = Self::start_before(table, start);
        if merged_start != start {
            self.remove(table, merged_start);
        }
        if table.block(end).kind.get() == Kind::Free {
            end = self.remove(table, end);
        }
        self.insert(table, merged_start, end);
    }
}
