//! The cases of a select, and the choice among those that are ready.
//!
//! The choice depends only on the seed and on earlier choices, so a run can be repeated.
#![allow(unsafe_code)]

use crate::Memory;
use crate::channel::{Channel, Received, Sent, receive, send};
use crate::running::Running;
use crate::waker::Waker;

/// One operation that a select offers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Case {
    /// A case without a channel is never ready.
    pub channel: Option<Channel>,
    /// As the `value` of a send, or the `out` of a receive.
    pub value: *mut u8,
    /// Whether it is a send.
    pub sends: bool,
}

/// How a select ended. [`chosen_case`](crate::Running::chosen_case) then names the case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Selected {
    /// No value was received.
    Done = 0,
    /// A value was received.
    Received = 1,
    /// The goroutine must suspend. Its next turn's result is one of the first two, as a number.
    Blocked,
    /// The case that was drawn is a send on a closed channel.
    SentOnClosed,
}

impl Case {
    /// Whether it would not block.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.channel.is_some_and(|channel| channel.is_ready(self.sends))
    }

    /// Carries out a case that is ready.
    ///
    /// # Safety
    ///
    /// Its value is as [`send`] or [`receive`] requires.
    pub(crate) unsafe fn run(self, waker: &mut impl Waker, memory: &mut impl Memory) -> Selected {
        let Self { channel, value, sends } = self;
        // SAFETY: the value is readable for a send, and is null or writable for a receive.
        unsafe {
            match sends {
                true if send(waker, memory, channel, value) == Sent::Closed => {
                    Selected::SentOnClosed
                }
                false if receive(waker, memory, channel, value) == Received::Value => {
                    Selected::Received
                }
                _ => Selected::Done,
            }
        }
    }
}

impl Running {
    /// Keeps the channels of the select in which it has just blocked, until [`release_cases`](Self::release_cases).
    pub fn hold_cases(&self) {
        self.get().as_deref().and_then(|it| it.extras()).inspect(|it| it.cases.hold());
    }

    /// Gives each channel on which a select that it has held receives, and then holds it no more.
    pub fn release_cases(&self) -> impl Iterator<Item = Channel> + use<> {
        let goroutine = self.get();
        let count =
            goroutine.as_deref().and_then(|it| it.extras()).map_or(0, |it| it.cases.release_hold());
        (0..count).filter_map(move |index| {
            Channel::of(goroutine?.extras()?.cases.receiver(index)?, false)
        })
    }
}

/// The seeded choice among cases that are ready together.
pub struct Selector {
    random: u64,
}

impl Selector {
    pub const fn new(seed: u64) -> Self {
        Self { random: seed }
    }

    /// Picks one of the ready cases, each as likely as any other, and returns it with its index.
    #[inline]
    pub fn pick<'a>(&mut self, cases: &'a [Case]) -> Option<(usize, &'a Case)> {
        let mut ready = cases.iter().enumerate().filter(|(_, case)| case.is_ready());
        ready.nth(self.draw(ready.clone().count()))
    }

    /// Returns a number below `count`, or 0.
    fn draw(&mut self, count: usize) -> usize {
        if count <= 1 {
            return 0;
        }
        let mut random = fastrand::Rng::with_seed(self.random);
        let drawn = random.u64(..) % count as u64;
        self.random = random.get_seed();
        drawn as usize
    }
}
