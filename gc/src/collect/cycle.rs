//! A collection, in phases that can each stop when a budget is spent.
//!
//! ```text
//!         full                                            roots, set and stack
//!   Idle ──────► Whitening ──────► Marking ──────────────────────────────────► Sweeping ──► Idle
//!     │                              ▲                    all done in one pause
//!     └──────────────────────────────┘ minor
//! ```
//!
//! Marks are sticky: only a full collection whitens, so a minor one collects just the young. While
//! marks matter, the barrier keeps this true: *a marked object that has been scanned points at a
//! white one only from a slot in the remembered set*. Marking ends in a pause that scans the changed roots and
//! that set, and then runs out of work. A pause that runs out of budget first is just another step.
//!
//! Without barriers, and in [`Heap::collect`], all phases run in one pause.

use cowrt_abi::part;

use super::mark::{Marker, ROOT_BYTE_WORK};
use super::resolve::{Backlog, Scope, Sifting};
use super::strays::Strays;
use super::sweep::{Sweep, Whitening};
use super::{Fault, Roots, UNBOUNDED, resolve, roots};
use crate::{Address, Heap, Memory};

/// After this many pauses that tried to end marking, the next has no budget.
const MAX_ATTEMPTS: u32 = 16;

/// Reading this much of roots takes about as long as a step.
const FEW_ROOT_BYTES: usize = 512 << 10;

/// After this many passes in steps, the last pause reads the cards that are dirty again. A program may
/// write faster than steps can read.
const MAX_CARD_PASSES: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Idle,
    Whitening,
    Marking,
    Sweeping,
}

/// The collection under way.
pub struct Cycle {
    phase: Phase,
    full: bool,
    /// How many pauses have tried to end marking.
    attempts: u32,
    /// How often steps have been through the cards, and where they go on.
    card_passes: u32,
    next_card: Address,
    sifting: Sifting,
    backlog: Backlog,
    whitening: Whitening,
    sweep: Sweep,
}

impl Cycle {
    pub const fn new() -> Self {
        Self {
            phase: Phase::Idle,
            full: false,
            attempts: 0,
            card_passes: 0,
            next_card: Address::NULL,
            sifting: Sifting::START,
            backlog: Backlog::NONE,
            whitening: Whitening::START,
            sweep: Sweep::START,
        }
    }

    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn is_full(&self) -> bool {
        self.full
    }

    pub fn attempts(&self) -> u32 {
        self.attempts
    }

    pub fn count_attempt(&mut self) {
        self.attempts += 1;
    }
}

impl<M: Memory> Heap<M> {
    /// Frees every collected object that no root reaches, in one pause, whatever was under way.
    /// It needs no memory.
    pub fn collect(&mut self, roots: &mut impl Roots) {
        if !self.is_disabled() {
            self.whiten(roots);
            self.mark(roots);
            self.sweep(roots);
        }
    }

    pub(crate) fn whiten(&mut self, roots: &mut impl Roots) {
        self.close_buffer_runs();
        if self.cycle.phase == Phase::Sweeping {
            self.sweep_some(roots, UNBOUNDED);
        }
        self.begin(true);
        self.whiten_some(UNBOUNDED);
    }

    pub(crate) fn mark(&mut self, roots: &mut impl Roots) {
        self.audit_if_wanted(roots);
        self.mark_some(roots, UNBOUNDED, true);
    }

    pub(crate) fn sweep(&mut self, roots: &mut impl Roots) {
        self.begin_sweep();
        self.cycle.sweep.is_whole = true;
        self.sweep_some(roots, UNBOUNDED);
        self.allocator.space.lower_table();
        self.allocator.pacer.wanted_bytes = 0;
    }

    /// Starts a collection. A full one drops whatever marking was under way.
    pub(super) fn begin(&mut self, full: bool) {
        let phase = if full { Phase::Whitening } else { Phase::Marking };
        self.cycle = Cycle { phase, full, ..Cycle::new() };
        self.claims.reset();
        if full {
            if self.allocator.pacer.stressed() {
                self.cycle.sifting = Sifting::SKIPPING;
                if self.allocator.space.has_handles() {
                    self.mark_buffers.strays = Strays::NONE;
                }
            }
            self.schedule.full_has_begun();
            self.mark_buffers.take_progress();
            self.remembered.reset();
            self.allocator.space.blacklist.survey.clear();
        }
    }

