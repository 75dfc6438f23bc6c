//! Goroutines, coroutines and their diagnosis.
#![allow(unsafe_code)]

use cowrt::raw::{Body, Id};

/// Every way to a second goroutine passes here, so only a guest that has one carries the code that
/// keeps libc from blocking it.
#[inline(always)]
pub fn runnable(body: Option<Body>, complaint: &str) -> Body {
    cowrt::raw::io::libc::interpose();
    body.unwrap_or_else(|| cowrt::raw::fatal(complaint))
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_go(body: Option<Body>, arg: *mut u8) {
    cowrt::raw::go(runnable(body, "a goroutine's body is null"), arg);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_spawn(body: Option<Body>, arg: *mut u8) -> u64 {
    cowrt::raw::go(runnable(body, "a goroutine's body is null"), arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_join(goroutine: u64) {
    cowrt::raw::join(Id(goroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_yield() {
    cowrt::raw::yield_now();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_current() -> u64 {
    cowrt::raw::current().map_or(0, |id| id.0)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_park() {
    cowrt::raw::park();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_unpark(goroutine: u64) {
    cowrt::raw::unpark(Id(goroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_park_until(deadline: i64) -> bool {
    cowrt::raw::park_until(deadline)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_local_get() -> *mut u8 {
    cowrt::raw::local()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_local_set(value: *mut u8) {
    cowrt::raw::set_local(value);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_swap_global(address: *mut u8, size: usize) {
    // SAFETY: the caller gives static data.
    unsafe { cowrt::raw::swap_global(address, size) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_new(body: Option<Body>, arg: *mut u8) -> u64 {
    cowrt::raw::new_coroutine(runnable(body, "a coroutine's body is null"), arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_switch(coroutine: u64) {
    cowrt::raw::switch_to(Id(coroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_destroy(coroutine: u64) {
    cowrt::raw::destroy_coroutine(Id(coroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_goroutine_count() -> usize {
    cowrt::raw::goroutine_count()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_count() -> usize {
    cowrt::raw::timer_count()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_heap_snapshot() {
    cowrt::raw::heap_snapshot();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_dump_goroutines() {
    cowrt::raw::dump_goroutines();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_report_leaks() -> usize {
    cowrt::raw::report_leaks()
}
