//! Explicitly freed memory from the same heap, for whoever replaces libc's `malloc`.
//!
//! It is a root until it is freed, unless the program publishes its roots or has no collected
//! objects. None of these calls is a safepoint. Null means that memory ran short, and freeing what
//! is not allocated is fatal where the heap can tell.
#![allow(unsafe_code)]

use crate::platform::or_fatal;
use crate::{state, tools};
use core::ptr::{NonNull, null_mut};

/// `size` bytes with any contents.
#[inline]
pub fn allocate(size: usize) -> *mut u8 {
    tools::malloc(null_mut(), size, |heap| heap.malloc().alloc(size))
}

/// `count * size` zeroed bytes.
#[inline]
pub fn allocate_zeroed(count: usize, size: usize) -> *mut u8 {
    tools::malloc(null_mut(), count.wrapping_mul(size), |heap| {
        heap.malloc().alloc_zeroed(count, size)
    })
}

/// As [`allocate`], at a multiple of `align`. Null too if that is not a power of two.
#[inline]
pub fn allocate_aligned(align: usize, size: usize) -> *mut u8 {
    tools::malloc(null_mut(), size, |heap| {
        heap.malloc().alloc_aligned(align, size).map_or(null_mut(), NonNull::as_ptr)
    })
}

/// Resizes a block, which may move. If the result is null, the block is as it was.
///
/// # Safety
///
/// `block` is null, or came from this module and is not freed.
#[inline]
pub unsafe fn reallocate(block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the block is null or allocated, as this function requires too.
    tools::malloc(block, size, |heap| or_fatal(unsafe { heap.malloc().realloc(block, size) }))
}

/// Frees a block.
///
/// # Safety
///
/// As [`reallocate`], and the block is not used again.
#[inline]
pub unsafe fn free(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the block is allocated, and is not used again.
        or_fatal(state::with(|runtime| unsafe { runtime.heap.ready().malloc().free(block) }));
    }
}

/// How many bytes of a block may be used; 0 for null.
///
/// # Safety
///
/// As [`reallocate`].
#[inline]
pub unsafe fn usable_size(block: *mut u8) -> usize {
    if block.is_null() {
        return 0;
    }
    // SAFETY: the block is allocated.
    or_fatal(state::with(|runtime| unsafe { runtime.heap.as_is().malloc().usable_size(block) }))
}
