//! Marking, with a fixed stack of ranges that are still to be scanned.
//!
//! The loop alternates two steps. *Gathering* pops ranges and copies the words that pass the block
//! filter to a batch, with no branch that depends on a word: the cache misses of many objects
//! overlap, which stands in for the prefetch that wasm lacks, and a word that points at nothing
//! new costs one byte load. *Marking* then resolves the batch and pushes what it reaches.
//!
//! An object that finds the stack full is noted in its span's bitmaps, and the span is listed.
//! So the stack's size changes only the order: each object is scanned once.

use crate::alloc::{Layouts, PointerMap};
use crate::raw::{self, WORD};
use crate::roots::{Tracer, aligned_words};
use crate::space::{GROUP_SLOTS, Kind, Span, Table};

const STACK_ENTRIES: usize = 2048;

/// Gathering stops once it has this many words.
const BATCH_WORDS: usize = 32;

/// The most that is scanned of one range at a time, so that a large array cannot flood the stack.
const SLICE_WORDS: usize = 128;

/// Set in an entry's start if the range is part of an object with a layout.
const HAS_LAYOUT: usize = 1;

/// Words to scan.
#[derive(Clone, Copy)]
struct Entry {
    start: usize,
    end: usize,
}

/// The marker's memory. It is part of the heap, so marking works when no other can be had.
pub struct MarkBuffers {
    stack: [Entry; STACK_ENTRIES],
    batch: [usize; BATCH_WORDS + SLICE_WORDS],
    #[cfg(test)]
    pub stack_limit: usize,
}

impl MarkBuffers {
    pub const fn new() -> Self {
        Self {
            stack: [Entry { start: 0, end: 0 }; STACK_ENTRIES],
            batch: [0; BATCH_WORDS + SLICE_WORDS],
            #[cfg(test)]
            stack_limit: STACK_ENTRIES,
        }
    }
}

/// A stack in a borrowed array. It is small enough to live in registers while the loop runs.
#[derive(Clone, Copy)]
struct Stack {
    bottom: *mut Entry,
    top: *mut Entry,
    limit: *mut Entry,
}

impl Stack {
    #[inline(always)]
    fn push(&mut self, entry: Entry) -> bool {
        let has_room = self.top != self.limit;
        if has_room {
            // SAFETY: the top is below the limit, so it is in the array.
            unsafe {
                self.top.write(entry);
                self.top = self.top.add(1);
            }
        }
        has_room
    }

    #[inline(always)]
    fn pop(&mut self) -> Option<Entry> {
        // SAFETY: the top is above the bottom, so the entry below it is in the array.
        (self.top != self.bottom).then(|| unsafe {
            self.top = self.top.sub(1);
            self.top.read()
        })
    }

    fn is_half_full(&self) -> bool {
        self.top.addr() - self.bottom.addr() >= self.limit.addr() - self.top.addr()
    }
}

