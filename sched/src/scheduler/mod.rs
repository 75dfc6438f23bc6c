//! Who runs next, and the operations of goroutines other than those on channels.
//!
//! There are two run queues, both first-in first-out. A goroutine whose timer is due joins the
//! urgent one, in deadline order; all others join the ordinary one. Urgent goroutines go first,
//! but only [`URGENT_STREAK`] in a row, so that short sleepers cannot starve the rest.
//!
//! Timers are looked at in the poll slow path, when nothing is runnable, and at every
//! [`TIMER_CHECK_TURNS`]th turn, since goroutines that only trade on channels may never poll.

mod deadlock;
mod hand_over;
mod lifetime;
mod preemption;
mod roots;
mod stacks;

pub use deadlock::{Wait, WaitGroup};
pub use hand_over::Resumption;
pub use preemption::{Events, NoRegion};
pub use roots::RootPolicy;

use crate::collections::{Id, Queue, Slots};
use crate::goroutine::{Goroutine, Start, State};
use crate::timers::{Timers, deadline_after, wait_until};
use crate::{Host, Memory, NoRoom};

/// Ordinary goroutines get at least one turn in 17.
const URGENT_STREAK: u32 = 16;

/// Reading the clock costs a few switches, so this adds a few percent to them while a timer is
/// pending, and makes that timer late by a microsecond or two.
const TIMER_CHECK_TURNS: u32 = 64;

/// What the driver is to do with the goroutine that now runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Turn {
    /// Call its body.
    Start(Start),
    /// Resume its frames, with this as the result of the operation that blocked.
    Resume(usize),
}

/// Why no goroutine can take its turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Halt {
    /// None is runnable, and no timer is pending.
    Deadlock,
    /// The next one, now current, was blocked in a send, and the channel has been closed.
    SentOnClosed,
}

/// All goroutines, their queues and their timers. Dropping it leaks their memory.
///
/// Operations "of the running goroutine" panic if there is none.
pub struct Scheduler {
    /// Whose turn it is. It stays so, even when blocked, until the next turn or its exit.
    current: Option<Goroutine>,
    ordinary: Queue<Goroutine>,
    urgent: Queue<Goroutine>,
    /// Turns since timers were last looked at.
    turns: u32,
    /// Urgent turns in a row that an ordinary goroutine has waited for.
    streak: u32,
    max_stack_bytes: usize,
    timers: Timers<Goroutine>,
    all: Slots<Goroutine>,
}

impl Scheduler {
    /// A scheduler without goroutines, whose stacks may each take `max_stack_bytes`.
    pub const fn new(max_stack_bytes: usize) -> Self {
        Self {
            current: None,
            ordinary: Queue::new(),
            urgent: Queue::new(),
            turns: 0,
            streak: 0,
            max_stack_bytes,
            timers: Timers::new(),
            all: Slots::new(),
        }
    }

    /// The goroutine whose turn it is.
    #[inline]
    pub fn current(&self) -> Option<Id> {
        self.current.map(|goroutine| goroutine.id.get())
    }

    /// Whether the goroutine whose turn it is has neither blocked nor yielded.
    #[inline(always)]
    pub fn keeps_running(&self) -> bool {
        self.running().state.get() == State::Running
    }

    #[inline(always)]
    pub(crate) fn running(&self) -> Goroutine {
        self.current.expect("a goroutine is running")
    }

    #[inline(always)]
    pub(crate) fn wake(&mut self, goroutine: Goroutine, state: State) {
        goroutine.state.set(state);
        self.ordinary.push(goroutine);
    }

    /// Gives the turn to the next goroutine, waiting for a timer if need be. The last one has
    /// blocked, yielded or exited.
    #[inline(always)]
    pub fn next_turn(&mut self, host: &mut impl Host) -> Result<Turn, Halt> {
        self.turns += 1;
        let plain = self.turns < TIMER_CHECK_TURNS && self.urgent.is_empty();
        let goroutine = if plain && let Some(goroutine) = self.ordinary.pop() {
            self.streak = 0;
            goroutine
        } else {
            self.choose(host).ok_or(Halt::Deadlock)?
        };
        // Not a `match`, which LLVM would make an indirect jump.
        let state = self.give_turn(goroutine);
        if state <= State::Delivered {
            Ok(Turn::Resume(state as usize))
        } else if state == State::New {
            Ok(Turn::Start(goroutine.start))
        } else {
            Err(Halt::SentOnClosed)
        }
    }

    /// Returns the state that the goroutine was in.
    #[inline(always)]
    fn give_turn(&mut self, goroutine: Goroutine) -> State {
        self.current = Some(goroutine);
        goroutine.state.replace(State::Running)
    }

    #[inline(never)]
    fn choose(&mut self, host: &mut impl Host) -> Option<Goroutine> {
        if !self.has_runnable() {
            let now = wait_until(host, self.timers.first_deadline()?);
            self.dispatch(now);
        } else if self.turns >= TIMER_CHECK_TURNS {
            self.turns = 0;
            if !self.timers.is_empty() {
                self.dispatch(host.now());
            }
        }
        let contested = !self.urgent.is_empty() && !self.ordinary.is_empty();
        if contested && self.streak == URGENT_STREAK {
            self.streak = 0;
            return self.ordinary.pop();
        }
        self.streak = if contested { self.streak + 1 } else { 0 };
        self.urgent.pop().or_else(|| self.ordinary.pop())
    }

    fn has_runnable(&self) -> bool {
        !(self.ordinary.is_empty() && self.urgent.is_empty())
    }

    fn dispatch(&mut self, now: u64) {
        self.turns = 0;
        while let Some(goroutine) = self.timers.pop_due(now) {
            if goroutine.state.get() == State::Sleeping {
                goroutine.state.set(State::Ready);
            }
            self.urgent.push(goroutine);
        }
    }

    /// Lets other goroutines run. Returns whether the running one must suspend.
    #[inline]
    pub fn yield_now(&mut self, host: &mut impl Host) -> bool {
        // While others are runnable, counting turns is what looks after timers.
        if !self.has_runnable() && !self.timers.is_empty() {
            self.dispatch(host.now());
        }
        let yields = self.has_runnable();
        if yields {
            self.wake(self.running(), State::Ready);
        }
        yields
    }

    /// Puts the running goroutine to sleep; a duration that is not positive only yields. Returns
    /// whether it must suspend.
    pub fn sleep(
        &mut self,
        memory: &mut impl Memory,
        host: &mut impl Host,
        nanoseconds: i64,
    ) -> Result<bool, NoRoom> {
        if nanoseconds <= 0 {
            return Ok(self.yield_now(host));
        }
        let goroutine = self.running();
        self.timers.start(memory, deadline_after(host, nanoseconds), goroutine)?;
        goroutine.state.set(State::Sleeping);
        Ok(true)
    }

    /// Parks the running goroutine, unless an unpark came first. Returns whether it must suspend.
    #[inline]
    pub fn park(&mut self) -> bool {
        let goroutine = self.running();
        let blocks = !goroutine.permit.take();
        if blocks {
            goroutine.state.set(State::Parked);
        }
        blocks
    }

    /// Wakes a goroutine if it is parked, and else lets its next park return at once.
    pub fn unpark(&mut self, id: Id) {
        let Some(&goroutine) = self.all.position(id).and_then(|at| self.all.get(at)) else {
            return;
        };
        match goroutine.state.get() {
            State::Parked => self.wake(goroutine, State::Ready),
            _ => goroutine.permit.set(true),
        }
    }
}
