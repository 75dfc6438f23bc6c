//! The global allocator, whose blocks the collector can see into.
//!
//! It is installed here, and not by the user, so that it cannot be forgotten or replaced.

use core::alloc::{GlobalAlloc, Layout};
use cowrt_runtime::rust::buffers;

struct Buffers;

#[global_allocator]
static ALLOCATOR: Buffers = Buffers;

// SAFETY: each of the runtime's calls keeps the promises of the method that it stands for.
unsafe impl GlobalAlloc for Buffers {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        buffers::allocate(layout.size(), layout.align())
    }

    #[inline(always)]
    unsafe fn dealloc(&self, block: *mut u8, _: Layout) {
        // SAFETY: `GlobalAlloc` requires a block from this allocator, which is not used again.
        unsafe { buffers::free(block) }
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        buffers::allocate_zeroed(layout.size(), layout.align())
    }

    #[inline(always)]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: `GlobalAlloc` requires a block from this allocator, with its layout.
        unsafe { buffers::reallocate(block, layout.size(), layout.align(), size) }
    }
}

/// On WASI 0.2, libc frees what the host has allocated through `cabi_realloc`, and so with the global allocator.
#[cfg(target_env = "p2")]
mod malloc {
    cowrt_runtime::define_libc_malloc!();
}
