//! The switch from one goroutine to the next, and the clock checks that go with it.
//!
//! Timers fire in the poll slow path, when nothing is runnable, and when the run queue says that a
//! clock check is due. Everything unusual about a switch makes such a check due, or else sets the
//! goroutine's `clean` flag, so the usual switch has few tests.

use super::Scheduler;
use crate::collections::Id;
use crate::goroutine::{Context, Goroutine, Start, State};
use crate::stack::{Frames, StackError};
use crate::timers::wait_until;
use crate::waker::Waker;
use crate::{Host, Memory};
use cowrt_abi::part;

/// How the running goroutine's turn begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// The driver calls its body.
    Start(Start),
    /// The driver resumes its frames, with this as the result of the operation that blocked.
    Resume(usize),
}

/// Why no goroutine can take its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// None is runnable, and no timer is pending.
    Deadlock,
    /// An attached host is to have control, because the time slice is over or none is runnable.
    Host,
    /// The next one, now current, was blocked in a send, and the channel has been closed.
    SentOnClosed,
    /// The next one, now current, has been cancelled.
    Cancelled,
}

/// How a goroutine goes on after a fast switch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resumption {
    /// The context that it saved.
    pub context: Context,
    /// As in [`Turn::Resume`].
    pub result: usize,
    /// Its innermost frame, as [`pop_frame`](Scheduler::pop_frame) gives it.
    pub frame: *const u8,
}

impl Scheduler {
    /// Saves the running goroutine, which has unwound: records `context`, moves `frames` onto its
    /// saved ones and zeroes where they were. After an error the frames are untouched.
    ///
    /// # Safety
    ///
    /// The context's stack limit is 0 or that of the goroutine's current segment, and its root
    /// chain is one that [`RootVisitor::chain`](crate::RootVisitor::chain) may be given.
    #[inline(always)]
    pub unsafe fn save(
        &mut self,
        memory: &mut impl Memory,
        context: Context,
        frames: Frames,
    ) -> Result<(), StackError> {
        let goroutine = self.running.goroutine();
        goroutine.context.set(context);
        if goroutine.segments.is_large() {
            // SAFETY: the limit is 0 or that of the current segment, so only spare ones are freed.
            unsafe { goroutine.segments.trim(memory, context.stack_limit, true) };
        }
        self.globals.save(memory, &self.running)?;
        if goroutine.frames.try_push(frames) {
            return Ok(());
        }
        // SAFETY: the context was saved above.
        unsafe { self.running.push_frames(memory, frames) }
    }

    /// Removes the running goroutine's innermost saved frame, which stays readable until its
    /// frames next change.
    #[inline(always)]
    pub fn pop_frame(&mut self, memory: &mut impl Memory) -> Option<*const u8> {
        self.running.goroutine().frames.pop(memory)
    }

    /// As [`pop_frame`](Self::pop_frame), but gives `None` where that would make a call.
    #[inline(always)]
    pub fn fast_pop(&mut self) -> Option<*const u8> {
        let running = self.running.get().filter(|it| it.frames.can_pop_in_place())?;
        // SAFETY: its chunk holds a frame.
        Some(unsafe { running.frames.pop_in_place() })
    }

    /// Gives the turn to the next goroutine, once the last has blocked, yielded or exited. Unless a
    /// host is attached, it waits for a timer if it must.
    #[inline(always)]
    pub fn next_turn(&mut self, host: &mut impl Host) -> Result<Turn, Halt> {
        let goroutine = if let Some(goroutine) = self.queue.pop_ordinary() {
            goroutine
        } else {
            let halt = if self.hosting.is_attached() { Halt::Host } else { Halt::Deadlock };
            self.choose(host).ok_or(halt)?
        };
        self.begin_turn(goroutine)
    }

