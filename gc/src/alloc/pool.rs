//! A pool serves one kind and size class. Its run is kept apart, where inlined code finds it.
//!
//! Slots reach the run in two steps. The pool *claims* all the free slots of one bitmap group,
//! which sweeps that group and counts towards the next collection. It then opens them one stretch
//! at a time without looking at the span again: in a fragmented heap nearly every allocation does.
#![allow(unsafe_code)]

use core::ptr::NonNull;

use cowrt_abi::alloc::{INLINE_CLASSES, Run};

use super::Attempt;
use crate::class::{CLASSES, SizeClass};
use crate::pacer::{MIN_HEADROOM_BYTES, Pacer};
use crate::space::{GROUP_SLOTS, Kind, Space, Span, Table, Taken, pop_stretch};
use crate::{Error, Memory, raw};

/// `Scan`, `NoScan` and `Tagged` have a pool for every class.
const POOLED_KINDS: usize = 3;

pub const POOLS: usize = POOLED_KINDS * CLASSES;

pub const EMPTY_RUN: Run = Run { cursor: 0, limit: 0 };

/// The pool of a kind and class. The inline classes come first, in the order that the ABI fixes.
#[inline(always)]
pub fn pool_index(kind: Kind, class: SizeClass) -> usize {
    let kind = kind as usize - Kind::Scan as usize;
    let index = core::hint::select_unpredictable(
        class.index < INLINE_CLASSES,
        kind * INLINE_CLASSES + class.index,
        class.index * POOLED_KINDS + kind,
    );
    // Never less, but it spares the callers a panic.
    index.min(POOLS - 1)
}

/// Takes the next slot of a run.
#[inline(always)]
pub fn bump(run: &mut Run, slot_bytes: usize) -> Option<NonNull<u8>> {
    let object = run.cursor;
    if object == run.limit {
        return None;
    }
    run.cursor += slot_bytes;
    // SAFETY: a run that is not empty is in a span, and no span is at address 0.
    Some(unsafe { NonNull::new_unchecked(raw::pointer(object)) })
}

/// What to make a span of.
#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: Kind,
    /// For `Precise` spans.
    pub layout: u32,
}

/// The source of collected spans for one attempt.
pub struct Supply<'a, M> {
    pub space: &'a mut Space<M>,
    pub pacer: &'a mut Pacer,
    pub attempt: Attempt,
}

impl<M: Memory> Supply<'_, M> {
    fn check_headroom(&self, bytes: usize) -> Result<(), Error> {
        let due = self.space.starved || self.pacer.remaining(self.space.explicit_bytes) < bytes;
        if due && self.attempt == Attempt::First { Err(Error::NeedsCollection) } else { Ok(()) }
    }

    fn take(&mut self, bytes: usize, align: usize, shape: Shape) -> Result<Taken, Error> {
        self.check_headroom(bytes)?;
        self.space.seek_reserve();
        let explicit_bytes = self.space.explicit_bytes;
        let first = self.attempt == Attempt::First;
        // Grow by what this cycle will still need, but not far ahead of a program that may end.
        let step = (self.space.owned_bytes / 8)
            .max(MIN_HEADROOM_BYTES)
            .min(self.pacer.remaining(explicit_bytes));
        let may_grow = !(first && self.pacer.nearly_due(explicit_bytes));
        let taken = self.space.take(bytes, align, shape.kind, may_grow.then_some(step));
        let taken = taken.ok_or(if first { Error::NeedsCollection } else { Error::OutOfMemory })?;
        self.space.table.block(taken.start).layout.set(shape.layout);
        Ok(taken)
    }

    /// Allocates an object that has a span to itself.
    pub fn large(&mut self, size: usize, align: usize, shape: Shape) -> Result<usize, Error> {
        let Taken { start, dirty_bytes } = self.take(size, align, shape)?;
        self.space.table.block(start).format_large(size);
        self.pacer.claimed_bytes += size;
        // SAFETY: the span was just taken.
        unsafe { raw::fill(start, dirty_bytes.min(size), 0) };
        Ok(start)
    }
}

#[derive(Clone, Copy)]
pub struct Pool {
    /// Slots that are claimed, but not zeroed or in the run yet.
    claimed: u64,
    /// The address of the slot that bit 0 of `claimed` stands for.
    group_start: usize,
    /// The spans that had free slots at the last collection, in address order.
    pub first_span: usize,
    last_span: usize,
}

impl Pool {
    pub const fn new() -> Self {
        Self { claimed: 0, group_start: 0, first_span: 0, last_span: 0 }
    }

    /// Lists a span that has free slots.
    pub fn append(&mut self, table: &Table, span: &Span) {
        span.next.set(0);
        span.first_free_group.set(0);
        match self.first_span {
            0 => self.first_span = span.start.get(),
            _ => table.block(self.last_span).next.set(span.start.get()),
        }
        self.last_span = span.start.get();
    }

