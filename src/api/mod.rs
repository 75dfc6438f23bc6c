//! The safe API. `docs/internals/rust-safety.md` argues that it is sound.

#[cfg(target_feature = "atomics")]
compile_error!("cowrt's guests have one thread: build without the target feature `atomics`");

mod channel;
mod goroutine;
mod heap;
pub mod host;
pub mod select;
pub mod sync;
pub mod time;
mod trace;
mod value;

pub use channel::{Channel, Receiver, Sender};
pub use goroutine::{JoinHandle, spawn};
pub use heap::{Visitor, collect};
pub use trace::{Leaf, Pointers, Trace};
pub use value::{Gc, GcCell, GcRef, GcRefCell, GcRefMut, Opaque, Weak};

/// Implements `Send` and `Sync`, so that a type can be in a static.
macro_rules! for_one_thread {
    ($name:ident $(<$parameter:ident $(: ?$sized:ident)?>)?) => {
        // SAFETY: a guest has one thread.
        unsafe impl$(<$parameter $(: ?$sized)?>)? Send for $name$(<$parameter>)? {}
        // SAFETY: as above.
        unsafe impl$(<$parameter $(: ?$sized)?>)? Sync for $name$(<$parameter>)? {}
    };
}
use for_one_thread;
