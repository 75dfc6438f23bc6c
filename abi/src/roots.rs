//! The root chain: LLVM's shadow stack.
//!
//! ```text
//! llvm_gc_root_chain ─► ┌──────┬─────┬──────────┬─────┐
//!                       │ next │ map │ roots[0] │ ... │   a frame, on the linear stack
//!                       └──────┴──┬──┴──────────┴─────┘
//!                                 ▼
//!                       ┌────────────┬────────────┬─────────┐
//!                       │ root_count │ meta_count │ meta... │   a map, constant
//!                       └────────────┴────────────┴─────────┘
//! ```
//!
//! A root may be null, interior, or outside the heap.

use static_assertions::const_assert_eq;

/// The start of a root frame. Its roots follow, one word each.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RootFrame<W = usize> {
    /// The caller's frame, or 0.
    pub next: W,
    /// The frame's [`RootMap`].
    pub map: W,
}

/// The start of a frame map.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct RootMap {
    /// The number of roots in the frame.
    pub root_count: u32,
    /// The number of metadata words that follow. The collector ignores them.
    pub meta_count: u32,
}

const_assert_eq!(size_of::<RootFrame<u32>>(), 8);
const_assert_eq!(core::mem::offset_of!(RootFrame<u32>, map), 4);
const_assert_eq!(size_of::<RootMap>(), 8);

/// The `meta_count` of the map that marks a frame as a [`Deferred`]. That map has one root, and is followed by
/// the runtime's handler for panics.
pub const DEFERRED_MARK: u32 = u32::MAX;

/// A deferred call whose record lies in its function's frame. It is a root frame too.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Deferred<W = usize> {
    /// Its map has [`DEFERRED_MARK`].
    pub frame: RootFrame<W>,
    /// The one root.
    pub argument: W,
    /// The function, or 0 once the call has begun.
    pub call: W,
}
