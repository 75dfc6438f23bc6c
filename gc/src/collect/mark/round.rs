//! One round of marking.
//!
//! Wasm has no prefetch, so the marker works in rounds of three short loops, in each of which many
//! cache misses can overlap:
//!
//! 1. *Pop* a few ranges, and touch their memory.
//! 2. *Gather* the words that pass the block filter, with no branch that depends on a word. One
//!    that points at a free block, or at one with nothing left to mark, costs a byte load.
//! 3. *Mark* what those words point at, and push it.
//!
//! A small object that turns out to point into its own block leaves the round, and is
//! [traced there](crate::collect::local).

use cowrt_abi::part;

use super::{LAST, LOOKUP_WORK, Marker, entry};
use crate::address::WORD;
use crate::collect::gather::{
    LONG_BYTES, gather_around, gather_long, gather_precise, gather_range,
};
use crate::collect::local::{Block, suitable_span};
use crate::space::{BLOCK_BYTES, Kind, Span};
use crate::{Address, Word};

/// A round pops until it has this many ranges or this many bytes.
pub const ROUND_ENTRIES: usize = 32;
pub const ROUND_BYTES: usize = 512 * WORD;

/// The most that is popped of one range at a time, so that a large array cannot flood the stack.
const MAX_POP_BYTES: usize = 128 * WORD;

/// The words of a round's ranges.
const ROUND_WORDS: usize = (ROUND_BYTES + MAX_POP_BYTES) / WORD;

/// A round traces within blocks until it has done this much work or gathered [`ROUND_WORDS`].
pub const ROUND_LOCAL_WORK: usize = 32 << 10;

/// A word that is in no block, and then room for all that a round gathers.
pub type Words = [Word; 1 + 2 * ROUND_WORDS + BLOCK_BYTES / WORD];

const CACHE_LINE_BYTES: usize = 64;

