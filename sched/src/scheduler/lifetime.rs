//! How goroutines begin and end.
//!
//! A callback timer is a goroutine that is made at once and queued when it is due, so firing
//! needs no memory and cannot fail.
#![allow(unsafe_code)]

use super::{Scheduler, Turn};
use crate::collections::Id;
use crate::goroutine::{Goroutine, HostCall, Start, State};
use crate::{Memory, NoRoom, Wait};

impl Scheduler {
    /// Queues a new goroutine behind those that are runnable.
    pub fn spawn(&mut self, memory: &mut impl Memory, start: Start) -> Result<Id, NoRoom> {
        let goroutine = self.create(memory, start)?;
        self.ordinary.push(goroutine);
        Ok(goroutine.id.get())
    }

    /// Gives the turn to a new goroutine for a call from the host, ahead of all others. None has the
    /// turn now.
    #[inline]
    pub fn spawn_running(
        &mut self,
        memory: &mut impl Memory,
        start: Start,
    ) -> Result<Turn, NoRoom> {
        assert!(self.current.is_none(), "no goroutine is running");
        let goroutine = match self.spare.take() {
            // SAFETY: nothing holds it, and it was emptied when it was kept.
            Some(spare) => unsafe { self.list(memory, spare.renew(start))? },
            None => self.create(memory, start)?,
        };
        goroutine.call.set(HostCall::Wanted);
        self.give_turn(goroutine);
        if self.swaps_globals() {
            self.load_globals();
        }
        Ok(Turn::Start(start))
    }

    /// Starts a goroutine at `deadline`, and returns the id of its timer.
    pub fn start_timer(
        &mut self,
        memory: &mut impl Memory,
        deadline: u64,
        start: Start,
    ) -> Result<Id, NoRoom> {
        let goroutine = self.create(memory, start)?;
        if self.set_timer(memory, goroutine, deadline).is_err() {
            // SAFETY: nothing holds it.
            unsafe { self.destroy(memory, goroutine) };
            return Err(NoRoom);
        }
        goroutine.state.set(State::Timed);
        self.timed += 1;
        Ok(goroutine.timer.get())
    }

    /// Returns false if the timer has fired or was stopped.
    pub fn stop_timer(&mut self, memory: &mut impl Memory, timer: Id) -> bool {
        // A made-up id could name a sleeper's timer.
        let unstarted = self.timers.get(timer).filter(|held| held.state.get() == State::Timed);
        let Some(goroutine) = unstarted else { return false };
        self.timers.stop(timer);
        self.timed -= 1;
        // SAFETY: only the timer held it.
        unsafe { self.destroy(memory, goroutine) };
        true
    }

    /// The timer that started the running goroutine, until that waits with a timer of its own.
    pub fn own_timer(&self) -> Id {
        self.running().timer.get()
    }

    /// Waits until a goroutine has ended. Returns whether the running one must suspend.
    pub fn join(&mut self, id: Id) -> bool {
        self.find(id).map(|other| self.wait_in(&other.joiners, Wait::Join)).is_some()
    }

    /// Ends the running goroutine, and releases all its memory.
    #[inline(never)]
    pub fn exit(&mut self, memory: &mut impl Memory) {
        assert!(self.keeps_running(), "the goroutine has not blocked");
        if let Some(goroutine) = self.current.take() {
            self.return_to_starter(goroutine);
            // SAFETY: a goroutine that has not blocked is in no queue.
            unsafe { self.destroy(memory, goroutine) };
        }
    }

    /// As [`exit`](Self::exit), for a call that has returned on its first turn, as most do. The next
    /// call then needs no memory.
    ///
    /// # Safety
    ///
    /// The running goroutine has never been saved.
    #[inline]
    pub unsafe fn exit_unsaved(&mut self, memory: &mut impl Memory) {
        let Some(goroutine) = self.current.take() else { return };
        self.unlist(goroutine);
        goroutine.empty(memory);
        if let Some(older) = self.spare.replace(goroutine) {
            // SAFETY: nothing holds a spare record.
            unsafe { older.free(memory) };
        }
    }

    pub(super) fn create(
        &mut self,
        memory: &mut impl Memory,
        start: Start,
    ) -> Result<Goroutine, NoRoom> {
        let goroutine = Goroutine::allocate(memory, start)?;
        // SAFETY: it is new.
        unsafe { self.list(memory, goroutine)? };
        if start.argument != 0 {
            self.note_sharing();
        }
        Ok(goroutine)
    }

    /// Gives a goroutine its id, or else frees it.
    ///
    /// # Safety
    ///
    /// Nothing holds it.
    #[inline(always)]
    unsafe fn list(
        &mut self,
        memory: &mut impl Memory,
        goroutine: Goroutine,
    ) -> Result<Goroutine, NoRoom> {
        // SAFETY: the caller's promise.
        let id =
            self.all.push(memory, goroutine).inspect_err(|_| unsafe { goroutine.free(memory) });
        goroutine.id.set(id?);
        Ok(goroutine)
    }

    #[inline(always)]
    fn unlist(&mut self, goroutine: Goroutine) {
        self.wake_all(&goroutine.joiners);
        if let Some(position) = self.all.position(goroutine.id.get()) {
            let position = if position < self.scan.seen { self.unsee(position) } else { position };
            self.all.swap_remove(position);
        }
    }

    /// # Safety
    ///
    /// Only the list of all goroutines holds it.
    pub(super) unsafe fn destroy(&mut self, memory: &mut impl Memory, goroutine: Goroutine) {
        self.unlist(goroutine);
        // SAFETY: the caller's promise.
        unsafe { goroutine.free(memory) };
    }
}
