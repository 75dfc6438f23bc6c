//! The scheduler's timers, and the waits that a timer can end.
//!
//! Reading the clock is a host call that costs as much as a tenth of a short quantum. So while the
//! first deadline is far off, up to [`MOST_SKIPS`] slow paths in a row go without.

use super::Scheduler;
use crate::collections::Id;
use crate::goroutine::{Goroutine, State};
use crate::timers::deadline_after;
use crate::{Host, Memory, NoRoom, Wait};
use cowrt_abi::part;

/// The clock then costs under 1% of the shortest quantum of 1,024 polls, about a microsecond.
const MOST_SKIPS: u64 = 15;

/// A skip is taken only if the deadline would still be ahead after a quantum this many times as
/// long as the recent ones, and at least [`LEAST_QUANTUM_NANOSECONDS`] long.
const MARGIN: u64 = 4;
const LEAST_QUANTUM_NANOSECONDS: u64 = 16_000;

/// When the slow path next reads the clock.
pub(super) struct Stride {
    read_at: u64,
    /// Slow paths since then.
    passed: u32,
    skips: u32,
}

impl Stride {
    pub const NONE: Self = Self { read_at: 0, passed: 0, skips: 0 };
}

impl Scheduler {
    /// Has a timer end the goroutine's wait, or start it.
    pub(crate) fn set_timer(
        &mut self,
        memory: &mut impl Memory,
        goroutine: Goroutine,
        deadline: u64,
    ) -> Result<(), NoRoom> {
        goroutine.timer.set(self.timers.start(memory, deadline, goroutine)?);
        if self.timers.first_deadline() == Some(deadline) {
            self.break_stride();
        }
        Ok(())
    }

    /// Comes before an operation that sets a timer reads the clock or takes an id. If it is repeated
    /// after a collection, it then still does each once.
    pub fn make_room_for_timer(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        self.timers.make_room(memory)
    }

    /// An id that has fired names nothing, so the record's need never be cleared.
    #[inline]
    pub(crate) fn cancel_timer(&mut self, goroutine: Goroutine) {
        self.timers.stop(goroutine.timer.get());
    }

    /// When the first timer is due.
    pub fn first_timer(&self) -> Option<u64> {
        self.timers.first_deadline()
    }

    /// When the first timer is due or the host's slice ends.
    pub fn first_deadline(&self) -> Option<u64> {
        self.first_timer().into_iter().chain(self.slice_end()).min()
    }

    /// Whether time can bring anything about.
    #[inline]
    pub(super) fn watches_clock(&self) -> bool {
        !self.timers.is_empty() || self.has_slice()
    }

    /// Has the next slow path read the clock.
    #[inline]
    pub(super) fn break_stride(&mut self) {
        self.stride.skips = 0;
    }

    pub(super) fn dispatch(&mut self, now: u64) {
        self.turns = 0;
        self.time_slice(now);
        while let Some(goroutine) = self.timers.pop_due(now) {
            let state = goroutine.state.replace(State::Ready);
            if state == State::Timed {
                goroutine.state.set(State::New);
                self.timed -= 1;
            } else if state == State::Selecting && part::select::is_linked() {
                self.end_select(goroutine, None);
            } else if self.idler == Some(goroutine) {
                self.idler = None;
            }
            self.urgent.push(goroutine);
        }
    }

    /// Dispatches at a slow path, unless no timer can be due yet. With only a slice to end, a round
    /// of turns counts as a slow path.
    #[inline]
    pub(super) fn dispatch_in_stride(&mut self, host: &mut impl Host) {
        self.stride.passed += 1;
        if self.stride.passed <= self.stride.skips {
            return;
        }
        let now = host.now();
        self.dispatch(now);
        let quantum =
            now.saturating_sub(self.stride.read_at) / u64::from(self.stride.passed.max(1));
        let ahead = self.first_deadline().map_or(0, |deadline| deadline.saturating_sub(now));
        let skips = ahead / MARGIN / quantum.max(LEAST_QUANTUM_NANOSECONDS / MARGIN);
        self.stride = Stride { read_at: now, passed: 0, skips: skips.min(MOST_SKIPS) as u32 };
    }

    /// Puts the running goroutine to sleep; a duration that is not positive only yields. Returns
    /// whether it must suspend.
    pub fn sleep(
        &mut self,
        memory: &mut impl Memory,
        host: &mut impl Host,
        nanoseconds: i64,
    ) -> Result<bool, NoRoom> {
        if nanoseconds <= 0 {
            return Ok(self.yield_now(host));
        }
        self.make_room_for_timer(memory)?;
        self.wait(memory, Wait::Sleep, Some(deadline_after(host, nanoseconds))).map(|()| true)
    }

    /// Puts the running goroutine to sleep until `deadline`, or until nothing else is runnable.
    /// That is for the one goroutine that waits on the host for others. It must suspend.
    pub fn sleep_while_busy(
        &mut self,
        memory: &mut impl Memory,
        deadline: u64,
    ) -> Result<(), NoRoom> {
        self.wait(memory, Wait::Sleep, Some(deadline)).map(|()| self.idler = self.current)
    }

    /// Blocks the running goroutine until [`end_wait`](Self::end_wait), which makes its next
    /// turn's result 1, or until `deadline`, which makes it 0. It must suspend.
    pub fn wait(
        &mut self,
        memory: &mut impl Memory,
        reason: Wait,
        deadline: Option<u64>,
    ) -> Result<(), NoRoom> {
        if let Some(deadline) = deadline {
            self.set_timer(memory, self.running(), deadline)?;
        }
        self.block(reason);
        Ok(())
    }

    /// Wakes a goroutine if it is in a [`wait`](Self::wait) for this reason, and says if it was.
    pub fn end_wait(&mut self, id: Id, reason: Wait) -> bool {
        let waits = |goroutine: &Goroutine| {
            goroutine.wait() == reason
                && goroutine.state.get() == State::Waiting
                && goroutine.waiter.object() == 0
        };
        let Some(goroutine) = self.find(id).filter(waits) else { return false };
        self.cancel_timer(goroutine);
        self.wake(goroutine, State::Delivered);
        true
    }

    /// Parks the running goroutine, unless an unpark came first. Returns whether it must suspend.
    #[inline]
    pub fn park(&mut self) -> bool {
        let blocks = !self.running().permit.take();
        if blocks {
            self.block(Wait::Unpark);
        }
        blocks
    }

    /// As [`park`](Self::park), with the result of a [`wait`](Self::wait).
    pub fn park_until(&mut self, memory: &mut impl Memory, deadline: u64) -> Result<bool, NoRoom> {
        if self.running().permit.take() {
            return Ok(false);
        }
        self.wait(memory, Wait::Unpark, Some(deadline)).map(|()| true)
    }

    /// Wakes a goroutine if it is parked, and else lets its next park return at once.
    pub fn unpark(&mut self, id: Id) {
        if !self.end_wait(id, Wait::Unpark)
            && let Some(goroutine) = self.find(id)
        {
            goroutine.permit.set(true);
        }
    }
}
