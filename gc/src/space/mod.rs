//! The space, which owns all blocks and hands them out as spans.
//!
//! Spans tile the addresses from the table's base to `top`. A gap that another allocator took is a
//! foreign span. An emergency reserve is held back from collected objects for explicit memory,
//! whose callers cannot wait for a collection.

mod blacklist;
pub mod cards;
pub mod duties;
mod free;
mod grow;
mod guards;
mod numbers;
mod span;
mod statics;
mod sweep_list;
mod system;
mod table;

pub use blacklist::{Blacklist, Survey};
pub use free::{FreeSpans, bin_of};
pub use guards::GuardFilter;
pub use numbers::Numbers;
pub use span::{Bits, Contents, GROUP_SLOTS, Kind, Span, pop_stretch};
pub use statics::Statics;
use sweep_list::SweepList;
use system::Chunks;
pub use table::Table;

use cowrt_abi::part;

use crate::{Address, Error, Memory, Object, PAGE_BYTES, Word};

pub const BLOCK_BYTES: usize = 1 << cowrt_abi::barrier::BLOCK_SHIFT;

/// The emergency reserve lasts for a few stack segments and allocator chunks, until the next safepoint.
pub const RESERVE_BYTES: usize = 256 << 10;

/// How many spans that may be too short are tried before a longer one is split, or memory grows.
const PATIENCE: usize = 8;

/// Blocks that were just taken.
#[derive(Clone, Copy)]
pub struct Taken {
    pub start: Address,
    /// Past this many bytes they were never used, and are zero.
    pub dirty_bytes: usize,
}

/// All of the heap's memory. As an [`Allocator`](cowrt_collections::Allocator), it gives out system
/// memory.
#[repr(C)]
pub struct Space<M> {
    /// These three are first, where inlined barriers find them.
    pub table: Table,
    pub guards: GuardFilter,
    pub numbers: Numbers,
    pub statics: Statics,
    pub sweep_list: SweepList,
    pub blacklist: Blacklist,
    /// The most that the heap may own, or 0 for no limit.
    pub hard_limit: usize,
    pub free: FreeSpans,
    /// The end of the highest span.
    pub top: Address,
    pub owned_bytes: usize,
    pub explicit_bytes: usize,
    /// The least that it has been since the last full collection.
    explicit_floor: usize,
    /// Explicit memory ran out since the last collection.
    pub starved: bool,
    /// See [`Heap::serve_rust`](crate::Heap::serve_rust).
    pub serves_rust: bool,
    /// Whether freed memory is filled with [`POISON`](crate::address::POISON).
    pub poisons: bool,
    /// Whether every store that may be of a pointer has the barrier, wherever it goes.
    sees_every_store: bool,
    /// Free blocks from here up were never used.
    untouched: Address,
    /// The start of the emergency reserve, or null.
    reserve: Address,
    /// Whether a reserve was sought since the last collection.
    reserve_sought: bool,
    /// A range that is not in use yet.
    donated: (Address, Address),
    chunks: Chunks,
    pub(crate) memory: M,
}

impl<M: Memory> Space<M> {
    pub const fn new(memory: M) -> Self {
        Self {
            table: Table::new(),
            guards: GuardFilter::new(),
            numbers: Numbers::new(),
            statics: Statics::new(),
            sweep_list: SweepList::new(),
            blacklist: Blacklist::new(),
            hard_limit: 0,
            free: FreeSpans::new(),
            top: Address::NULL,
            owned_bytes: 0,
            explicit_bytes: 0,
            explicit_floor: 0,
            starved: false,
            serves_rust: false,
            poisons: false,
            sees_every_store: false,
            untouched: Address::NULL,
            reserve: Address::NULL,
            reserve_sought: false,
            donated: (Address::NULL, Address::NULL),
            chunks: Chunks::new(),
            memory,
        }
    }

    /// Notes a range for the first growth. It is ignored once the heap has memory.
    pub fn donate(&mut self, start: Address, end: Address) {
        if self.top.is_null()
            && let Some(start) = start.0.max(1).checked_next_multiple_of(BLOCK_BYTES)
        {
            self.donated = (Address(start), Address(end.0 & !(BLOCK_BYTES - 1)));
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
            if !self.grow(padded, step?) && !self.stop_blacklisting() {
                break self.free.find(&self.table, padded, usize::MAX)?;
            }
        };
        Some(match align > BLOCK_BYTES {
            true => self.carve_exactly(found, Address((found.0 + mask) & !mask), bytes, kind),
            false => self.carve(found, found, bytes, kind),
        })
    }

    /// Whether there may be handles and buffers.
    #[inline(always)]
    pub fn has_handles(&self) -> bool {
        self.serves_rust && part::typed_objects::is_linked()
    }

    /// As [`carve_exactly`](Self::carve_exactly), but a block further if a large object would start a page and
    /// there is room. A Rust guest's stacks are read at odd addresses, where a number is the upper half of such an address.
    fn carve(&mut self, found: Address, mut start: Address, bytes: usize, kind: Kind) -> Taken {
        let avoids = self.serves_rust && kind.is_collected() && bytes > BLOCK_BYTES;
        if avoids
            && start.0.is_multiple_of(PAGE_BYTES)
            && start + bytes < self.table.block(found).end()
        {
            start += BLOCK_BYTES;
        }
        self.carve_exactly(found, start, bytes, kind)
    }

