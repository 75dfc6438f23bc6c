//! Alarms: timers that can repeat, be reset, and send on a channel.
//!
//! An alarm that is set has one plain timer, whose goroutine fires the alarm. That goroutine may
//! already be queued when the alarm is stopped or reset, so it first checks that its timer is still
//! the alarm's.
#![allow(unsafe_code)]

use super::channel::new_channel;
use super::goroutine::stop_timer;
use super::with_room;
use crate::heap::allocate::alloc;
use crate::heap::barrier::write_range;
use crate::platform::{Clock, now};
use crate::state::{self, Body, Runtime, start};
use core::cell::Cell;
use core::ptr::NonNull;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Channel, Host, Id, channel};

const NO_TIMER: Id = Id(0);

/// A collected object, which is a root while it is set. All zero bytes make one that is not.
pub struct Alarm {
    callback: Cell<Option<Body>>,
    argument: Cell<*mut u8>,
    channel: Cell<Option<Channel>>,
    timer: Cell<Id>,
    deadline: Cell<u64>,
    /// This is zero if the alarm fires only once.
    period: Cell<u64>,
}

impl Alarm {
    /// An alarm that calls `callback(argument)` in a new goroutine each time it fires.
    #[inline]
    pub fn with_callback(callback: Body, argument: *mut u8) -> NonNull<Self> {
        let alarm = alloc(size_of::<Self>()).cast::<Self>();
        // SAFETY: the object is zeroed, and aligned to 8.
        let fields = unsafe { alarm.as_ref() };
        fields.callback.set(Some(callback));
        fields.argument.set(argument);
        alarm
    }

    /// An alarm that sends the time, an `i64`, on its [`channel`](Self::channel) unless the last
    /// one is still there.
    #[inline]
    pub fn with_channel() -> NonNull<Self> {
        let channel = new_channel(size_of::<i64>(), 1);
        let alarm = alloc(size_of::<Self>()).cast::<Self>();
        // SAFETY: the object is zeroed and aligned to 8, which makes a valid alarm.
        unsafe { alarm.as_ref() }.channel.set(Some(channel));
        alarm
    }

    /// Its channel, if it has one.
    pub fn channel(&self) -> Option<Channel> {
        self.channel.get()
    }

    /// Stops it, then sets it to fire `nanoseconds` from now, and every `period` after that if that
    /// is positive. Returns what [`stop`](Self::stop) did.
    #[inline]
    pub fn reset(&self, nanoseconds: i64, period: i64) -> bool {
        let was_set = self.stop();
        self.period.set(period.max(0).unsigned_abs());
        self.deadline.set(now().unsigned_abs().saturating_add(nanoseconds.max(0).unsigned_abs()));
        with_room(false, || self.set());
        was_set
    }

    /// Keeps it from firing, and empties its channel. Returns whether it was set, or had a time in
    /// its channel that nobody received.
    #[never_suspends]
    pub fn stop(&self) -> bool {
        let timer = self.timer.replace(NO_TIMER);
        stop_timer(timer);
        let unread = self.channel.get().filter(|channel| channel.length() != 0);
        if let Some(channel) = unread {
            state::with(|runtime| {
                channel::drain(&mut runtime.scheduler, &mut runtime.heap, channel)
            });
        }
        timer != NO_TIMER || unread.is_some()
    }

    #[never_suspends]
    fn set(&self) -> Option<()> {
        let body = start(fire, core::ptr::from_ref(self).cast_mut().cast());
        let timer = state::with(|Runtime { heap, scheduler, .. }| {
            scheduler.start_timer(heap, self.deadline.get(), body)
        });
        let set = timer.ok().map(|timer| self.timer.set(timer));
        // The verifier would take a time that looks like a pointer for a missed barrier.
        // SAFETY: the range is the object.
        unsafe { write_range(core::ptr::from_ref(self).cast(), size_of::<Self>()) };
        set
    }

    #[never_suspends]
    fn send_the_time(&self) {
        if let Some(channel) = self.channel.get() {
            let now = Clock.now().to_ne_bytes();
            // SAFETY: `now` has eight bytes, which is the size of the channel's elements.
            state::with(|runtime| unsafe {
                channel::try_send_urgently(
                    &mut runtime.scheduler,
                    &mut runtime.heap,
                    channel,
                    now.as_ptr(),
                );
            });
        }
    }

    /// Moves the deadline on by whole periods, past those that were missed.
    #[never_suspends]
    fn advance(&self) {
        let (late, period) = (Clock.now().saturating_sub(self.deadline.get()), self.period.get());
        let step = (late / period.max(1) + 1).saturating_mul(period);
        self.deadline.update(|deadline| deadline.saturating_add(step));
    }
}

/// A periodic alarm is set again only when its callback has returned, so calls never pile up.
extern "C" fn fire(alarm: *mut u8) {
    // SAFETY: the timer kept the alarm alive, and this frame does from here on.
    let alarm = unsafe { &*alarm.cast::<Alarm>() };
    let own = state::with(|runtime| runtime.scheduler.running().timer());
    if alarm.timer.get() != own {
        return;
    }
    if alarm.period.get() == 0 {
        alarm.timer.set(NO_TIMER);
    }
    match alarm.callback.get() {
        Some(callback) => callback(alarm.argument.get()),
        None => alarm.send_the_time(),
    }
    if alarm.timer.get() == own {
        alarm.advance();
        with_room(true, || alarm.set());
    }
}
