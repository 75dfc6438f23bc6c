//! Alarms: timers that can repeat, be reset, and send on a channel.
//!
//! An alarm is *armed* while it has a plain timer, whose goroutine fires it. That goroutine may already be queued
//! when the alarm is stopped or reset, so it first checks that its timer is still the alarm's.
//!
//! One with a callback is armed whenever it is set. One with a channel is armed only while a goroutine waits there, and
//! otherwise rings when a receiver finds it due. So it is never late for a select, and nothing keeps it alive.
#![allow(unsafe_code)]

use super::goroutine::stop_timer;
use super::with_room;
use crate::heap::allocate::alloc;
use crate::heap::barrier::write_range;
use crate::platform::{Clock, now};
use crate::state::{self, Body, Runtime, start};
use core::cell::Cell;
use core::ptr::NonNull;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Case, Channel, ChannelShape, Host, Id, channel};

const NO_TIMER: Id = Id(0);

/// A collected object. All zero bytes make one that is not set.
pub struct Alarm {
    callback: Cell<Option<Body>>,
    argument: Cell<*mut u8>,
    channel: Cell<Option<Channel>>,
    timer: Cell<Id>,
    /// This is zero unless the alarm is set.
    deadline: Cell<u64>,
    /// This is zero if the alarm fires only once.
    period: Cell<u64>,
}

/// The block of an alarm's channel.
#[repr(C)]
struct Block {
    channel: [u8; Channel::HEADER_BYTES + size_of::<i64>()],
    alarm: *const Alarm,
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

    /// An alarm that sends the time at which it was due, an `i64`, on its [`channel`](Self::channel) unless the
    /// last one is still there.
    #[inline]
    pub fn with_channel() -> NonNull<Self> {
        let block = alloc(size_of::<Block>());
        let alarm = alloc(size_of::<Self>()).cast::<Self>();
        // SAFETY: both objects are zeroed and aligned to 8, and the block starts with room for this channel.
        unsafe {
            let channel =
                Channel::new(block, ChannelShape { element_bytes: size_of::<i64>(), capacity: 1 });
            channel.make_lazy();
            alarm.as_ref().channel.set(Some(channel));
            (*block.cast::<Block>().as_ptr()).alarm = alarm.as_ptr();
            write_range(block.as_ptr(), size_of::<Block>());
        }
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
        let deadline =
            now().unsigned_abs().saturating_add(nanoseconds.max(0).unsigned_abs()).max(1);
        let was_set = self.set(deadline, period.max(0).unsigned_abs());
        self.arm_if(self.channel.get().is_none_or(Channel::has_receiver), false);
        was_set
    }

    /// Keeps it from firing, and empties its channel. Returns whether it was set, or had a time in
    /// its channel that nobody received.
    #[inline]
    pub fn stop(&self) -> bool {
        self.set(0, 0)
    }

    /// It is left armed only if its timer could be moved.
    #[never_suspends]
    fn set(&self, deadline: u64, period: u64) -> bool {
        if deadline == 0
            || !state::with(|runtime| runtime.scheduler.move_timer(self.timer.get(), deadline))
        {
            self.disarm();
        }
        let unread = self.channel.get().filter(|channel| channel.length() != 0);
        if let Some(channel) = unread {
            state::with(|runtime| {
                channel::drain(&mut runtime.scheduler, &mut runtime.heap, channel)
            });
        }
        self.period.set(period);
        let was_set = self.deadline.replace(deadline) != 0;
        self.note_numbers();
        was_set || unread.is_some()
    }

    /// The verifier would take a time that looks like a pointer for a missed barrier.
    #[inline(always)]
    fn note_numbers(&self) {
        // SAFETY: the range is the object.
        unsafe { write_range(core::ptr::from_ref(self).cast(), size_of::<Self>()) };
    }