    /// Takes the whole blocks `start..start + bytes` out of the free span at `found`.
    fn carve_exactly(&mut self, found: Address, start: Address, bytes: usize, kind: Kind) -> Taken {
        let found_end = self.free.remove(&self.table, found);
        self.free.insert(&self.table, found, start);
        self.free.insert(&self.table, start + bytes, found_end);
        self.table.describe(start, bytes, kind);
        self.deal_cards(start, start + bytes, kind);
        self.set_horizons(self.table.block(start));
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
            if reserve.is_null() {
                return None;
            }
            self.release_span(reserve);
            self.take(bytes, align, kind, Some(0))
        })
    }

    /// Whether collected objects have taken blocks, unless memory has run out since.
    fn has_objects(&self) -> bool {
        !self.reserve.is_null()
    }

    /// Keeps a sixteenth of the heap free, or else asks for a collection while some room is left. It is
    /// for a caller that may take much more before the next safepoint.
    fn keep_cushion(&mut self) {
        let cushion = self.owned_bytes / 16;
        if self.free.bytes < cushion && self.explicit_growth() > cushion {
            self.starved |= !self.grow(cushion, 0);
        }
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
        while self.reserve.is_null() && bytes >= RESERVE_BYTES / 4 {
            self.reserve =
                self.take(bytes, 1, Kind::Internal, Some(0)).map_or(Address::NULL, |it| it.start);
            bytes /= 2;
        }
    }

    /// Starts a cycle, after a full collection.
    pub fn restart(&mut self) {
        (self.starved, self.reserve_sought) = (false, false);
        self.explicit_floor = self.explicit_bytes;
    }

    /// How much explicit memory has grown in this cycle. It counts from the lowest point, or what
    /// finalizers free after a collection would raise the limit of the next.
    #[inline(always)]
    pub fn explicit_growth(&self) -> usize {
        self.explicit_bytes - self.explicit_floor
    }

    fn discount_explicit(&mut self, bytes: usize) {
        self.explicit_bytes -= bytes;
        self.explicit_floor = self.explicit_floor.min(self.explicit_bytes);
    }

    /// Frees the used span at `start`.
    #[inline(never)]
    pub fn release_span(&mut self, start: Address) {
        let table = self.table;
        let span = table.block(start);
        if span.kind.get().is_explicit() {
            self.discount_explicit(span.bytes.get());
        }
        if span.guarded.get() {
            self.guards.set(&table, span, false);
        }
        self.release_blocks(span, start, span.end());
    }

    fn release_blocks(&mut self, span: &Span, start: Address, end: Address) {
        if span.kind.get() == Kind::Malloc {
            self.take_cards(start, end, span.contents());
        }
        self.drop_bitmaps(start, end);
        self.free.release(&self.table, start, end);
    }

    /// Notes that `start..end` may have been given pointers. It lies in one span, or in none.
    #[inline(always)]
    pub fn note_write(&mut self, start: Address, end: Address) {
        self.numbers.forget(start, end);
        self.statics.note_write(&self.guards, start, end);
        self.cards().inspect(|cards| cards.note_write(start, end));
    }

    /// The memory in blocks that are in use.
    pub fn used_bytes(&self) -> usize {
        self.owned_bytes - self.free.bytes - self.blacklist.bytes
    }

    /// Lengthens a span from `malloc` to `bytes`, if the blocks after it are free. They hold no pointers then.
    pub fn extend(&mut self, start: Address, bytes: usize) {
        let table = self.table;
        let (span, end) = (table.block(start), table.block(start).end());
        let (kind, more) =
            (span.kind.get(), bytes.next_multiple_of(BLOCK_BYTES) - span.bytes.get());
        if table.block(end).kind.get() == Kind::Free && table.block(end).bytes.get() >= more {
            let taken = self.carve_exactly(end, end, more, kind);
            if kind == Kind::Malloc {
                self.blank(taken, false);
                self.cards().inspect(|cards| cards.arm(end - BLOCK_BYTES));
            }
            table.describe_tail(start, end, end + more);
            span.bytes.update(|bytes| bytes + more);
            if span.has_buffers() {
                table.set_filter(span, 1);
            }
        }
    }

    /// Frees the blocks of an explicit span that its first `bytes` do not need.
    pub fn truncate(&mut self, start: Address, bytes: usize) {
        let table = self.table;
        let span = table.block(start);
        let (end, old_end) = (start + bytes.next_multiple_of(BLOCK_BYTES), span.end());
        if end < old_end {
            span.bytes.set(end - start);
            self.discount_explicit(old_end - end);
            self.release_blocks(span, end, old_end);
        }
    }

    /// Notes that blocks are in use, and returns how many of their bytes were used before.
    fn touch(&mut self, start: Address, bytes: usize) -> usize {
        let dirty_bytes = self.untouched.0.saturating_sub(start.0).min(bytes);
        self.untouched = self.untouched.max(start + bytes);
        dirty_bytes
    }

    /// The live collected object that a word points into. It is `None` if the word points outside
    /// collected memory, and an error if it points into a free part of that.
    pub fn collected_object(&self, word: Word) -> Result<Option<Object>, Error> {
        match self.table.find(word) {
            Some(span) if span.kind.get().is_collected() => {
                let dead = self.sweep_list.is_unswept(span) && span.is_white(word);
                span.object_at(word).filter(|_| !dead).map(Some).ok_or(Error::NotAnObject)
            }
            Some(span) if span.kind.get() == Kind::Free => Err(Error::NotAnObject),
            _ => Ok(None),
        }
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
