//! Goroutines, coroutines and their diagnosis. All of this needs the pass.
#![cfg(feature = "pass")]
#![allow(unsafe_code)]

mod callers;
mod channels;
mod host;
#[cfg(target_os = "wasi")]
mod io;
mod panics;
mod sync;

use cowrt_runtime::{Body, Id};

/// Every way to a second goroutine passes here, so only a guest that has one carries the code that
/// keeps libc from blocking it.
#[inline(always)]
pub fn runnable(body: Option<Body>, complaint: &str) -> Body {
    crate::interpose_libc();
    body.unwrap_or_else(|| cowrt_runtime::fatal(complaint))
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_go(body: Option<Body>, arg: *mut u8) {
    cowrt_runtime::go(runnable(body, "a goroutine's body is null"), arg);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_spawn(body: Option<Body>, arg: *mut u8) -> u64 {
    cowrt_runtime::go(runnable(body, "a goroutine's body is null"), arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_join(goroutine: u64) {
    cowrt_runtime::join(Id(goroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_yield() {
    cowrt_runtime::yield_now();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_current() -> u64 {
    cowrt_runtime::current().map_or(0, |id| id.0)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_park() {
    cowrt_runtime::park();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_unpark(goroutine: u64) {
    cowrt_runtime::unpark(Id(goroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_park_until(deadline: i64) -> bool {
    cowrt_runtime::park_until(deadline)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_local_get() -> *mut u8 {
    cowrt_runtime::local()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_local_set(value: *mut u8) {
    cowrt_runtime::set_local(value);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_swap_global(address: *mut u8, size: usize) {
    // SAFETY: the caller gives static data.
    unsafe { cowrt_runtime::swap_global(address, size) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_new(body: Option<Body>, arg: *mut u8) -> u64 {
    cowrt_runtime::new_coroutine(runnable(body, "a coroutine's body is null"), arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_new_owned(owner: *const u8, body: Option<Body>, arg: *mut u8) -> u64 {
    cowrt_runtime::new_owned_coroutine(owner, runnable(body, "a coroutine's body is null"), arg).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_await_finalizers() {
    cowrt_runtime::await_finalizers();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_switch(coroutine: u64) {
    cowrt_runtime::switch_to(Id(coroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_end_to_resumer(coroutine: u64) {
    cowrt_runtime::end_to_resumer(Id(coroutine));
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_coro_destroy(coroutine: u64) {
    cowrt_runtime::destroy_coroutine(Id(coroutine));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_stack_usage(limit: *mut usize) -> usize {
    let (used, most) = cowrt_runtime::stack_usage();
    // SAFETY: the caller gives null or room for the limit.
    unsafe { crate::global::give(limit, most) };
    used
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_visit_stacks(
    visit: extern "C" fn(*const usize, *const usize, *mut u8),
    data: *mut u8,
) -> bool {
    cowrt_runtime::visit_stacks(|start, count| visit(start, start.wrapping_add(count), data))
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_goroutine_count() -> usize {
    cowrt_runtime::goroutine_count()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_timer_count() -> usize {
    cowrt_runtime::timer_count()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_heap_snapshot() {
    cowrt_runtime::heap_snapshot();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_dump_goroutines() {
    cowrt_runtime::dump_goroutines();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_report_leaks() -> usize {
    cowrt_runtime::report_leaks()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_promise_private_stacks() {
    // SAFETY: by this call the program declares that only channels store into waiting stacks.
    unsafe { cowrt_runtime::promise_private_stacks() }
}
