//! The scheduler under a host that drives it: slices, and calls that run apart from the queues.
//!
//! An attached scheduler never waits. Where it would, or once the slice is over, it answers
//! [`Halt::Host`]. A slice starts at the first reading of the clock, so a short call needs none.

use super::{Halt, Scheduler, TIMER_CHECK_TURNS, Turn};
use crate::collections::Id;
use crate::goroutine::HostCall;
use crate::{Host, Memory, NoRoom, Wait};

/// What a running goroutine gives way to, at a poll or a yield.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Company {
    /// Other goroutines, and the end of the slice.
    All,
    /// Only the end of the slice.
    Host,
    /// Nothing.
    None,
}

pub(super) struct Hosting {
    attached: bool,
    company: Company,
    /// The first in the run queue was switched to as a coroutine. Stale outside a call's first run.
    pub has_successor: bool,
    pub import_waits: usize,
    /// The call that is to be cancelled once its turn ends, or 0.
    pub unwanted: Id,
    /// The goroutine that had the turn when the host got control, or 0.
    last: Id,
    is_over: bool,
    /// The slice's length, or 0 if it has no limit.
    nanoseconds: u64,
    /// 0 until it has started.
    end: u64,
}

impl Hosting {
    pub const NONE: Self = Self {
        attached: false,
        company: Company::All,
        has_successor: false,
        import_waits: 0,
        unwanted: Id(0),
        last: Id(0),
        is_over: false,
        nanoseconds: 0,
        end: 0,
    };
}

impl Scheduler {
    /// From now on a host drives the scheduler.
    pub fn attach(&mut self) {
        self.hosting.attached = true;
    }

    /// Whether one does.
    #[inline]
    pub fn is_attached(&self) -> bool {
        self.hosting.attached
    }

    /// Begins a slice, which has no limit if `nanoseconds` is 0.
    #[inline]
    pub fn begin_slice(&mut self, nanoseconds: u64) {
        (self.hosting.nanoseconds, self.hosting.end, self.hosting.is_over) =
            (nanoseconds, 0, false);
        self.break_stride();
    }

    /// Has the clock read for the rest of the slice, even if that has no limit.
    #[inline]
    pub fn watch_clock(&mut self) {
        if !self.has_slice() {
            self.hosting.nanoseconds = u64::MAX;
        }
    }

    /// Starts the slice now, and wakes the goroutines whose timers are due.
    pub fn check_clock(&mut self, host: &mut impl Host) {
        if self.watches_clock() {
            self.dispatch(host.now());
        }
    }

    #[inline]
    pub(super) fn has_slice(&self) -> bool {
        self.hosting.nanoseconds != 0
    }

    #[inline]
    pub(super) fn slice_end(&self) -> Option<u64> {
        Some(self.hosting.end).filter(|&end| end != 0)
    }

    /// Whether the clock has been seen past the slice's end.
    #[inline]
    pub(super) fn slice_is_over(&self) -> bool {
        self.hosting.is_over
    }

    /// Starts the slice, or ends it, as the time says.
    pub(super) fn time_slice(&mut self, now: u64) {
        if self.has_slice() {
            let end = self.slice_end().unwrap_or(now.saturating_add(self.hosting.nanoseconds));
            (self.hosting.end, self.hosting.is_over) = (end, now >= end);
        }
        if self.hosting.is_over || self.hosting.unwanted.0 != 0 {
            // The next turn is then no plain one, and no hand-over.
            self.turns = TIMER_CHECK_TURNS;
        }
    }

    /// Sets the company that running goroutines keep, and returns the last.
    #[inline]
    pub fn set_company(&mut self, company: Company) -> Company {
        self.hosting.has_successor = false;
        core::mem::replace(&mut self.hosting.company, company)
    }

    /// Whether the running goroutine has anyone to give way to.
    #[inline]
    pub(super) fn owes_switch(&self) -> bool {
        let Hosting { company, is_over, .. } = self.hosting;
        company == Company::All && self.has_runnable() || is_over && company != Company::None
    }

    /// In place of [`next_turn`](Self::next_turn), while the call `own` runs apart from the queues:
    /// gives the turn only to a coroutine that has been switched to, and never to another call.
    pub fn next_turn_of_call(&mut self, own: Id) -> Result<Turn, Halt> {
        let switched = core::mem::take(&mut self.hosting.has_successor);
        let next = self.ordinary.first().filter(|_| switched);
        let next = next.filter(|next| next.call.get() == HostCall::No || next.id.get() == own);
        let next = next.ok_or(Halt::Host)?;
        self.ordinary.remove_first(next);
        self.begin_turn(next)
    }

    /// Whether the running goroutine is a call from the host.
    #[inline]
    pub fn runs_call(&self) -> bool {
        self.running().call.get() != HostCall::No
    }

    /// Whether a goroutine waits for nothing but its turn.
    pub fn is_queued(&self, id: Id) -> bool {
        self.find(id).is_some_and(|goroutine| goroutine.wait() == Wait::Turn)
    }

    /// Blocks the running goroutine until [`end_import`](Self::end_import), and says which it is.
    /// It must suspend, and then [`let_go`](Self::let_go).
    pub fn wait_for_import(&mut self) -> Id {
        self.hold();
        self.hosting.import_waits += 1;
        self.block(Wait::Import).id.get()
    }

    /// Wakes a goroutine, if it waits for an import.
    pub fn end_import(&mut self, id: Id) {
        self.hosting.import_waits -= usize::from(self.end_wait(id, Wait::Import));
    }

    /// Whether any does.
    pub fn waits_for_imports(&self) -> bool {
        self.hosting.import_waits != 0
    }

    /// Leaves no goroutine with the turn. The last to have it has been saved, or has ended.
    #[inline]
    pub fn leave(&mut self) {
        self.hosting.last = self.current.take().map_or(Id(0), |goroutine| goroutine.id.get());
    }

    /// The goroutine that had the turn then, or 0.
    #[inline]
    pub fn last_to_run(&self) -> Id {
        self.hosting.last
    }

    /// Takes the turn from the running goroutine, which has not unwound, for a nested call. Until
    /// [`put_back`](Self::put_back) its context is stale, so no roots may be visited.
    pub fn set_aside(&mut self, memory: &mut impl Memory) -> Result<Id, NoRoom> {
        let id = self.running().id.get();
        if self.swaps_globals() {
            self.save_globals(memory)?;
        }
        self.leave();
        Ok(id)
    }

    /// Gives the turn back.
    pub fn put_back(&mut self, id: Id) {
        self.current = self.find(id);
        if self.swaps_globals() {
            self.load_globals();
        }
    }
}
