//! A pool serves one kind and size class. Its run is kept apart, where inlined code finds it.
//!
//! Slots reach the run in two steps. The pool *claims* all the free slots of one bitmap group,
//! which counts towards the next collection. It then opens them one stretch
//! at a time without looking at the span again: in a fragmented heap nearly every allocation does.
//! With barriers, claimed slots are white, so an object is young with no work of its own.
#![allow(unsafe_code)]

use core::ptr::NonNull;

use cowrt_abi::alloc::{INLINE_CLASSES, Run};

use super::supply::{Shape, Supply};
use crate::class::{CLASSES, SizeClass};
use crate::space::{GROUP_SLOTS, Kind, Span, Table, Taken, pop_stretch};
use crate::{Address, Error, Memory, Object};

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
    // The index is always in range, and this spares the callers a bounds check.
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
    Some(unsafe { NonNull::new_unchecked(Address(object).pointer()) })
}

#[derive(Clone, Copy)]
pub struct Pool {
    /// Slots that are claimed, but not zeroed or in the run yet.
    claimed: u64,
    /// The address of the slot that bit 0 of `claimed` stands for.
    group_start: Address,
    /// The spans that have free slots. A full collection leaves the lowest first.
    pub first_span: Address,
}

impl Pool {
    pub const fn new() -> Self {
        Self { claimed: 0, group_start: Address::NULL, first_span: Address::NULL }
    }

    /// Lists a span that has free slots, unless it is listed.
    pub fn list(&mut self, span: &Span) {
        if !span.listed.replace(true) {
            span.next.set(core::mem::replace(&mut self.first_span, span.start.get()));
        }
    }

    fn unlist_first(&mut self, span: &Span) {
        span.listed.set(false);
        self.first_span = span.next.get();
    }

    /// Whether it has slots that are not in its run yet.
    pub fn has_claimed(&self) -> bool {
        self.claimed != 0
    }

    /// Whether a slot of one of its spans is claimed but not handed out.
    pub fn is_idle(&self, run: &Run, span: &Span, object: Object) -> bool {
        let slot = span.slot_of(object);
        (run.cursor..run.limit).contains(&object.start().0)
            || (self.group_start == span.slot_address(slot - slot % GROUP_SLOTS)
                && self.claimed >> (slot % GROUP_SLOTS) & 1 != 0)
    }

    /// Replaces an empty run with the next claimed stretch, if there is one.
    #[inline(always)]
    pub fn open_claimed(&mut self, run: &mut Run, slot_bytes: usize) {
        if self.claimed != 0 {
            let (first, count) = pop_stretch(&mut self.claimed);
            let start = self.group_start + first * slot_bytes;
            *run = Run { cursor: start.0, limit: start.0 + count * slot_bytes };
            // SAFETY: claimed slots are the pool's alone.
            unsafe { start.zero_slots(count * slot_bytes) };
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
    ) -> Result<Object, Error> {
        while run.cursor == run.limit {
            if self.claimed == 0 {
                self.claim(run, class, shape, supply)?;
            }
            self.open_claimed(run, class.slot_bytes);
        }
        run.cursor += class.slot_bytes;
        Ok(Object(Address(run.cursor - class.slot_bytes)))
    }

    /// Claims a group of a listed span, or else opens the whole of a new span as the run. If every
    /// allocation must be seen it claims one slot, so that the run is empty again after each.
    #[inline(never)]
    fn claim<M: Memory>(
        &mut self,
        run: &mut Run,
        class: SizeClass,
        shape: Shape,
        supply: &mut Supply<M>,
    ) -> Result<(), Error> {
        supply.check_headroom(class.slot_bytes)?;
        // The sweep lists such a span again.
        while !self.first_span.is_null() {
            let span = supply.space.table.block(self.first_span);
            if !supply.space.sweep_list.is_unswept(span) {
                break;
            }
            self.unlist_first(span);
        }
        let one_by_one = supply.pacer.one_by_one();
        if self.first_span.is_null() {
            let taken = supply.take(class.span_bytes(), 1, shape, false)?;
            let table = supply.space.table;
            let span = table.block(taken.start);
            span.format_slots(class.slot_bytes);
            if !one_by_one {
                *run = open_whole(span, taken, supply.young_mask());
                supply.count(span, span.slots.get());
                return Ok(());
            }
            self.list(span);
        }
        let table = supply.space.table;
        let span = table.block(self.first_span);
        let first_group = span.first_free_group.get().into();
        for (group, bits) in span.groups().iter().enumerate().skip(first_group) {
            let mut free = !bits.allocated() & span.slot_mask(group);
            if free == 0 {
                continue;
            }
            if one_by_one {
                free &= free.wrapping_neg();
            }
            bits.taken.update(|taken| taken | free);
            bits.white.update(|white| white | free & supply.young_mask());
            span.first_free_group.set(group as u8);
            span.used.update(|used| used + free.count_ones() as u16);
            supply.count(span, free.count_ones() as u16);
            (self.claimed, self.group_start) = (free, span.slot_address(group * GROUP_SLOTS));
            break;
        }
        if span.is_full() {
            self.unlist_first(span);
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

    /// How many slots those are.
    pub fn idle_slots(&self, run: &Run, table: &Table) -> u64 {
        let in_run = match run.limit - run.cursor {
            0 => 0,
            bytes => bytes / table.span(Address(run.cursor)).slot_bytes.get().max(1),
        };
        in_run as u64 + u64::from(self.claimed.count_ones())
    }

    /// Frees the slots that are claimed but not handed out. A word could otherwise mark one, and the
    /// object later made there would be initialised without a barrier and never scanned.
    pub fn close(&mut self, run: &mut Run, table: &Table) {
        if self.claimed != 0 {
            let span = table.span(self.group_start);
            span.free_slots(span.slot_of(self.group_start), self.claimed);
            self.list(span);
        }
        if run.cursor != run.limit {
            let span = table.span(Address(run.cursor));
            let (mut slot, last) =
                (span.slot_of(Address(run.cursor)), span.slot_of(Address(run.limit - 1)));
            while slot <= last {
                let count = (last + 1 - slot).min(GROUP_SLOTS - slot % GROUP_SLOTS);
                span.free_slots(slot, u64::MAX >> (GROUP_SLOTS - count) << (slot % GROUP_SLOTS));
                slot += count;
            }
            self.list(span);
        }
        (self.claimed, *run) = (0, EMPTY_RUN);
    }
}

/// Claims and zeroes every slot of a new span.
fn open_whole(span: &Span, taken: Taken, young_mask: u64) -> Run {
    for (group, bits) in span.groups().iter().enumerate() {
        bits.taken.set(span.slot_mask(group));
        bits.white.set(span.slot_mask(group) & young_mask);
    }
    span.used.set(span.slots.get());
    let limit = span.slot_address(span.slots.get().into());
    // SAFETY: the span was just taken, and its bitmaps are past the limit.
    unsafe { taken.start.fill(taken.dirty_bytes.min(limit - taken.start), 0) };
    Run { cursor: taken.start.0, limit: limit.0 }
}
