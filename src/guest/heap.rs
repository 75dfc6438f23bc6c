//! Allocation of collected objects. Each call is a safepoint, and a size that cannot be had is
//! fatal.

use super::collection::Cause;
use super::{LayoutId, fatal, mode, state};
use core::ptr::NonNull;
use cowrt_abi::alloc::InlineKind;
use cowrt_gc::{Attempt, Error, Request};

/// A zeroed object, any word of which may be a pointer.
#[inline(always)]
pub fn alloc(size: usize) -> NonNull<u8> {
    alloc_kind(InlineKind::Scan, size)
}

/// A zeroed object that holds no pointers.
#[inline(always)]
pub fn alloc_noscan(size: usize) -> NonNull<u8> {
    alloc_kind(InlineKind::NoScan, size)
}

/// As [`alloc`], at a multiple of `align`, which is a power of two.
pub fn alloc_aligned(align: usize, size: usize) -> NonNull<u8> {
    alloc_bytes(InlineKind::Scan, size, align)
}

/// A zeroed array of `count` structs.
#[inline]
pub fn alloc_array(layout: LayoutId, count: usize) -> NonNull<u8> {
    state::with(|runtime| runtime.heap.as_is().alloc_fast_array(layout, count))
        .unwrap_or_else(|| collecting(|attempt| try_array(layout, count, attempt)))
}

/// Describes a struct of `size` bytes: word `i` is a pointer if bit `i % 8` of byte `i / 8` is set.
/// Missing bytes read as zero.
pub fn new_layout(size: usize, pointer_bits: &[u8]) -> LayoutId {
    or_fatal(state::with(|runtime| runtime.heap.ready().new_layout(size, pointer_bits)))
}

/// Marks its caller, which is never inlined, as the function that does just what [`alloc`] does.
/// The pass then inlines its fast path where the size is constant.
#[doc(hidden)]
#[inline(always)]
pub fn mark_as_alloc() {
    mode::mark_allocator(InlineKind::Scan);
}

/// As [`mark_as_alloc`], for [`alloc_noscan`].
#[doc(hidden)]
#[inline(always)]
pub fn mark_as_alloc_noscan() {
    mode::mark_allocator(InlineKind::NoScan);
}

#[inline]
pub(super) fn or_fatal<T>(result: Result<T, Error>) -> T {
    result.unwrap_or_else(|error| fatal(error.message()))
}

#[inline(always)]
pub(super) fn alloc_kind(kind: InlineKind, size: usize) -> NonNull<u8> {
    match state::with(|runtime| runtime.heap.as_is().alloc_fast(kind, size)) {
        Some(object) => object,
        None => alloc_bytes(kind, size, 1),
    }
}

#[inline(always)]
fn alloc_bytes(kind: InlineKind, size: usize, align: usize) -> NonNull<u8> {
    collecting(|attempt| try_bytes(kind, size, align, attempt))
}

/// Every way to a collected object has this as its slow path.
#[inline(always)]
fn collecting(attempt: impl Fn(Attempt) -> Option<NonNull<u8>>) -> NonNull<u8> {
    mode::mark_collects();
    if let Some(object) = attempt(Attempt::First) {
        return object;
    }
    mode::collect(Cause::AllocationLimit);
    attempt(Attempt::Last).unwrap_or_else(|| fatal(Error::OutOfMemory.message()))
}

#[inline(never)]
fn try_bytes(kind: InlineKind, size: usize, align: usize, attempt: Attempt) -> Option<NonNull<u8>> {
    try_request(Request::Bytes { kind, size, align }, attempt)
}

#[inline(never)]
fn try_array(layout: LayoutId, count: usize, attempt: Attempt) -> Option<NonNull<u8>> {
    try_request(Request::Array { layout, count }, attempt)
}

/// `None` asks for a collection.
#[inline(always)]
fn try_request(request: Request, attempt: Attempt) -> Option<NonNull<u8>> {
    state::with(|runtime| {
        runtime.configure();
        match runtime.heap.as_is().alloc(request, attempt) {
            Err(Error::NeedsCollection) => None,
            result => Some(or_fatal(result)),
        }
    })
}
