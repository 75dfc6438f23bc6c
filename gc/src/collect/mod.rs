//! A collection, in three phases over the block table: make objects white, mark, and sort spans.
//!
//! The last phase looks only at each span's counts. It frees the spans with nothing live and lists
//! those with room; a listed span's bitmaps are swept when allocation reaches it. No phase reads
//! a dead object.
#![allow(unsafe_code)]

mod gather;
mod mark;
mod stack;
mod verify;

pub use mark::MarkBuffers;
use mark::Marker;
pub use verify::Fault;

use crate::alloc::pool_index;
use crate::class::SizeClass;
use crate::space::{Kind, Span};
use crate::{Heap, Memory, Roots, raw};

impl<M: Memory> Heap<M> {
    /// Frees every collected object that no root reaches. Needs no memory.
    pub fn collect(&mut self, roots: &mut impl Roots) {
        self.whiten();
        self.mark(roots);
        self.sweep();
    }

    /// Makes every allocated object white.
    pub(crate) fn whiten(&mut self) {
        self.close_pools();
        for span in self.space.spans().filter(|span| span.kind.get().is_collected()) {
            for bits in span.groups() {
                let allocated = bits.allocated();
                bits.taken.set(allocated);
                bits.white.set(allocated);
            }
            span.unreached.set(span.used.get());
            self.space.table.set_filter(span, 1);
        }
    }

    pub(crate) fn mark(&mut self, roots: &mut impl Roots) {
        // With no collected object there is nothing to find, however much `malloc` holds.
        (self.stats.scanned_bytes, self.stats.root_bytes) = (0, 0);
        if self.stats.live_bytes + self.pacer.claimed_bytes == 0 {
            return;
        }
        let mut marker = Marker::new(self.space.table, &self.layouts, &mut self.mark_buffers);
        roots.trace(&mut marker);
        self.registry.trace(&self.space, &mut marker);
        (self.stats.scanned_bytes, self.stats.root_bytes) = marker.finish();
    }

    /// Frees or lists each span, and starts the next cycle.
    pub(crate) fn sweep(&mut self) {
        (self.stats.live_bytes, self.stats.live_objects) = (0, 0);
        let table = self.space.table;
        let mut at = table.base();
        while at < self.space.top {
            let span = table.block(at);
            let release = match span.kind.get() {
                kind if kind.is_collected() => self.sweep_span(span),
                Kind::Malloc if span.used.get() == 0 => {
                    self.malloc.slots.forget(&table, span);
                    true
                }
                _ => false,
            };
            at = if release { self.space.release(at) } else { span.end() };
        }
        self.trim_arena();
        self.stats.collections += 1;
        self.stats.allocated_bytes += self.pacer.claimed_bytes as u64;
        let visited_bytes = self.stats.live_bytes.saturating_add(self.stats.root_bytes);
        self.pacer.restart(visited_bytes, self.stats.live_objects, self.space.explicit_bytes);
        self.space.restart();
    }

    /// Counts a collected span's survivors and lists it if it has room. Says whether it is empty.
    fn sweep_span(&mut self, span: &Span) -> bool {
        let table = &self.space.table;
        if span.unreached.get() != 0 || span.used.get() == 0 {
            table.set_filter(span, 0);
        }
        if self.pacer.stressed() {
            // SAFETY: white slots are dead.
            let poison = |start, end| unsafe { raw::fill(start, end - start, raw::POISON) };
            span.for_each_stretch(|bits| bits.white.get(), poison);
        }
        span.used.update(|used| used - span.unreached.get());
        let live = usize::from(span.used.get());
        self.stats.live_objects += live;
        self.stats.live_bytes += live * span.slot_bytes.get();
        if live != 0 && !span.is_full() {
            let pool = match span.kind.get() {
                Kind::Precise => self.layouts.get_mut(span.layout.get()).map(|it| &mut it.pool),
                kind => self.pools.get_mut(pool_index(kind, SizeClass::of(span.slot_bytes.get()))),
            };
            if let Some(pool) = pool {
                pool.append(table, span);
            }
        }
        live == 0
    }
}
