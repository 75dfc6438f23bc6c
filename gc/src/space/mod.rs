//! The one owner of all blocks.
//!
//! Spans tile the addresses from the table's base to `top`; a gap that another allocator took is a
//! foreign span. A reserve is held back from collected objects for explicit memory, whose callers
//! cannot wait for a collection.

mod blacklist;
mod free;
mod grow;
mod span;
mod suspects;
mod table;

pub use blacklist::{Blacklist, Survey};
pub use free::{FreeSpans, bin_of};
pub use span::{Bits, GROUP_SLOTS, Kind, Span, pop_stretch};
pub use suspects::Suspects;
pub use table::Table;

use crate::memory::{Memory, PAGE_BYTES};

pub const BLOCK_BYTES: usize = 1 << cowrt_abi::barrier::BLOCK_SHIFT;

/// Enough for a few stack segments and allocator chunks, until the next safepoint.
pub const RESERVE_BYTES: usize = 256 << 10;

/// How many spans that may be too short are tried before a longer one is split, or memory grows.
const PATIENCE: usize = 8;

/// Blocks that were just taken.
#[derive(Clone, Copy)]
pub struct Taken {
    pub start: usize,
    /// Past this many bytes they were never used, and are zero.
    pub dirty_bytes: usize,
}

#[repr(C)]
pub struct Space<M> {
    /// First, where inlined barriers find it.
    pub table: Table,
    pub suspects: Suspects,
    pub blacklist: Blacklist,
    /// The most that the heap may own, or 0 for no limit.
    pub hard_limit: usize,
    pub free: FreeSpans,
    /// The end of the highest span.
    pub top: usize,
    pub owned_bytes: usize,
    pub explicit_bytes: usize,
    /// Explicit memory ran out since the last collection.
    pub starved: bool,
    /// Collected spans of several blocks are to start on no page.
    pub avoids_page_starts: bool,
    /// Free blocks from here up were never used.
    untouched: usize,
    /// The start of the reserve, or 0.
    reserve: usize,
    /// Whether a reserve was sought since the last collection.
    reserve_sought: bool,
    /// A range that is not in use yet.
    donated: (usize, usize),
    pub(crate) memory: M,
}

impl<M: Memory> Space<M> {
    pub const fn new(memory: M) -> Self {
        Self {
            table: Table::new(),
            suspects: Suspects::new(),
            blacklist: Blacklist::new(),
            hard_limit: 0,
            free: FreeSpans::new(),
            top: 0,
            owned_bytes: 0,
            explicit_bytes: 0,
            starved: false,
            avoids_page_starts: false,
            untouched: 0,
            reserve: 0,
            reserve_sought: false,
            donated: (0, 0),
            memory,
        }
    }

    /// Notes a range for the first growth. It is ignored once the heap has memory.
    pub fn donate(&mut self, start: usize, end: usize) {
        if let (0, Some(start)) = (self.top, start.max(1).checked_next_multiple_of(BLOCK_BYTES)) {
            self.donated = (start, end & !(BLOCK_BYTES - 1));
        }
    }

    /// Takes a span of at least `bytes`, aligned to `align` or a block. If none is free and there
    /// is a `step`, memory grows by about that.
    #[inline(never)]
    pub fn take(
        &mut self,
        bytes: usize,
        align: usize,
        kind: Kind,
        step: Option<usize>,
    ) -> Option<Taken> {
        let bytes = bytes.checked_next_multiple_of(BLOCK_BYTES)?;
        let mask = align.max(BLOCK_BYTES) - 1;
        let padded = bytes.checked_add(mask + 1 - BLOCK_BYTES)?;
        let found = loop {
            if let Some(found) = self.free.find(&self.table, padded, PATIENCE) {
                break found;
            }
            if !self.grow(padded, step?) && !self.stop_shunning() {
                break self.free.find(&self.table, padded, usize::MAX)?;
            }
        };
        Some(match align > BLOCK_BYTES {
            true => self.carve_exactly(found, (found + mask) & !mask, bytes, kind),
            false => self.carve(found, found, bytes, kind),
        })
    }

