//! Marking, with a fixed stack of ranges that are still to be scanned.
//!
//! It scans them in [rounds](round).
//!
//! An object that finds the stack full is noted in its span's bitmaps, and the span is listed.
//! So the stack's size changes only the order: each object is scanned once.
//!
//! The stack and that list outlast a [`Marker`], which stops when it has spent its budget of work.

mod buffers;
mod retention;
mod round;

use buffers::BufferMarks;
pub use retention::{Audit, Retention, Suspect};
use round::{ROUND_BYTES, ROUND_ENTRIES, ROUND_LOCAL_WORK, Words};

use core::ops::Range;

use cowrt_abi::part;

use super::interior::Interior;
use super::local::Pending;
use super::roots::trace_cards;
use super::stack::{Entry, Stack};
use super::strays::Strays;
use super::sweep::SPAN_WORK;
use super::verify::has_dangling_word;
use super::{Tracer, UNBOUNDED};
use crate::address::WORD;
use crate::alloc::Layouts;
use crate::space::cards::{Cards, DIRTY};
use crate::space::{
    BLOCK_BYTES, Contents, GROUP_SLOTS, GuardFilter, Kind, Numbers, Span, Statics, Survey, Table,
};
use crate::weak::Records;
use crate::{Address, Allocator, Memory, Word};

const STACK_ENTRIES: usize = 2048;

/// The unit of work is a byte scanned. Looking up a word that passed the filter costs this many.
const LOOKUP_WORK: usize = 32;

/// A word of roots costs about what a lookup does.
pub const ROOT_BYTE_WORK: u64 = 8;

/// Reading a block for handles.
const BYTE_CARD_WORK: u64 = BLOCK_BYTES as u64 / 8;

/// Ends the overflow list, in which null would mean that a span is not listed.
const LAST: Address = Address(1);

/// What is carried from one marker to the next.
#[derive(Clone, Copy)]
pub struct Progress {
    depth: usize,
    /// The first span that has objects waiting for room on the stack, or at most [`LAST`].
    overflow: Address,
    pub work: u64,
    pub scanned_bytes: usize,
    pub marked_bytes: usize,
    /// Of those, the bytes that are kept only for finalizers that have just become due.
    pub finalizing_bytes: usize,
    /// How many owners their visits have given a finalizer.
    pub destructors: usize,
    /// The bytes of the buffers that have been marked, and were not claimed.
    pub buffer_bytes: usize,
    /// The roots that the last attempt to end marking read, and those that were read in steps.
    pub root_bytes: usize,
    pub stepped_bytes: usize,
    /// The memory from `malloc` that was read in steps.
    pub card_bytes: usize,
    /// What the last attempt was [charged](Tracer::charge) besides.
    pub charged_bytes: usize,
}

impl Progress {
    const NONE: Self = Self {
        depth: 0,
        overflow: Address::NULL,
        work: 0,
        scanned_bytes: 0,
        marked_bytes: 0,
        finalizing_bytes: 0,
        destructors: 0,
        buffer_bytes: 0,
        root_bytes: 0,
        stepped_bytes: 0,
        card_bytes: 0,
        charged_bytes: 0,
    };

    /// The objects and the buffers that have been marked.
    pub fn kept_bytes(&self) -> i64 {
        self.marked_bytes as i64 + self.buffer_bytes as i64
    }

    /// With that of the roots that were read in steps.
    pub fn total_work(&self) -> u64 {
        self.work + self.stepped_bytes as u64 * ROOT_BYTE_WORK
    }
}

/// The marker's memory. It is part of the heap, so marking works when no other can be had.
pub struct MarkBuffers {
    stack: [Entry; STACK_ENTRIES],
    round: [Entry; ROUND_ENTRIES],
    words: Words,
    pending: Pending,
    pub progress: Progress,
    pub buffers: BufferMarks,
    pub interior: Interior,
    pub strays: Strays,
    #[cfg(test)]
    pub stack_limit: usize,
}

