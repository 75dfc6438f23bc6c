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
//! `cowrt instrument`. Built for anything but wasm, the crate is empty.
//!
//! | Feature | Gives |
//! |---|---|
//! | `api`, the default | the safe API, and a global allocator whose memory is scanned |
//! | `std` | `Trace` for `HashMap`, `HashSet` and other types of `std` |
//! | `pass` | goroutines and automatic roots. Without it the program must publish its roots. |
#![cfg(target_family = "wasm")]
#![no_std]

#[cfg(feature = "std")]
extern crate std;

pub mod raw;

#[cfg(feature = "api")]
mod api;
#[cfg(feature = "api")]
extern crate alloc;
// The derive's name for this crate.
#[cfg(feature = "api")]
extern crate self as cowrt;

#[cfg(feature = "api")]
pub use {
    api::{Channel, JoinHandle, Receiver, Sender, spawn},
    api::{Gc, GcCell, GcRef, GcRefCell, GcRefMut, Opaque, Weak, collect},
    api::{Leaf, Pointers, Trace, Visitor},
    api::{host, select, sync, time},
    cowrt_derive::Trace,
    cowrt_runtime::{Stats, poll, stats, yield_now},
};

#[cfg(all(doctest, feature = "api"))]
#[doc = include_str!("../docs/manual/rust.md")]
struct Manual;
