//! The timers that start or wake goroutines, and the plan for when the slow path reads the clock.
//!
//! A goroutine has at most one pending timer. The id of a timer that has fired names nothing, so a
//! record's copy of it is never cleared.
//!
//! Reading the clock is a host call that costs as much as a tenth of a short quantum. While the
//! first deadline is far off, up to [`MOST_SKIPS`] slow paths in a row therefore skip it.
#![allow(unsafe_code)]

use crate::collections::Id;
use crate::goroutine::{Goroutine, State};
use crate::run_queue::RunQueue;
use crate::timers::Timers;
use crate::{Memory, NoRoom};
use cowrt_abi::part;

/// The clock then costs under 1% of the shortest quantum of 1,024 polls, about a microsecond.
const MOST_SKIPS: u64 = 15;

/// A reading is skipped only if the deadline would still be ahead after a quantum this many times
/// as long as the recent ones, and at least [`LEAST_QUANTUM_NANOSECONDS`] long.
const MARGIN: u64 = 4;
const LEAST_QUANTUM_NANOSECONDS: u64 = 16_000;

pub struct TimerQueue {
    timers: Timers<Goroutine>,
    /// How many of the timers will start a goroutine.
    unstarted: usize,
    /// A sleeper that also wakes as soon as nothing else is runnable.
    idle_waiter: Option<Goroutine>,
    /// The last reading of the clock at a slow path.
    read_at: u64,
    /// The slow paths since that reading, and how many of them may skip the clock.
    passed: u32,
    skips: u32,
}

impl TimerQueue {
    pub const fn new() -> Self {
        Self {
            timers: Timers::new(),
            unstarted: 0,
            idle_waiter: None,
            read_at: 0,
            passed: 0,
            skips: 0,
        }
    }

    #[inline]
    pub fn pending(&self) -> &Timers<Goroutine> {
        &self.timers
    }

    pub fn unstarted(&self) -> usize {
        self.unstarted
    }

    pub fn make_room(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        self.timers.make_room(memory)
    }

    /// Sets a timer that ends the goroutine's wait.
    pub fn set(
        &mut self,
        memory: &mut impl Memory,
        goroutine: Goroutine,
        deadline: u64,
    ) -> Result<(), NoRoom> {
        goroutine.timer.set(self.timers.start(memory, deadline, goroutine)?);
        if self.timers.first_deadline() == Some(deadline) {
            self.stop_skipping();
        }
        Ok(())
    }

    #[inline]
    pub fn cancel(&mut self, goroutine: Goroutine) {
        self.timers.stop(goroutine.timer.get());
    }

    /// Sets a timer that starts a new goroutine.
    pub fn set_start(
        &mut self,
        memory: &mut impl Memory,
        new: Goroutine,
        deadline: u64,
    ) -> Result<Id, NoRoom> {
        self.set(memory, new, deadline)?;
        new.state.set(State::Timed);
        self.unstarted += 1;
        Ok(new.timer.get())
    }

    /// Stops such a timer, and returns the goroutine that it would have started.
    pub fn cancel_start(&mut self, timer: Id) -> Option<Goroutine> {
        // A made-up id could name a sleeper's timer.
        self.timers.get(timer).filter(|goroutine| goroutine.state.get() == State::Timed)?;
        self.unstarted -= 1;
        self.timers.stop(timer)
    }

    pub fn move_start(&mut self, timer: Id, deadline: u64) -> bool {
        self.stop_skipping();
        self.timers.restart(timer, deadline)
    }

    pub fn set_idle_waiter(&mut self, sleeper: Goroutine) {
        self.idle_waiter = Some(sleeper);
    }

    /// Ends the idle waiter's sleep, but does not queue it.
    pub fn take_idle_waiter(&mut self) -> Option<Goroutine> {
        let sleeper = self.idle_waiter.take()?;
        self.cancel(sleeper);
        sleeper.state.set(State::Ready);
        Some(sleeper)
    }

    /// Queues the goroutines whose timers are due, in deadline order.
    #[inline]
    pub fn fire(&mut self, now: u64, queue: &RunQueue) {
        while let Some(goroutine) = self.timers.pop_due(now) {
            let next = match goroutine.state.get() {
                State::Timed => {
                    self.unstarted -= 1;
                    State::New
                }
                State::Selecting if part::select::is_linked() => {
                    goroutine.end_select(None);
                    State::Ready
                }
                // Its timeout has come after the queue that it waited in has woken it.
                State::Ready => continue,
                // SAFETY: any other goroutine that has a timer is waiting.
                _ if unsafe { goroutine.waiter.leave_queue() }.is_some() => State::Delivered,
                _ => {
                    self.idle_waiter.take_if(|sleeper| *sleeper == goroutine);
                    State::Ready
                }
            };
            queue.wake_urgently(goroutine, next);
        }
    }

    /// Counts a slow path, and returns whether it may skip the clock.
    #[inline]
    pub fn skips_clock(&mut self) -> bool {
        self.passed += 1;
        self.passed <= self.skips
    }

    /// Decides how many slow paths skip the clock after this reading.
    #[inline]
    pub fn plan_skips(&mut self, now: u64, deadline: Option<u64>) {
        let quantum = now.saturating_sub(self.read_at) / u64::from(self.passed.max(1));
        let ahead = deadline.map_or(0, |deadline| deadline.saturating_sub(now));
        let skips = ahead / MARGIN / quantum.max(LEAST_QUANTUM_NANOSECONDS / MARGIN);
        (self.read_at, self.passed, self.skips) = (now, 0, skips.min(MOST_SKIPS) as u32);
    }

    #[inline]
    pub fn stop_skipping(&mut self) {
        self.skips = 0;
    }
}
