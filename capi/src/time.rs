//! Polls, time and timers.
#![allow(unsafe_code)]

use cowrt::raw::{Body, Id};

/// Nothing but the intrinsic, so that the pass inlines each call as a poll.
#[unsafe(no_mangle)]
extern "C" fn cowrt_poll() {
    cowrt::raw::poll();
}

#[cfg(not(feature = "pass"))]
#[unsafe(no_mangle)]
extern "C" fn cowrt_poll_slow() {
    cowrt::raw::poll_slow();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_preempt_disable() {
    cowrt::raw::disable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_preempt_enable() {
    cowrt::raw::enable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_sleep(nanoseconds: i64) {
    cowrt::raw::sleep(nanoseconds);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_now() -> i64 {
    cowrt::raw::now()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_start(nanoseconds: i64, callback: Option<Body>, arg: *mut u8) -> u64 {
    #[cfg(feature = "pass")]
    cowrt::raw::io::libc::interpose();
    let callback = callback.unwrap_or_else(|| cowrt::raw::fatal("a timer's callback is null"));
    cowrt::raw::start_timer(nanoseconds, callback, arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_stop(timer: u64) -> bool {
    cowrt::raw::stop_timer(Id(timer))
}