    /// As [`carve_exactly`](Self::carve_exactly), but a block further if `start` is to be avoided
    /// and there is room.
    fn carve(&mut self, found: usize, mut start: usize, bytes: usize, kind: Kind) -> Taken {
        let avoids = self.avoids_page_starts && kind.is_collected() && bytes > BLOCK_BYTES;
        if avoids
            && start.is_multiple_of(PAGE_BYTES)
            && start + bytes < self.table.block(found).end()
        {
            start += BLOCK_BYTES;
        }
        self.carve_exactly(found, start, bytes, kind)
    }

    /// Takes the whole blocks `start..start + bytes` out of the free span at `found`.
    fn carve_exactly(&mut self, found: usize, start: usize, bytes: usize, kind: Kind) -> Taken {
        let found_end = self.free.remove(&self.table, found);
        self.free.insert(&self.table, found, start);
        self.free.insert(&self.table, start + bytes, found_end);
        self.table.describe(start, bytes, kind);
        if kind.is_explicit() {
            self.explicit_bytes += bytes;
        }
        Taken { start, dirty_bytes: self.touch(start, bytes) }
    }

    /// Takes a span for a caller that cannot collect, out of the reserve if need be.
    pub fn take_explicit(&mut self, bytes: usize, align: usize, kind: Kind) -> Option<Taken> {
        self.take(bytes, align, kind, Some(0)).or_else(|| {
            self.starved = true;
            let reserve = core::mem::take(&mut self.reserve);
            if reserve == 0 {
                return None;
            }
            self.release(reserve);
            self.take(bytes, align, kind, Some(0))
        })
    }

    /// Takes `ample` bytes if they are at hand, and else just `bytes`.
    pub fn take_ample(&mut self, bytes: usize, ample: usize, kind: Kind) -> Option<Taken> {
        self.take(ample.max(bytes), 1, kind, Some(0)).or_else(|| self.take_explicit(bytes, 1, kind))
    }

    /// Sets a reserve aside, before collected objects take blocks. Tries once in each cycle.
    pub fn seek_reserve(&mut self) {
        if core::mem::replace(&mut self.reserve_sought, true) {
            return;
        }
        let mut bytes = RESERVE_BYTES;
        while self.reserve == 0 && bytes >= RESERVE_BYTES / 4 {
            self.reserve = self.take(bytes, 1, Kind::Internal, Some(0)).map_or(0, |it| it.start);
            bytes /= 2;
        }
    }

    /// Starts a cycle, after a full collection.
    pub fn restart(&mut self) {
        (self.starved, self.reserve_sought) = (false, false);
    }

    /// Frees the used span at `start`. Returns the end of the free span that it is now part of.
    #[inline(never)]
    pub fn release(&mut self, start: usize) -> usize {
        let span = self.table.block(start);
        if span.kind.get().is_explicit() {
            self.explicit_bytes -= span.bytes.get();
        }
        self.free.release(&self.table, start, span.end())
    }

    /// Frees a collected span that is on no list.
    pub fn release_collected(&mut self, start: usize) {
        let span = self.table.block(start);
        if span.guarded.get() {
            self.table.set_guards(span, 0);
        }
        self.release(start);
    }

    /// The memory in blocks that are in use.
    pub fn used_bytes(&self) -> usize {
        self.owned_bytes - self.free.bytes - self.blacklist.shunned_bytes
    }

    /// Frees the blocks of an explicit span that its first `bytes` do not need.
    pub fn truncate(&mut self, start: usize, bytes: usize) {
        let span = self.table.block(start);
        let (end, old_end) = (start + bytes.next_multiple_of(BLOCK_BYTES), span.end());
        if end < old_end {
            span.bytes.set(end - start);
            self.explicit_bytes -= old_end - end;
            self.free.release(&self.table, end, old_end);
        }
    }

    /// Notes that blocks are in use, and returns how many of their bytes were used before.
    fn touch(&mut self, start: usize, bytes: usize) -> usize {
        let dirty_bytes = self.untouched.saturating_sub(start).min(bytes);
        self.untouched = self.untouched.max(start + bytes);
        dirty_bytes
    }

    /// Every span, in address order.
    pub fn spans(&self) -> impl Iterator<Item = &Span> {
        let mut at = self.table.base();
        core::iter::from_fn(move || {
            let span = (at < self.top).then(|| self.table.block(at))?;
            at = span.end();
            Some(span)
        })
    }
}
