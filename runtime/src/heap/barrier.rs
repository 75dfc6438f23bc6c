//! The [write barrier](cowrt_abi::barrier). No call here is a safepoint.
#![allow(unsafe_code)]

use crate::state;
use cowrt_sched::Memory;

/// Stores a pointer, with the barrier.
///
/// # Safety
///
/// `slot` is aligned and writable.
#[inline]
pub unsafe fn write(slot: *mut *mut u8, value: *mut u8) {
    // SAFETY: the slot is aligned and writable.
    state::with(|runtime| unsafe { runtime.heap.ready().write(slot.into(), value.into()) });
}

/// The slow path of an inlined barrier.
///
/// # Safety
///
/// `slot` has just been written, and has passed the fast path's test.
#[inline]
pub unsafe fn remember(slot: *mut *mut u8) {
    // SAFETY: the slot has passed the fast path's test.
    state::with(|runtime| unsafe { runtime.heap.ready().remember(slot.into()) });
}

/// The barrier for `size` bytes that were just written.
///
/// # Safety
///
/// If the range starts in a collected object, it is all within that object.
#[inline]
pub unsafe fn write_range(start: *const u8, size: usize) {
    // SAFETY: a range that starts in an object lies within it.
    state::with(|runtime| unsafe { runtime.heap.wrote(start, size) });
}
