//! Marking the [buffers](crate::collect::Owners) of a Rust guest, and its [handles](crate::handle) at odd
//! addresses.
//!
//! A buffer has no state for waiting for room on the mark stack. One that finds the stack full, or is longer than a
//! block, makes its blocks [pending](duties::PENDING) instead.

use super::Marker;
use crate::address::WORD;
use crate::collect::stack::{Entry, Stack};
use crate::space::cards::WRITTEN;
use crate::space::{BLOCK_BYTES, Bits, Contents, Span, Table, duties};
use crate::{Address, Word, handle};

/// What marking has done to buffers.
#[derive(Clone, Copy)]
pub struct BufferMarks {
    /// No block outside these is pending.
    pending: (Address, Address),
    /// The [claimers](Span::claimers) of the claimed buffers that have been marked after all. It is 0 only if none has.
    pub revived: usize,
}

impl BufferMarks {
    pub const NONE: Self = Self { pending: (Address::NULL, Address::NULL), revived: 0 };

    /// Marks the buffer in a slot, unless that is marked or free. Returns its size if no owner had claimed it.
    #[inline(always)]
    pub(super) fn mark(
        &mut self,
        table: &Table,
        stack: &mut Stack,
        span: &Span,
        slot: usize,
    ) -> usize {
        let (bits, mask) = span.bit(slot);
        if bits.white.get() & mask == 0 {
            return 0;
        }
        let was_claimed = bits.taken.get() & mask == 0;
        if was_claimed {
            self.revived |= span.claimers().get() | 1;
        }
        bits.taken.update(|taken| taken | mask);
        bits.white.update(|white| white ^ mask);
        if span.contents() == Contents::Words {
            let (start, bytes) = (span.slot_address(slot), span.slot_bytes.get());
            let is_blank =
                || (table.card(start).get() | table.card(start + bytes - 1).get()) & WRITTEN == 0;
            if bytes > BLOCK_BYTES
                || !(is_blank() || stack.push(Entry::new(start, start + bytes, false)))
            {
                self.postpone(table, start, start + bytes);
            }
        }
        if was_claimed { 0 } else { span.slot_bytes.get() }
    }

    #[inline(never)]
    fn postpone(&mut self, table: &Table, start: Address, end: Address) {
        for block in Address(start.0 & !(BLOCK_BYTES - 1)).up_to(end, BLOCK_BYTES) {
            if table.card(block).get() & WRITTEN != 0 {
                table.add_duty(block, duties::PENDING);
                let (first, top) = self.pending;
                let first = if first < top { first.min(block) } else { block };
                self.pending = (first, top.max(block + BLOCK_BYTES));
            }
        }
    }

    pub(super) fn has_pending(&self) -> bool {
        self.pending.0 < self.pending.1
    }
}

impl Marker<'_> {
    /// Scans the marked buffers of the first pending block.
    #[inline(never)]
    pub(super) fn scan_pending(&mut self) {
        let (table, (first, top)) = (self.table, self.buffers.pending);
        let Some(block) = table.take_duty(first, top, duties::PENDING) else {
            return self.buffers.pending = BufferMarks::NONE.pending;
        };
        self.buffers.pending.0 = block + BLOCK_BYTES;
        let span = table.span(block);
        if span.has_buffers() {
            span.for_each_stretch_in(block, Bits::marked, |start, end| {
                self.progress.work += (end - start) as u64;
                // SAFETY: the range is part of the slots of one of the heap's spans.
                unsafe { self.scan(start, end) };
            });
        }
    }

    /// Marks what the handles in a block of [bytes](Contents::Bytes) lead to, and says whether it has any.
    pub(super) fn scan_bytes(&mut self, span: &Span, block: Address) -> bool {
        let (table, mut has_handles) = (self.table, false);
        span.for_each_stretch_in(block, Bits::allocated, |start, end| {
            // SAFETY: the range is in the heap.
            unsafe {
                handle::for_each(start, self.past(end), true, |word| {
                    if let Some(span) = handle::span_of(&table, word) {
                        has_handles = true;
                        if span.is_white(word) {
                            self.mark_word(word);
                        }
                    }
                });
            }
        });
        has_handles
    }

    /// Where the last word ends that starts before `end`. A handle belongs to the range in which it starts, so
    /// one that lies across a seam is found.
    #[inline(always)]
    pub(super) fn past(&self, end: Address) -> Address {
        if (self.table.base()..self.top).contains(&end) { end + (WORD - 1) } else { end }
    }

    /// Marks what the handles at odd addresses lead to. It scans nothing.
    ///
    /// # Safety
    ///
    /// The range is readable.
    #[inline(always)]
    pub(super) unsafe fn mark_odd_handles(&mut self, start: Address, end: Address) {
        let table = self.table;
        // SAFETY: the range is readable, and so is the heap.
        unsafe {
            handle::for_each(start, self.past(end), false, |word| {
                if table.filter(word).get() != 0 && handle::span_of(&table, word).is_some() {
                    self.push_word(word);
                }
            });
        }
    }

    /// As [`mark_odd_handles`](Self::mark_odd_handles), in the entries of a round that have no layout.
    #[inline(never)]
    #[cfg_attr(target_arch = "wasm32", target_feature(enable = "simd128"))]
    pub(super) fn mark_round_of_handles(&mut self, entries: usize) {
        for index in 0..entries.min(self.round.len()) {
            let entry = self.round[index];
            if !entry.has_layout() {
                // SAFETY: entries are readable.
                unsafe { self.mark_odd_handles(entry.start(), entry.end) };
            }
        }
    }

    /// Marks all white buffers of a span. It scans nothing.
    pub(crate) fn mark_white_buffers(&mut self, span: &Span) {
        for (group, bits) in span.groups().iter().enumerate() {
            while let white @ 1.. = bits.unmarked() {
                let slot = group * u64::BITS as usize + white.trailing_zeros() as usize;
                self.push_word(Word::from(span.slot_address(slot)));
            }
        }
    }
}
