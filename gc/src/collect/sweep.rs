//! The two phases that visit spans: whitening before a full collection, and sweeping after any.
//! Neither reads an object, and the program may allocate and free between their slices.

use super::{Phase, Progress};
use crate::space::{BLOCK_BYTES, Kind, Span};
use crate::{Heap, Memory, raw};

/// The work of visiting a span and its bitmaps, and of each of its blocks.
const SPAN_WORK: u64 = 128;
const BLOCK_WORK: u64 = 16;

fn work_of(span: &Span) -> u64 {
    SPAN_WORK + (span.bytes.get() / BLOCK_BYTES) as u64 * BLOCK_WORK
}

impl<M: Memory> Heap<M> {
    /// Makes objects white, in address order. Says whether all are, and marking has begun.
    ///
    /// Spans split and merge between slices, so the cursor may be anywhere in one. A span made
    /// since whitening began is white already.
    pub(super) fn whiten_some(&mut self, budget: u64) -> bool {
        self.close_pools();
        let (table, mut work) = (self.space.table, 0);
        let mut at = self.cycle.cursor.max(table.base());
        while at < table.end() {
            if work >= budget {
                self.cycle.cursor = at;
                return false;
            }
            let span = table.block(at);
            work += BLOCK_WORK;
            match span.kind.get() {
                kind if kind.is_collected() => {
                    self.whiten_span(span);
                    work += work_of(span);
                    at = span.end();
                }
                Kind::Malloc if span.used.get() == 0 => {
                    self.malloc.slots.forget(&table, span);
                    self.space.release(at);
                }
                Kind::Shunned if self.space.review_shunned(at) => {}
                Kind::Free | Kind::Foreign => {
                    table.expect_false_pointer(at);
                    at += BLOCK_BYTES;
                }
                _ => at += BLOCK_BYTES,
            }
        }
        (self.cycle.phase, self.cycle.remembering) = (Phase::Marking, self.pacer.barriers);
        true
    }

    fn whiten_span(&mut self, span: &Span) {
        for bits in span.groups() {
            let allocated = bits.allocated();
            bits.taken.set(allocated);
            bits.white.set(allocated);
        }
        span.unreached.set(span.used.get());
        span.previous.set(0);
        self.space.table.set_filter(span, 1);
        self.space.suspects.add(span);
    }

    /// Declares the white objects dead. The pools are closed.
    pub(super) fn begin_sweep(&mut self) {
        let progress = core::mem::replace(&mut self.mark_buffers.progress, Progress::NONE);
        self.stats.scanned_bytes = progress.scanned_bytes;
        self.stats.root_bytes = progress.root_bytes;
        self.space.suspects.condemn();
        let cycle = &mut self.cycle;
        (cycle.live_bytes, cycle.live_objects, cycle.freed_bytes) = (0, 0, 0);
        cycle.phase = Phase::Sweeping;
        cycle.young_bytes = core::mem::take(&mut self.pacer.claimed_bytes);
        cycle.known_work = progress.total_work() + if cycle.full { 0 } else { cycle.known_work };
        self.stats.allocated_bytes += cycle.young_bytes as u64;
        self.pacer.carried_bytes += cycle.young_bytes;
        if cycle.full {
            cycle.other_bytes = progress.sliced_bytes.saturating_add(self.records.bytes());
            cycle.doomed_bytes = progress.doomed_bytes;
            self.forget_pool_lists();
            self.trim_arena();
            self.pacer.restart(self.space.explicit_bytes);
            self.space.restart();
        }
    }

    /// Frees or lists spans, and ends the collection after the last.
    pub(super) fn sweep_some(&mut self, budget: u64) {
        let (table, mut work) = (self.space.table, 0);
        while work < budget {
            let Some(span) = self.space.suspects.pop_unswept(&table) else {
                return self.conclude();
            };
            work += work_of(span);
            self.sweep_span(span);
        }
    }

    fn sweep_span(&mut self, span: &Span) {
        let dead = span.unreached.replace(0);
        self.space.table.set_filter(span, 0);
        if self.pacer.stressed() {
            // SAFETY: white slots are dead.
            let poison = |start, end| unsafe { raw::fill(start, end - start, raw::POISON) };
            span.for_each_stretch(|bits| bits.white.get(), poison);
        }
        span.used.update(|used| used - dead);
        let live = usize::from(span.used.get());
        self.cycle.live_objects += live;
        self.cycle.live_bytes += live * span.slot_bytes.get();
        self.cycle.freed_bytes += (usize::from(dead) * span.slot_bytes.get()) as i64;
        if self.cycle.full {
            span.listed.set(false);
        }
        if live == 0 && !span.listed.get() {
            return self.space.release_collected(span.start.get());
        }
        if dead != 0 {
            for bits in span.groups() {
                bits.taken.update(|taken| taken & !bits.white.replace(0));
            }
            span.first_free_group.set(0);
        }
        if !span.is_full()
            && let Some((pool, _)) = self.pool_of(span)
        {
            pool.list(span);
        }
    }
}
