//! The C ABI: every symbol of `include/cowrt.h`, which documents them, the `malloc` family,
//! threads, and Boehm's interface.
//!
//! Each function only translates its arguments for `cowrt-runtime`. Built for anything but wasm,
//! the library is empty.
#![cfg(target_family = "wasm")]
#![no_std]

mod barrier;
mod boehm;
mod control;
mod errno;
mod global;
mod goroutines;
mod heap;
#[cfg(not(test))]
mod lang;
/// libc's own would take the initial memory, which is the heap's.
#[allow(unsafe_code)]
mod malloc {
    cowrt_runtime::define_libc_malloc!();
}
mod threads;
mod time;
mod weak;

/// From now on libc's reads and writes may let other goroutines run, where there are both.
#[inline(always)]
fn interpose_libc() {
    #[cfg(all(feature = "pass", target_os = "wasi"))]
    cowrt_runtime::io::libc::interpose();
}
