//! Calls from the host: how they begin, nest, wait for imports, end and are cancelled.
//!
//! Each call is a goroutine. Whenever the host has control outside an import, none has the turn.

use super::Scheduler;
use crate::collections::Id;
use crate::goroutine::{Cancel, Goroutine, Start, State};
use crate::hosting::YieldPolicy;
use crate::sync::Semaphore;
use crate::wait::Wait;
use crate::waker::Waker;
use crate::{Host, Memory, NoRoom};
use cowrt_abi::part;

/// How long after the end of a time slice a goroutine is [held](Scheduler::hold), if it has not given way.
const HOLD_NANOSECONDS: u64 = 1_000_000;

impl Scheduler {
    /// Gives the turn, which none has now, to a new goroutine for a call from the host.
    #[inline]
    pub fn begin_call(&mut self, memory: &mut impl Memory, start: Start) -> Result<(), NoRoom> {
        assert!(self.running.get().is_none(), "no goroutine is running");
        let goroutine = match self.registry.reuse(memory, start) {
            Some(reused) => reused?,
            None => self.create(memory, start)?,
        };
        goroutine.cancellation.begin_call();
        self.running.begin(goroutine);
        self.globals.load(&self.running);
        Ok(())
    }

    /// As [`begin_call`](Self::begin_call), for work of the runtime's own that comes before a call.
    pub fn begin_errand(&mut self, memory: &mut impl Memory, start: Start) -> Result<Id, NoRoom> {
        let goroutine = self.create(memory, start)?;
        self.running.begin(goroutine);
        self.globals.load(&self.running);
        Ok(goroutine.id.get())
    }

    /// As [`exit`](Self::exit), for a call that has returned in its first turn, as most do. The next
    /// call then needs no memory.
    ///
    /// # Safety
    ///
    /// The running goroutine has never blocked or been saved.
    #[inline]
    pub unsafe fn exit_unsaved(&mut self, memory: &mut impl Memory) {
        let Some(goroutine) = self.running.replace(None) else { return };
        // SAFETY: it was never saved, and it never blocked, so it is in no queue.
        unsafe { self.registry.recycle(memory, &self.queue, goroutine) };
    }

    /// Begins a time slice, which has no limit if `nanoseconds` is 0.
    #[inline]
    pub fn begin_slice(&mut self, nanoseconds: u64) {
        self.hosting.begin_slice(nanoseconds);
        self.timers.stop_skipping();
    }

    /// Sets the yield policy, and returns the previous one.
    #[inline]
    pub fn set_yield_policy(&mut self, policy: YieldPolicy) -> YieldPolicy {
        self.queue.forget_successor();
        self.hosting.replace_policy(policy)
    }

    /// Leaves no goroutine with the turn. The last one to have it has been saved, or has ended.
    #[inline]
    pub fn leave(&mut self) {
        let last = self.running.replace(None);
        self.hosting.set_last_to_run(last.map_or(Id(0), |goroutine| goroutine.id.get()));
    }

    /// Takes the turn from the running goroutine, which has not unwound, and returns its id. Until
    /// [`end_nested`](Self::end_nested), its roots lack the locals that are on the engine's stack.
    pub fn begin_nested(&mut self, memory: &mut impl Memory) -> Result<Id, NoRoom> {
        let outer = self.running.goroutine().id.get();
        self.globals.save(memory, &self.running)?;
        self.leave();
        Ok(outer)
    }

    /// Gives the turn back to the goroutine from which a nested call took it.
    pub fn end_nested(&mut self, outer: Id) {
        let outer = self.registry.find(outer);
        if let Some(outer) = outer.filter(|outer| outer.clean.get()) {
            self.mark_dirty(outer);
        }
        self.running.replace(outer);
        self.globals.load(&self.running);
    }

