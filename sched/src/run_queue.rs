//! The runnable goroutines, and the order in which they get their turns.
//!
//! There are two first-in first-out queues. A goroutine whose timer is due joins the urgent one, and
//! all others join the ordinary one. Urgent goroutines go first, but only [`URGENT_STREAK`] in a
//! row, so that short sleeps cannot starve the rest.

use crate::collections::Queue;
use crate::goroutine::{Goroutine, State, WaitQueue};

/// Ordinary goroutines get at least one turn in 17.
const URGENT_STREAK: u32 = 16;

/// The clock is checked once in this many turns, since goroutines that only use channels may never
/// poll. That adds a few percent to a switch while a timer is pending, and makes the timer late by a
/// microsecond or two. The number is prime, so that time slices end at each goroutine of a ring: a
/// host counts a time slice against the last goroutine to run.
const CLOCK_CHECK_TURNS: u32 = 61;

/// The goroutines that wait for nothing but their turn.
pub struct RunQueue {
    ordinary: Queue<Goroutine>,
    urgent: Queue<Goroutine>,
    /// The turns since the clock was last checked.
    turns: u32,
    /// The urgent turns in a row for which an ordinary goroutine has waited.
    streak: u32,
    /// [`CLOCK_CHECK_TURNS`], or 0 to disable fast switches, so that one comparison tests both.
    fast_turns: u32,
    /// The first ordinary goroutine was switched to as a coroutine. This is stale outside an
    /// exclusive call.
    has_successor: bool,
}

impl RunQueue {
    pub(crate) const fn new() -> Self {
        Self {
            ordinary: Queue::new(),
            urgent: Queue::new(),
            turns: 0,
            streak: 0,
            fast_turns: CLOCK_CHECK_TURNS,
            has_successor: false,
        }
    }

    /// Whether no goroutine is waiting for its turn.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.ordinary.is_empty() && self.urgent.is_empty()
    }

    #[inline(always)]
    pub(crate) fn wake(&self, goroutine: Goroutine, state: State) {
        goroutine.state.set(state);
        self.ordinary.push(goroutine);
    }

    pub(crate) fn wake_urgently(&self, goroutine: Goroutine, state: State) {
        goroutine.state.set(state);
        self.urgent.push(goroutine);
    }

    /// Wakes the first of `waiters`, and returns whether there was one.
    #[inline]
    pub(crate) fn wake_first(&self, waiters: &WaitQueue) -> bool {
        waiters.pop().map(|waiter| self.wake(waiter.goroutine, State::Ready)).is_some()
    }

    #[inline]
    pub(crate) fn wake_all(&self, waiters: &WaitQueue) {
        while self.wake_first(waiters) {}
    }

    /// Puts a coroutine that has been switched to ahead of all ordinary goroutines.
    #[inline]
    pub(crate) fn push_successor(&mut self, coroutine: Goroutine) {
        let is_new = coroutine.state.get() == State::Unstarted;
        coroutine.state.set(if is_new { State::New } else { State::Ready });
        self.ordinary.push_front(coroutine);
        self.has_successor = true;
    }

    /// Takes that coroutine, if there is one and it `may_run`.
    pub(crate) fn pop_successor(
        &mut self,
        may_run: impl Fn(&Goroutine) -> bool,
    ) -> Option<Goroutine> {
        core::mem::take(&mut self.has_successor).then_some(())?;
        self.ordinary.first().filter(may_run).inspect(|&next| self.ordinary.remove_first(next))
    }

    /// Undoes [`forget_successor`](Self::forget_successor), and gives that goroutine.
    pub(crate) fn restore_successor(&mut self) -> Option<Goroutine> {
        self.has_successor = true;
        self.ordinary.first()
    }

    #[inline]
    pub(crate) fn forget_successor(&mut self) {
        self.has_successor = false;
    }

    /// Takes the next goroutine, whichever queue it is in.
    #[inline]
    pub(crate) fn pop(&mut self) -> Option<Goroutine> {
        let contested = !self.urgent.is_empty() && !self.ordinary.is_empty();
        if contested && self.streak == URGENT_STREAK {
            self.streak = 0;
            return self.ordinary.pop();
        }
        self.streak = if contested { self.streak + 1 } else { 0 };
        self.urgent.pop().or_else(|| self.ordinary.pop())
    }

    /// Counts a turn. Takes the next goroutine unless one is urgent or a clock check is due.
    #[inline(always)]
    pub(crate) fn pop_ordinary(&mut self) -> Option<Goroutine> {
        (!self.count_turn() && self.urgent.is_empty()).then_some(())?;
        self.ordinary.pop().inspect(|_| self.streak = 0)
    }

    /// The goroutine that a fast switch would go to, if the queue allows one.
    #[inline(always)]
    pub(crate) fn peek_fast(&self) -> Option<Goroutine> {
        self.ordinary.first().filter(|_| self.turns + 1 < self.fast_turns && self.urgent.is_empty())
    }

    /// Counts a turn, and takes the goroutine that [`peek_fast`](Self::peek_fast) gave.
    #[inline(always)]
    pub(crate) fn pop_fast(&mut self, first: Goroutine) {
        (self.turns, self.streak) = (self.turns + 1, 0);
        self.ordinary.remove_first(first);
    }

    pub(crate) fn allow_fast_switches(&mut self, allowed: bool) {
        self.fast_turns = if allowed { CLOCK_CHECK_TURNS } else { 0 };
    }

    /// Counts a turn, and returns whether a clock check is due.
    #[inline(always)]
    pub(crate) fn count_turn(&mut self) -> bool {
        self.turns += 1;
        self.clock_check_is_due()
    }

    #[inline(always)]
    pub(crate) fn clock_check_is_due(&self) -> bool {
        self.turns >= CLOCK_CHECK_TURNS
    }

    /// While a check is due, neither `pop_ordinary` nor `peek_fast` gives a goroutine.
    #[inline(always)]
    pub(crate) fn set_clock_check_due(&mut self, due: bool) {
        self.turns = if due { CLOCK_CHECK_TURNS } else { 0 };
    }
}
