//! The death of a Rust guest's values that own memory from its global allocator.
//!
//! A *buffer* is a block of that allocator, and an *owner* is a collected object that frees buffers when it is
//! dropped. A buffer is freed by a call, or with its owner, and never just because no pointer to it was found. But it is
//! no root either, or a cycle through a `Vec` would never die. Marking follows pointers into buffers as it does into
//! objects, with the same two bits:
//!
//! | taken | white | The buffer is |
//! |---|---|---|
//! | 1 | 0 | marked |
//! | 1 | 1 | new, or not reached yet |
//! | 0 | 1 | *claimed* by a white owner |
//!
//! Once marking has run out of work, it goes on like this, in steps:
//!
//! 1. The embedder [visits](Roots::visit_owners) the white owners, each of which claims its buffers.
//! 2. Nobody knows who holds a buffer that is still white, so it is marked as a root. That may revive owners, and marking
//!    then takes back their claims as it reaches those buffers. Only an [orphan](super::orphans) is claimed instead.
//! 3. Before the sweep, a dead owner that could not claim all of its buffers is visited again, and claims them even
//!    though they are marked.
//! 4. The claimed buffers are freed, a span at a time.
//!
//! So a live owner costs what its marking does, and no code of a dead one runs but its visit. A program that changes a
//! visited owner between the steps [says so](Heap::disturb_claims), and the claims are then made again.

use cowrt_abi::part;

use super::mark::Marker;
use super::sweep::SPAN_WORK;
use super::{Phase, Roots, Tracer};
use crate::address::WORD;
use crate::space::{BLOCK_BYTES, GROUP_SLOTS, Span, duties};
use crate::{Address, Error, Heap, Memory, Word};

/// The work of visiting an owner, and of each of its claims.
const VISIT_WORK: u64 = 12;

/// The state of the claims of the collection under way.
pub struct Claims {
    /// Changes whenever claims are begun anew.
    round: u32,
    /// Owners have been visited since marking began.
    are_begun: bool,
    are_disturbed: bool,
    has_orphans: bool,
    /// Where the steps before the sweep go on: with visits, and then with freeing.
    next_revisit: Address,
    next_freed: Address,
}

impl Claims {
    pub const fn new() -> Self {
        let (next_revisit, next_freed) = (Address::NULL, Address::NULL);
        Self {
            round: 0,
            are_begun: false,
            are_disturbed: false,
            has_orphans: false,
            next_revisit,
            next_freed,
        }
    }

    /// Forgets the last collection, whose claims are settled or about to be whitened.
    pub fn reset(&mut self) {
        *self = Self { round: self.round, ..Self::new() };
    }

    pub fn are_begun(&self) -> bool {
        self.are_begun
    }

    /// Has the claims so far made again before marking ends.
    pub fn disturb(&mut self) {
        self.are_disturbed |= self.are_begun;
    }
}

/// Up to 64 white owners of one type.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    /// The embedder's word for [the type](crate::Type::class).
    pub class: usize,
    /// The address of the slot that bit 0 stands for.
    pub start: Address,
    /// The distance between two slots.
    pub slot_bytes: usize,
    /// A bit for each slot that holds such an owner.
    pub slots: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    /// Marking has just run out of work.
    White,
    /// It did in an earlier pause, so [fresh](duties::FRESH) spans are left for later.
    Ahead,
    /// The owners are dead, and this is their second visit.
    Dead,
}

/// Hands out white owners, and takes what they report.
pub struct Owners<'a, M> {
    heap: &'a mut Heap<M>,
    pass: Pass,
    /// No span is begun once the work has reached this.
    work_limit: u64,
    work: u64,
    /// The span being visited, or null, and its next group.
    span: Address,
    group: usize,
    /// Where the search for the next span goes on.
    next: Address,
}