    /// Blocks the running goroutine until [`end_import`](Self::end_import), and returns its id. It
    /// must suspend, and then call [`unblock_cancel`](crate::Running::unblock_cancel).
    pub fn wait_for_import(&mut self) -> Id {
        self.running.block_cancel();
        self.hosting.count_import_waits(1);
        self.running.block(Wait::Import).id.get()
    }

    /// Wakes a goroutine, if it waits for an import.
    pub fn end_import(&mut self, id: Id) {
        if self.end_wait(id, Wait::Import) {
            self.hosting.count_import_waits(-1);
        }
    }

    /// As [`end_import`](Self::end_import), but ahead of the goroutines that are runnable.
    pub fn end_import_first(&mut self, id: Id) {
        if let Some(waiting) = self.registry.find(id).filter(|it| it.wait() == Wait::Import) {
            self.hosting.count_import_waits(-1);
            self.queue.push_successor(waiting);
        }
    }

    /// Undoes one [`block_cancel`](crate::Running::block_cancel) of any goroutine's.
    pub fn unblock_cancel(&self, id: Id) {
        self.registry.find(id).inspect(|goroutine| goroutine.cancellation.unblock());
    }

    /// The running goroutine, if it is a call that a host could cancel.
    #[inline(always)]
    fn cancellable(&self) -> Option<Goroutine> {
        self.hosting
            .is_attached()
            .then(|| self.running.get())?
            .filter(|it| it.cancellation.is_call())
    }

    /// Keeps the running goroutine from being cancelled until it has released the lock at this address.
    #[inline(always)]
    pub fn note_taken(&self, memory: &mut impl Memory, lock: usize) {
        self.cancellable().inspect(|call| call.note_taken(memory, lock));
    }

    /// Undoes one [`note_taken`](Self::note_taken) of the running goroutine's, if there was one for this lock.
    #[inline(always)]
    pub fn note_released(&self, lock: usize) {
        self.cancellable().inspect(|call| call.note_released(lock));
    }

    /// Adds to the count of the cells that the running goroutine has borrowed, for which it is not cancelled.
    pub fn note_borrows(&self, memory: &mut impl Memory, change: i32) {
        self.cancellable().inspect(|call| call.note_borrows(memory, change));
    }

    /// The call that the running goroutine is, or works for.
    #[inline(always)]
    pub fn client(&self) -> Option<Id> {
        let own = self.running.get()?;
        match own.cancellation.is_call() {
            true => Some(own.id.get()),
            false => own.extras().map(|extras| extras.client.get()).filter(|call| call.0 != 0),
        }
    }

    /// Notes that the running goroutine works for a call, if there is room for that.
    pub fn set_client(&self, memory: &mut impl Memory, call: Id) {
        _ = self.running.goroutine().make_extras(memory).map(|extras| extras.client.set(call));
    }

    /// Whether a cancelled call is on its way to the end of a borrow, which a new call might want.
    #[inline(always)]
    pub fn awaits_borrower(&mut self) -> bool {
        self.hosting.borrower.0 != 0 && {
            let call = self.registry.find(self.hosting.borrower).filter(|call| call.has_borrows());
            self.hosting.borrower = call.map_or(Id(0), |call| call.id.get());
            call.is_some_and(|call| call.wait() == Wait::Runnable)
        }
    }

    /// Whether a cancelled call has been let go on because of its borrows.
    pub fn has_borrower(&self) -> bool {
        self.hosting.borrower.0 != 0
    }

    /// Whether that call is running, and has ended the last of them. It must then suspend, to be cancelled.
    pub fn releases_borrower(&mut self) -> bool {
        let is_free =
            |call: &Goroutine| call.id.get() == self.hosting.borrower && !call.has_borrows();
        let call = self.cancellable().filter(is_free).filter(|_| self.running.is_preemptible());
        if let Some(call) = call {
            self.hosting.borrower = Id(0);
            self.hosting.replace_cancel_retry(call.id.get());
            self.queue.set_clock_check_due(true);
            self.queue.wake(call, State::Ready);
        }
        call.is_some()
    }

