//! Stale handles, which the [verifier](super::verify) must not take for missed barriers.
//!
//! Rust copies the padding of a value with it, and that holds whatever was on the stack before. So a marked object may hold
//! the handle of one that has died, and come to point at a new one without being written. While steps are verified, the
//! marker and the barrier note each such word that they meet.

use cowrt_abi::alloc::GRANULE_BYTES;

use crate::map::hash;
use crate::space::{Span, Table};
use crate::{Address, HANDLE_TAG, Word};

const BITS: u32 = 1 << 14;

/// A bit for each hash of a word.
pub struct Strays([u32; (BITS / u32::BITS) as usize]);

impl Strays {
    pub const NONE: Self = Self([0; _]);

    fn place(word: Word) -> (usize, u32) {
        let bit = hash(word.0) >> (u32::BITS - BITS.ilog2());
        ((bit / u32::BITS) as usize, 1 << (bit % u32::BITS))
    }

    pub fn may_have(&self, word: Word) -> bool {
        let (index, mask) = Self::place(word);
        self.0[index] & mask != 0
    }

    /// Notes the words in a range that look like handles, and are of no object or of a dead one in a span that `is_unswept`.
    ///
    /// # Safety
    ///
    /// The range is readable.
    #[cold]
    #[inline(never)]
    pub unsafe fn note(
        &mut self,
        table: &Table,
        (start, end): (Address, Address),
        is_unswept: impl Fn(&Span) -> bool,
    ) {
        for slot in start.words(end) {
            // SAFETY: the word is aligned, and within the range.
            let word = unsafe { slot.load() };
            let span = table.span(word);
            let is_alive = span.kind.get().is_collected()
                && span.object_at(word).is_some()
                && !(span.is_white(word) && is_unswept(span));
            let is_address = (table.base()..table.end()).contains(&Address(word.0));
            if word.0 % GRANULE_BYTES == HANDLE_TAG && is_address && !is_alive {
                let (index, mask) = Self::place(word);
                self.0[index] |= mask;
            }
        }
    }
}
