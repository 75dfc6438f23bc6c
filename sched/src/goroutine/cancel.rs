//! Decides whether a call from the host can be cancelled where it is.
//!
//! Cancelling must not leave a lock held or a cell borrowed, nor free a linear stack that another goroutine points
//! into. If it might, the call goes on, and can only ask whether it has been cancelled.
//!
//! A call that has just been woken may have been given a value or a permit, and has yet to defer
//! giving it back. It gets one more turn, after which the scheduler tries again by itself. A host
//! that tried again might find the call just woken at the end of every time slice.
#![allow(unsafe_code)]

use super::{Goroutine, records};
use crate::Memory;
use crate::wait::Wait;
use core::cell::Cell;

/// What came of a request to cancel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cancel {
    /// The call's next turn is [`Halt::Cancelled`](crate::Halt::Cancelled), or it has ended.
    Ending,
    /// The call cannot be ended where it is.
    Later,
    /// The call can be ended once the import that it waits for has been stopped.
    InImport,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd)]
enum Phase {
    #[default]
    NotACall,
    Active,
    Requested,
    Ending,
}

#[derive(Default)]
pub struct Cancellation {
    phase: Cell<Phase>,
    /// The waits and the other work of the embedder's that it is in. A count that saturates stays so.
    blocks: Cell<u8>,
    /// It may have given another goroutine an address in its linear stack.
    has_shared: Cell<bool>,
}

impl Cancellation {
    #[inline]
    pub fn begin_call(&self) {
        self.phase.set(Phase::Active);
    }

    #[inline]
    pub fn is_call(&self) -> bool {
        self.phase.get() != Phase::NotACall
    }

    pub fn is_cancellable(&self) -> bool {
        matches!(self.phase.get(), Phase::Active | Phase::Requested)
    }

    /// Whether the host has asked to cancel it, and that has not succeeded yet.
    #[inline(always)]
    pub fn is_pending(&self) -> bool {
        self.phase.get() == Phase::Requested
    }

    pub fn was_requested(&self) -> bool {
        self.phase.get() >= Phase::Requested
    }

    #[inline]
    pub fn is_blocked(&self) -> bool {
        self.blocks.get() != 0
    }

    #[inline]
    pub fn block(&self) {
        self.blocks.update(|blocks| blocks.saturating_add(1));
    }

    #[inline]
    pub fn unblock(&self) {
        self.blocks.update(|blocks| blocks - u8::from(blocks != 0 && blocks != u8::MAX));
    }

    #[inline(always)]
    pub fn note_sharing(&self) {
        self.has_shared.set(true);
    }
}

impl Goroutine {
    /// Notes that it has taken a lock. Without room for that, it is never cancelled.
    #[inline(never)]
    pub fn note_taken(self, memory: &mut impl Memory, lock: usize) {
        const MOST_HELD: usize = 255;
        self.cancellation.note_sharing();
        let is_noted = self.cancellation.blocks.get() != u8::MAX
            && self
                .make_extras(memory)
                .and_then(|it| it.held.push(memory, lock))
                .is_ok_and(|index| index < MOST_HELD);
        if !is_noted {
            self.cancellation.blocks.set(u8::MAX);
        }
    }

    /// Notes that it has released a lock, which another goroutine may have taken.
    #[inline(never)]
    pub fn note_released(self, lock: usize) {
        if let Some(extras) = self.extras() {
            extras.held.lend(|held| {
                held.iter().rposition(|&it| it == lock).map(|index| held.swap_remove(index))
            });
        }
    }

    /// Adds to the count of its borrows. Without room for that, it is never cancelled.
    #[inline(never)]
    pub fn note_borrows(self, memory: &mut impl Memory, change: i32) {
        match self.make_extras(memory) {
            Ok(extras) => extras.borrows.update(|borrows| borrows.wrapping_add(change)),
            Err(_) => self.cancellation.blocks.set(u8::MAX),
        }
    }

    pub fn has_borrows(self) -> bool {
        self.extras().is_some_and(|extras| extras.borrows.get() > 0)
    }

    /// Counts a sleep that is to be cut short, unless there have been too many. It may be sleeping in a loop until another
    /// call has run, and none does while it is runnable.
    pub fn may_cut_sleep(self) -> bool {
        const MOST_CUT: u8 = 100;
        let count = self.extras().map(|extras| &extras.cut_sleeps).filter(|it| it.get() < MOST_CUT);
        count.inspect(|count| count.update(|count| count + 1)).is_some()
    }

    /// Whether a panic or an exit would find a scope or a record, given its root chain.
    ///
    /// # Safety
    ///
    /// The chain is valid.
    pub unsafe fn may_have_deferred(self, chain: usize) -> bool {
        // SAFETY: the chain is valid.
        self.defers().is_some_and(|it| !it.is_empty())
            || unsafe { records::between(chain, 0) }.next().is_some()
    }

    /// Whether a deferred call or an abort is under way, given its root chain.
    ///
    /// # Safety
    ///
    /// The chain is valid.
    pub unsafe fn is_cleaning_up(self, chain: usize) -> bool {
        // SAFETY: the chain is valid.
        self.defers().is_some_and(|it| it.is_cleaning_up())
            || unsafe { records::any_begun(chain, 0) }
    }

    /// Records a request to cancel it. After [`Cancel::Ending`], the caller must end its wait.
    pub fn request_cancel(self, import_stopped: bool, has_just_run: bool, alone: bool) -> Cancel {
        let asked_before = self.cancellation.phase.replace(Phase::Requested) == Phase::Requested;
        let wait = self.wait();
        // The waiter's queue may be left over from an earlier wait, which only costs a turn.
        if wait == Wait::Runnable && self.waiter.object() != 0 && !has_just_run {
            // Its next turn then begins in `mark_dirty`, which arranges the retry off the hot path.
            self.clean.set(true);
            return Cancel::Later;
        }
        if !(wait == Wait::Import && import_stopped && asked_before) {
            if !self.can_end(wait, alone) {
                return Cancel::Later;
            } else if wait == Wait::Import {
                return Cancel::InImport;
            }
        }
        self.cancellation.phase.set(Phase::Ending);
        Cancel::Ending
    }

    fn can_end(self, wait: Wait, alone: bool) -> bool {
        let chain = self.context.get().root_chain;
        // SAFETY: a call is cancelled only between turns, when its context is up to date.
        let (has_linear_stack, has_deferred, is_cleaning_up) = unsafe {
            (self.linear_bytes() != 0, self.may_have_deferred(chain), self.is_cleaning_up(chain))
        };
        // A deferred call may well unlock the mutex that a wait for a condition has given up.
        let may_leave_wait =
            matches!(wait, Wait::Mutex | Wait::Import) || wait == Wait::Condition && !has_deferred;
        let may_be_pointed_at = has_linear_stack && self.cancellation.has_shared.get() && !alone;
        self.cancellation.blocks.get() == u8::from(may_leave_wait)
            && self.extras().is_none_or(|it| it.held.last().is_none())
            && !self.has_borrows()
            && !is_cleaning_up
            && self.regions.get() == 0
            && !may_be_pointed_at
            && !matches!(wait, Wait::Running | Wait::Switch)
    }
}