impl<M: Memory> Owners<'_, M> {
    /// The next owners to visit. There are none once the budget is spent.
    pub fn next_batch(&mut self) -> Option<Batch> {
        loop {
            if self.span.is_null() {
                (self.span, self.group) = (self.next_span()?, 0);
            }
            let allocator = &self.heap.allocator;
            let span = allocator.space.table.block(self.span);
            let class = allocator.layouts.owner_class(span);
            let Some((class, bits)) = class.zip(span.groups().get(self.group)) else {
                self.span = Address::NULL;
                continue;
            };
            let (start, slots) = (span.slot_address(self.group * GROUP_SLOTS), bits.unmarked());
            self.group += 1;
            if slots != 0 {
                self.work += u64::from(slots.count_ones()) * VISIT_WORK;
                return Some(Batch { class, start, slot_bytes: span.slot_bytes.get(), slots });
            }
        }
    }

    #[inline(always)]
    fn are_dead(&self) -> bool {
        self.pass == Pass::Dead
    }

    fn next_span(&mut self) -> Option<Address> {
        let Heap { allocator, mark_buffers, .. } = &*self.heap;
        let (space, table) = (&allocator.space, &allocator.space.table);
        let duty = if self.are_dead() { duties::VISITED } else { duties::UNVISITED };
        while self.work < self.work_limit {
            let Some(start) = table.take_duty(self.next, space.top, duty) else {
                self.next = space.top;
                break;
            };
            (self.next, self.work) = (start + BLOCK_BYTES, self.work + SPAN_WORK / 2);
            if self.pass == Pass::Ahead && table.duties(start).get() & duties::FRESH != 0 {
                table.add_duty(start, duty);
                continue;
            }
            let span = table.block(start);
            let is_due = allocator.layouts.owner_class(span).is_some()
                && span.unreached.get() != 0
                && (!self.are_dead()
                    || (table.drop_duty(start, duties::REVISIT)
                        || mark_buffers.buffers.revived & Span::claimer_bit(start) != 0)
                        && space.sweep_list.is_unswept(span));
            if is_due {
                if !self.are_dead() {
                    table.add_duty(start, duties::VISITED);
                }
                return Some(start);
            }
        }
        None
    }

    /// Reports a buffer of the owner that is being visited, by any address in it. Returns false if that owner is to be
    /// [kept](Self::keep), because the buffer is marked: an orphan may have held the handle that a reference into it was
    /// borrowed from.
    ///
    /// # Safety
    ///
    /// The buffer is of no more use once that owner is dead.
    #[inline(always)]
    pub unsafe fn claim(&mut self, address: Address) -> bool {
        let table = &self.heap.allocator.space.table;
        let span = table.span(address);
        if !span.has_buffers() {
            return true;
        }
        self.work += VISIT_WORK;
        span.claimers().update(|claimers| claimers | Span::claimer_bit(self.span));
        let (bits, mask) = span.bit(span.slot_of(address));
        let has_duty = bits.claimed() != 0;
        if bits.white.get() & mask == 0 {
            if !self.are_dead() {
                table.add_duty(self.span, duties::REVISIT);
                return !self.heap.orphans.are_any();
            }
            bits.white.update(|white| white | bits.taken.get() & mask);
        }
        if !has_duty {
            table.add_duty(span.start.get(), duties::CLAIMED);
        }
        bits.taken.update(|taken| taken & !mask);
        true
    }

    /// Marks an owner that cannot be looked into now, with all that it leads to.
    pub fn keep(&mut self, owner: Address) {
        if let Some(mut marker) = self.marker() {
            marker.word(owner.into());
        }
    }

    /// Takes the words of a range as roots.
    ///
    /// # Safety
    ///
    /// The range is readable.
    pub unsafe fn hold(&mut self, start: Address, end: Address) {
        let has_orphans = self.heap.orphans.are_any();
        let Some(mut marker) = self.marker() else { return };
        // SAFETY: the range is readable.
        unsafe { marker.range(start, end) };
        // It may be a packed struct in a claimed buffer, which the search for orphans does not read.
        for at in (start.0..end.0.saturating_sub(WORD - 1)).take_while(|_| has_orphans) {
            // SAFETY: the word is within the range.
            let word = unsafe { Address(at).pointer::<Word>().read_unaligned() };
            if marker.table.span(word).has_buffers() {
                marker.word(word);
            }
        }
    }

    /// Gives an owner a finalizer, which revives it with its buffers once it is dead.
    pub fn finalize(&mut self, owner: Address, function: usize) -> Result<(), Error> {
        if self.are_dead() {
            return Err(Error::NotAnObject);
        }
        self.heap.mark_buffers.progress.destructors += 1;
        self.heap.weak().add_uncounted_finalizer(owner.into(), function, Word::NULL)
    }

    /// Has marking end in this pause, for an owner that could change without [saying so](Heap::disturb_claims).
    #[inline(always)]
    pub fn hurry(&mut self) {
        if !self.are_dead() {
            self.work_limit = u64::MAX;
        }
    }

    /// Memory for the visit's own use.
    pub fn system(&mut self) -> &mut impl cowrt_collections::Allocator {
        self.heap.system()
    }

    /// What an owner that is visited now must give to [`Heap::disturb_claims`], in its low bits.
    pub fn round(&self) -> u32 {
        self.heap.claims.round
    }

    /// It has no budget: an owner that it scanned could claim its buffers afterwards.
    fn marker(&mut self) -> Option<Marker<'_>> {
        let may_mark = !self.are_dead();
        let Heap { mark_buffers, allocator, records, .. } = &mut *self.heap;
        may_mark.then(|| Marker::new(mark_buffers, allocator, records, 0))
    }
}

