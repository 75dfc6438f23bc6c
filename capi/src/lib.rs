//! The C ABI: every symbol of `include/cowrt.h`, which documents them, and the `malloc` family.
//!
//! Each function only translates its arguments for the `cowrt` crate. Built for anything but WASI,
//! the library is empty.
#![cfg(target_os = "wasi")]
#![no_std]

mod barrier;
#[cfg(feature = "pass")]
mod channels;
mod control;
#[cfg(feature = "pass")]
mod goroutines;
mod heap;
#[cfg(feature = "pass")]
mod host;
#[cfg(feature = "pass")]
mod io;
#[cfg(not(test))]
mod lang;
mod malloc;
#[cfg(feature = "pass")]
mod panics;
#[cfg(feature = "pass")]
mod sync;
mod time;
mod weak;
