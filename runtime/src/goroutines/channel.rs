//! Channels, as collected objects.
//!
//! An operation that blocks is finished by whoever wakes it, so the suspension is its last act
//! and saves no frame.
#![allow(unsafe_code)]

use super::abort::{prepare_to_raise, raise};
use super::with_room;
use crate::heap::allocate::alloc_kind;
use crate::platform::intrinsics::suspend;
use crate::platform::{Clock, fatal};
use crate::state::{self, Runtime};
use core::ffi::CStr;
use cowrt_abi::alloc::InlineKind;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Case, Channel, ChannelShape, Received, Selected, Sent, channel};

pub const SEND_ON_CLOSED: &CStr = c"send on a closed channel";

/// A channel that buffers `capacity` elements, which may hold pointers.
#[inline]
pub fn new_channel(element_bytes: usize, capacity: usize) -> Channel {
    let shape = ChannelShape { element_bytes, capacity };
    let bytes = shape.bytes().unwrap_or_else(|| fatal("out of memory: the channel is too large"));
    let kind = if shape.holds_pointers() { InlineKind::Scan } else { InlineKind::NoScan };
    // SAFETY: the object is zeroed and long enough, and every use of it has it reachable.
    unsafe { Channel::new(alloc_kind(kind, bytes), shape) }
}

/// Sends the element at `value`. Without a channel it blocks for ever, and on a closed one it
/// panics.
///
/// # Safety
///
/// The channel has been reachable since it was made, and `value` is readable for an element.
#[inline]
pub unsafe fn send(channel: Option<Channel>, value: *const u8) {
    // SAFETY: the channel is alive, and `value` stays readable because this call blocks.
    match state::with(|runtime| unsafe {
        runtime.scheduler.running().note_sharing();
        channel::send(&mut runtime.scheduler, &mut runtime.heap, channel, value)
    }) {
        Sent::Done => return,
        Sent::Blocked => {}
        Sent::Closed => prepare_to_raise(SEND_ON_CLOSED),
    }
    suspend();
}

/// Receives an element into `out`, or drops it if that is null. Once the channel is closed and
/// drained, zeroes `out` and returns false. Without a channel, it blocks for ever.
///
/// # Safety
///
/// The channel has been reachable since it was made, and `out` is null or writable for an element.
#[inline(always)]
pub unsafe fn receive(channel: Option<Channel>, out: *mut u8) -> bool {
    // SAFETY: the channel is alive, and `out` is null or writable for an element.
    unsafe { receive_as_word(channel, out) != 0 }
}

/// As [`receive`], giving 0 or 1. A function that returns this as it is needs no saved frame.
///
/// # Safety
///
/// As [`receive`].
#[inline]
pub unsafe fn receive_as_word(channel: Option<Channel>, out: *mut u8) -> usize {
    // SAFETY: the channel is alive, and `out` stays null or writable because this call blocks.
    match state::with(|runtime| unsafe {
        channel::receive(&mut runtime.scheduler, &mut runtime.heap, channel, out)
    }) {
        Received::Blocked => suspend(),
        done => done as usize,
    }
}

/// Carries out one of the cases that are ready, drawn fairly. If none is, waits for at most
/// `nanoseconds`, or for ever if that is negative. Returns the case, unless the time ran out, and
/// whether a value was received.
///
/// # Safety
///
/// Each case is as [`send`] or [`receive`] needs it.
#[inline(always)]
pub unsafe fn select(cases: &[Case], nanoseconds: i64) -> (Option<usize>, bool) {
    #[never_suspends]
    unsafe fn attempt(cases: &[Case], nanoseconds: i64) -> Option<Selected> {
        // SAFETY: each case's channel and value stay valid, because `select` blocks.
        state::with(|Runtime { heap, scheduler, .. }| unsafe {
            if cases.iter().any(|case| case.sends) {
                scheduler.running().note_sharing();
            }
            scheduler.select(heap, &mut Clock, cases, nanoseconds).ok()
        })
    }
    // SAFETY: each case has a live channel or none, and a value that suits its operation.
    let selected = with_room(true, || unsafe { attempt(cases, nanoseconds) });
    if selected == Selected::SentOnClosed {
        raise(SEND_ON_CLOSED);
    }
    let result = if selected == Selected::Blocked { suspend() } else { selected as usize };
    (state::with(|runtime| runtime.scheduler.running().chosen_case()), result != 0)
}

/// Closes a channel. Doing so twice, or to no channel, panics.
///
/// # Safety
///
/// The channel has been reachable since it was made.
pub unsafe fn close(channel: Option<Channel>) {
    #[never_suspends]
    fn closes(channel: Channel) -> bool {
        state::with(|runtime| channel::close(&mut runtime.scheduler, channel)).is_ok()
    }
    match channel {
        None => raise(c"close of a null channel"),
        Some(channel) if closes(channel) => {}
        Some(_) => raise(c"close of a closed channel"),
    }
}