impl MarkBuffers {
    pub const fn new() -> Self {
        Self {
            stack: [Entry::EMPTY; STACK_ENTRIES],
            round: [Entry::EMPTY; ROUND_ENTRIES],
            words: [Word::NULL; _],
            pending: [Address::NULL; _],
            progress: Progress::NONE,
            buffers: BufferMarks::NONE,
            interior: Interior::ANYWHERE,
            strays: Strays::NONE,
            #[cfg(test)]
            stack_limit: STACK_ENTRIES,
        }
    }

    /// Empties the stack, and returns the totals of the marking so far.
    pub fn take_progress(&mut self) -> Progress {
        core::mem::replace(&mut self.progress, Progress::NONE)
    }
}

/// The [`Tracer`] of a collection.
///
/// The table must exist, and cannot move while a marker borrows the heap.
pub struct Marker<'a> {
    pub(crate) table: Table,
    pub(crate) records: &'a mut Records,
    pub(crate) progress: &'a mut Progress,
    /// Scanning stops when the work has reached this. Roots are still marked.
    pub(crate) work_limit: u64,
    layouts: &'a Layouts,
    /// There are none until a word has been noted.
    numbers: Option<&'a Numbers>,
    statics: &'a mut Statics,
    survey: &'a mut Survey,
    /// There are none without barriers.
    guards: Option<&'a GuardFilter>,
    has_cards: bool,
    serves_rust: bool,
    buffers: &'a mut BufferMarks,
    /// The end of the heap.
    top: Address,
    /// Whether the verifier will check the barrier.
    is_checked: bool,
    strays: &'a mut Strays,
    /// Whether it notes the free blocks that words point into.
    notes_hits: bool,
    interior: Interior,
    stack: Stack<'a>,
    round: &'a mut [Entry; ROUND_ENTRIES],
    words: &'a mut Words,
    pending: &'a mut Pending,
}

impl<'a> Marker<'a> {
    /// A marker that may do `budget` more work.
    pub(crate) fn new<M: Memory>(
        buffers: &'a mut MarkBuffers,
        allocator: &'a mut Allocator<M>,
        records: &'a mut Records,
        budget: u64,
    ) -> Self {
        let stack = &mut buffers.stack[..];
        #[cfg(test)]
        let stack = &mut stack[..buffers.stack_limit];
        Self {
            has_cards: allocator.space.cards().is_some(),
            is_checked: allocator.pacer.checks_barrier(),
            strays: &mut buffers.strays,
            serves_rust: allocator.space.serves_rust,
            buffers: &mut buffers.buffers,
            top: allocator.space.top,
            notes_hits: true,
            interior: buffers.interior,
            table: allocator.space.table,
            records,
            work_limit: buffers.progress.work.saturating_add(budget),
            layouts: &allocator.layouts,
            numbers: Some(&allocator.space.numbers).filter(|numbers| numbers.are_any()),
            statics: &mut allocator.space.statics,
            survey: &mut allocator.space.blacklist.survey,
            guards: allocator.pacer.has_barriers().then_some(&allocator.space.guards),
            stack: Stack::new(stack, buffers.progress.depth),
            progress: &mut buffers.progress,
            round: &mut buffers.round,
            words: &mut buffers.words,
            pending: &mut buffers.pending,
        }
    }
}

impl Drop for Marker<'_> {
    fn drop(&mut self) {
        self.progress.depth = self.stack.depth();
    }
}

impl<'a> Marker<'a> {
    /// The next marked object that has a [description](crate::Weak::describe), with that. `cursor` starts as 0.
    pub fn next_described(&mut self, cursor: &mut u32) -> Option<(Word, usize)> {
        loop {
            let record;
            (*cursor, record) = self.records.after(*cursor, true)?;
            if let Some(description) =
                record.description().filter(|_| !self.is_unmarked(record.key))
            {
                return Some((record.key, description));
            }
        }
    }

