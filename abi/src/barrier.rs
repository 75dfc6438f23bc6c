//! The write barrier's fast path. `cowrt_write(slot, value)` is:
//!
//! ```text
//! *slot = value
//! guards = runs + GUARDS_OFFSET
//! block = (slot - guards.base) >> BLOCK_SHIFT          wrapping, unsigned
//! if block < guards.blocks && load8(guards.bytes + block) != 0 { tell the runtime of slot }
//! ```
//!
//! `runs` is [`Image::runs`](crate::image::Image::runs). The slot may be anywhere in memory, and
//! is aligned to a word. Telling the runtime is not a safepoint, takes no memory and cannot fail.
//! No safepoint may fall between the store and the test. [`Guards`] changes when the heap grows,
//! so it must be loaded again after any call.
//!
//! A store needs no barrier if its value is null, or its object was allocated since the last
//! safepoint. `cowrt_write_range(start, size)` follows a bulk copy into one object, again with no
//! safepoint between, and has no inline path.
//!
//! # The inserted barrier
//!
//! The pass knows the address of the heap, so it tests a table at a fixed place. Each entry counts
//! the guarded blocks whose numbers end in the same bits.
//!
//! ```text
//! entry = (start >> BLOCK_SHIFT) % 2^FILTER_BITS
//! if load8(runs + FILTER_OFFSET + entry) != 0 { stored(start, bytes) }
//! ```
//!
//! A copy of more than a block skips the test. A second table of the same size follows, with a
//! *horizon* for each entry. After a store of a word that the pass has proven to be a number:
//!
//! ```text
//! if (number - end of data) >> HORIZON_SHIFT < load8(horizons + entry) { stored_number(slot) }
//! ```

use core::mem::offset_of;

use static_assertions::const_assert_eq;

/// A block, which has one guard byte, is two to this power in bytes.
pub const BLOCK_SHIFT: u32 = 13;

/// The distance from the table of runs to [`Guards`], which follow all of the allocator's runs.
pub const GUARDS_OFFSET_WORDS: usize = 1040;

/// That distance in a wasm32 guest, in bytes.
pub const GUARDS_OFFSET: usize = GUARDS_OFFSET_WORDS * size_of::<u32>();

/// The distance from the table of runs to the table that the inserted barrier tests.
pub const FILTER_OFFSET_WORDS: usize = GUARDS_OFFSET_WORDS + 5;

/// That table has two to this power of entries. Blocks share one only if they are 512 MiB apart.
pub const FILTER_BITS: u32 = 16;

/// The unit of a horizon is two to this power in bytes.
pub const HORIZON_SHIFT: u32 = 24;

/// Which blocks may hold an object that has been marked, so that a store into it matters.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Guards<W = usize> {
    /// The address of the first block.
    pub base: W,
    /// The number of blocks; 0 until the heap has memory.
    pub blocks: W,
    /// The address of one byte for each block. Without barriers, all of them stay 0.
    pub bytes: W,
}

const_assert_eq!(offset_of!(Guards<u32>, blocks), 4);
const_assert_eq!(offset_of!(Guards<u32>, bytes), 8);
