//! The calls that have not returned, each by its goroutine.
//!
//! A call that is cancelled is answered at once, but stays here until its goroutine has ended:
//! until then it may use its arguments.

use std::collections::{BTreeSet, HashMap};

use crate::GuestError;
use crate::raw::Function;
use crate::values::{Loans, Reader};

/// Hands the outcome to whoever waits for it.
pub(crate) type Deliver = Box<dyn FnOnce(Result<&mut Reader, GuestError>) + Send>;

pub(crate) struct Pending {
    pub function: Function,
    pub is_main: bool,
    pub loans: Loans,
    /// On the guest's clock.
    pub deadline: Option<u64>,
    /// The nanoseconds that it has run since then, because it could not be ended.
    pub overrun: u64,
    /// Gone once the call is cancelled.
    pub deliver: Option<Deliver>,
}

#[derive(Default)]
pub(crate) struct PendingCalls {
    calls: HashMap<u64, Pending>,
    deadlines: BTreeSet<(u64, u64)>,
    /// The cancelled goroutines that the guest has not yet agreed to end.
    pub to_cancel: BTreeSet<u64>,
}

impl PendingCalls {
    /// False if the goroutine already has a call.
    pub fn add(&mut self, goroutine: u64, call: Pending) -> bool {
        if self.calls.contains_key(&goroutine) {
            return false;
        }
        self.deadlines.extend(call.deadline.map(|deadline| (deadline, goroutine)));
        self.calls.insert(goroutine, call);
        true
    }

    pub fn remove(&mut self, goroutine: u64) -> Option<Pending> {
        let call = self.calls.remove(&goroutine)?;
        call.deadline.map(|deadline| self.deadlines.remove(&(deadline, goroutine)));
        self.to_cancel.remove(&goroutine);
        Some(call)
    }

    /// Answers a call with `cause`, and has it cancelled, unless that has happened or it has ended.
    pub fn cancel(&mut self, goroutine: u64, cause: GuestError) {
        let Some(call) = self.calls.get_mut(&goroutine) else { return };
        call.deadline.map(|deadline| self.deadlines.remove(&(deadline, goroutine)));
        if let Some(deliver) = call.deliver.take() {
            deliver(Err(cause));
            self.to_cancel.insert(goroutine);
        }
    }

    /// Counts a slice against the goroutine if it is a cancelled call whose deadline has passed, and
    /// gives the sum so far.
    pub fn charge(&mut self, goroutine: u64, slice: u64, now: impl Fn() -> u64) -> Option<u64> {
        let call = self.calls.get_mut(&goroutine).filter(|call| call.deliver.is_none())?;
        call.deadline.filter(|&deadline| deadline <= now())?;
        call.overrun = call.overrun.saturating_add(slice);
        Some(call.overrun)
    }

    pub fn first_deadline(&self) -> Option<u64> {
        self.deadlines.first().map(|&(deadline, _)| deadline)
    }

    pub fn cancel_overdue(&mut self, now: impl Fn() -> u64) {
        while let Some(&(_, goroutine)) = self.deadlines.first().filter(|first| first.0 <= now()) {
            self.cancel(goroutine, GuestError::TimedOut);
        }
    }

    pub fn fail_all(&mut self, cause: &GuestError) {
        let calls = std::mem::take(self).calls.into_values();
        calls.filter_map(|call| call.deliver).for_each(|deliver| deliver(Err(cause.clone())));
    }
}
