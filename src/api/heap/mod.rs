//! How typed values live in the heap. `cowrt_gc::Owners` describes the collector's side.
//!
//! | Term | Meaning |
//! |---|---|
//! | buffer | a block of the global allocator: that of a `Box`, a `Vec` or a map |
//! | owner | a collected object whose value needs dropping |
//! | visit | a call of `Trace::trace` on an owner that marking has not reached |
//! | claim | a visit's report of a buffer, which is then freed with the owner |
//! | handle | the word in a `Gc` |
#![allow(unsafe_code)]

pub mod allocate;
#[cfg(target_family = "wasm")]
mod global;
pub mod owner;
mod visitor;

pub use visitor::Visitor;
pub(crate) use visitor::adopted;

use cowrt_runtime::{self as runtime, rust};

/// Runs a full collection, and the destructors of what it finds dead. Roots are read conservatively,
/// so a stale word on a stack may keep an object for longer.
///
/// ```
/// use cowrt::{Gc, Weak};
///
/// let lost: Vec<_> = (0..100).map(|number| Weak::new(Gc::new(vec![number]))).collect();
/// cowrt::collect();
/// assert!(lost.iter().filter_map(|weak| weak.upgrade()).count() < 10);
/// ```
pub fn collect() {
    runtime::collect();
    if rust::finalize_in_place() {
        runtime::collect();
    }
}

/// Promises that the host stores no pointer in the guest's memory without [reporting it]. Without that promise, a
/// reactor that allocates scanned objects through [`raw`](crate::raw) collects in whole pauses until its host makes it.
/// Write it once, in the crate that is linked.
///
/// ```standalone_crate
/// // SAFETY: this program's host stores no pointers.
/// cowrt::promise_barriers!(unsafe);
///
/// fn main() {
///     let cell = cowrt::Gc::new(cowrt::GcCell::new(None));
///     while cowrt::stats().minor_collections == 0 {
///         cell.set(Some(cowrt::Gc::new([7_u8; 100])));
///     }
///     assert_eq!(cell.get().map(|bytes| bytes[99]), Some(7));
/// }
/// ```
///
/// # Safety
///
/// The host keeps the promise. The guest's own stores all get the write barrier from the pass.
///
/// [reporting it]: crate::raw::write_range
#[macro_export]
macro_rules! promise_barriers {
    (unsafe) => {
        #[cfg(target_family = "wasm")]
        const _: () = {
            #[unsafe(link_section = "cowrt.object")]
            #[allow(dead_code)]
            static PROMISE: [u8; 9] = *b"barriers ";
        };
    };
}
