//! Who waits for what, for the report of a deadlock. Needs no memory.

use super::Scheduler;
use crate::Channel;
use crate::goroutine::{Goroutine, State};

/// What a blocked goroutine is trying to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// To receive.
    Receive,
    /// To send.
    Send,
    /// To be unparked.
    Unpark,
}

/// Goroutines that wait for the same thing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitGroup {
    /// `None` for the null channel, and for parked goroutines.
    pub channel: Option<Channel>,
    /// The [number](crate::Id::number) of the first of them.
    pub first: u32,
    /// How many they are.
    pub count: usize,
}

impl Scheduler {
    /// The goroutines that `wait`, in one group for each channel. Takes linear time in all.
    pub fn waiting(&self, wait: Wait) -> impl Iterator<Item = WaitGroup> {
        let state = match wait {
            Wait::Receive => State::Receiving,
            Wait::Send => State::Sending,
            Wait::Unpark => State::Parked,
        };
        let blocked = move || self.all.iter().filter(move |each| each.state.get() == state);
        let channel_of =
            move |each: &Goroutine| each.waiter.channel.get().filter(|_| wait != Wait::Unpark);

        let mut unqueued = blocked().filter(|each| channel_of(each).is_none());
        let without_channel = unqueued.next().map(|first| WaitGroup {
            channel: None,
            first: first.id.get().number(),
            count: 1 + unqueued.count(),
        });
        // The goroutine at the head of a channel's queue speaks for all in it.
        let on_channels = blocked().filter_map(move |each| {
            let channel = channel_of(each)?;
            let header = channel.header();
            let queue = if wait == Wait::Send { &header.senders } else { &header.receivers };
            (queue.first() == Some(each.as_waiter())).then(|| WaitGroup {
                channel: Some(channel),
                first: each.id.get().number(),
                count: queue.iter().count(),
            })
        });
        without_channel.into_iter().chain(on_channels)
    }
}
