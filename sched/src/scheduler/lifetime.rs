//! How goroutines and coroutines begin and end.
//!
//! A callback timer's goroutine is made when the timer is set, so firing needs no memory and cannot
//! fail. A coroutine is a goroutine that runs only when it is switched to. It can then block and be
//! preempted like any other, while the one that switched to it stays out of every queue.

use super::Scheduler;
use crate::collections::Id;
use crate::goroutine::{Context, Goroutine, Start, State};
use crate::stack::Room;
use crate::wait::Wait;
use crate::{Memory, NoRoom};
use core::ptr::NonNull;

/// The id names nothing that is waiting to be switched to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NotSuspended;

impl Scheduler {
    /// Queues a new goroutine behind those that are runnable.
    pub fn spawn(&mut self, memory: &mut impl Memory, start: Start) -> Result<Id, NoRoom> {
        let goroutine = self.create(memory, start)?;
        self.queue.wake(goroutine, State::New);
        Ok(goroutine.id.get())
    }

    /// As [`spawn`](Self::spawn), on a linear stack that the embedder owns, and with an attachment.
    ///
    /// # Safety
    ///
    /// The stack is as [`lend_stack`](crate::Running::lend_stack) requires.
    pub unsafe fn spawn_on(
        &mut self,
        memory: &mut impl Memory,
        start: Start,
        stack: NonNull<[u8]>,
        attachment: usize,
    ) -> Result<Id, NoRoom> {
        let goroutine = self.create(memory, start)?;
        // SAFETY: the stack is as that call requires.
        let Room { top, limit } = unsafe { goroutine.segments.borrow(memory, stack) };
        goroutine.context.set(Context {
            stack_pointer: top,
            stack_limit: limit,
            ..Context::default()
        });
        goroutine.attachment.set(attachment);
        self.queue.wake(goroutine, State::New);
        Ok(goroutine.id.get())
    }

    /// Starts a goroutine at `deadline`, and returns the id of its timer. The caller notes any
    /// [sharing](crate::Running::note_sharing), since the argument may be its own.
    pub fn start_timer(
        &mut self,
        memory: &mut impl Memory,
        deadline: u64,
        start: Start,
    ) -> Result<Id, NoRoom> {
        let goroutine = self.registry.create(memory, start)?;
        let timer = self.timers.set_start(memory, goroutine, deadline);
        // SAFETY: the goroutine is new and got no timer, so only the registry points to it.
        timer.inspect_err(|_| unsafe { self.registry.destroy(memory, &self.queue, goroutine) })
    }

    /// Gives such a timer another deadline. Returns false if it has fired or was stopped.
    pub fn move_timer(&mut self, timer: Id, deadline: u64) -> bool {
        self.timers.move_start(timer, deadline)
    }

    /// Returns false if the timer has fired or was stopped.
    pub fn stop_timer(&mut self, memory: &mut impl Memory, timer: Id) -> bool {
        let Some(goroutine) = self.timers.cancel_start(timer) else { return false };
        // SAFETY: besides the registry, only the timer pointed to it.
        unsafe { self.registry.destroy(memory, &self.queue, goroutine) };
        true
    }

    /// Ends the running goroutine, and releases all its memory. A coroutine switches to the one
    /// that started it or, if that has ended, to its last resumer, provided that the other is suspended.
    #[inline(never)]
    pub fn exit(&mut self, memory: &mut impl Memory) {
        assert!(self.running.keeps_running(), "the goroutine has not blocked");
        if let Some(goroutine) = self.running.replace(None) {
            if let Some(extras) = goroutine.extras().filter(|it| it.starter.get().0 != 0) {
                let starter = Some(extras.starter.get())
                    .filter(|&it| !extras.ends_to_resumer.get() && self.registry.contains(it));
                if let Ok(next) = self.suspended(starter.unwrap_or(goroutine.resumer.get())) {
                    self.queue.push_successor(next);
                }
            }
            // SAFETY: a goroutine that has not blocked is in no queue and has no timer.
            unsafe { self.registry.destroy(memory, &self.queue, goroutine) };
        }
    }

    /// Makes a coroutine, which starts when it is first switched to.
    pub fn new_coroutine(&mut self, memory: &mut impl Memory, start: Start) -> Result<Id, NoRoom> {
        let coroutine = self.create(memory, start)?;
        if let Err(no_room) = coroutine.make_extras(memory) {
            // SAFETY: it is new, so only the registry points to it.
            unsafe { self.registry.destroy(memory, &self.queue, coroutine) };
            return Err(no_room);
        }
        coroutine.state.set(State::Unstarted);
        Ok(coroutine.id.get())
    }

    /// Switches from the running goroutine to a coroutine. Returns whether the first must suspend.
    #[inline]
    pub fn switch_to(&mut self, id: Id) -> Result<bool, NotSuspended> {
        let own = self.running.goroutine().id.get();
        if id == own {
            return Ok(false);
        }
        let coroutine = self.suspended(id)?;
        if coroutine.state.get() == State::Unstarted {
            coroutine.extras().inspect(|extras| extras.starter.set(own));
        }
        let from = self.running.block(Wait::Switch);
        // A resumer that has itself gone back since is no longer waiting for this one.
        from.went_back.set(from.resumer.get() == id && !coroutine.went_back.get());
        if !from.went_back.get() {
            coroutine.resumer.set(own);
        }
        self.queue.push_successor(coroutine);
        Ok(true)
    }

    /// Ends a suspended coroutine without running any more of it.
    pub fn destroy_coroutine(
        &mut self,
        memory: &mut impl Memory,
        id: Id,
    ) -> Result<(), NotSuspended> {
        let coroutine = self.suspended(id)?;
        // SAFETY: a suspended coroutine is in no queue and has no timer.
        unsafe { self.registry.destroy(memory, &self.queue, coroutine) };
        Ok(())
    }

    /// As [`pop_frame`](Self::pop_frame), for any goroutine that is about to be ended.
    pub fn pop_frame_of(&mut self, memory: &mut impl Memory, id: Id) -> Option<*const u8> {
        self.registry.find(id)?.frames.pop(memory)
    }

    pub(super) fn create(
        &mut self,
        memory: &mut impl Memory,
        start: Start,
    ) -> Result<Goroutine, NoRoom> {
        let goroutine = self.registry.create(memory, start)?;
        if start.argument != 0 {
            self.running.note_sharing();
        }
        Ok(goroutine)
    }

    #[inline]
    fn suspended(&self, id: Id) -> Result<Goroutine, NotSuspended> {
        self.registry.find(id).filter(|found| found.wait() == Wait::Switch).ok_or(NotSuspended)
    }
}
