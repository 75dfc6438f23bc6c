//! cowrt: a collector, preemption and goroutines for WebAssembly guests.
//!
//! This crate wires the collector, the poll budget and the scheduler to each other, to the pass
//! and to WASI. The module `raw` is a thin API over raw pointers; `include/cowrt.h` says what
//! each call means. Built for anything but wasm, it has only [`settings`].
//!
//! With the feature `pass`, the default, a module must go through `cowrt instrument` or
//! `cowrt run`. Without it there are no goroutines, and the program must publish its roots.
//!
//! Locals, stacks and statics are roots. Memory from Rust's allocator is not, unless `malloc` is
//! cowrt's: an object that only a `Box` or a `Vec` points to needs a pin or a registered range.
#![no_std]
#![cfg_attr(target_arch = "wasm64", feature(simd_wasm64))]

#[cfg(test)]
extern crate std;

pub mod settings;

#[cfg(target_family = "wasm")]
mod guest;
// The runtime's modules name each other's items from the crate's root.
#[cfg(target_family = "wasm")]
use guest::*;

/// The runtime's calls over raw pointers, as `include/cowrt.h` has them.
#[cfg(target_family = "wasm")]
pub mod raw {
    pub use crate::guest::*;
}
