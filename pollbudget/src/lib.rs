//! The poll budget and its slow-path contract.
//!
//! A poll decrements a counter that the inlined fast path owns. The poll that takes it to zero
//! calls [`Budget::run_out`], which gives the counter its next value. The counter holds at most
//! [`MAX_POLLS`], so a longer quantum is handed out in parts, and only the end of the last part
//! takes the [`slow_path`]. That is exactly every quantum-th poll, whichever goroutine makes it:
//! neither a switch nor a collection touches the budget.
#![no_std]

use core::num::NonZeroU32;
pub use cowrt_abi::poll::{DEFAULT_QUANTUM, MAX_POLLS};

/// The polls of the current quantum that the fast path has not been given yet.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    quantum: NonZeroU32,
    withheld: u32,
}

/// What to do now that the fast path's counter has run out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refill {
    /// The counter's next value, in `1..=`[`MAX_POLLS`].
    pub polls: u32,
    /// This poll ends a quantum, and so takes the [`slow_path`].
    pub ends_quantum: bool,
}

impl Budget {
    /// A budget at the start of a quantum, none of which is handed out.
    pub const fn new(quantum: NonZeroU32) -> Self {
        Self { quantum, withheld: quantum.get() }
    }

    /// Hands out the counter's first value: at most `limit` polls, and at least one.
    ///
    /// A counter that is initialised statically, before the quantum is known, starts at 1.
    pub fn start(&mut self, limit: u32) -> u32 {
        let polls = self.withheld.min(limit.clamp(1, MAX_POLLS));
        self.withheld -= polls;
        polls
    }

    /// The counter has reached zero.
    #[inline]
    pub fn run_out(&mut self) -> Refill {
        let ends_quantum = self.withheld == 0;
        if ends_quantum {
            self.withheld = self.quantum.get();
        }
        Refill { polls: self.start(MAX_POLLS), ends_quantum }
    }
}

/// What the slow path needs of a scheduler.
pub trait Preemptible {
    /// Whether anything waits on the host. Makes no host call.
    fn has_pending_events(&self) -> bool;
    /// Asks the host what is due, and makes its goroutines runnable.
    fn dispatch_due_events(&mut self);
    /// Whether a goroutine other than the running one is runnable.
    fn has_other_runnable(&self) -> bool;
    /// Queues the running goroutine behind the others, unless it forbids that. Says if it did.
    fn preempt(&mut self) -> bool;
}

/// Dispatches the host events that are due, then yields only if another goroutine is runnable.
/// With no event pending it makes no host call. Returns whether the goroutine must suspend.
#[inline]
pub fn slow_path(scheduler: &mut impl Preemptible) -> bool {
    if scheduler.has_pending_events() {
        scheduler.dispatch_due_events();
    }
    scheduler.has_other_runnable() && scheduler.preempt()
}

#[cfg(test)]
mod tests;
