//! Ends a call from the host at a place that its program did not choose.
//!
//! That must not leave a lock held, nor free a linear stack that another goroutine still points
//! into. So each goroutine counts what it holds, and notes whether it has ever passed anything on.
//! Where either is in the way, the call goes on, and only learns that it is not wanted.
//!
//! A call that has been woken may have been given a value, a permit or a place in a channel, and has
//! yet to defer giving that back. It gets one more turn. The scheduler itself then tries again: a
//! host might find it just woken at the end of every slice.
#![allow(unsafe_code)]

use super::{Scheduler, TIMER_CHECK_TURNS};
use crate::Wait;
use crate::collections::Id;
use crate::defer::Entry;
use crate::goroutine::{Goroutine, HostCall, State};
use crate::sync::Semaphore;
use cowrt_abi::part;

/// What came of a request to cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancel {
    /// Its next turn is [`Halt::Cancelled`](super::Halt::Cancelled), or has been.
    Ending,
    /// It cannot be ended where it is.
    Later,
    /// It can, once the import that it waits for has been stopped.
    InImport,
}

impl Scheduler {
    /// The running goroutine is about to take something that it must live to give back.
    #[inline]
    pub fn hold(&mut self) {
        if let Some(goroutine) = self.current {
            goroutine.holds.update(|holds| holds.saturating_add(1));
        }
    }

    /// Undoes one [`hold`](Self::hold).
    #[inline]
    pub fn let_go(&mut self) {
        if let Some(goroutine) = self.current {
            goroutine.holds.update(|holds| holds - u8::from(holds != 0 && holds != u8::MAX));
        }
    }

    /// The running goroutine passes something on, which may be an address in its linear stack.
    #[inline(always)]
    pub fn note_sharing(&mut self) {
        if let Some(goroutine) = self.current {
            goroutine.has_shared.set(true);
        }
    }

    /// Whether the running goroutine is a call that the host has asked to cancel.
    pub fn is_cancelled(&self) -> bool {
        self.current.is_some_and(|goroutine| goroutine.call.get() >= HostCall::Unwanted)
    }

    /// Ends a call if that is safe. No goroutine has the turn.
    pub fn cancel(&mut self, id: Id, import_stopped: bool) -> Cancel {
        self.try_to_end(id, import_stopped, false)
    }

    /// The goroutine's turn is beginning. If it is unwanted, the next turn is no plain one.
    #[inline(always)]
    pub(super) fn watch_turn(&mut self, goroutine: Goroutine) {
        if goroutine.call.get() == HostCall::Unwanted {
            (self.hosting.unwanted, self.turns) = (goroutine.id.get(), TIMER_CHECK_TURNS);
        }
    }

    /// Ends the unwanted call whose turn has just ended, if there is one and that is safe.
    #[inline(always)]
    pub(super) fn end_unwanted(&mut self) {
        let id = core::mem::replace(&mut self.hosting.unwanted, Id(0));
        if id.0 != 0 {
            self.try_to_end(id, false, true);
        }
    }

    #[inline(never)]
    fn try_to_end(&mut self, id: Id, import_stopped: bool, has_just_run: bool) -> Cancel {
        let is_live =
            |each: &Goroutine| matches!(each.call.get(), HostCall::Wanted | HostCall::Unwanted);
        let Some(goroutine) = self.find(id).filter(is_live) else { return Cancel::Ending };
        let asked_before = goroutine.call.replace(HostCall::Unwanted) == HostCall::Unwanted;
        let wait = goroutine.wait();
        // The queue may be left from an earlier wait, which only costs a turn.
        if wait == Wait::Turn && goroutine.waiter.object() != 0 && !has_just_run {
            // Its next turn then starts in `soil`, off the hot path.
            goroutine.clean.set(true);
            return Cancel::Later;
        }
        if !(wait == Wait::Import && import_stopped && asked_before) {
            if !self.can_end(goroutine, wait) {
                return Cancel::Later;
            } else if wait == Wait::Import {
                return Cancel::InImport;
            }
        }
        goroutine.call.set(HostCall::Ending);
        if wait != Wait::Turn {
            self.interrupt(goroutine, wait);
        }
        goroutine.state.set(State::Cancelled);
        Cancel::Ending
    }

    fn can_end(&self, goroutine: Goroutine, wait: Wait) -> bool {
        // A deferred call may well unlock the mutex that a wait for a condition has given up.
        let (has_defers, is_cleaning_up) = goroutine.defers.lend(|entries| {
            let is_under_way =
                |entry: &Entry| matches!(entry, Entry::Running | Entry::Abort { .. });
            (!entries.is_empty(), entries.iter().any(is_under_way))
        });
        let not_yet_held =
            matches!(wait, Wait::Mutex | Wait::Import) || wait == Wait::Condition && !has_defers;
        let context = goroutine.context.get();
        // SAFETY: it does not have the turn, so its context is up to date.
        let linear =
            unsafe { goroutine.segments.depth(context.stack_pointer, context.stack_limit) };
        let may_be_pointed_at = linear != 0 && goroutine.has_shared.get() && self.all.len() > 1;
        goroutine.holds.get() == u8::from(not_yet_held)
            && goroutine.regions.get() == 0
            && !is_cleaning_up
            && !may_be_pointed_at
            && !matches!(wait, Wait::Running | Wait::Switch)
    }

    /// Takes a blocked goroutine out of whatever holds it, and queues it.
    fn interrupt(&mut self, goroutine: Goroutine, wait: Wait) {
        if wait == Wait::Select && part::select::is_linked() {
            self.end_select(goroutine, None);
        } else if let Some(queue) = goroutine.waiter.queue.take() {
            // SAFETY: the goroutine keeps alive what it waits on. A semaphore starts with its queue.
            unsafe {
                queue.as_ref().remove(goroutine.as_waiter());
                if wait == Wait::Semaphore {
                    self.hand_out_permits(queue.cast::<Semaphore>().as_ref());
                }
            }
        }
        self.hosting.import_waits -= usize::from(wait == Wait::Import);
        self.cancel_timer(goroutine);
        self.ordinary.push(goroutine);
    }
}
