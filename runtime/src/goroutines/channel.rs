//! Channels, as collected objects.
//!
//! An operation that blocks is finished by whoever wakes it, so the suspension is its last act
//! and saves no frame.
#![allow(unsafe_code)]

use super::abort::{prepare_to_raise, raise};
use super::{alarm, with_room};
use crate::heap::allocate::{alloc_array, alloc_kind};
use crate::heap::control::with_heap;
use crate::platform::intrinsics::suspend;
use crate::platform::{Clock, or_fatal, trap};
use crate::state::{self, Runtime};
use core::ffi::CStr;
use cowrt_abi::alloc::InlineKind;
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_gc::LayoutId;
use cowrt_sched::{Case, Channel, ChannelShape, Received, Selected, Sent, channel};

pub const SEND_ON_CLOSED: &CStr = c"send on a closed channel";

/// Half of a 32-bit memory, or what Go allows in a 64-bit one.
const MOST_BYTES: u64 = if size_of::<usize>() == 4 { 1 << 31 } else { 1 << 48 };

/// The size of a channel's block. One that is too large is a panic.
#[inline(always)]
fn checked_bytes(shape: ChannelShape) -> usize {
    shape.bytes().filter(|&bytes| (bytes as u64) < MOST_BYTES).unwrap_or_else(|| {
        raise(c"the channel is too large");
        trap()
    })
}

/// A channel that buffers `capacity` elements, which may hold pointers.
#[inline]
pub fn new_channel(element_bytes: usize, capacity: usize) -> Channel {
    let shape = ChannelShape { element_bytes, capacity };
    let kind = if shape.holds_pointers() { InlineKind::Scan } else { InlineKind::NoScan };
    // SAFETY: the object is zeroed and long enough, and every use of it has it reachable.
    unsafe { Channel::new(alloc_kind(kind, checked_bytes(shape)), shape) }
}

/// A channel whose elements have a layout. Its block is an array of them, the first of which make room for its header.
#[inline]
pub fn new_channel_of(layout: LayoutId, capacity: usize) -> Channel {
    #[never_suspends]
    fn shape_of(layout: LayoutId) -> u64 {
        let (bytes, has_pointer) = or_fatal(with_heap(|heap| heap.allocator.layout_shape(layout)));
        (bytes as u64) << 1 | u64::from(has_pointer)
    }
    let packed = shape_of(layout);
    let (shape, has_pointer) =
        (ChannelShape { element_bytes: (packed >> 1) as usize, capacity }, packed & 1 != 0);
    let bytes = checked_bytes(shape);
    if !(has_pointer && capacity != 0) {
        // SAFETY: the object is zeroed and long enough, and every use of it has it reachable.
        return unsafe { Channel::new(alloc_kind(InlineKind::NoScan, bytes), shape) };
    }
    let first = Channel::HEADER_BYTES.div_ceil(shape.element_bytes);
    let Ok(padding) = u16::try_from(first * shape.element_bytes - Channel::HEADER_BYTES) else {
        return new_channel(shape.element_bytes, capacity);
    };
    // SAFETY: as above, and the array is longer by the padding.
    unsafe { Channel::padded(alloc_array(layout, first + capacity), shape, padding) }
}

/// Sends the element at `value`. Without a channel it blocks for ever, and on a closed one it
/// panics.
///
/// # Safety
///
/// The channel has been reachable since it was made, and `value` is readable for an element.
#[cfg_attr(feature = "owners", cowrt_attributes::never_inlined)]
#[cfg_attr(not(feature = "owners"), inline)]
pub unsafe fn send(channel: Option<Channel>, value: *const u8) {
    /// Its temporaries would give `send` a linear frame, and so a saved one.
    #[cold]
    #[never_suspends]
    fn refuse() {
        prepare_to_raise(SEND_ON_CLOSED);
    }
    // SAFETY: the channel is alive, and `value` stays readable because this call blocks.
    match state::with_inline(|runtime| unsafe {
        runtime.scheduler.running().note_sharing();
        channel::send(&mut runtime.scheduler, &mut runtime.heap, channel, value)
    }) {
        Sent::Done => return,
        Sent::Blocked => {}
        Sent::Closed => refuse(),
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
#[cfg_attr(feature = "owners", cowrt_attributes::never_inlined)]
#[cfg_attr(not(feature = "owners"), inline)]
pub unsafe fn receive_as_word(channel: Option<Channel>, out: *mut u8) -> usize {
    // SAFETY: the channel is alive, and `out` stays null or writable because this call blocks.
    match state::with_inline(|runtime| unsafe {
        channel::receive(&mut runtime.scheduler, &mut runtime.heap, channel, out)
    }) {
        Received::Blocked => suspend(),
        // SAFETY: as above.
        Received::Lazy if part::alarms::is_linked() => unsafe { receive_ring(channel, out) },
        done => done as usize,
    }
}

/// As [`receive_as_word`], from the channel of an alarm.
#[inline(never)]
unsafe fn receive_ring(channel: Option<Channel>, value: *mut u8) -> usize {
    // SAFETY: the channel is alive, and `value` is null or writable for an element.
    unsafe { select(&[Case { channel, value, sends: false }], -1) }.1.into()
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
    let is_armed = part::alarms::is_linked() && alarm::prepare(cases, nanoseconds != 0);
    // SAFETY: each case has a live channel or none, and a value that suits its operation.
    let selected = with_room(true, || unsafe { attempt(cases, nanoseconds) });
    if selected == Selected::SentOnClosed {
        raise(SEND_ON_CLOSED);
    }
    if is_armed && selected == Selected::Blocked {
        state::with(|runtime| runtime.scheduler.running().hold_cases());
    }
    let result = if selected == Selected::Blocked { suspend() } else { selected as usize };
    if is_armed {
        state::with(alarm::disarm_held);
    }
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