impl<M: Memory> Heap<M> {
    /// Says that an owner is about to change which was visited in a round with these bits under `mask`.
    pub fn disturb_claims(&mut self, round: u32, mask: u32) {
        if (self.claims.round ^ round) & mask == 0 {
            self.claims.disturb();
        }
    }

    /// Whether a claimed buffer may still be marked.
    #[inline(always)]
    pub(super) fn are_claims_open(&self) -> bool {
        self.cycle.phase() == Phase::Marking
    }

    /// Goes on with step 1 before the roots are read, which is the dearer part of a step. Returns the budget for the rest
    /// of the pause, which a visit may have lifted, or nothing if it is spent.
    #[inline(never)]
    pub(super) fn visit_ahead(&mut self, roots: &mut impl Roots, budget: u64) -> Option<u64> {
        if !self.claims.are_begun || self.claims.are_disturbed {
            return Some(budget);
        }
        let (_, work, budget) = self.visit(roots, Pass::Ahead, Address::NULL, budget);
        self.mark_buffers.progress.work += work;
        (work < budget).then_some(budget)
    }

    /// Steps 1 and 2, when nothing else is left to mark. Returns the limit of the pause's work, which a visit may have
    /// lifted, or nothing if that was reached first.
    #[inline(never)]
    pub(super) fn settle_buffers(&mut self, roots: &mut impl Roots, limit: u64) -> Option<u64> {
        let (mut limit, mut starts_anew) = (limit, core::mem::take(&mut self.claims.are_disturbed));
        let (space, mut next) = (&self.allocator.space, Address::NULL);
        while let Some(start) = space.table.take_duty(next, space.top, duties::FRESH) {
            next = start;
        }
        loop {
            if starts_anew {
                self.drop_claims();
                self.cycle.count_attempt();
            }
            limit = self.claim_and_mark(roots, limit)?;
            // With orphans about, an owner whose buffer has been revived must find that out, and be kept.
            starts_anew = self.orphans.are_any() && self.mark_buffers.buffers.revived != 0
                || part::orphans::is_linked()
                    && self.claims.has_orphans
                    && self.rescue_orphans(roots);
            if !starts_anew {
                return Some(limit);
            }
        }
    }

