//! System memory: a free list for each small size class, and whole blocks for the rest.
//!
//! A block that has been divided serves its class for good, so each class keeps its own peak.

use core::alloc::Layout;
use core::ptr::NonNull;

use crate::class::SizeClass;
use crate::space::{BLOCK_BYTES, Kind, Space};
use crate::{Memory, raw};

const MAX_LISTED_BYTES: usize = BLOCK_BYTES / 2;

/// The first free piece of each class, or 0. Its first word is the next.
pub struct FreeLists([usize; SizeClass::of(MAX_LISTED_BYTES).index + 1]);

impl FreeLists {
    pub const fn new() -> Self {
        Self([0; _])
    }

    /// The list that serves a layout, and the size of its pieces.
    fn list(&mut self, layout: Layout) -> Option<(&mut usize, usize)> {
        let last = layout.size().saturating_sub(1) | (layout.align() - 1);
        let class = SizeClass::of(last + 1);
        Some((self.0.get_mut(class.index)?, class.slot_bytes))
    }

    pub fn alloc<M: Memory>(
        &mut self,
        layout: Layout,
        space: &mut Space<M>,
    ) -> Option<NonNull<u8>> {
        let Some((first, bytes)) = self.list(layout) else {
            let taken = space.take_explicit(layout.size().max(1), layout.align(), Kind::System)?;
            return NonNull::new(raw::pointer(taken.start));
        };
        if *first == 0 {
            let start = space.take_explicit(BLOCK_BYTES, 1, Kind::System)?.start;
            let mut piece = start;
            while piece + bytes <= start + BLOCK_BYTES {
                // SAFETY: it is in the block that was just taken.
                unsafe { raw::store(piece, core::mem::replace(first, piece)) };
                piece += bytes;
            }
        }
        // SAFETY: the list is not empty.
        let next = unsafe { raw::load(*first) };
        NonNull::new(raw::pointer(core::mem::replace(first, next)))
    }

    /// # Safety
    ///
    /// As for [`Heap::system_free`](crate::Heap::system_free).
    pub unsafe fn free<M: Memory>(&mut self, piece: usize, layout: Layout, space: &mut Space<M>) {
        match self.list(layout) {
            // SAFETY: the caller's promise.
            Some((first, _)) => unsafe { raw::store(piece, core::mem::replace(first, piece)) },
            None => _ = space.release(piece),
        }
    }
}
