//! What each goroutine waits for, as reports show it. Listing them needs no memory.

use crate::channel::Channel;
use crate::goroutine::State;
use crate::registry::Registry;
use crate::stack::{Frames, Headers};
use crate::wait::Wait;

/// One goroutine, as a report shows it.
#[derive(Clone)]
pub struct Summary<'a> {
    /// Its [number](crate::Id::number).
    pub number: u32,
    /// What it is doing.
    pub wait: Wait,
    /// The address of the channel or lock that it waits on, or 0.
    pub object: usize,
    /// Whether the last [search](crate::Roots::visit_finding_leaks) found it leaked.
    pub leaked: bool,
    /// Its saved frames.
    pub stack: Headers<'a>,
}

/// Describes every goroutine and coroutine in the order of their numbers, including those that a timer has yet to start.
pub fn summaries(registry: &Registry) -> impl Iterator<Item = Summary<'_>> {
    registry.all().by_numbers().map(|goroutine| {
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