    fn claim_and_mark(&mut self, roots: &mut impl Roots, limit: u64) -> Option<u64> {
        if !core::mem::replace(&mut self.claims.are_begun, true) {
            self.claims.round = self.claims.round.wrapping_add(1);
        }
        let work = self.mark_buffers.progress.work;
        // Each step visits some, however much the roots have cost.
        let budget = limit.saturating_sub(work).max(SPAN_WORK);
        let (next, visits, budget) = self.visit(roots, Pass::White, Address::NULL, budget);
        self.mark_buffers.progress.work += visits;
        let (limit, top) = (work.saturating_add(budget), self.allocator.space.top);
        if next < top
            && self.allocator.space.table.find_duty(next, top, duties::UNVISITED).is_some()
        {
            return None;
        }
        let mut marker =
            Marker::new(&mut self.mark_buffers, &mut self.allocator, &mut self.records, 0);
        marker.work_limit = limit.max(marker.progress.work.saturating_add(SPAN_WORK));
        let (table, mut next) = (marker.table, Address::NULL);
        while marker.finish() {
            let Some(start) = table.take_duty(next, top, duties::WHITE) else { return Some(limit) };
            let span = table.block(start);
            if span.has_buffers() {
                if part::orphans::is_linked() && self.orphans.claim(span) {
                    table.add_duty(start, duties::CLAIMED);
                    self.claims.has_orphans = true;
                }
                marker.mark_white_buffers(span);
                span.watched.set(false);
                table.set_filter(span, u8::from(table.duties(start).get() & duties::CLAIMED != 0));
            }
            (next, marker.progress.work) =
                (start + BLOCK_BYTES, marker.progress.work + SPAN_WORK / 2);
            if marker.progress.work >= marker.work_limit {
                break;
            }
        }
        None
    }

    /// Has the owners from `next` on visited. Returns where that stopped, its work, and the budget that it ended with.
    fn visit(
        &mut self,
        roots: &mut impl Roots,
        pass: Pass,
        next: Address,
        budget: u64,
    ) -> (Address, u64, u64) {
        let next = next.max(self.allocator.space.table.base());
        let (span, work_limit) = (Address::NULL, budget);
        let mut owners = Owners { heap: self, pass, work_limit, work: 0, span, group: 0, next };
        roots.visit_owners(&mut owners);
        (owners.next, owners.work, owners.work_limit)
    }

    /// Takes back all claims, so that every white owner is visited again.
    fn drop_claims(&mut self) {
        let (table, top) = (self.allocator.space.table, self.allocator.space.top);
        let mut next = Address::NULL;
        while let Some(start) = table.take_duty(next, top, duties::CLAIMED) {
            if table.block(start).has_buffers() {
                table.whiten_buffers(table.block(start), false);
            }
            next = start;
        }
        next = Address::NULL;
        while let Some(start) = table.take_duty(next, top, duties::VISITED) {
            table.add_duty(start, duties::UNVISITED);
            next = start;
        }
        self.claims.reset();
        self.mark_buffers.buffers.revived = 0;
    }

    /// Steps 3 and 4, for up to `budget` of work. Says whether they are done.
    #[inline(never)]
    pub(super) fn free_claimed(&mut self, roots: &mut impl Roots, budget: u64) -> bool {
        /// Lies past every block.
        const DONE: Address = Address(usize::MAX);
        let mut work = 0;
        if self.claims.next_revisit != DONE {
            (self.claims.next_revisit, work, _) =
                self.visit(roots, Pass::Dead, self.claims.next_revisit, budget);
            if work >= budget {
                return false;
            }
            (self.claims.next_revisit, self.mark_buffers.buffers.revived) = (DONE, 0);
        }
        let (table, top) = (self.allocator.space.table, self.allocator.space.top);
        while let Some(start) = table.take_duty(self.claims.next_freed, top, duties::CLAIMED) {
            let span = table.block(start);
            (self.claims.next_freed, work) = (start, work + 2 * SPAN_WORK);
            if span.has_buffers() {
                span.claimers().set(0);
                // SAFETY: a buffer that is still claimed is a dead owner's.
                unsafe { self.malloc().free_claimed(span) };
            }
            if work >= budget {
                return false;
            }
        }
        self.claims.next_freed = DONE;
        true
    }
}
