//! Size classes: every 8 bytes up to 128, then eight to each doubling, so that rounding wastes
//! less than an eighth.
//!
//! If a size is a multiple of a power of two, so is its class's. Spans start on a block, so
//! rounding a size up to an alignment of at most a block is enough to align its slot.

use cowrt_abi::alloc::{GRANULE_BYTES, INLINE_CLASSES, MAX_INLINE_BYTES};
use static_assertions::const_assert_eq;

use crate::space::BLOCK_BYTES;

/// Above this, rounding to whole blocks wastes less than an eighth, and an object gets a span.
pub const MAX_SMALL_BYTES: usize = 8 * BLOCK_BYTES;

/// The largest size and the largest alignment that a request may have.
pub const MAX_REQUEST_BYTES: usize = isize::MAX as usize - BLOCK_BYTES;

pub const CLASSES: usize = SizeClass::of(MAX_SMALL_BYTES).index + 1;

const_assert_eq!(SizeClass::of(1).slot_bytes, GRANULE_BYTES);
const_assert_eq!(SizeClass::of(MAX_INLINE_BYTES).index, INLINE_CLASSES - 1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SizeClass {
    pub index: usize,
    pub slot_bytes: usize,
}

impl SizeClass {
    /// The class for a size in `1..=MAX_SMALL_BYTES`. It has no branch, since sizes may be random.
    #[inline(always)]
    pub const fn of(size: usize) -> Self {
        let last = size - 1;
        let step_log = (last | 64).ilog2() as usize - 3;
        let steps = last >> step_log;
        Self { index: 8 * (step_log - 3) + steps, slot_bytes: (steps + 1) << step_log }
    }

    /// The shortest span that leaves at most a sixteenth unused.
    pub const fn span_bytes(self) -> usize {
        let mut bytes = BLOCK_BYTES;
        while bytes % self.slot_bytes > bytes / 16 {
            bytes += BLOCK_BYTES;
        }
        bytes
    }
}

/// Rounds a request up to its alignment, and an empty one up to something.
pub fn aligned_size(size: usize, align: usize) -> Result<usize, crate::Error> {
    if !align.is_power_of_two() {
        return Err(crate::Error::BadAlignment);
    }
    if size > MAX_REQUEST_BYTES || align > MAX_REQUEST_BYTES {
        return Err(crate::Error::TooLarge);
    }
    // Zero is a multiple of 16, so an empty object is aligned like one.
    let size = if size == 0 { 16 } else { size };
    let mask = align.clamp(GRANULE_BYTES, BLOCK_BYTES) - 1;
    Ok((size + mask) & !mask)
}

/// Whether a result of [`aligned_size`] goes in a size class.
pub fn is_small(size: usize, align: usize) -> bool {
    size <= MAX_SMALL_BYTES && align <= BLOCK_BYTES
}
