//! Select, with Go's meaning.
//!
//! A select that blocks has a waiter in the queue of each of its channels. Whoever takes one of
//! them out, or the timer, takes the rest out too, so a queue never holds a stale waiter. The
//! goroutine keeps their memory for its next select.
#![allow(unsafe_code)]

use crate::channel::{Channel, Received, Sent};
use crate::goroutine::{Goroutine, State};
use crate::wait::{Waiter, WaiterNode};
use crate::{Host, Memory, NoRoom, Scheduler, deadline_after};
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

/// One operation that a select offers.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Case {
    /// No channel is never ready.
    pub channel: Option<Channel>,
    /// As the `value` of a send, or the `out` of a receive.
    pub value: *mut u8,
    /// Whether it is a send.
    pub sends: bool,
}

/// How a select ended. Unless it is `SentOnClosed`, [`Scheduler::chosen`] then names the case.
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

/// The waiter of a case. It is in no queue if the case has no channel.
#[repr(C)]
pub(crate) struct Offer {
    pub waiter: WaiterNode,
    pub sends: bool,
}

/// A goroutine's offers. They count only in the state `Selecting`.
pub(crate) struct Offers {
    block: Cell<NonNull<Offer>>,
    capacity: Cell<usize>,
    /// How many there are while it is selecting; after that, the case that was chosen.
    count: Cell<usize>,
}

const NO_CASE: usize = usize::MAX;

impl Offers {
    pub const fn new() -> Self {
        Self { block: Cell::new(NonNull::dangling()), capacity: Cell::new(0), count: Cell::new(0) }
    }

    /// # Safety
    ///
    /// The goroutine is selecting.
    pub unsafe fn all(&self) -> &[Offer] {
        // SAFETY: `select` wrote that many.
        unsafe { core::slice::from_raw_parts(self.block.get().as_ptr(), self.count.get()) }
    }

    fn reserve(&self, memory: &mut impl Memory, count: usize) -> Result<(), NoRoom> {
        if count > self.capacity.get() {
            let block = memory.allocate(Layout::array::<Offer>(count).map_err(|_| NoRoom)?)?;
            self.release(memory);
            self.block.set(block.cast());
            self.capacity.set(count);
        }
        Ok(())
    }

    pub fn release(&self, memory: &mut impl Memory) {
        if let capacity @ 1.. = self.capacity.take()
            && let Ok(layout) = Layout::array::<Offer>(capacity)
        {
            // SAFETY: the block was allocated with this layout, and none of it is in a queue.
            unsafe { memory.release(self.block.get().cast(), layout) };
        }
    }
}

impl Case {
    #[inline]
    fn is_ready(&self) -> bool {
        self.channel.is_some_and(|channel| channel.is_ready(self.sends))
    }
}

impl Scheduler {
    /// Seeds the choice among cases that are ready together.
    pub fn seed(&mut self, seed: u64) {
        self.random = seed;
    }

    /// Carries out one of the cases that are ready, each as likely as any other. If none is, waits
    /// for at most `nanoseconds`, or for ever if that is negative.
    ///
    /// # Safety
    ///
    /// Each case's value is as [`send`](Self::send) or [`receive`](Self::receive) needs it.
    pub unsafe fn select(
        &mut self,
        memory: &mut impl Memory,
        host: &mut impl Host,
        cases: &[Case],
        nanoseconds: i64,
    ) -> Result<Selected, NoRoom> {
        let goroutine = self.running();
        let mut ready = cases.iter().enumerate().filter(|(_, case)| case.is_ready());
        if let Some((index, case)) = ready.nth(self.draw(ready.clone().count())) {
            goroutine.offers.count.set(index);
            let (channel, value) = (case.channel, case.value);
            // SAFETY: the caller's promise.
            return Ok(unsafe {
                match case.sends {
                    true if self.send(memory, channel, value) == Sent::Closed => {
                        Selected::SentOnClosed
                    }
                    false if self.receive(memory, channel, value) == Received::Value => {
                        Selected::Received
                    }
                    _ => Selected::Done,
                }
            });
        }
        if nanoseconds == 0 {
            goroutine.offers.count.set(NO_CASE);
            return Ok(Selected::Done);
        }
        cowrt_abi::part::select::link();
        goroutine.offers.reserve(memory, cases.len())?;
        if nanoseconds > 0 {
            self.make_room_for_timer(memory)?;
            self.set_timer(memory, goroutine, deadline_after(host, nanoseconds))?;
        }
        for (index, &Case { channel, value, sends }) in cases.iter().enumerate() {
            // SAFETY: the block has room for an offer for each case.
            let waiter = unsafe {
                let offer = goroutine.offers.block.get().add(index);
                offer.write(Offer { waiter: WaiterNode::new(goroutine), sends });
                Waiter(offer.cast())
            };
            waiter.value.set(value);
            if let Some(channel) = channel {
                channel.queue(sends).push(waiter);
            }
        }
        goroutine.offers.count.set(cases.len());
        goroutine.state.set(State::Selecting);
        Ok(Selected::Blocked)
    }

    /// The case that the running goroutine's last select carried out, unless its time ran out.
    #[inline]
    pub fn chosen(&self) -> Option<usize> {
        Some(self.running().offers.count.get()).filter(|&index| index != NO_CASE)
    }

    /// A number below `count`, or 0.
    fn draw(&mut self, count: usize) -> usize {
        if count <= 1 {
            return 0;
        }
        let mut random = fastrand::Rng::with_seed(self.random);
        let drawn = random.u64(..) % count as u64;
        self.random = random.get_seed();
        drawn as usize
    }

    /// Ends a goroutine's select. `winner` has left its queue; without one, the time ran out.
    #[inline(never)]
    pub(crate) fn end_select(&mut self, goroutine: Goroutine, winner: Option<Waiter>) {
        let mut chosen = NO_CASE;
        // SAFETY: it is selecting, and so each queue is kept alive.
        for (index, offer) in unsafe { goroutine.offers.all() }.iter().enumerate() {
            let waiter = Waiter(NonNull::from(&offer.waiter));
            if Some(waiter) == winner {
                chosen = index;
                // A value that it is given is a root through the record's own waiter.
                goroutine.waiter.queue.set(waiter.queue.get());
                goroutine.waiter.value.set(waiter.value.get());
            } else if let Some(queue) = waiter.queue.get() {
                // SAFETY: as above.
                unsafe { queue.as_ref() }.remove(waiter);
            }
        }
        goroutine.offers.count.set(chosen);
        self.cancel_timer(goroutine);
    }
}