    /// Scans what is marked, as far as the budget goes. Says whether nothing is left.
    pub(crate) fn finish(&mut self) -> bool {
        loop {
            self.drain();
            if !self.stack.is_empty() {
                return false;
            } else if self.progress.overflow > LAST {
                self.push_overflowed();
            } else if !(self.buffers.has_pending() && self.has_handles()) {
                return true;
            } else if self.progress.work < self.work_limit {
                self.scan_pending();
            } else {
                return false;
            }
        }
    }

    #[inline(always)]
    fn has_handles(&self) -> bool {
        self.serves_rust && part::typed_objects::is_linked()
    }

    /// The filter, if the barrier sees every store.
    #[inline(always)]
    fn complete_guards(&self) -> Option<&'a GuardFilter> {
        self.guards.filter(|_| self.has_cards && part::inserted_barrier::is_linked())
    }

    /// Scans the dirty cards of some blocks, until its work has reached `limit`. Returns where it stopped.
    pub(crate) fn scan_cards(
        &mut self,
        Range { start, end: top }: Range<Address>,
        limit: u64,
    ) -> Address {
        let (table, statics, guards) = (self.table, self.statics.blocks(), self.complete_guards());
        let goes_on = |marker: &mut Self, bytes: usize| {
            if limit != UNBOUNDED {
                marker.progress.work += bytes as u64;
                marker.progress.card_bytes = marker.progress.card_bytes.saturating_add(bytes);
            }
            marker.progress.work < limit
        };
        if let Some(guards) = guards
            && part::large_statics::is_linked()
        {
            for block in start.max(statics.start).up_to(statics.end, BLOCK_BYTES) {
                let Some(dirty) = self.statics.clean(guards, block) else { continue };
                // SAFETY: these are blocks of a static variable.
                unsafe { self.range(dirty.start, dirty.end) };
                if !goes_on(self, BLOCK_BYTES) {
                    return block + BLOCK_BYTES;
                }
            }
        }
        let mut read_bytes = self.progress.root_bytes;
        trace_cards(&table, start.max(table.base())..top, DIRTY, self, |marker, span, block| {
            let has_buffers = span.has_buffers() && marker.has_handles();
            let has_bytes = has_buffers && span.contents() == Contents::Bytes;
            let may_point = !has_bytes || marker.scan_bytes(span, block);
            // SAFETY: the block is in one of the heap's spans.
            let stays_dirty =
                || marker.is_checked && !has_bytes && unsafe { has_dangling_word(&table, block) };
            if let Some(guards) = guards.filter(|_| !stays_dirty()) {
                Cards::new(&table, guards).clean(span, block, may_point);
            }
            let before = core::mem::replace(&mut read_bytes, marker.progress.root_bytes);
            if !has_buffers {
                return goes_on(marker, BLOCK_BYTES);
            }
            // New buffers dirty their cards, and reading those is no reason to have more of them.
            marker.progress.work += if has_bytes { BYTE_CARD_WORK } else { SPAN_WORK };
            goes_on(marker, read_bytes.wrapping_sub(before))
        })
    }

    /// Scans until the stack is empty or the budget is spent.
    #[inline(never)]
    fn drain(&mut self) {
        while !self.stack.is_empty() && self.progress.work < self.work_limit {
            let entries = self.pop_round();
            let mut words = self.gather(entries, ROUND_LOCAL_WORK);
            if self.interior.is_limited() {
                words = self.interior.keep_admitted(&self.table, &mut self.words[1..][..words]);
            }
            self.mark_and_wake(words);
            if self.has_handles() {
                self.mark_round_of_handles(entries);
            }
        }
    }

    /// Marks, and tells the ephemerons that wait for those objects.
    #[inline(always)]
    fn mark_and_wake(&mut self, words: usize) {
        self.mark(words);
        self.progress.work += (words * LOOKUP_WORK) as u64;
        if self.records.any_waiting() && part::weak::is_linked() {
            self.records.wake(&self.table, self.words.get(1..=words).unwrap_or(&[]));
        }
    }

    /// Moves waiting objects to the stack until it is half full.
    fn push_overflowed(&mut self) {
        while self.progress.overflow > LAST {
            let span = self.table.block(self.progress.overflow);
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
            self.progress.overflow = span.previous.replace(Address::NULL);
        }
    }

    #[inline(never)]
    pub(crate) fn mark_word(&mut self, word: Word) {
        self.push_word(word);
        if self.stack.is_half_full() {
            self.drain();
        }
    }

    /// Marks what a word points into, and scans nothing.
    #[inline(never)]
    fn push_word(&mut self, word: Word) {
        self.words[1] = word;
        self.mark_and_wake(1);
    }

    /// Reads a range now, and not from the stack.
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn scan(&mut self, first: Address, last: Address) {
        let Range { mut start, end } = first.aligned_words(last);
        while start < end {
            let bytes = (end - start).min(ROUND_BYTES);
            self.round[0] = Entry::new(start, start + bytes, false);
            let words = self.gather(1, 0);
            self.mark_and_wake(words);
            if self.stack.is_half_full() {
                self.drain();
            }
            start += bytes;
        }
        if self.has_handles() {
            // SAFETY: the range is readable.
            unsafe { self.mark_odd_handles(first, last) };
        }
    }
}

