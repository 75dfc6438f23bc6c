//! Polls, time and timers.
#![allow(unsafe_code)]

use cowrt::{Body, Id};

/// Nothing but the intrinsic, so that the pass inlines each call as a poll.
#[unsafe(no_mangle)]
extern "C" fn cowrt_poll() {
    cowrt::poll();
}

#[cfg(not(feature = "pass"))]
#[unsafe(no_mangle)]
extern "C" fn cowrt_poll_slow() {
    cowrt::poll_slow();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_preempt_disable() {
    cowrt::disable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_preempt_enable() {
    cowrt::enable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_sleep(nanoseconds: i64) {
    cowrt::sleep(nanoseconds);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_now() -> i64 {
    cowrt::now()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_start(nanoseconds: i64, callback: Option<Body>, arg: *mut u8) -> u64 {
    #[cfg(feature = "pass")]
    cowrt::io::libc::interpose();
    let callback = callback.unwrap_or_else(|| cowrt::fatal("a timer's callback is null"));
    cowrt::start_timer(nanoseconds, callback, arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_stop(timer: u64) -> bool {
    cowrt::stop_timer(Id(timer))
}