    /// Drops a minor collection that is marking. Its marks are then of no use, so the next collection is a full one.
    pub(super) fn abandon_minor(&mut self) {
        self.cycle.phase = Phase::Idle;
        self.remembered.reset();
    }

    /// Takes the collection under way as far as `budget` goes in each phase.
    pub(super) fn advance(
        &mut self,
        roots: &mut impl Roots,
        budget: u64,
        check: bool,
    ) -> Result<(), Fault> {
        self.close_buffer_runs();
        if self.cycle.phase == Phase::Whitening && self.whiten_some(budget) {
            self.audit_if_wanted(roots);
            roots.restart();
        }
        if self.cycle.phase == Phase::Marking && self.mark_some(roots, budget, false) {
            if check {
                self.check_marks(roots, false)?;
                self.check_structure()?;
            }
            self.begin_sweep();
        }
        if self.cycle.phase == Phase::Sweeping {
            self.sweep_some(roots, budget);
        }
        Ok(())
    }

    /// Says whether every object is white, and marking has begun.
    fn whiten_some(&mut self, budget: u64) -> bool {
        let has_ended =
            self.cycle.whitening.advance(&mut self.allocator, &mut self.small_blocks, budget);
        if has_ended {
            self.cycle.phase = Phase::Marking;
            self.remembered.is_active = self.allocator.pacer.barriers;
        }
        has_ended
    }

    /// Marks, from all roots if `at_once` and else from those that changed. Says whether marking
    /// has ended; the sweep must then begin in the same pause.
    fn mark_some(&mut self, roots: &mut impl Roots, budget: u64, at_once: bool) -> bool {
        self.allocator.close_pools();
        let mut scope = if self.cycle.full { Scope::All } else { Scope::Fresh };
        // With nothing white there is nothing to find, however much `malloc` holds.
        let space = &self.allocator.space;
        let has_buffers = space.has_handles() && space.table.exists();
        if has_buffers || !space.sweep_list.is_empty() {
            let mut budget = if self.cycle.attempts < MAX_ATTEMPTS { budget } else { UNBOUNDED };
            if has_buffers && budget != UNBOUNDED {
                let Some(left) = self.visit_ahead(roots, budget) else {
                    // Such steps leave the cards to get dirty again.
                    self.cycle.card_passes = 0;
                    return false;
                };
                budget = left;
            }
            let limit = self.mark_buffers.progress.work.saturating_add(budget);
            if budget != UNBOUNDED && part::barriers::is_linked() && !self.catch_up(roots, budget) {
                return false;
            }
            self.cycle.attempts += 1;
            if part::barriers::is_linked() {
                self.mark_remembered();
            }
            let Self { mark_buffers, allocator, records, registered, .. } = self;
            let blocks = Address::NULL..allocator.space.top;
            let mut marker = Marker::new(mark_buffers, allocator, records, budget);
            // What this pause has done already is part of its budget.
            marker.work_limit = limit;
            (marker.progress.root_bytes, marker.progress.charged_bytes) = (0, 0);
            // These come first, so that `Tracer::reaches` counts them.
            roots::trace_registered(registered, &mut marker);
            marker.scan_cards(blocks, UNBOUNDED);
            match at_once || !part::barriers::is_linked() {
                true => roots.trace(&mut marker),
                false => roots.trace_changed(&mut marker),
            }
            // Another attempt would read all those roots again, so this one may work about as long.
            let many_bytes = marker.progress.root_bytes.saturating_sub(FEW_ROOT_BYTES);
            marker.work_limit = limit.saturating_add(many_bytes as u64 * ROOT_BYTE_WORK);
            if !marker.finish() {
                return false;
            }
            let mut limit = marker.work_limit;
            drop(marker);
            if has_buffers {
                let Some(lifted) = self.settle_buffers(roots, limit) else {
                    // The program has added too little to be why.
                    self.cycle.attempts -= 1;
                    return false;
                };
                limit = lifted;
            }
            if part::weak::is_linked() {
                let Self { mark_buffers, allocator, records, cycle, .. } = self;
                let mut marker = Marker::new(mark_buffers, allocator, records, 0);
                marker.work_limit = limit;
                if cycle.full && !at_once && part::barriers::is_linked() {
                    if !cycle.sifting.advance(&mut marker, roots) {
                        return false;
                    }
                    scope =
                        if cycle.sifting.has_skipped() { Scope::Deferring } else { Scope::Fresh };
                }
                let Some(taken) = resolve::resolve(&mut marker, roots, scope) else { return false };
                scope = taken;
            }
        }
        if part::weak::is_linked() {
            resolve::retire(&mut self.records, &mut self.allocator.space, scope);
            if scope == Scope::Deferring {
                self.cycle.backlog = Backlog::START;
            }
        }
        roots.marked();
        true
    }