impl Tracer for Marker<'_> {
    #[inline]
    fn word(&mut self, word: Word) {
        self.progress.root_bytes = self.progress.root_bytes.wrapping_add(WORD);
        if self.table.filter(word).get() != 0 {
            self.mark_word(word);
        }
    }

    fn as_marker(&mut self, user: impl FnOnce(&mut Marker)) {
        user(self);
    }

    fn charge(&mut self, bytes: usize) {
        self.progress.charged_bytes = self.progress.charged_bytes.saturating_add(bytes);
    }

    fn is_unmarked(&mut self, word: Word) -> bool {
        self.table.white_object(word).is_some()
    }

    fn await_mark(&mut self, word: Word, token: u32) -> bool {
        let Some(object) = self.table.white_object(word) else { return false };
        self.table.span(object).watched.set(true);
        self.records.await_mark(object, token)
    }

    fn next_marked(&mut self) -> Option<u32> {
        let token = self.records.take_marked().or_else(|| {
            self.finish();
            self.records.take_marked()
        });
        if token.is_none() {
            self.records.forget_awaited();
        }
        token
    }

    /// The barrier would miss the pointers at odd addresses of a Rust guest's stack.
    fn watch_stack(&mut self, address: Address) -> bool {
        let span = self.table.span(address);
        let guards = self
            .complete_guards()
            .filter(|_| span.kind.get() == Kind::System && !self.has_handles());
        guards.inspect(|guards| guards.set(&self.table, span, true)).is_some()
    }

    /// [`scan_cards`](Marker::scan_cards) reads the rest.
    unsafe fn large_static(&mut self, start: Address, end: Address) {
        let covered = self.complete_guards().map_or(end..end, |_| self.statics.covered(start..end));
        // SAFETY: both are parts of the readable range.
        unsafe {
            self.range(start, covered.start);
            self.range(covered.end, end);
        }
    }

    /// The range may not outlive the call, so it is read now and never goes on the stack.
    unsafe fn range(&mut self, start: Address, end: Address) {
        let words = start.aligned_words(end);
        let bytes = words.end.0.saturating_sub(words.start.0);
        self.progress.root_bytes = self.progress.root_bytes.wrapping_add(bytes);
        // SAFETY: the range is readable.
        unsafe { self.scan(start, end) };
    }
}

/// The words to scan of an object that may hold pointers.
#[inline(always)]
fn entry(span: &Span, slot: usize) -> Entry {
    let (start, kind) = (span.slot_address(slot), span.kind.get());
    Entry::new(start, start + span.slot_bytes.get(), kind != Kind::Scan)
}
