//! Marking, with a fixed stack of ranges that are still to be scanned.
//!
//! Wasm has no prefetch, so the marker works in rounds of three short loops, in each of which many
//! cache misses can overlap:
//!
//! 1. *Pop* a few ranges, and touch their memory.
//! 2. *Gather* the words that pass the block filter, with no branch that depends on a word. One
//!    that points at a free block, or at one with nothing left to mark, costs a byte load.
//! 3. *Mark* what those words point at, and push it.
//!
//! An object that finds the stack full is noted in its span's bitmaps, and the span is listed.
//! So the stack's size changes only the order: each object is scanned once.

use super::gather::{gather_precise, gather_range};
use super::stack::{Entry, Stack};
use crate::alloc::Layouts;
use crate::raw::{self, WORD};
use crate::roots::{Tracer, aligned_words};
use crate::space::{GROUP_SLOTS, Kind, Span, Table};

const STACK_ENTRIES: usize = 2048;

/// A round pops until it has this many ranges or this many bytes.
const ROUND_ENTRIES: usize = 32;
const ROUND_BYTES: usize = 512 * WORD;

/// The most that is popped of one range at a time, so that a large array cannot flood the stack.
const SLICE_BYTES: usize = 128 * WORD;

const CACHE_LINE_BYTES: usize = 64;

/// The marker's memory. It is part of the heap, so marking works when no other can be had.
pub struct MarkBuffers {
    stack: [Entry; STACK_ENTRIES],
    round: [Entry; ROUND_ENTRIES],
    words: [usize; (ROUND_BYTES + SLICE_BYTES) / WORD],
    #[cfg(test)]
    pub stack_limit: usize,
}

impl MarkBuffers {
    pub const fn new() -> Self {
        Self {
            stack: [Entry::EMPTY; STACK_ENTRIES],
            round: [Entry::EMPTY; ROUND_ENTRIES],
            words: [0; _],
            #[cfg(test)]
            stack_limit: STACK_ENTRIES,
        }
    }
}

pub struct Marker<'a> {
    table: Table,
    layouts: &'a Layouts,
    stack: Stack<'a>,
    round: &'a mut [Entry; ROUND_ENTRIES],
    words: &'a mut [usize; (ROUND_BYTES + SLICE_BYTES) / WORD],
    /// The first span that has objects waiting for room on the stack, or 0.
    overflow: usize,
    /// All that was popped, which includes root ranges.
    popped_bytes: usize,
    range_bytes: usize,
    root_words: usize,
}

impl<'a> Marker<'a> {
    /// The table must exist, and not move while the marker does.
    pub fn new(table: Table, layouts: &'a Layouts, buffers: &'a mut MarkBuffers) -> Self {
        let stack = &mut buffers.stack[..];
        #[cfg(test)]
        let stack = &mut stack[..buffers.stack_limit];
        Self {
            table,
            layouts,
            stack: Stack::new(stack),
            round: &mut buffers.round,
            words: &mut buffers.words,
            overflow: 0,
            popped_bytes: 0,
            range_bytes: 0,
            root_words: 0,
        }
    }

    /// Marks all that the roots reach. Returns the bytes scanned of objects and of roots.
    pub fn finish(mut self) -> (usize, usize) {
        loop {
            self.drain();
            if self.overflow == 0 {
                let root_bytes = self.range_bytes.wrapping_add(self.root_words.wrapping_mul(WORD));
                return (self.popped_bytes.wrapping_sub(self.range_bytes), root_bytes);
            }
            self.push_overflowed();
        }
    }

    /// Scans until the stack is empty.
    #[inline(never)]
    fn drain(&mut self) {
        while !self.stack.is_empty() {
            let entries = self.pop_round();
            let words = self.gather(entries);
            self.mark(words);
        }
    }

