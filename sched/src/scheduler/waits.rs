//! How the running goroutine gives up its turn: it yields, is preempted, or waits with a timer.
//!
//! An operation makes room for its timer before it reads the clock or takes an id. If it is repeated
//! after a collection, it therefore still does each of those once, which a recording relies on.

use super::Scheduler;
use crate::collections::Id;
use crate::goroutine::{Goroutine, State};
use crate::select::{Case, Selected};
use crate::timers::deadline_after;
use crate::wait::Wait;
use crate::{Host, Memory, NoRoom};
use cowrt_pollbudget::Preemptible;

/// The running goroutine is not in a no-preempt region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoRegion;

impl Scheduler {
    /// Takes the poll slow path. Returns whether the running goroutine must suspend.
    #[inline]
    pub fn slow_path(&mut self, host: &mut impl Host) -> bool {
        cowrt_pollbudget::slow_path(&mut SlowPath(self, host))
    }

    /// Lets other goroutines run. Returns whether the running one must suspend.
    #[inline]
    pub fn yield_now(&mut self, host: &mut impl Host) -> bool {
        // If there is a switch, it checks the clock when that is due.
        if !self.hosting.should_yield(&self.queue)
            && self.has_deadline()
            && (self.queue.count_turn() || !self.timers.pending().is_empty())
        {
            self.dispatch(host.now());
        }
        self.yield_if_wanted()
    }

    /// Leaves a region. Returns whether the goroutine must suspend, for a deferred preemption.
    #[inline]
    pub fn enable_preemption(&mut self) -> Result<bool, NoRegion> {
        let goroutine = self.running.goroutine();
        let regions = goroutine.regions.get().checked_sub(1).ok_or(NoRegion)?;
        goroutine.regions.set(regions);
        Ok(regions == 0 && goroutine.preemption_deferred.take() && self.yield_if_wanted())
    }

    #[inline(always)]
    fn yield_if_wanted(&mut self) -> bool {
        let yields = self.hosting.should_yield(&self.queue);
        if yields {
            self.queue.wake(self.running.goroutine(), State::Ready);
        }
        yields
    }

    /// Ensures that the next timer finds memory.
    pub fn make_room_for_timer(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        self.timers.make_room(memory)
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
        self.timers.make_room(memory)?;
        self.wait(memory, Wait::Sleep, Some(deadline_after(host, nanoseconds))).map(|()| true)
    }