pub struct Marker<'a> {
    table: Table,
    layouts: &'a Layouts,
    stack: Stack,
    batch: &'a mut [usize; BATCH_WORDS + SLICE_WORDS],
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
        let core::ops::Range { start: bottom, end: limit } = stack.as_mut_ptr_range();
        Self {
            table,
            layouts,
            stack: Stack { bottom, top: bottom, limit },
            batch: &mut buffers.batch,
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
        let (table, mut stack) = (self.table, self.stack);
        let batch = self.batch.as_mut_ptr();
        let mut popped_bytes = self.popped_bytes;
        loop {
            let mut count = 0;
            while count < BATCH_WORDS
                && let Some(Entry { start, mut end }) = stack.pop()
            {
                if end - start > SLICE_WORDS * WORD {
                    stack.push(Entry { start: start + SLICE_WORDS * WORD, end });
                    end = (start & !HAS_LAYOUT) + SLICE_WORDS * WORD;
                }
                popped_bytes = popped_bytes.wrapping_add(end - (start & !HAS_LAYOUT));
                // SAFETY: entries are readable and not empty, and the batch has room for a slice.
                count = unsafe {
                    match start & HAS_LAYOUT {
                        0 => gather(&table, start, end, batch, count),
                        _ => self.gather_precise(start - HAS_LAYOUT, end, batch, count),
                    }
                };
            }
            if count == 0 {
                break;
            }
            for index in 0..count {
                // SAFETY: gathering has just written this many.
                let word = unsafe { batch.add(index).read() };
                mark(&table, &mut stack, &mut self.overflow, word);
            }
        }
        (self.stack, self.popped_bytes) = (stack, popped_bytes);
    }

    /// As [`gather`], for part of an object with a layout.
    #[inline(never)]
    unsafe fn gather_precise(
        &self,
        start: usize,
        end: usize,
        batch: *mut usize,
        mut count: usize,
    ) -> usize {
        let table = self.table;
        let span = table.span(start);
        let object = span.slot_address(span.slot_of(start));
        let Some(map) = pointer_map(self.layouts, span, object) else {
            // SAFETY: the caller's promise.
            return unsafe { gather(&table, start, end, batch, count) };
        };
        let mut index = (start - object) / WORD;
        if index != 0 {
            index = index.checked_rem(map.words).unwrap_or(0);
        }
        for address in (start..end).step_by(WORD) {
            // SAFETY: the caller's promise.
            let word = unsafe {
                let word = raw::load(address);
                batch.add(count).write(word);
                word
            };
            count += usize::from(table.filter(word).get() & u8::from(map.is_pointer(index)));
            index = if index + 1 == map.words { 0 } else { index + 1 };
        }
        count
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
        mark(&self.table, &mut self.stack, &mut self.overflow, word);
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
            self.stack.push(Entry { start, end });
            self.drain();
        }
    }
}

/// The layout of an object in a `Precise` or `Tagged` span. A write past the end of an object can
/// spoil its tag; if that leaves no layout, the object is scanned conservatively.
#[inline(always)]
pub fn pointer_map<'a>(layouts: &'a Layouts, span: &Span, object: usize) -> Option<PointerMap<'a>> {
    layouts.pointer_map(match span.kind.get() {
        // SAFETY: the last word of the object's slot.
        Kind::Tagged => unsafe { raw::load(object + span.slot_bytes.get() - WORD) },
        Kind::Precise => span.layout.get() as usize,
        _ => return None,
    })
}

/// Appends the words of `start..end` that pass the filter to the `count` in the batch.
///
/// # Safety
///
/// The range is aligned, readable and not empty, and the batch has room for all of it.
#[inline(always)]
unsafe fn gather(
    table: &Table,
    start: usize,
    end: usize,
    batch: *mut usize,
    count: usize,
) -> usize {
    let (mut address, mut count) = (start, count);
    loop {
        // SAFETY: the caller's promise.
        let word = unsafe {
            let word = raw::load(address);
            batch.add(count).write(word);
            word
        };
        count += usize::from(table.filter(word).get());
        address += WORD;
        if address == end {
            return count;
        }
    }
}

/// The words to scan of an object that may hold pointers.
#[inline(always)]
fn entry(span: &Span, slot: usize) -> Entry {
    let start = span.slot_address(slot);
    let end = start + span.slot_bytes.get();
    match span.kind.get() {
        Kind::Scan => Entry { start, end },
        Kind::Tagged => Entry { start: start | HAS_LAYOUT, end: end - WORD },
        _ => Entry { start: start | HAS_LAYOUT, end },
    }
}

/// Marks the object, if any, that a word which passed the filter points into.
#[inline(always)]
fn mark(table: &Table, stack: &mut Stack, overflow: &mut usize, word: usize) {
    let span = table.span(word);
    let slot = span.slot_of(word);
    let (bits, mask) = span.bit(slot);
    let white = bits.white.get();
    if white & bits.taken.get() & mask == 0 {
        return;
    }
    if span.kind.get() == Kind::NoScan || stack.push(entry(span, slot)) {
        bits.white.set(white ^ mask);
    } else {
        bits.taken.update(|taken| taken ^ mask);
        if !span.overflowed.replace(true) {
            span.next.set(core::mem::replace(overflow, span.start.get()));
        }
    }
    span.unreached.update(|unreached| unreached - 1);
    if span.unreached.get() == 0 {
        table.set_filter(span, 0);
    }
}