    /// Fills `round` from the stack, and returns with how many entries.
    #[inline(never)]
    fn pop_round(&mut self) -> usize {
        let mut stack = self.stack.reborrow();
        let (mut count, mut bytes) = (0, 0);
        for place in self.round.iter_mut() {
            let Some(entry) = stack.pop_slice(SLICE_BYTES) else { break };
            *place = entry;
            count += 1;
            bytes += entry.end - entry.start();
            let mut address = entry.start();
            while address < entry.end {
                // SAFETY: entries are readable.
                unsafe { raw::touch(address) };
                address += CACHE_LINE_BYTES;
            }
            if bytes >= ROUND_BYTES {
                break;
            }
        }
        self.stack.top = stack.top;
        self.popped_bytes = self.popped_bytes.wrapping_add(bytes);
        count
    }

    /// Fills `words` from the first entries of `round`, and returns with how many.
    #[inline(never)]
    fn gather(&mut self, entries: usize) -> usize {
        let table = self.table;
        let first = self.words.as_mut_ptr();
        let mut out = first;
        for &entry in self.round.iter().take(entries) {
            // SAFETY: entries are readable, and `words` has room for all the words of a round.
            out = unsafe {
                match entry.has_layout() {
                    false => gather_range(&table, entry, out, || true),
                    true => gather_precise(&self.table, self.layouts, entry, out),
                }
            };
        }
        (out.addr() - first.addr()) / WORD
    }

    /// Marks the objects that the first of `words` point into. They have passed the filter.
    #[inline(never)]
    fn mark(&mut self, words: usize) {
        let (table, mut stack) = (self.table, self.stack.reborrow());
        for &word in self.words.iter().take(words) {
            let span = table.span(word);
            let slot = span.slot_of(word);
            let (bits, mask) = span.bit(slot);
            let white = bits.white.get();
            if white & bits.taken.get() & mask == 0 {
                continue;
            }
            if span.kind.get() == Kind::NoScan || stack.push(entry(span, slot)) {
                bits.white.set(white ^ mask);
            } else {
                bits.taken.update(|taken| taken ^ mask);
                if !span.overflowed.replace(true) {
                    span.next.set(core::mem::replace(&mut self.overflow, span.start.get()));
                }
            }
            span.unreached.update(|unreached| unreached - 1);
            if span.unreached.get() == 0 {
                self.table.set_filter(span, 0);
            }
        }
        self.stack.top = stack.top;
    }

    /// Moves waiting objects to the stack until it is half full.
    fn push_overflowed(&mut self) {
        while self.overflow != 0 {
            let span = self.table.block(self.overflow);
            for (group, bits) in span.groups().iter().enumerate() {
                let mut waiting = bits.white.get() & !bits.taken.get();
                while waiting != 0 {
                    if self.stack.is_half_full() {
                        return;
                    }
                    let slot = waiting.trailing_zeros() as usize;
                    waiting &= waiting - 1;
                    bits.taken.update(|taken| taken | 1 << slot);
                    bits.white.update(|white| white & !(1 << slot));
                    self.stack.push(entry(span, group * GROUP_SLOTS + slot));
                }
            }
            span.overflowed.set(false);
            self.overflow = span.next.get();
        }
    }

    #[inline(never)]
    fn mark_root(&mut self, word: usize) {
        self.words[0] = word;
        self.mark(1);
        if self.stack.is_half_full() {
            self.drain();
        }
    }
}

impl Tracer for Marker<'_> {
    #[inline]
    fn word(&mut self, word: usize) {
        self.root_words = self.root_words.wrapping_add(1);
        if self.table.filter(word).get() != 0 {
            self.mark_root(word);
        }
    }

    unsafe fn range(&mut self, start: usize, end: usize) {
        let core::ops::Range { start, end } = aligned_words(start, end);
        if start < end {
            self.range_bytes = self.range_bytes.wrapping_add(end - start);
            // Between roots the stack is under half full. The range may not outlive this call.
            self.stack.push(Entry::new(start, end, false));
            self.drain();
        }
    }
}

/// The words to scan of an object that may hold pointers.
#[inline(always)]
fn entry(span: &Span, slot: usize) -> Entry {
    let (start, kind) = (span.slot_address(slot), span.kind.get());
    Entry::new(start, start + span.slot_bytes.get(), kind != Kind::Scan)
}
