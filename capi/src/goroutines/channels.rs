//! Channels, select and alarms.
#![allow(unsafe_code)]

use crate::goroutines::runnable;
use core::ptr::NonNull;
use cowrt_runtime::{Alarm, Body, Case, Channel};

#[unsafe(no_mangle)]
extern "C" fn cowrt_chan_new(element_size: usize, capacity: usize) -> Channel {
    cowrt_runtime::new_channel(element_size, capacity)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_chan_new_of(layout: u32, capacity: usize) -> Channel {
    cowrt_runtime::new_channel_of(cowrt_runtime::LayoutId(layout), capacity)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_chan_send(chan: Option<Channel>, value: *const u8) {
    // SAFETY: the caller gives a live channel or null, and an element.
    unsafe { cowrt_runtime::send(chan, value) }
}

/// In wasm a C `bool` is a `u32`. Converting to one would leave work after the suspension.
#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_chan_recv(chan: Option<Channel>, out: *mut u8) -> u32 {
    // SAFETY: the caller gives a live channel or null, and room for an element or null.
    unsafe { cowrt_runtime::receive_as_word(chan, out) as u32 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_chan_close(chan: Option<Channel>) {
    // SAFETY: the caller gives a live channel or null.
    unsafe { cowrt_runtime::close(chan) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_chan_len(chan: Option<Channel>) -> usize {
    chan.map_or(0, |chan| chan.fullness().0)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_chan_cap(chan: Option<Channel>) -> usize {
    chan.map_or(0, |chan| chan.fullness().1)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_select(
    cases: *const Case,
    count: usize,
    nanoseconds: i64,
    ok: *mut bool,
) -> isize {
    // SAFETY: the caller gives that many valid cases, and room for the flag or null.
    unsafe {
        let cases = if count == 0 { &[] } else { core::slice::from_raw_parts(cases, count) };
        let (chosen, received) = cowrt_runtime::select(cases, nanoseconds);
        if !ok.is_null() {
            ok.write(received);
        }
        chosen.map_or(-1, usize::cast_signed)
    }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alarm_new(callback: Option<Body>, arg: *mut u8) -> NonNull<Alarm> {
    Alarm::with_callback(runnable(callback, "an alarm's callback is null"), arg)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alarm_new_chan() -> NonNull<Alarm> {
    crate::interpose_libc();
    Alarm::with_channel()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alarm_chan(alarm: &Alarm) -> Option<Channel> {
    alarm.channel()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alarm_reset(alarm: &Alarm, nanoseconds: i64, period: i64) -> bool {
    alarm.reset(nanoseconds, period)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alarm_stop(alarm: &Alarm) -> bool {
    alarm.stop()
}
