//! Coroutines: goroutines that run only when they are switched to.
//!
//! The one that is switched to takes the place of the one that switches. It can block and be
//! preempted like any goroutine, while the other stays out of every queue.
#![allow(unsafe_code)]

use super::Scheduler;
use crate::collections::Id;
use crate::goroutine::{Goroutine, Start, State};
use crate::{Memory, NoRoom, Wait};

/// The id names nothing that is waiting to be switched to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotSuspended;

impl Scheduler {
    /// Makes a coroutine, which starts when it is first switched to.
    pub fn new_coroutine(&mut self, memory: &mut impl Memory, start: Start) -> Result<Id, NoRoom> {
        let coroutine = self.create(memory, start)?;
        coroutine.state.set(State::Unstarted);
        Ok(coroutine.id.get())
    }

    /// Switches from the running goroutine. Returns whether that must suspend.
    #[inline]
    pub fn switch_to(&mut self, id: Id) -> Result<bool, NotSuspended> {
        let own = self.running().id.get();
        if id == own {
            return Ok(false);
        }
        let coroutine = self.suspended(id)?;
        if coroutine.state.get() == State::Unstarted {
            coroutine.starter.set(own);
        }
        self.block(Wait::Switch);
        self.run_next(coroutine);
        Ok(true)
    }

    /// Ends a suspended coroutine without running any more of it.
    pub fn destroy_coroutine(
        &mut self,
        memory: &mut impl Memory,
        id: Id,
    ) -> Result<(), NotSuspended> {
        let coroutine = self.suspended(id)?;
        // SAFETY: a suspended coroutine is in no queue.
        unsafe { self.destroy(memory, coroutine) };
        Ok(())
    }

    /// As [`pop_frame`](Self::pop_frame), for any goroutine that is about to be ended.
    pub fn pop_frame_of(&mut self, memory: &mut impl Memory, id: Id) -> Option<*const u8> {
        self.find(id)?.frames.pop(memory)
    }

    /// A coroutine that ends switches to the one that started it, if that is suspended.
    #[inline]
    pub(super) fn return_to_starter(&mut self, coroutine: Goroutine) {
        if let Ok(starter) = self.suspended(coroutine.starter.get()) {
            self.run_next(starter);
        }
    }

    #[inline]
    fn suspended(&self, id: Id) -> Result<Goroutine, NotSuspended> {
        self.find(id).filter(|found| found.wait() == Wait::Switch).ok_or(NotSuspended)
    }

    #[inline]
    fn run_next(&mut self, coroutine: Goroutine) {
        coroutine
            .state
            .update(|state| if state == State::Unstarted { State::New } else { State::Ready });
        self.ordinary.push_front(coroutine);
        self.hosting.has_successor = true;
    }
}
