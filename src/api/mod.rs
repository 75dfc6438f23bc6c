//! The safe API, and why it is sound. `docs/manual/rust.md` gives the same obligations to users.
//!
//! The claim is that safe code cannot reach an object that was freed or dropped. A [`Gc`] is a plain
//! address that nothing counts, so the claim rests on the collector finding every copy of it.
//!
//! 1. **Every place is scanned.** Locals, stacks and statics are roots, and on wasm a thread-local
//!    is a static. So is every block of the global allocator, which this crate installs: a second
//!    one does not compile (`heap::global`). A collected object holds only [`Trace`] values.
//! 2. **The allocator is no safepoint**, so no collection sees a block half moved. Blocks are read
//!    in the pause that ends marking, and so need no barrier. A freed one is not read.
//! 3. **A layout names every word that may be a pointer** ([`Pointers`]). Where variants overlap,
//!    that is all their words, and a niche or an integer there can only keep too much.
//! 4. **Pointers are whole and aligned, or covered.** LLVM leaves pointers out of range, cuts them
//!    into pieces, and copies them to odd addresses on the stack. The pass's companions cover the
//!    first two, and stacks are read at every byte. `repr(packed)` puts them at odd addresses in
//!    any root, where `heap::handle` finds all but a plain reference.
//! 5. **A reference keeps its object**, wherever it is put. It borrows a `Gc`, which `deref` reads
//!    with a volatile load: LLVM takes that address as escaped, and so keeps the `Gc` in memory until
//!    its scope ends. An aligned interior pointer is a root as well, and one into a block that the
//!    object owns counts as one into the object (`heap::census`).
//! 6. **Stores have barriers.** A collected value changes only through this crate's cells
//!    (`heap::barrier`), or in words that are no pointers.
//! 7. **No destructor sees a dead object.** A `Trace` type has a `Drop` of its own only if it is a
//!    [`Leaf`]. Weak references are cleared before any destructor runs.
//! 8. **Goroutines switch only inside calls**, where the compiler already assumes that any shared
//!    state may change. There is one thread, so nothing needs `Send` or `Sync`.
//! 9. **No goroutine borrows from another.** All that crosses is `'static`, so one that is ended
//!    without its destructors leaks, as `mem::forget` does, and leaves nothing dangling.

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
