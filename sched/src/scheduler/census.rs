//! Who waits for what, for reports. Needs no memory.

use super::Scheduler;
use crate::goroutine::State;
use crate::{Channel, Frames, Headers, Wait};

/// One goroutine, as a report shows it.
#[derive(Clone)]
pub struct Summary<'a> {
    /// Its [number](crate::Id::number).
    pub number: u32,
    /// What it is doing.
    pub wait: Wait,
    /// The address of the channel or lock that it waits on, or 0.
    pub object: usize,
    /// Whether the last [search](Scheduler::visit_roots_finding_leaks) found it leaked.
    pub leaked: bool,
    /// Its saved frames.
    pub stack: Headers<'a>,
}

impl Scheduler {
    /// Every goroutine and coroutine, and every timer that will start one.
    pub fn census(&self) -> impl Iterator<Item = Summary<'_>> {
        self.all.iter().map(|goroutine| {
            let (state, wait) = (goroutine.state.get(), goroutine.wait());
            let object = match state {
                State::Sending | State::Receiving => {
                    Channel::of(&goroutine.waiter, wait == Wait::Send).map_or(0, Channel::address)
                }
                State::Waiting if wait != Wait::Join => goroutine.waiter.object(),
                _ => 0,
            };
            let (number, leaked) = (goroutine.id.get().number(), goroutine.leaked.get());
            Summary { number, wait, object, leaked, stack: goroutine.frames.headers(Frames::NONE) }
        })
    }

    /// What the goroutine whose turn it is does now.
    pub fn current_wait(&self) -> Option<Wait> {
        self.current.map(|goroutine| goroutine.wait())
    }

    /// How many goroutines and coroutines there are, not counting those that a timer will start.
    pub fn goroutine_count(&self) -> usize {
        self.all.len() - self.timed
    }

    /// How many timers are pending, those of sleeps and timeouts too.
    pub fn timer_count(&self) -> usize {
        self.timers.len()
    }

    /// Whether nothing but the running goroutine could wake another.
    #[inline]
    pub fn is_alone(&self) -> bool {
        !self.has_runnable() && self.timers.is_empty() && !self.is_attached()
    }
}
