//! Explicitly freed memory from the same heap, for whoever replaces libc's `malloc`.
//!
//! It is a root until it is freed, unless the program publishes its roots or has no collected
//! objects. None of these calls is a safepoint. Null means that memory ran short, and freeing what
//! is not allocated is fatal where the heap can tell.
#![allow(unsafe_code)]

use super::heap::or_fatal;
use super::platform::journal;
use super::{observe, replay, state};
use core::ptr::{NonNull, null_mut};
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// 1 once it is known that neither a recording nor a profile needs to see calls. It is a whole word,
/// since as part of one it could look like an address, and a profile would change what is kept.
static IS_UNWATCHED: AtomicU32 = AtomicU32::new(0);

/// A tool is to see calls from now on.
#[cfg(feature = "pass")]
pub(super) fn watch() {
    IS_UNWATCHED.store(0, Relaxed);
}

/// Makes a call that gives a block of `size` bytes in place of `old`. All tools share one flag.
#[inline(always)]
fn watched(old: *mut u8, size: usize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    #[cold]
    #[inline(never)]
    fn tell(old: *mut u8, size: usize, block: *mut u8) {
        if block.is_null() {
            replay::note_refused_block();
        } else if block != old {
            let is_watched = observe::count_block(size) || journal::is_on();
            IS_UNWATCHED.store((!is_watched).into(), Relaxed);
        }
    }
    let is_watched = IS_UNWATCHED.load(Relaxed) == 0;
    let block = if is_watched && replay::refuses_block() { null_mut() } else { allocate() };
    if is_watched {
        tell(old, size, block);
    }
    block
}

/// `size` bytes with any contents.
#[inline]
pub fn allocate(size: usize) -> *mut u8 {
    watched(null_mut(), size, || state::with(|runtime| runtime.heap.ready().malloc(size)))
}

/// `count * size` zeroed bytes.
#[inline]
pub fn allocate_zeroed(count: usize, size: usize) -> *mut u8 {
    let bytes = count.wrapping_mul(size);
    watched(null_mut(), bytes, || state::with(|runtime| runtime.heap.ready().calloc(count, size)))
}

/// As [`allocate`], at a multiple of `align`. Null too if that is not a power of two.
#[inline]
pub fn allocate_aligned(align: usize, size: usize) -> *mut u8 {
    watched(null_mut(), size, || {
        let block = state::with(|runtime| runtime.heap.ready().malloc_aligned(align, size));
        block.map_or(null_mut(), NonNull::as_ptr)
    })
}

/// Resizes a block, which may move. If the result is null, the block is as it was.
///
/// # Safety
///
/// `block` is null, or came from this module and is not freed.
#[inline]
pub unsafe fn reallocate(block: *mut u8, size: usize) -> *mut u8 {
    watched(block, size, || {
        // SAFETY: the caller's promise.
        or_fatal(state::with(|runtime| unsafe { runtime.heap.ready().realloc(block, size) }))
    })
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
