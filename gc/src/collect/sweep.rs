//! The two phases that visit spans: whitening before a full collection, and sweeping after any.
//! Neither reads an object, and the program may allocate and free between their steps.

use crate::address::POISON;
use crate::malloc::SmallBlocks;
use crate::space::{BLOCK_BYTES, Contents, Kind, Span, Table, duties};
use crate::{Address, Allocator, Memory};

/// The work of visiting a span and its bitmaps, and of each of its blocks.
pub const SPAN_WORK: u64 = 128;
const BLOCK_WORK: u64 = 16;

fn work_of(span: &Span) -> u64 {
    SPAN_WORK + (span.bytes.get() / BLOCK_BYTES) as u64 * BLOCK_WORK
}

/// Makes every object white, in address order.
pub struct Whitening {
    /// The next block. Spans split and merge between steps, so it may be anywhere in one. A span
    /// made since whitening began is white already.
    cursor: Address,
}

impl Whitening {
    pub const START: Self = Self { cursor: Address::NULL };

    /// Does up to `budget` of work, and says whether every object is white.
    pub fn advance<M: Memory>(
        &mut self,
        allocator: &mut Allocator<M>,
        malloc: &mut SmallBlocks,
        budget: u64,
    ) -> bool {
        allocator.close_pools();
        let space = &mut allocator.space;
        let (table, mut work) = (space.table, 0);
        let mut at = self.cursor.max(table.base());
        // Blocks that the heap may soon grow into are watched for false pointers too.
        let end = table.end().min(Address(space.top.0.saturating_add(space.top - table.base())));
        while at < end {
            if work >= budget {
                self.cursor = at;
                return false;
            }
            let span = table.block(at);
            work += BLOCK_WORK;
            match span.kind.get() {
                kind if kind.is_collected() => {
                    drop_marks(&table, span);
                    space.set_horizons(span);
                    space.sweep_list.add(span);
                    if space.has_handles() {
                        table.add_duty(at, duties::UNVISITED);
                    }
                    work += work_of(span);
                    at = span.end();
                }
                Kind::Malloc if span.used.get() == 0 => {
                    malloc.slots.forget(&table, span);
                    space.release_span(at);
                }
                Kind::Malloc if span.has_buffers() && space.has_handles() => {
                    table.whiten_buffers(span, true);
                    if let Some(cards) =
                        space.cards().filter(|_| span.contents() == Contents::Bytes)
                    {
                        at.up_to(span.end(), BLOCK_BYTES).for_each(|block| cards.whiten(block));
                    }
                    work += work_of(span);
                    at = span.end();
                }
                Kind::Blacklisted if space.review_blacklisted(at) => {}
                Kind::Free | Kind::Foreign => {
                    table.expect_false_pointer(at);
                    at += BLOCK_BYTES;
                }
                _ => {
                    space.cards().inspect(|cards| cards.whiten(at));
                    at += BLOCK_BYTES;
                }
            }
        }
        space.statics.whiten(&space.guards);
        true
    }
}

/// Makes the objects of a collected span white.
pub fn drop_marks(table: &Table, span: &Span) {
    for bits in span.groups() {
        let allocated = bits.allocated();
        bits.taken.set(allocated);
        bits.white.set(allocated);
    }
    span.unreached.set(span.used.get());
    span.previous.set(Address::NULL);
    table.set_filter(span, 1);
}

/// What a sweep has found so far.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub live_bytes: usize,
    pub live_objects: usize,
    pub freed_bytes: i64,
    /// Whether it is part of a collection in one pause.
    pub is_whole: bool,
}

impl Sweep {
    pub const START: Self =
        Self { live_bytes: 0, live_objects: 0, freed_bytes: 0, is_whole: false };

    /// Frees or lists unswept spans for up to `budget` of work, and says whether none is left.
    pub fn advance<M: Memory>(
        &mut self,
        allocator: &mut Allocator<M>,
        full: bool,
        budget: u64,
    ) -> bool {
        let (table, mut work) = (allocator.space.table, 0);
        while work < budget {
            let Some(span) = allocator.space.sweep_list.pop_unswept(&table) else { return true };
            work += work_of(span);
            if full {
                // The pools forgot their lists when the sweep began.
                span.listed.set(false);
            }
            self.sweep(allocator, span);
        }
        false
    }

    fn sweep<M: Memory>(&mut self, allocator: &mut Allocator<M>, span: &Span) {
        let dead = span.unreached.replace(0);
        allocator.space.table.set_filter(span, 0);
        if allocator.space.poisons {
            // SAFETY: the white slots of an unswept span are dead.
            let poison = |start: Address, end: Address| unsafe { start.fill(end - start, POISON) };
            span.for_each_stretch(|bits| bits.white.get(), poison);
        }
        span.used.update(|used| used - dead);
        let live = usize::from(span.used.get());
        self.live_objects += live;
        self.live_bytes += live * span.slot_bytes.get();
        self.freed_bytes += (usize::from(dead) * span.slot_bytes.get()) as i64;
        if live == 0 && !span.listed.get() {
            return allocator.space.release_span(span.start.get());
        }
        if dead != 0 {
            let numbers = &allocator.space.numbers;
            if numbers.are_any()
                && (span.bytes.get() > BLOCK_BYTES || numbers.are_near(span.start.get()))
            {
                span.for_each_stretch(
                    |bits| bits.white.get(),
                    |start, end| numbers.forget(start, end),
                );
            }
            for bits in span.groups() {
                bits.taken.update(|taken| taken & !bits.white.replace(0));
            }
            span.first_free_group.set(0);
        }
        // New objects that are spread over the last holes of many spans miss the cache, and make minor
        // collections slow. Only a whole collection, which may be short of memory, offers those.
        let free_slots = span.slots.get() - span.used.get();
        if free_slots > if self.is_whole { 0 } else { span.slots.get() / 8 }
            && let Some((pool, _)) = allocator.pool_of(span)
        {
            pool.list(span);
        }
    }
}