    /// Arms it, if that is `wanted` and it is set. The caller may be at a `safepoint`.
    #[inline(always)]
    fn arm_if(&self, wanted: bool, safepoint: bool) {
        #[never_suspends]
        fn attempt(alarm: &Alarm) -> Option<()> {
            let body = start(fire, core::ptr::from_ref(alarm).cast_mut().cast());
            let timer = state::with(|Runtime { heap, scheduler, .. }| {
                if !alarm.argument.get().is_null() {
                    scheduler.running().note_sharing();
                }
                scheduler.start_timer(heap, alarm.deadline.get(), body)
            });
            alarm.timer.set(timer.ok()?);
            alarm.note_numbers();
            Some(())
        }
        if wanted && self.deadline.get() != 0 && self.timer.get() == NO_TIMER {
            with_room(safepoint, || attempt(self));
        }
    }

    fn disarm(&self) {
        stop_timer(self.timer.replace(NO_TIMER));
    }

    /// Sends on its channel, if it is due.
    #[never_suspends]
    fn ring(&self) {
        let (Some(channel), deadline @ 1..) = (self.channel.get(), self.deadline.get()) else {
            return;
        };
        let now = Clock.now();
        if now >= deadline {
            // SAFETY: the deadline has eight bytes, which is the size of the channel's elements.
            state::with(|Runtime { heap, scheduler, .. }| unsafe {
                channel::try_send_urgently(scheduler, heap, channel, (&raw const deadline).cast())
            });
            self.advance(now);
        }
    }

    /// Moves the deadline on by whole periods, past those that were missed, or unsets an alarm that has none.
    #[never_suspends]
    fn advance(&self, now: u64) {
        let (deadline, period) = (self.deadline.get(), self.period.get());
        let periods = now.saturating_sub(deadline).checked_div(period);
        self.deadline.set(
            periods
                .map_or(0, |missed| deadline.saturating_add((missed + 1).saturating_mul(period))),
        );
        self.note_numbers();
    }
}

/// The alarm that has this channel.
#[inline(always)]
fn alarm_on<'a>(channel: Channel) -> Option<&'a Alarm> {
    // SAFETY: only an alarm's channel is lazy, and that keeps its alarm alive.
    channel.is_lazy().then(|| unsafe { &*(*(channel.address() as *const Block)).alarm })
}

/// The alarm on whose channel a case receives.
#[inline(always)]
fn alarm_of(case: &Case) -> Option<&Alarm> {
    alarm_on(case.channel.filter(|_| !case.sends)?)
}

/// Rings the alarms among these cases that are due. If the select then has to wait, and `may_wait`, arms them and
/// returns true.
#[inline(always)]
pub fn prepare(cases: &[Case], may_wait: bool) -> bool {
    #[never_suspends]
    fn waits_for_one(cases: &[Case]) -> bool {
        cases.iter().filter_map(alarm_of).fold(false, |_, alarm| {
            alarm.ring();
            true
        }) && !cases.iter().any(Case::is_ready)
    }
    let waits = waits_for_one(cases) && may_wait;
    if waits {
        cases.iter().filter_map(alarm_of).for_each(|alarm| alarm.arm_if(true, true));
    }
    waits
}

/// Disarms the alarms of the select that the running goroutine has held, unless others wait for them. It is called however
/// that select ends: also by a panic or a cancellation.
#[inline(never)]
pub fn disarm_held(Runtime { heap, scheduler, .. }: &mut Runtime) {
    let unwanted = scheduler.running().release_cases().filter(|channel| !channel.has_receiver());
    for alarm in unwanted.filter_map(alarm_on) {
        scheduler.stop_timer(heap, alarm.timer.replace(NO_TIMER));
    }
}

/// A periodic alarm is armed again only when its callback has returned, so calls never pile up.
extern "C" fn fire(alarm: *mut u8) {
    // SAFETY: the timer kept the alarm alive, and this frame does from here on.
    let alarm = unsafe { &*alarm.cast::<Alarm>() };
    let own = state::with(|runtime| runtime.scheduler.running().timer());
    if alarm.timer.get() != own {
        return;
    }
    if let Some(callback) = alarm.callback.get() {
        if alarm.period.get() == 0 {
            alarm.timer.set(NO_TIMER);
            alarm.deadline.set(0);
        }
        callback(alarm.argument.get());
        if alarm.timer.get() != own {
            return;
        }
        alarm.advance(now().unsigned_abs());
    }
    alarm.ring();
    alarm.timer.set(NO_TIMER);
    alarm.arm_if(alarm.channel.get().is_none_or(Channel::has_receiver), true);
}
