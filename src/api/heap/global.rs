//! The global allocator: the heap's `malloc`, whose blocks are roots until they are freed.
//!
//! It is installed here, and not by the user, so that it cannot be forgotten or replaced.

use crate::raw::malloc;
use core::alloc::{GlobalAlloc, Layout};

/// What `malloc` gives unasked.
const ALIGN: usize = 16;

struct Scanned;

#[global_allocator]
static ALLOCATOR: Scanned = Scanned;

// SAFETY: these are the C functions, which keep the same promises.
unsafe impl GlobalAlloc for Scanned {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match layout.align() {
            ..=ALIGN => malloc::allocate(layout.size()),
            align => malloc::allocate_aligned(align, layout.size()),
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: `GlobalAlloc` requires a block from this allocator, which is not used again.
        unsafe { malloc::free(block) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if layout.align() <= ALIGN {
            return malloc::allocate_zeroed(1, layout.size());
        }
        let block = malloc::allocate_aligned(layout.align(), layout.size());
        if !block.is_null() {
            // SAFETY: it is that long.
            unsafe { block.write_bytes(0, layout.size()) };
        }
        block
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the block is from this allocator, and both blocks hold what is copied.
        unsafe {
            if layout.align() <= ALIGN {
                return malloc::reallocate(block, size);
            }
            let moved = malloc::allocate_aligned(layout.align(), size);
            if !moved.is_null() {
                moved.copy_from_nonoverlapping(block, layout.size().min(size));
                malloc::free(block);
            }
            moved
        }
    }
}
