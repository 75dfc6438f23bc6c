//! The allocation fast path, which the pass inlines where the size is a small constant:
//!
//! ```text
//! run = runs[run_index(kind, size)]
//! next = run.cursor + slot_bytes(size)
//! if next <= run.limit { object = run.cursor; run.cursor = next } else { call the runtime }
//! ```
//!
//! For `cowrt_alloc_struct(layout)` it is:
//!
//! ```text
//! run = struct_runs[layout]                if layout < STRUCT_RUNS
//! if run.cursor != run.limit { object = run.cursor; run.cursor += run.slot_bytes } else { call }
//! ```
//!
//! No safepoint may fall between the load and the store. The slots of a run are already zero.

use static_assertions::const_assert_eq;

/// Sizes up to [`MAX_INLINE_BYTES`] are rounded up to a multiple of this.
pub const GRANULE_BYTES: usize = 8;

/// The largest size that has an inline path.
pub const MAX_INLINE_BYTES: usize = 128;

/// The number of inline size classes of each kind.
pub const INLINE_CLASSES: usize = MAX_INLINE_BYTES / GRANULE_BYTES;

/// Layouts with numbers under this have an inline path.
pub const STRUCT_RUNS: usize = 128;

/// The distance from the table of runs to those layouts' runs.
pub const STRUCT_RUNS_OFFSET_WORDS: usize = 528;

/// The size of one of those: its cursor, its limit, the bytes of a slot, and a word of padding.
pub const STRUCT_RUN_WORDS: usize = 4;

/// The distance from the table of runs to the padding word of layout 0, which no layout is. It is 0
/// while [padded](crate::intrinsic::PADS) allocators add their byte, and else [`GRANULE_BYTES`]:
/// what an object then saves if its size is a multiple of that.
pub const UNPADDED_OFFSET_WORDS: usize = STRUCT_RUNS_OFFSET_WORDS + STRUCT_RUN_WORDS - 1;

/// The kinds of object that have an inline path.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InlineKind {
    /// Any word may be a pointer.
    Scan = 0,
    /// No word is a pointer.
    NoScan = 1,
}

/// Consecutive free slots of one class. An empty run has `cursor == limit`.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct Run<W = usize> {
    /// The next free slot.
    pub cursor: W,
    /// The end of the last free slot. Adding a slot's size to it never wraps.
    pub limit: W,
}

const_assert_eq!(size_of::<Run<u32>>(), 8);
const_assert_eq!(core::mem::offset_of!(Run<u32>, limit), 4);

/// The bytes that an object of `size` in `1..=MAX_INLINE_BYTES` takes.
pub const fn slot_bytes(size: usize) -> usize {
    size.next_multiple_of(GRANULE_BYTES)
}

/// The run that serves an object of `size` in `1..=MAX_INLINE_BYTES`.
pub const fn run_index(kind: InlineKind, size: usize) -> usize {
    kind as usize * INLINE_CLASSES + (size - 1) / GRANULE_BYTES
}

/// What a Rust guest adds to the start of an object, to make the word that holds it.
///
/// It is less than the smallest slot, so that word is a pointer into the object. Modulo that slot, it is not the top
/// byte of a small number, a negative one or a usual float.
pub const HANDLE_TAG: usize = 5;
