//! cowrt: a collector, preemption and goroutines for WebAssembly guests.
//!
//! | For | Use |
//! |---|---|
//! | collected values | `Gc`, `#[derive(Trace)]`, `GcCell`, `GcRefCell`, `Weak`, `Opaque` |
//! | goroutines | `spawn`, `Channel`, `select!`, and the modules `sync` and `time` |
//! | an embedding host | the module `host` |
//! | raw pointers, as in C | the module `raw` |
//!
//! `docs/manual/rust.md` in the repository is the manual. A guest is linked by the command `cowrt`.
//! For any other target than wasm the crate compiles, so that tools can check a guest's source, and a call of it panics.
//!
//! | Feature | Gives |
//! |---|---|
//! | `api`, the default | the safe API, and a global allocator whose memory is scanned |
//! | `std` | `Trace` for `HashMap`, `HashSet` and other types of `std` |
//! | `serde` | `Serialize` and `Deserialize` for `Gc` and the cells |
//! | `pass` | goroutines and automatic roots. Without it the program must publish its roots. |
#![cfg(any(target_family = "wasm", not(any(test, doctest))))]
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

/// What the derive's code uses.
#[cfg(feature = "api")]
#[doc(hidden)]
pub mod derived {
    pub use cowrt_runtime::rust::Fields;

    /// `HasDrop::<T>::YES` is the inherent constant if `T` implements `Drop`, and else the trait's.
    pub struct HasDrop<T>(T);

    #[allow(drop_bounds)]
    impl<T: Drop> HasDrop<T> {
        pub const YES: bool = true;
    }

    pub trait Otherwise {
        const YES: bool = false;
    }

    impl<T> Otherwise for HasDrop<T> {}
}

#[cfg(all(doctest, feature = "api"))]
#[doc = include_str!("../docs/manual/rust.md")]
struct Manual;
