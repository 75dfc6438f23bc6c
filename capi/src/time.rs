//! Polls, time and timers.
#![allow(unsafe_code)]

use cowrt_runtime::{Body, Id};

/// Nothing but the intrinsic, so that the pass inlines each call as a poll.
#[unsafe(no_mangle)]
extern "C" fn cowrt_poll() {
    cowrt_runtime::poll();
}

#[cfg(not(feature = "pass"))]
#[unsafe(no_mangle)]
extern "C" fn cowrt_poll_slow() {
    cowrt_runtime::poll_slow();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_preempt_disable() {
    cowrt_runtime::disable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_preempt_enable() {
    cowrt_runtime::enable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_sleep(nanoseconds: i64) {
    cowrt_runtime::sleep(nanoseconds);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_now() -> i64 {
    cowrt_runtime::now()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_start(nanoseconds: i64, callback: Option<Body>, arg: *mut u8) -> u64 {
    crate::interpose_libc();
    let callback = callback.unwrap_or_else(|| cowrt_runtime::fatal("a timer's callback is null"));
    cowrt_runtime::start_timer(nanoseconds, callback, arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_stop(timer: u64) -> bool {
    cowrt_runtime::stop_timer(Id(timer))
}