impl Marker<'_> {
    /// Fills `round` from the stack, and returns with how many entries.
    #[inline(never)]
    pub(super) fn pop_round(&mut self) -> usize {
        let mut stack = self.stack.reborrow();
        let (mut count, mut bytes) = (0, 0);
        for place in self.round.iter_mut() {
            let Some(entry) = stack.pop_up_to(MAX_POP_BYTES) else { break };
            *place = entry;
            count += 1;
            bytes += entry.end - entry.start();
            let mut address = entry.start();
            while address < entry.end {
                // SAFETY: entries are readable.
                unsafe { address.touch() };
                address += CACHE_LINE_BYTES;
            }
            if bytes >= ROUND_BYTES {
                break;
            }
        }
        self.stack.top = stack.top;
        self.progress.scanned_bytes = self.progress.scanned_bytes.wrapping_add(bytes);
        self.progress.work += bytes as u64;
        count
    }

    /// Fills `words` from the first entries of `round`, and returns with how many. Unless
    /// `local_work` is 0, the entries came from the stack.
    #[inline(never)]
    pub(super) fn gather(&mut self, entries: usize, mut local_work: usize) -> usize {
        let table = self.table;
        if self.is_checked && self.has_handles() {
            local_work = 0;
            for entry in self.round.iter().take(entries) {
                // SAFETY: entries are readable.
                unsafe { self.strays.note(&table, (entry.start(), entry.end), |_| false) };
            }
        }
        let first = self.words.as_mut_ptr().wrapping_add(1);
        let mut out = first;
        for index in 0..entries.min(ROUND_ENTRIES) {
            let (entry, before) = (self.round[index], out);
            if let Some(numbers) = self.numbers
                && !entry.has_layout()
                && (numbers.are_near(entry.start()) || numbers.are_near(entry.end - 1))
                && part::inserted_barrier::is_linked()
            {
                // SAFETY: entries are readable, and `words` has room for all the words of a round.
                out = unsafe { gather_around(&self.table, numbers, entry, out) };
                continue;
            }
            // SAFETY: entries are readable, and `words` has room for all the words of a round and
            // of one block. In a suitable span, an entry from the stack is a whole slot.
            unsafe {
                out = match entry.has_layout() {
                    false if entry.end - entry.start() >= LONG_BYTES => {
                        gather_long(&self.table, entry, out)
                    }
                    false => gather_range(&table, entry, out, || true),
                    true if part::layouts::is_linked() => {
                        gather_precise(&self.table, self.layouts, entry, out)
                    }
                    true => out,
                };
                if out.sub(1).read().0 ^ entry.end.0.wrapping_sub(1) < BLOCK_BYTES
                    && local_work != 0
                    // That would miss odd handles, and an entry for a buffer may outlast it.
                    && (entry.has_layout() || !self.has_handles())
                    && before.offset_from_unsigned(first) <= ROUND_WORDS
                    && let Some(span) = suitable_span(&table, entry.start())
                    && !span.is_white(entry.start())
                {
                    let work;
                    (out, work) = self.trace_block(span, entry.start(), before);
                    local_work = local_work.saturating_sub(work);
                }
            }
        }
        if self.survey.is_due() {
            for entry in self.round.iter().take(entries).filter(|entry| !entry.has_layout()) {
                // SAFETY: entries are readable.
                unsafe { self.survey.note(table.base(), entry.start(), entry.end) };
            }
        }
        (out.addr() - first.addr()) / WORD
    }

    /// As [`Block::trace`], but returns its work, which it has counted.
    #[inline(always)]
    unsafe fn trace_block(
        &mut self,
        span: &Span,
        object: Address,
        out: *mut Word,
    ) -> (*mut Word, usize) {
        let Self { table, layouts, survey, pending, progress, .. } = self;
        // SAFETY: this method has the same conditions as `trace`.
        let (out, marked) =
            unsafe { Block { span, table, layouts, survey, pending }.trace(object, out) };
        let bytes = marked * span.slot_bytes.get();
        let work = bytes + marked * LOOKUP_WORK;
        progress.scanned_bytes = progress.scanned_bytes.wrapping_add(bytes);
        progress.marked_bytes = progress.marked_bytes.wrapping_add(bytes);
        progress.work += work as u64;
        (out, work)
    }

    /// Marks the objects that the first of `words` point into. They have passed the filter.
    #[inline(never)]
    pub(super) fn mark(&mut self, words: usize) {
        let (table, mut stack, mut bytes) = (self.table, self.stack.reborrow(), 0);
        for &word in self.words[1..].iter().take(words) {
            let span = table.span(word);
            if !span.kind.get().is_collected() {
                if span.has_buffers() && part::typed_objects::is_linked() {
                    let bytes = self.buffers.mark(&table, &mut stack, span, span.slot_of(word));
                    self.progress.buffer_bytes = self.progress.buffer_bytes.wrapping_add(bytes);
                } else if self.notes_hits {
                    self.table.note_false_pointer(word);
                }
                continue;
            }
            let slot = span.slot_of(word);
            let (bits, mask) = span.bit(slot);
            let white = bits.white.get();
            if white & bits.taken.get() & mask == 0 {
                continue;
            }
            if span.kind.get() == Kind::NoScan {
                bits.white.set(white ^ mask);
            } else {
                if stack.push(entry(span, slot)) {
                    bits.white.set(white ^ mask);
                } else {
                    bits.taken.update(|taken| taken ^ mask);
                    if span.previous.get().is_null() {
                        span.previous.set(self.progress.overflow.max(LAST));
                        self.progress.overflow = span.start.get();
                    }
                }
                if !span.guarded.get()
                    && let Some(guards) = self.guards
                {
                    guards.set(&self.table, span, true);
                }
            }
            bytes += span.slot_bytes.get();
            span.unreached.update(|unreached| unreached - 1);
            if span.unreached.get() == 0 {
                self.table.set_filter(span, 0);
            }
        }
        self.stack.top = stack.top;
        self.progress.marked_bytes = self.progress.marked_bytes.wrapping_add(bytes);
    }
}
