//! The scheduler's side of the poll slow path, and regions that it must not switch in.

use super::Scheduler;
use crate::Host;
use crate::goroutine::State;
use cowrt_pollbudget::Preemptible;

/// The running goroutine is not in a no-preempt region.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoRegion;

impl Scheduler {
    /// The scheduler and its host, for [`cowrt_pollbudget::slow_path`].
    #[inline]
    pub fn events<'a, H: Host>(&'a mut self, host: &'a mut H) -> Events<'a, H> {
        Events { scheduler: self, host }
    }

    /// Enters a region in which the running goroutine, if there is one, is not preempted.
    #[inline]
    pub fn disable_preemption(&mut self) {
        if let Some(goroutine) = self.current {
            goroutine.regions.update(|regions| regions + 1);
        }
    }

    /// Whether a goroutine is running, outside any region.
    #[inline]
    pub fn is_preemptible(&self) -> bool {
        self.current.is_some_and(|goroutine| goroutine.regions.get() == 0)
    }

    /// Leaves a region where no switch may happen. The end of the next makes any that was put off.
    #[inline]
    pub fn leave_region(&mut self) {
        if let Some(goroutine) = self.current {
            goroutine.regions.update(|regions| regions.saturating_sub(1));
        }
    }

    /// Leaves a region. Returns whether the goroutine must suspend, for a preemption that was put
    /// off.
    #[inline]
    pub fn enable_preemption(&mut self) -> Result<bool, NoRegion> {
        let goroutine = self.running();
        let regions = goroutine.regions.get().checked_sub(1).ok_or(NoRegion)?;
        goroutine.regions.set(regions);
        let yields = regions == 0 && goroutine.owes_turn.take() && self.owes_switch();
        if yields {
            self.wake(goroutine, State::Ready);
        }
        Ok(yields)
    }
}

/// A scheduler with its host.
pub struct Events<'a, H> {
    scheduler: &'a mut Scheduler,
    host: &'a mut H,
}

impl<H: Host> Preemptible for Events<'_, H> {
    #[inline]
    fn has_pending_events(&self) -> bool {
        self.scheduler.watches_clock()
    }

    #[inline]
    fn dispatch_due_events(&mut self) {
        self.scheduler.dispatch_in_stride(self.host);
    }

    #[inline]
    fn has_other_runnable(&self) -> bool {
        self.scheduler.owes_switch()
    }

    #[inline]
    fn preempt(&mut self) -> bool {
        let goroutine = self.scheduler.running();
        let allowed = goroutine.regions.get() == 0;
        if allowed {
            self.scheduler.wake(goroutine, State::Ready);
        } else {
            goroutine.owes_turn.set(true);
        }
        allowed
    }
}