    /// Whether a call is running that has no borrows, and a cancelled call still has some.
    pub fn may_await_borrower(&self) -> bool {
        let is_borrower = |it: &Goroutine| it.cancellation.is_pending() && it.has_borrows();
        self.cancellable().is_some_and(|own| !own.has_borrows())
            && self.registry.all().iter().any(is_borrower)
    }

    /// Has the running goroutine give way to the host alone, if the time slice is long over. It must then suspend, and
    /// no turn may be given before [`end_hold`](Self::end_hold).
    pub fn hold(&mut self, host: &mut impl Host) -> bool {
        let Some(own) = self.running.get().filter(|_| self.hosting.has_slice()) else {
            return false;
        };
        if !self.hosting.slice_is_over() {
            self.dispatch_or_skip(host);
            return false;
        }
        let now = host.now();
        let is_held = self.hosting.has_waited_since(now.saturating_sub(HOLD_NANOSECONDS))
            && self.running.keeps_running()
            && self.running.is_preemptible();
        if is_held {
            own.cancellation.block();
            self.queue.set_clock_check_due(true);
            self.queue.push_successor(own);
        }
        is_held
    }

    /// Has the next [exclusive turn](Self::next_exclusive_turn) go to the goroutine that is held, and returns its id.
    pub fn end_hold(&mut self) -> Id {
        let held = self.queue.restore_successor().inspect(|held| held.cancellation.unblock());
        held.map_or(Id(0), |held| held.id.get())
    }

    /// Ends a call if that is safe. No goroutine has the turn.
    pub fn cancel(&mut self, id: Id, import_stopped: bool) -> Cancel {
        self.try_cancel(id, import_stopped, false)
    }

    /// Tries again to cancel the call whose turn has just ended, if that was put off.
    #[inline(always)]
    pub(super) fn retry_cancel(&mut self) {
        let id = self.hosting.replace_cancel_retry(Id(0));
        if id.0 != 0 {
            self.try_cancel(id, false, true);
        }
    }

    #[inline(never)]
    fn try_cancel(&mut self, id: Id, import_stopped: bool, has_just_run: bool) -> Cancel {
        let call = self.registry.find(id).filter(|call| call.cancellation.is_cancellable());
        let Some(call) = call else { return Cancel::Ending };
        let is_alone = self.registry.all().len() == 1 || self.hosting.stacks_are_unshared;
        let outcome = call.request_cancel(import_stopped, has_just_run, is_alone);
        match (outcome, call.wait()) {
            (Cancel::Ending, Wait::Runnable) => {
                self.timers.cancel(call);
                call.state.set(State::Cancelled);
            }
            (Cancel::Ending, wait) => self.interrupt(call, wait),
            // Its value may be half changed, so the borrow must run to its end. It need not sleep on the way.
            (Cancel::Later, wait) if call.has_borrows() => {
                self.hosting.borrower = id;
                if wait == Wait::Sleep && call.may_cut_sleep() {
                    self.withdraw(id);
                }
            }
            _ => {}
        }
        outcome
    }

    /// Takes a blocked goroutine out of whatever it waits in, and queues it as cancelled.
    fn interrupt(&mut self, goroutine: Goroutine, wait: Wait) {
        if wait == Wait::Select && part::select::is_linked() {
            self.end_select(goroutine, None);
        // SAFETY: the goroutine is blocked, and not in a select.
        } else if let Some(queue) = unsafe { goroutine.waiter.leave_queue() }
            && wait == Wait::Semaphore
        {
            // SAFETY: a semaphore starts with its queue, and its waiter has kept it alive.
            unsafe { queue.cast::<Semaphore>().as_ref() }.hand_out_permits(&self.queue);
        }
        self.hosting.count_import_waits(-isize::from(wait == Wait::Import));
        self.timers.cancel(goroutine);
        self.queue.wake(goroutine, State::Cancelled);
    }
}