    /// Replaces [`next_turn`](Self::next_turn) during the exclusive call `own`. It gives the turn
    /// only to a coroutine that has been switched to, and never to another call.
    pub fn next_exclusive_turn(&mut self, own: Id) -> Result<Turn, Halt> {
        let next =
            self.queue.pop_successor(|next| !next.cancellation.is_call() || next.id.get() == own);
        self.begin_turn(next.ok_or(Halt::Host)?)
    }

    /// Does `save`, `next_turn` and `pop_frame` in one step, or changes nothing and answers `None`
    /// if any of them has something unusual to do. It makes no call, so an engine keeps its values
    /// in registers.
    ///
    /// # Safety
    ///
    /// The context is as [`save`](Self::save) requires.
    #[inline(always)]
    pub unsafe fn fast_switch(&mut self, context: Context, frames: Frames) -> Option<Resumption> {
        let (old, new) = (self.running.get()?, self.queue.peek_fast()?);
        let state = new.state.get();
        let usual = state <= State::Delivered
            && !new.clean.get()
            && old.state.get() != State::Running
            && !old.segments.is_large()
            && new.frames.can_pop_in_place();
        if !(usual && old.frames.try_push(frames)) {
            return None;
        }
        old.context.set(context);
        self.queue.pop_fast(new);
        self.running.begin(new);
        // SAFETY: its chunk held a frame before the push, which only adds frames.
        let frame = unsafe { new.frames.pop_in_place() };
        Some(Resumption { context: new.context.get(), result: state as usize, frame })
    }

    #[inline(always)]
    fn begin_turn(&mut self, goroutine: Goroutine) -> Result<Turn, Halt> {
        let state = self.running.begin(goroutine);
        if goroutine.clean.get() {
            self.mark_dirty(goroutine);
        }
        self.globals.load(&self.running);
        // LLVM would compile a `match` to an indirect jump.
        if state <= State::Delivered {
            Ok(Turn::Resume(state as usize))
        } else if state == State::New {
            Ok(Turn::Start(goroutine.start))
        } else if state == State::SentOnClosed {
            Err(Halt::SentOnClosed)
        } else {
            Err(Halt::Cancelled)
        }
    }

    #[inline(never)]
    fn choose(&mut self, host: &mut impl Host) -> Option<Goroutine> {
        self.retry_cancel();
        if self.queue.is_empty() {
            if let Some(sleeper) = self.timers.take_idle_waiter() {
                return Some(sleeper);
            }
            let deadline = self.first_timer().filter(|_| part::timers::is_linked())?;
            let attached = self.hosting.is_attached();
            self.dispatch(if attached { host.now() } else { wait_until(host, deadline) });
        } else if self.queue.clock_check_is_due() {
            self.queue.set_clock_check_due(false);
            // With only a time slice to end, this check may be skipped like that of a slow path.
            if self.hosting.has_slice() && self.timers.pending().is_empty() {
                self.dispatch_or_skip(host);
            } else {
                self.check_clock(host);
            }
        }
        if self.hosting.slice_is_over() { None } else { self.queue.pop() }
    }

    /// Starts or ends the time slice, and wakes the goroutines whose timers are due.
    #[inline]
    pub fn check_clock(&mut self, host: &mut impl Host) {
        if self.has_deadline() {
            self.dispatch(host.now());
        }
    }

    #[inline]
    pub(super) fn has_deadline(&self) -> bool {
        !self.timers.pending().is_empty() || self.hosting.has_slice()
    }

    pub(super) fn dispatch(&mut self, now: u64) {
        self.queue.set_clock_check_due(self.hosting.note_time(now));
        self.timers.fire(now, &self.queue);
    }

    /// Reads the clock and dispatches, unless no deadline can have passed yet.
    #[inline]
    pub(super) fn dispatch_or_skip(&mut self, host: &mut impl Host) {
        if !self.timers.skips_clock() {
            let now = host.now();
            self.dispatch(now);
            self.timers.plan_skips(now, self.first_deadline());
        }
    }
}
