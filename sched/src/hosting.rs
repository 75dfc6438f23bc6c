//! The state of a scheduler that a host drives: its time slice, its yield policy and its imports.
//!
//! An attached scheduler never waits. Where it would, and once the time slice is over, it answers
//! [`Halt::Host`](crate::Halt::Host). A time slice starts at the first reading of the clock, so a
//! short call needs no reading.

use crate::collections::Id;
use crate::run_queue::RunQueue;

/// What a running goroutine yields to, at a poll or an explicit yield.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum YieldPolicy {
    /// It yields to other goroutines, and to the host at the end of the time slice.
    ToAll,
    /// It yields only to the host.
    ToHost,
    /// It never yields.
    Never,
}

/// What the scheduler knows of its host.
pub struct Hosting {
    attached: bool,
    policy: YieldPolicy,
    /// How many goroutines wait for an import.
    import_waits: usize,
    /// The call that the scheduler tries to cancel when the current turn ends, or 0.
    cancel_retry: Id,
    last_to_run: Id,
    /// The last call that could not be cancelled for its borrows, or 0.
    pub(crate) borrower: Id,
    /// No goroutine points into the stack of another.
    pub stacks_are_unshared: bool,
    slice_is_over: bool,
    /// The time slice's length, or 0 if it has no limit.
    slice_nanoseconds: u64,
    /// When the time slice ends, or 0 until it has started.
    slice_end: u64,
}

impl Hosting {
    pub(crate) const NONE: Self = Self {
        attached: false,
        policy: YieldPolicy::ToAll,
        import_waits: 0,
        cancel_retry: Id(0),
        last_to_run: Id(0),
        borrower: Id(0),
        stacks_are_unshared: false,
        slice_is_over: false,
        slice_nanoseconds: 0,
        slice_end: 0,
    };

    /// Lets a host drive the scheduler from now on.
    pub fn attach(&mut self) {
        self.attached = true;
    }

    /// Whether a host drives the scheduler.
    #[inline]
    pub fn is_attached(&self) -> bool {
        self.attached
    }

    /// Whether any goroutine waits for an import.
    pub fn waits_for_imports(&self) -> bool {
        self.import_waits != 0
    }

    /// The goroutine that had the turn when the host last got control, or 0.
    #[inline]
    pub fn last_to_run(&self) -> Id {
        self.last_to_run
    }

    /// Has the clock read for the rest of the time slice, even if that has no limit.
    #[inline]
    pub fn watch_clock(&mut self) {
        if !self.has_slice() {
            self.slice_nanoseconds = u64::MAX;
        }
    }

    /// Ends the time slice now.
    pub fn end_slice(&mut self) {
        (self.slice_end, self.slice_is_over) = (1, true);
    }

    /// Whether the host is to have control, and has been waiting for that since before `time`.
    pub(crate) fn has_waited_since(&self, time: u64) -> bool {
        self.slice_is_over && self.slice_end <= time && self.policy != YieldPolicy::Never
    }

    #[inline]
    pub(crate) fn begin_slice(&mut self, nanoseconds: u64) {
        (self.slice_nanoseconds, self.slice_end, self.slice_is_over) = (nanoseconds, 0, false);
    }

    #[inline]
    pub(crate) fn has_slice(&self) -> bool {
        self.slice_nanoseconds != 0
    }

    #[inline]
    pub(crate) fn slice_end(&self) -> Option<u64> {
        Some(self.slice_end).filter(|&end| end != 0)
    }

    #[inline]
    pub(crate) fn slice_is_over(&self) -> bool {
        self.slice_is_over
    }

    /// Starts or ends the time slice. Returns whether the next switch must take the slow route,
    /// either to return to the host or to retry a cancellation.
    pub(crate) fn note_time(&mut self, now: u64) -> bool {
        if self.has_slice() {
            let end = self.slice_end().unwrap_or(now.saturating_add(self.slice_nanoseconds));
            (self.slice_end, self.slice_is_over) = (end, now >= end);
        }
        self.slice_is_over || self.cancel_retry.0 != 0
    }

    /// Whether the running goroutine has anything to yield to.
    #[inline]
    pub(crate) fn should_yield(&self, queue: &RunQueue) -> bool {
        self.policy == YieldPolicy::ToAll && !queue.is_empty()
            || self.slice_is_over && self.policy != YieldPolicy::Never
    }

    #[inline]
    pub(crate) fn replace_policy(&mut self, policy: YieldPolicy) -> YieldPolicy {
        core::mem::replace(&mut self.policy, policy)
    }

    #[inline]
    pub(crate) fn replace_cancel_retry(&mut self, call: Id) -> Id {
        core::mem::replace(&mut self.cancel_retry, call)
    }

    pub(crate) fn count_import_waits(&mut self, change: isize) {
        self.import_waits = self.import_waits.wrapping_add_signed(change);
    }

    #[inline]
    pub(crate) fn set_last_to_run(&mut self, id: Id) {
        self.last_to_run = id;
    }
}
