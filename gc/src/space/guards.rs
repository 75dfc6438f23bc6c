//! Which spans are *guarded*, so that a store into one takes the write barrier's slow path.
//!
//! The block table has a guard byte for each block, which the promised barrier reads. The inserted
//! barrier reads the filter here, which never moves, and so needs no bounds check.

use core::cell::Cell;

use cowrt_abi::barrier::FILTER_BITS;

use super::{BLOCK_BYTES, Span, Table};
use crate::Address;

/// For each entry, how many of the blocks that share it are guarded. A count that has reached its
/// limit stays there.
#[repr(transparent)]
pub struct GuardFilter([Cell<u8>; 1 << FILTER_BITS]);

impl GuardFilter {
    pub const fn new() -> Self {
        Self([const { Cell::new(0) }; _])
    }

    /// Guards a span, or stops guarding it.
    #[inline(never)]
    pub fn set(&self, table: &Table, span: &Span, is_guarded: bool) {
        if span.guarded.replace(is_guarded) == is_guarded {
            return;
        }
        table.set_guards(span, is_guarded.into());
        span.start.get().up_to(span.end(), BLOCK_BYTES).for_each(|it| self.count(it, is_guarded));
    }

    /// Counts one more reason to guard a block, or one fewer.
    pub fn count(&self, block: Address, is_guarded: bool) {
        self.entry(block).update(|count| match count {
            u8::MAX => count,
            _ if is_guarded => count + 1,
            _ => count - 1,
        });
    }

    /// Whether a store to this address must take the slow path.
    #[inline(always)]
    pub fn may_guard(&self, address: Address) -> bool {
        self.entry(address).get() != 0
    }

    #[inline(always)]
    fn entry(&self, address: Address) -> &Cell<u8> {
        &self.0[address.0 / BLOCK_BYTES % self.0.len()]
    }
}