    /// Puts the running goroutine to sleep until `deadline`, or until nothing else is runnable. It
    /// must suspend. Only one goroutine, the poller, may sleep in this way.
    pub fn sleep_while_busy(
        &mut self,
        memory: &mut impl Memory,
        deadline: u64,
    ) -> Result<(), NoRoom> {
        self.wait(memory, Wait::Sleep, Some(deadline))?;
        self.timers.set_idle_waiter(self.running.goroutine());
        Ok(())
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
            self.timers.set(memory, self.running.goroutine(), deadline)?;
        }
        self.running.block(reason);
        Ok(())
    }

    /// Wakes a goroutine if it is in a [`wait`](Self::wait) for this reason, and says if it was.
    pub fn end_wait(&mut self, id: Id, reason: Wait) -> bool {
        let waits = |goroutine: &Goroutine| {
            goroutine.wait() == reason
                && goroutine.state.get() == State::Waiting
                && goroutine.waiter.object() == 0
        };
        let Some(goroutine) = self.registry.find(id).filter(waits) else { return false };
        self.timers.cancel(goroutine);
        self.queue.wake(goroutine, State::Delivered);
        true
    }

    /// Limits the wait in a lock's queue that the running goroutine has just begun. If that lasts until
    /// `deadline`, the goroutine leaves the queue, and its next turn's result is 1. Whatever the result,
    /// it must then call [`end_timeout`](Self::end_timeout).
    pub fn set_timeout(&mut self, memory: &mut impl Memory, deadline: u64) -> Result<(), NoRoom> {
        self.timers.set(memory, self.running.goroutine(), deadline)
    }

    /// Stops the running goroutine's timer, if that has not fired.
    pub fn end_timeout(&mut self) {
        self.timers.cancel(self.running.goroutine());
    }

    /// Ends a goroutine's sleep or wait now, with the result 1. A channel operation goes on.
    pub fn withdraw(&mut self, id: Id) {
        if let Some(goroutine) =
            self.registry.find(id).filter(|it| it.state.get() == State::Waiting)
        {
            // SAFETY: its state says that it is waiting.
            unsafe { goroutine.waiter.leave_queue() };
            self.timers.cancel(goroutine);
            self.queue.wake(goroutine, State::Delivered);
        }
    }

    /// As [`park`](crate::Running::park), with the deadline and result of a [`wait`](Self::wait).
    pub fn park_until(&mut self, memory: &mut impl Memory, deadline: u64) -> Result<bool, NoRoom> {
        if self.running.goroutine().permit.take() {
            return Ok(false);
        }
        self.wait(memory, Wait::Unpark, Some(deadline)).map(|()| true)
    }

    /// Wakes a goroutine if it is parked, and otherwise lets its next park return at once.
    pub fn unpark(&mut self, id: Id) {
        if !self.end_wait(id, Wait::Unpark) {
            self.registry.find(id).inspect(|goroutine| goroutine.permit.set(true));
        }
    }

    /// Waits until a goroutine has ended. Returns whether the running one must suspend.
    pub fn join(&mut self, memory: &mut impl Memory, id: Id) -> Result<bool, NoRoom> {
        let Some(other) = self.registry.find(id) else { return Ok(false) };
        self.running.wait_in(&other.make_extras(memory)?.joiners, Wait::Join);
        Ok(true)
    }

    /// Carries out one of the cases that are ready, each as likely as any other. If none is, waits
    /// for at most `nanoseconds`, or for ever if that is negative.
    ///
    /// # Safety
    ///
    /// Each case's value is as [`send`](crate::channel::send) or
    /// [`receive`](crate::channel::receive) requires.
    pub unsafe fn select(
        &mut self,
        memory: &mut impl Memory,
        host: &mut impl Host,
        cases: &[Case],
        nanoseconds: i64,
    ) -> Result<Selected, NoRoom> {
        let goroutine = self.running.goroutine();
        if let Some((index, case)) = self.selector.pick(cases) {
            goroutine.set_chosen_case(Some(index));
            // SAFETY: every case's value is valid for its operation.
            return Ok(unsafe { case.run(self, memory) });
        }
        if nanoseconds == 0 {
            goroutine.set_chosen_case(None);
            return Ok(Selected::Done);
        }
        cowrt_abi::part::select::link();
        let waiters = &goroutine.make_extras(memory)?.cases;
        waiters.make_room(memory, cases.len())?;
        if nanoseconds > 0 {
            self.timers.make_room(memory)?;
            self.timers.set(memory, goroutine, deadline_after(host, nanoseconds))?;
        }
        let waits = cases.iter().map(|case| {
            (case.channel.as_ref().map(|channel| channel.queue(case.sends)), case.value, case.sends)
        });
        // SAFETY: room for the cases was made above.
        unsafe { goroutine.begin_select(waiters, waits) };
        Ok(Selected::Blocked)
    }
}

struct SlowPath<'a, H>(&'a mut Scheduler, &'a mut H);

impl<H: Host> Preemptible for SlowPath<'_, H> {
    #[inline]
    fn has_pending_events(&self) -> bool {
        self.0.has_deadline()
    }

    #[inline]
    fn dispatch_due_events(&mut self) {
        self.0.dispatch_or_skip(self.1);
    }

    #[inline]
    fn has_other_runnable(&self) -> bool {
        self.0.hosting.should_yield(&self.0.queue)
    }

    #[inline]
    fn preempt(&mut self) -> bool {
        let goroutine = self.0.running.goroutine();
        let allowed = goroutine.regions.get() == 0;
        if allowed {
            self.0.queue.wake(goroutine, State::Ready);
        } else {
            goroutine.preemption_deferred.set(true);
        }
        allowed
    }
}