    /// Replaces an empty run with the next claimed stretch, if there is one.
    #[inline(always)]
    pub fn open_claimed(&mut self, run: &mut Run, slot_bytes: usize) {
        if self.claimed != 0 {
            let (first, count) = pop_stretch(&mut self.claimed);
            let start = self.group_start + first * slot_bytes;
            *run = Run { cursor: start, limit: start + count * slot_bytes };
            // SAFETY: claimed slots are the pool's alone.
            unsafe { raw::zero_slots(start, count * slot_bytes) };
        }
    }

    /// Allocates one slot.
    #[inline(always)]
    pub fn alloc<M: Memory>(
        &mut self,
        run: &mut Run,
        class: SizeClass,
        shape: Shape,
        supply: &mut Supply<M>,
    ) -> Result<usize, Error> {
        while run.cursor == run.limit {
            if self.claimed == 0 {
                self.claim(run, class, shape, supply)?;
            }
            self.open_claimed(run, class.slot_bytes);
        }
        run.cursor += class.slot_bytes;
        Ok(run.cursor - class.slot_bytes)
    }

    /// Claims a group of a listed span, or else opens the whole of a new span as the run. Under
    /// `gcstress` it claims one slot, so that the run is empty again after each allocation.
    #[inline(never)]
    fn claim<M: Memory>(
        &mut self,
        run: &mut Run,
        class: SizeClass,
        shape: Shape,
        supply: &mut Supply<M>,
    ) -> Result<(), Error> {
        supply.check_headroom(class.slot_bytes)?;
        if self.first_span == 0 {
            let taken = supply.take(class.span_bytes(), 1, shape)?;
            let span = supply.space.table.block(taken.start);
            span.format_slots(class.slot_bytes);
            if !supply.pacer.stressed() {
                *run = open_whole(span, taken);
                supply.pacer.claimed_bytes += run.limit - run.cursor;
                return Ok(());
            }
            self.append(&supply.space.table, span);
        }
        let span = supply.space.table.block(self.first_span);
        let first_group = span.first_free_group.get().into();
        for (group, bits) in span.groups().iter().enumerate().skip(first_group) {
            let mut free = !bits.allocated() & span.slot_mask(group);
            if free == 0 {
                continue;
            }
            if supply.pacer.stressed() {
                free &= free.wrapping_neg();
            }
            bits.taken.set(bits.allocated() | free);
            bits.white.set(0);
            span.first_free_group.set(group as u8);
            span.used.update(|used| used + free.count_ones() as u16);
            supply.pacer.claimed_bytes += free.count_ones() as usize * class.slot_bytes;
            (self.claimed, self.group_start) = (free, span.slot_address(group * GROUP_SLOTS));
            break;
        }
        if span.is_full() {
            self.first_span = span.next.get();
        }
        Ok(())
    }

    /// The bytes that are claimed but not handed out.
    pub fn idle_bytes(&self, run: &Run, table: &Table) -> usize {
        let claimed_bytes = match self.claimed.count_ones() as usize {
            0 => 0,
            slots => slots * table.span(self.group_start).slot_bytes.get(),
        };
        run.limit - run.cursor + claimed_bytes
    }

    /// Frees the slots that are claimed but not handed out, so that no word can mark them, and
    /// forgets the listed spans.
    pub fn close(&mut self, run: &mut Run, table: &Table) {
        if self.claimed != 0 {
            let span = table.span(self.group_start);
            unclaim(span, span.slot_of(self.group_start), self.claimed);
        }
        if run.cursor != run.limit {
            let span = table.span(run.cursor);
            let (mut slot, last) = (span.slot_of(run.cursor), span.slot_of(run.limit - 1));
            while slot <= last {
                let count = (last + 1 - slot).min(GROUP_SLOTS - slot % GROUP_SLOTS);
                unclaim(span, slot, u64::MAX >> (GROUP_SLOTS - count) << (slot % GROUP_SLOTS));
                slot += count;
            }
        }
        (*self, *run) = (Self::new(), EMPTY_RUN);
    }
}

/// Claims and zeroes every slot of a new span.
fn open_whole(span: &Span, taken: Taken) -> Run {
    for (group, bits) in span.groups().iter().enumerate() {
        bits.taken.set(span.slot_mask(group));
    }
    span.used.set(span.slots.get());
    let limit = span.slot_address(span.slots.get().into());
    // SAFETY: the span was just taken, and its bitmaps are past the limit.
    unsafe { raw::fill(taken.start, taken.dirty_bytes.min(limit - taken.start), 0) };
    Run { cursor: taken.start, limit }
}

/// Frees the slots of `mask` in the group that holds `slot`.
fn unclaim(span: &Span, slot: usize, mask: u64) {
    span.bit(slot).0.taken.update(|taken| taken & !mask);
    span.used.update(|used| used - mask.count_ones() as u16);
}
