//! Explicitly freed memory from the same heap, for whoever replaces libc's `malloc`.
//!
//! It is a root until it is freed, unless the program publishes its roots or has no collected
//! objects. None of these calls is a safepoint. Null means that memory ran short, and freeing what
//! is not allocated is fatal where the heap can tell.
#![allow(unsafe_code)]

use super::heap::or_fatal;
use super::replay::granted;
use super::{observe, state};
use core::ptr::{NonNull, null_mut};

/// `size` bytes with any contents.
#[inline]
pub fn allocate(size: usize) -> *mut u8 {
    observe::malloc(granted(|| state::with(|runtime| runtime.heap.ready().malloc(size))), size)
}

/// `count * size` zeroed bytes.
#[inline]
pub fn allocate_zeroed(count: usize, size: usize) -> *mut u8 {
    let block = granted(|| state::with(|runtime| runtime.heap.ready().calloc(count, size)));
    observe::malloc(block, count.wrapping_mul(size))
}

/// As [`allocate`], at a multiple of `align`. Null too if that is not a power of two.
#[inline]
pub fn allocate_aligned(align: usize, size: usize) -> *mut u8 {
    let block = granted(|| {
        let block = state::with(|runtime| runtime.heap.ready().malloc_aligned(align, size));
        block.map_or(null_mut(), NonNull::as_ptr)
    });
    observe::malloc(block, size)
}

/// Resizes a block, which may move. If the result is null, the block is as it was.
///
/// # Safety
///
/// `block` is null, or came from this module and is not freed.
#[inline]
pub unsafe fn reallocate(block: *mut u8, size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    let new =
        granted(|| or_fatal(state::with(|it| unsafe { it.heap.ready().realloc(block, size) })));
    if new == block { new } else { observe::malloc(new, size) }
}

/// Frees a block.
///
/// # Safety
///
/// As [`reallocate`], and the block is not used again.
#[inline]
pub unsafe fn free(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the caller's promise.
        or_fatal(state::with(|runtime| unsafe { runtime.heap.ready().free(block) }));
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
    // SAFETY: the caller's promise.
    or_fatal(state::with(|runtime| unsafe { runtime.heap.as_is().usable_size(block) }))
}
