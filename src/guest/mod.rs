//! The runtime as it lives in a guest.
//!
//! The pass instruments every function that may suspend: its live locals are saved, and its linear
//! frame moves to the goroutine's stack. So the public functions that may suspend are thin. They
//! take no address of a local, and leave any work that would to callees that are never inlined,
//! take and return scalars, and answer whether to suspend.
//!
//! Nothing that the hooks, the collector or `malloc` call makes an indirect call, since the pass
//! would have to assume that it suspends. That rules out `dyn` and `core::fmt`.

mod barrier;
mod callbacks;
mod collection;
pub mod conservative;
mod control;
mod heap;
pub mod malloc;
mod observe;
mod platform;
pub(crate) mod replay;
mod root_callbacks;
mod roots;
pub(crate) mod state;
mod weak;

#[cfg(not(feature = "pass"))]
mod no_pass;
#[cfg(feature = "pass")]
mod pass;
#[cfg(all(test, feature = "pass"))]
mod tests;

#[cfg(not(feature = "pass"))]
use no_pass as mode;
#[cfg(feature = "pass")]
use pass as mode;

pub use barrier::*;
pub use callbacks::{Observer, OutOfMemoryHandler, observe_allocations, on_out_of_memory};
pub use collection::{collect, idle, stats, verify_heap};
pub use control::*;
pub use cowrt_abi::alloc::InlineKind;
pub use cowrt_gc::{LayoutId, Order, Pressure, Stats, WeakId};
pub use cowrt_sched::Id;
pub use heap::*;
pub use mode::api::*;
pub use platform::{Line, fatal, now, set_errno};
pub use root_callbacks::{RootCallback, RootTracer, add_root_callback, remove_root_callback};
pub use roots::{add_roots, pin, remove_roots, restore_root_chain, root_chain, unpin};
pub use weak::*;

/// The body of a goroutine, or a timer's callback.
pub type Body = extern "C" fn(*mut u8);

const NO_REGION: &str = "preemption was enabled more often than it was disabled";
