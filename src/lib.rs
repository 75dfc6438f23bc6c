//! cowrt: a collector, preemption and goroutines for WebAssembly guests.
//!
//! | For | Use |
//! |---|---|
//! | collected values | `Gc`, `#[derive(Trace)]`, `GcCell`, `GcRefCell`, `Weak`, `Opaque` |
//! | goroutines | `spawn`, `Channel`, `select!`, and the modules `sync` and `time` |
//! | an embedding host | the module `host` |
//! | raw pointers, as in C | the module `raw` |
//!
//! `docs/manual/rust.md` in the repository is the manual. A module must go through `cowrt run` or
//! `cowrt instrument`. Built for anything but wasm, the crate has only [`settings`].
//!
//! | Feature | Gives |
//! |---|---|
//! | `api`, the default | the safe API, and a global allocator whose memory is scanned |
//! | `std` | `Trace` for `HashMap`, `HashSet` and other types of `std` |
//! | `pass` | goroutines and automatic roots. Without it the program must publish its roots. |
#![no_std]
#![cfg_attr(target_arch = "wasm64", feature(simd_wasm64))]

#[cfg(any(test, feature = "std"))]
extern crate std;

pub mod settings;

#[cfg(target_family = "wasm")]
mod guest;
// The runtime's modules name each other's items from the crate's root.
#[cfg(target_family = "wasm")]
use guest::*;

/// The runtime's calls over raw pointers, as `include/cowrt.h` has them.
///
/// Without the feature `api`, memory from Rust's allocator is no root: an object that only a `Box`
/// or a `Vec` points to then needs a pin or a registered range.
#[cfg(target_family = "wasm")]
pub mod raw {
    pub use crate::guest::*;
}

#[cfg(all(target_family = "wasm", feature = "api"))]
mod api;
#[cfg(all(target_family = "wasm", feature = "api"))]
extern crate alloc;
// The derive's name for this crate.
#[cfg(all(target_family = "wasm", feature = "api"))]
extern crate self as cowrt;

#[cfg(all(target_family = "wasm", feature = "api"))]
pub use {
    api::{Channel, JoinHandle, Receiver, Sender, spawn},
    api::{Gc, GcCell, GcRef, GcRefCell, GcRefMut, Opaque, Weak, collect},
    api::{Leaf, Pointers, Trace, Visitor},
    api::{host, select, sync, time},
    cowrt_derive::Trace,
    guest::{Stats, poll, stats, yield_now},
};

#[cfg(all(doctest, target_family = "wasm", feature = "api"))]
#[doc = include_str!("../docs/manual/rust.md")]
struct Manual;