    /// Scans what is on the mark stack, the dirty cards and the dirty units of roots. Says whether
    /// `budget` lasted, in which case this pause may try to end marking.
    fn catch_up(&mut self, roots: &mut impl Roots, budget: u64) -> bool {
        let (cycle, space) = (&mut self.cycle, &self.allocator.space);
        let (top, has_cards) = (space.top, space.cards().is_some());
        let mut marker =
            Marker::new(&mut self.mark_buffers, &mut self.allocator, &mut self.records, budget);
        let bytes = usize::try_from(budget / ROOT_BYTE_WORK).unwrap_or(usize::MAX);
        if !marker.finish() {
            return false;
        }
        while has_cards && cycle.card_passes < MAX_CARD_PASSES {
            let (start, limit) = (cycle.next_card, marker.work_limit);
            cycle.next_card = marker.scan_cards(start..top, limit);
            if cycle.next_card != top {
                return false;
            }
            cycle.next_card = Address::NULL;
            // A pass within one pause leaves nothing dirty.
            if start.is_null() {
                break;
            }
            cycle.card_passes += 1;
        }
        if !roots.trace_some(&mut marker, bytes) {
            marker.progress.stepped_bytes = marker.progress.stepped_bytes.saturating_add(bytes);
            return false;
        }
        // Sifting begins in an attempt to end, when most of what lives has been marked.
        let is_sifting = part::weak::is_linked() && cycle.sifting.has_begun();
        marker.finish() && (!is_sifting || cycle.sifting.advance(&mut marker, roots))
    }

    /// Declares the white objects dead. The pools are closed.
    fn begin_sweep(&mut self) {
        let full = self.cycle.full;
        (self.cycle.phase, self.cycle.sweep) = (Phase::Sweeping, Sweep::START);
        self.allocator.space.sweep_list.begin_sweep();
        let young_bytes = self.allocator.pacer.carry_claims();
        self.schedule.marking_has_ended(
            self.mark_buffers.take_progress(),
            young_bytes,
            full.then(|| self.records.bytes()),
        );
        if full {
            self.records.new_finalizers = 0;
            self.count_futility();
            if part::orphans::is_linked() {
                self.age_orphans();
            }
            self.allocator.forget_pool_lists();
            self.malloc().trim_arena();
            self.allocator.pacer.restart();
            self.allocator.space.restart();
        }
    }

    /// Says whether the weak records have no backlog left.
    fn clear_backlog(&mut self, budget: u64) -> bool {
        let Self {
            cycle: Cycle { backlog, .. }, mark_buffers, allocator, records, schedule, ..
        } = self;
        allocator.close_pools();
        let before = mark_buffers.progress.marked_bytes;
        let has_marked = backlog.mark(&mut Marker::new(mark_buffers, allocator, records, budget));
        schedule.kept_for_finalizers(mark_buffers.progress.marked_bytes.wrapping_sub(before));
        if has_marked {
            backlog.retire(records, &mut allocator.space, budget);
        }
        !backlog.is_due()
    }

    fn sweep_some(&mut self, roots: &mut impl Roots, budget: u64) {
        let has_backlog =
            self.cycle.backlog.is_due() && part::weak::is_linked() && part::barriers::is_linked();
        if has_backlog && !self.clear_backlog(budget) {
            return;
        }
        if self.allocator.space.has_handles() && !self.free_claimed(roots, budget) {
            return;
        }
        if self.cycle.sweep.advance(&mut self.allocator, self.cycle.full, budget) {
            self.cycle.phase = Phase::Idle;
            self.conclude(self.cycle.sweep);
        }
    }
}
