//! The C ABI: every symbol of `include/cowrt.h`, which documents them, the `malloc` family, and
//! Boehm's interface.
//!
//! Each function only translates its arguments for the `cowrt` crate. Built for anything but wasm,
//! the library is empty.
#![cfg(target_family = "wasm")]
#![no_std]

mod barrier;
mod boehm;
#[cfg(feature = "pass")]
mod channels;
mod control;
#[cfg(feature = "pass")]
mod goroutines;
mod heap;
#[cfg(feature = "pass")]
mod host;
#[cfg(all(feature = "pass", target_os = "wasi"))]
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
