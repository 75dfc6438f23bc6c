//! Who runs next.
//!
//! There are two run queues, both first-in first-out. A goroutine whose timer is due joins the
//! urgent one, in deadline order; all others join the ordinary one. Urgent goroutines go first,
//! but only [`URGENT_STREAK`] in a row, so that short sleepers cannot starve the rest.
//!
//! Timers are looked at in the poll slow path, when nothing is runnable, and at every
//! [`TIMER_CHECK_TURNS`]th turn, since goroutines that only trade on channels may never poll.

mod cancel;
mod census;
mod coroutines;
mod hand_over;
mod hosting;
mod lifetime;
mod locals;
mod preemption;
mod roots;
mod slices;
mod stacks;
mod tearing;
mod time;

pub use cancel::Cancel;
pub use census::Summary;
pub use coroutines::NotSuspended;
pub use hand_over::Resumption;
pub use hosting::Company;
pub use preemption::{Events, NoRegion};
pub use roots::RootPolicy;

use crate::collections::{Id, Queue, Slots, Vector};
use crate::goroutine::{Goroutine, Start, State};
use crate::timers::{Timers, wait_until};
use crate::{Host, Wait};
use cowrt_abi::part;

/// Ordinary goroutines get at least one turn in 17.
const URGENT_STREAK: u32 = 16;

/// Reading the clock costs a few switches, so this adds a few percent to them while a timer is
/// pending, and makes that timer late by a microsecond or two. It is prime, so that slices end at
/// each of the goroutines that trade in a ring: a host counts a slice against the last to run.
const TIMER_CHECK_TURNS: u32 = 61;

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
    /// An attached host is to have control: the slice is over, or none is runnable.
    Host,
    /// The next one, now current, was blocked in a send, and the channel has been closed.
    SentOnClosed,
    /// The next one, now current, has been cancelled.
    Cancelled,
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
    /// [`TIMER_CHECK_TURNS`], or 0 once globals are swapped, which a hand-over does not do.
    hand_over_turns: u32,
    max_stack_bytes: usize,
    timers: Timers<Goroutine>,
    stride: time::Stride,
    hosting: hosting::Hosting,
    /// A sleeper that wakes as soon as nothing else is runnable.
    idler: Option<Goroutine>,
    all: Slots<Goroutine>,
    /// The record of a call that has returned, kept for the next. It is in no list.
    spare: Option<Goroutine>,
    scan: slices::Scan,
    /// How many of those a timer will start.
    timed: usize,
    pieces: Vector<locals::Piece>,
    /// The state of select's choice.
    pub(crate) random: u64,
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
            hand_over_turns: TIMER_CHECK_TURNS,
            stride: time::Stride::NONE,
            hosting: hosting::Hosting::NONE,
            idler: None,
            all: Slots::new(),
            spare: None,
            scan: slices::Scan::NONE,
            timed: 0,
            pieces: Vector::new(),
            random: 0,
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

    pub(crate) fn wake_urgently(&mut self, goroutine: Goroutine, state: State) {
        goroutine.state.set(state);
        self.urgent.push(goroutine);
    }

    /// Blocks the running goroutine, as yet in no queue.
    #[inline]
    pub(crate) fn block(&mut self, reason: Wait) -> Goroutine {
        let goroutine = self.running();
        goroutine.state.set(State::Waiting);
        goroutine.reason.set(reason);
        goroutine.waiter.queue.set(None);
        goroutine
    }

    #[inline]
    fn find(&self, id: Id) -> Option<Goroutine> {
        self.all.get(self.all.position(id)?).copied()
    }

    /// Gives the turn to the next goroutine, waiting for a timer if need be, unless a host is
    /// attached. The last one has blocked, yielded or exited.
    #[inline(always)]
    pub fn next_turn(&mut self, host: &mut impl Host) -> Result<Turn, Halt> {
        self.turns += 1;
        let plain = self.turns < TIMER_CHECK_TURNS && self.urgent.is_empty();
        let goroutine = if plain && let Some(goroutine) = self.ordinary.pop() {
            self.streak = 0;
            goroutine
        } else {
            let halt = if self.is_attached() { Halt::Host } else { Halt::Deadlock };
            self.choose(host).ok_or(halt)?
        };
        self.begin_turn(goroutine)
    }

    #[inline(always)]
    fn begin_turn(&mut self, goroutine: Goroutine) -> Result<Turn, Halt> {
        // Not a `match`, which LLVM would make an indirect jump.
        let state = self.give_turn(goroutine);
        if goroutine.clean.get() {
            self.soil(goroutine);
        }
        if self.swaps_globals() {
            self.load_globals();
        }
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

    /// Returns the state that the goroutine was in.
    #[inline(always)]
    fn give_turn(&mut self, goroutine: Goroutine) -> State {
        self.current = Some(goroutine);
        goroutine.state.replace(State::Running)
    }

    #[inline(never)]
    fn choose(&mut self, host: &mut impl Host) -> Option<Goroutine> {
        self.end_unwanted();
        if !self.has_runnable() {
            if let Some(idler) = self.idler.take() {
                self.cancel_timer(idler);
                idler.state.set(State::Ready);
                return Some(idler);
            }
            let deadline = self.timers.first_deadline().filter(|_| part::timers::is_linked())?;
            self.dispatch(if self.is_attached() { host.now() } else { wait_until(host, deadline) });
        } else if self.turns >= TIMER_CHECK_TURNS {
            self.turns = 0;
            if self.has_slice() && self.timers.is_empty() {
                self.dispatch_in_stride(host);
            } else if self.watches_clock() {
                self.dispatch(host.now());
            }
        }
        if self.slice_is_over() {
            return None;
        }
        let contested = !self.urgent.is_empty() && !self.ordinary.is_empty();
        if contested && self.streak == URGENT_STREAK {
            self.streak = 0;
            return self.ordinary.pop();
        }
        self.streak = if contested { self.streak + 1 } else { 0 };
        self.urgent.pop().or_else(|| self.ordinary.pop())
    }

    /// Whether a goroutine has yet to end.
    pub fn exists(&self, id: Id) -> bool {
        self.find(id).is_some()
    }

    /// Whether a goroutine is waiting for its turn.
    #[inline]
    pub fn has_runnable(&self) -> bool {
        !(self.ordinary.is_empty() && self.urgent.is_empty())
    }

    /// Lets other goroutines run. Returns whether the running one must suspend.
    #[inline]
    pub fn yield_now(&mut self, host: &mut impl Host) -> bool {
        // While others are runnable, counting turns is what looks after timers.
        if !self.owes_switch() && self.watches_clock() {
            self.turns += 1;
            if self.turns >= TIMER_CHECK_TURNS || !self.timers.is_empty() {
                self.dispatch(host.now());
            }
        }
        let yields = self.owes_switch();
        if yields {
            self.wake(self.running(), State::Ready);
        }
        yields
    }
}
