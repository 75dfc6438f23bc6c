//! A collection: whiten, mark and sweep, each over the whole heap.
//!
//! There is no mark stack. An object waits to be scanned in its span's bitmaps, and a list links the
//! spans that have such objects. A span has few bitmaps, so each object costs constant time.

use crate::alloc::{EMPTY_RUN, pool_index};
use crate::class::SizeClass;
use crate::raw::{self, WORD};
use crate::space::{GROUP_SLOTS, Kind, Span, Table};
use crate::{Heap, Memory, Roots, Tracer};

/// Ends the list, in which 0 would mean that a span is not listed.
const LAST: usize = 1;

struct Marker {
    table: Table,
    /// The first span that has objects waiting.
    waiting: usize,
    /// Of roots and objects.
    read_bytes: usize,
}

impl Tracer for Marker {
    #[inline(never)]
    fn word(&mut self, word: usize) {
        self.read_bytes = self.read_bytes.wrapping_add(WORD);
        let span = self.table.span(word);
        if !span.kind.get().is_collected() {
            return;
        }
        let (bits, mask) = span.bit(span.slot_of(word));
        if bits.unmarked() & mask != 0 {
            bits.taken.update(|taken| taken ^ mask);
            if span.previous.get() == 0 {
                span.previous.set(core::mem::replace(&mut self.waiting, span.start.get()));
            }
        }
    }
}

impl Marker {
    /// Scans objects until none waits.
    fn finish(&mut self) {
        let table = self.table;
        while self.waiting != LAST {
            let span = table.block(self.waiting);
            self.waiting = span.previous.replace(0);
            for (group, bits) in span.groups().iter().enumerate() {
                while let waiting @ 1.. = bits.white.get() & !bits.taken.get() {
                    let slot = waiting.trailing_zeros() as usize;
                    bits.taken.update(|taken| taken | 1 << slot);
                    bits.white.update(|white| white ^ 1 << slot);
                    if span.kind.get() == Kind::Scan {
                        let start = span.slot_address(group * GROUP_SLOTS + slot);
                        // SAFETY: it is a slot of one of the heap's spans.
                        unsafe { self.range(start, start + span.slot_bytes.get()) };
                    }
                }
            }
        }
    }
}

impl<M: Memory> Heap<M> {
    /// As [`collect`](Self::collect). What is left of a run is garbage like any other.
    pub(crate) fn collect_lean(&mut self, roots: &mut impl Roots) {
        let table = self.space.table;
        if self.pacer.is_disabled() || !table.exists() {
            return;
        }
        let claimed_bytes = core::mem::take(&mut self.pacer.claimed_bytes);
        self.stats.allocated_bytes += claimed_bytes as u64 - self.bytes_in_runs() as u64;
        for (run, pool) in self.runs.iter_mut().zip(&mut self.pools) {
            (*run, pool.first_span) = (EMPTY_RUN, 0);
        }
        for span in self.space.spans().filter(|span| span.kind.get().is_collected()) {
            span.groups().iter().for_each(|bits| bits.white.set(bits.taken.get()));
        }

        let mut marker = Marker { table, waiting: LAST, read_bytes: 0 };
        self.registry.trace_registered(&mut marker);
        roots.trace(&mut marker);
        self.stats.root_bytes = marker.read_bytes;
        marker.finish();

        (self.stats.live_bytes, self.stats.live_objects) = (0, 0);
        let mut at = table.base();
        while at < self.space.top {
            let span = table.block(at);
            let is_empty = span.kind.get().is_collected() && !self.sweep_lean(span);
            at = if is_empty { self.space.release(at) } else { span.end() };
        }
        self.stats.collections += 1;
        self.pacer.urgent = false;
        self.space.restart();
    }

    /// Frees the white objects, and says whether any other is left. If so, the span is listed.
    fn sweep_lean(&mut self, span: &Span) -> bool {
        if self.pacer.stressed() {
            // SAFETY: white slots are dead.
            let poison = |start, end| unsafe { raw::fill(start, end - start, raw::POISON) };
            span.for_each_stretch(|bits| bits.white.get(), poison);
        }
        let mut live = 0;
        for bits in span.groups() {
            bits.taken.update(|taken| taken & !bits.white.replace(0));
            live += bits.taken.get().count_ones() as usize;
        }
        self.stats.live_objects += live;
        self.stats.live_bytes += live * span.slot_bytes.get();
        if live != 0 && !span.is_large() {
            let index = pool_index(span.kind.get(), SizeClass::of(span.slot_bytes.get()));
            span.next.set(core::mem::replace(&mut self.pools[index].first_span, span.start.get()));
            span.first_free_group.set(0);
        }
        live != 0
    }
}
