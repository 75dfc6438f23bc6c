//! A collection, in phases that can each stop when a budget is spent.
//!
//! ```text
//!         full                                            roots, log and stack
//!   Idle ──────► Whitening ──────► Marking ──────────────────────────────────► Sweeping ──► Idle
//!     │                              ▲                    all done in one pause
//!     └──────────────────────────────┘ minor
//! ```
//!
//! Marks are sticky: only a full collection whitens, so a minor one collects just the young. While
//! marks matter, the barrier keeps this true: *a marked object that has been scanned points at a
//! white one only from a slot in the log*. Marking ends in a pause that scans the changed roots and
//! the log and then runs out of work. A pause that runs out of budget first is just another step.
//!
//! Without barriers, and in [`Heap::collect`], all phases run in one pause.
#![allow(unsafe_code)]

mod barrier;
mod gather;
mod local;
mod mark;
mod schedule;
mod stack;
mod sweep;
mod verify;

pub use barrier::Log;
use mark::Progress;
pub use mark::{MarkBuffers, Marker};
pub use schedule::{STEP_WORK, Work};
pub use verify::{Fault, Holder};

use cowrt_abi::part;

use crate::{Heap, Memory, Roots, weak};

const UNBOUNDED: u64 = u64::MAX;

/// A word of roots costs about what a lookup does.
const ROOT_BYTE_WORK: u64 = 8;

/// After this many pauses that tried to end marking, the next has no budget.
const MAX_ATTEMPTS: u32 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Idle,
    Whitening,
    Marking,
    Sweeping,
}

/// The collection under way, and what the last ones have taught.
pub struct Cycle {
    pub phase: Phase,
    full: bool,
    /// Whether the barrier logs. If not, the next marking follows whitening.
    pub remembering: bool,
    /// The next collection is a full one, and is due.
    pub full_wanted: bool,
    /// Minor collections were a waste of late, so one more poor one stops them.
    on_probation: bool,
    attempts: u32,
    /// The next block to whiten.
    cursor: usize,
    /// The growth at which steps give way to one pause.
    deadline: i64,
    /// The growth between steps.
    interval: i64,
    /// What the sweep has found.
    live_bytes: usize,
    live_objects: usize,
    freed_bytes: i64,
    /// What was claimed between the last two ends of marking.
    young_bytes: i64,
    /// What minor collections have freed since the last full one, less what they kept.
    minor_gain: i64,
    /// The marking that the last full collection and the minor ones since have done.
    known_work: u64,
    /// What else the last full collection visited: roots in slices, and weak records.
    other_bytes: usize,
    /// What it kept only for finalizers. That earns no headroom, or such garbage would feed itself.
    doomed_bytes: usize,
}

impl Cycle {
    pub const fn new() -> Self {
        Self {
            phase: Phase::Idle,
            full: false,
            remembering: false,
            full_wanted: false,
            on_probation: false,
            attempts: 0,
            cursor: 0,
            deadline: 0,
            interval: 0,
            live_bytes: 0,
            live_objects: 0,
            freed_bytes: 0,
            young_bytes: 0,
            minor_gain: 0,
            known_work: 0,
            other_bytes: 0,
            doomed_bytes: 0,
        }
    }
}

impl<M: Memory> Heap<M> {
    /// Frees every collected object that no root reaches, in one pause, whatever was under way.
    /// Needs no memory.
    pub fn collect(&mut self, roots: &mut impl Roots) {
        if !self.pacer.is_disabled() {
            self.whiten();
            self.mark(roots);
            self.sweep();
        }
    }

    pub(crate) fn whiten(&mut self) {
        if self.cycle.phase == Phase::Sweeping {
            self.sweep_some(UNBOUNDED);
        }
        self.begin(true);
        self.whiten_some(UNBOUNDED);
    }

    pub(crate) fn mark(&mut self, roots: &mut impl Roots) {
        self.mark_some(roots, UNBOUNDED, true);
    }

    pub(crate) fn sweep(&mut self) {
        self.begin_sweep();
        self.sweep_some(UNBOUNDED);
        self.space.lower_table();
        self.pacer.wanted_bytes = 0;
    }

    /// Starts a collection. A full one drops whatever marking was under way.
    fn begin(&mut self, full: bool) {
        let cycle = &mut self.cycle;
        (cycle.full, cycle.attempts) = (full, 0);
        cycle.phase = if full { Phase::Whitening } else { Phase::Marking };
        if full {
            (cycle.remembering, cycle.full_wanted) = (false, false);
            cycle.cursor = self.space.table.base();
            self.mark_buffers.progress = Progress::NONE;
            self.log.clear();
            self.space.blacklist.survey.clear();
        }
    }

    /// Takes the collection under way as far as `budget` goes in each phase.
    fn advance(&mut self, roots: &mut impl Roots, budget: u64, check: bool) -> Result<(), Fault> {
        if self.cycle.phase == Phase::Whitening && self.whiten_some(budget) {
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
            self.sweep_some(budget);
        }
        Ok(())
    }

    /// Marks, from all roots if `at_once` and else from those that changed. Says whether marking
    /// has ended; the sweep must then begin in the same pause.
    fn mark_some(&mut self, roots: &mut impl Roots, budget: u64, at_once: bool) -> bool {
        self.close_pools();
        // With nothing white there is nothing to find, however much `malloc` holds.
        if !self.space.suspects.is_empty() {
            let budget = if self.cycle.attempts < MAX_ATTEMPTS { budget } else { UNBOUNDED };
            let limit = self.mark_buffers.progress.work.saturating_add(budget);
            if budget != UNBOUNDED && part::barriers::is_linked() {
                let mut marker = self.marker(budget).0;
                let bytes = usize::try_from(budget / ROOT_BYTE_WORK).unwrap_or(usize::MAX);
                if !marker.finish() {
                    return false;
                }
                if !roots.trace_slice(&mut marker, bytes) {
                    marker.progress.sliced_bytes =
                        marker.progress.sliced_bytes.saturating_add(bytes);
                    return false;
                }
                if !marker.finish() {
                    return false;
                }
            }
            self.cycle.attempts += 1;
            if part::barriers::is_linked() {
                self.mark_log();
            }
            let (top, full) = (self.space.top, self.cycle.full);
            let (mut marker, registry) = self.marker(budget);
            // What this pause has done already, for the stack and the log, is part of its budget.
            (marker.work_limit, marker.progress.root_bytes) = (limit, 0);
            // First, so that `Tracer::reaches` counts them.
            registry.trace(&{ marker.table }, top, roots, &mut marker);
            match at_once || !part::barriers::is_linked() {
                true => roots.trace(&mut marker),
                false => roots.trace_changed(&mut marker),
            }
            if !marker.finish() || part::weak::is_linked() && !weak::resolve(&mut marker, full) {
                return false;
            }
            if at_once && roots.spare(&mut marker) {
                marker.finish();
            }
        }
        if part::weak::is_linked() {
            self.retire_records(self.cycle.full);
        }
        roots.marked();
        true
    }
}
