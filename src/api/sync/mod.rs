//! Locks that block only the goroutine that waits. Each serves its waiters in order, and can be a
//! static, or be shared through a [`Gc`](crate::Gc) or an `Rc`.
//!
//! Goroutines switch only where they block, yield or poll, so a lock is needed only for what is
//! held across such a call. Those of `std` panic there if a second goroutine wants them.
#![allow(unsafe_code)]

mod counting;
mod mutex;
mod once;
mod rw_lock;

pub use counting::{Permits, Semaphore, WaitGroup};
pub use mutex::{Condvar, Mutex, MutexGuard};
pub use once::OnceLock;
pub use rw_lock::{RwLock, RwLockReadGuard, RwLockWriteGuard};

use super::{Leaf, Pointers, Trace, Visitor, for_one_thread};
use cowrt_runtime::sync as raw;

/// One of the scheduler's locks. A goroutine that waits on one borrows it, which is all that the
/// scheduler's calls require.
struct Gate<G>(G);

for_one_thread!(Gate<G>);

macro_rules! gates {
    ($($name:ident),*) => {$(
        impl Gate<raw::$name> {
            const fn new() -> Self {
                // SAFETY: all zero bytes make a new one.
                Self(unsafe { core::mem::zeroed() })
            }
        }

        impl Default for Gate<raw::$name> {
            fn default() -> Self {
                Self::new()
            }
        }

        // SAFETY: it points only at its waiters, which are in the runtime's memory.
        unsafe impl Trace for Gate<raw::$name> {
            const POINTERS: Pointers = Pointers::NONE;

            fn trace(&self, _: &mut Visitor) {}
        }
        // SAFETY: its `Trace` reports no pointer.
        unsafe impl Leaf for Gate<raw::$name> {}
    )*};
}

gates!(Mutex, RwLock, WaitGroup, Once, Condition, Semaphore);
