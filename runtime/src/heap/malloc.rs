//! Explicitly freed memory from the same heap, for whoever replaces libc's `malloc`.
//!
//! It is a root until it is freed, unless the program publishes its roots or has no collected
//! objects. Only [`collecting`] is a safepoint. Null means that memory ran short, and freeing what
//! is not allocated is fatal where the heap can tell.
#![allow(unsafe_code)]

use super::allocate::may_await_finalizers;
use super::hidden::Hidden;
use crate::mode::{Active, Mode};
use crate::platform::{or_fatal, port};
use crate::state::{self, Cause, Runtime};
use crate::tools;
use core::ptr::{NonNull, null_mut};
use cowrt_abi::part::{collecting_malloc, weak};
use cowrt_attributes::never_suspends;

/// Smaller requests leave the collector to the polls, of which a slow path comes before they have
/// added up to a megabyte.
const LEAST_PACED_BYTES: usize = 1 << 10;

/// Makes an `attempt` at one of the calls below, for `size` bytes, as a safepoint if the module allows
/// that. The collector then keeps pace with large requests, and none fails while garbage could make room.
#[inline(always)]
pub fn collecting(size: usize, attempt: impl Fn(usize) -> *mut u8) -> *mut u8 {
    // It is opaque, or LLVM would keep the size itself.
    let (is_paced, size) = (size >= LEAST_PACED_BYTES, Hidden::new(size).opaque());
    if is_paced && collecting_malloc::is_linked() {
        keep_pace();
    }
    let mut failures = 0;
    loop {
        let block = attempt(size.opaque().get());
        if !(block.is_null() && collecting_malloc::is_linked() && make_room(size, failures)) {
            return block;
        }
        failures += 1;
    }
}

/// Without the pass, outside any goroutine, and in a component's allocator, a collection could not see the caller's locals.
#[inline(always)]
pub(super) fn can_collect(runtime: &Runtime) -> bool {
    runtime.scheduler.current().is_some() && !state::is_marking() && !port::is_canonical()
}

#[never_suspends]
fn is_collection_due() -> bool {
    state::with(|runtime| {
        can_collect(runtime) && {
            tools::safepoint(runtime);
            runtime.heap.as_is().wants_collection()
        }
    })
}

/// Does the collector's work if any is due. libc calls `malloc` and is never preempted, so the
/// finalizers that may free memory are left to the next poll or collected allocation.
#[inline(never)]
fn keep_pace() {
    if is_collection_due() {
        Active::collect(Cause::MemoryPressure);
        state::with(|runtime| {
            runtime.finalizers.are_owed = weak::is_linked() && !cfg!(feature = "owners")
        });
    }
}

/// Says whether another attempt is worthwhile.
#[cold]
#[inline(never)]
pub(super) fn make_room(size: Hidden, failures: u32) -> bool {
    let is_hopeless =
        size.get() > isize::MAX as usize || !state::with(|runtime| can_collect(runtime));
    let finalized = || may_await_finalizers(failures - 1) && Active::await_finalizers();
    if is_hopeless || failures != 0 && !finalized() {
        return false;
    }
    state::with(tools::safepoint);
    Active::collect(Cause::LastResort);
    true
}

/// `size` bytes with any contents.
#[inline]
pub fn allocate(size: usize) -> *mut u8 {
    tools::malloc(null_mut(), size, |heap| heap.malloc().alloc(size))
}

/// As [`allocate`], if that is quick and there is no collection to keep pace with.
#[inline(always)]
pub fn allocate_quickly(size: usize) -> Option<NonNull<u8>> {
    (size < LEAST_PACED_BYTES && tools::ignores_malloc() && !state::is_marking()).then_some(())?;
    state::with(|runtime| runtime.heap.as_is().malloc().alloc_quickly(size))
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

/// Does what [`reallocate`] would if that is known to need no work, and says whether it did.
#[inline(always)]
pub fn grow_within_room(block: *mut u8, size: usize) -> bool {
    state::with(|runtime| runtime.heap.as_is().malloc().grow_within_room(block, size))
}

/// Frees a block.
///
/// # Safety
///
/// As [`reallocate`], and the block is not used again.
#[inline(always)]
pub unsafe fn free(block: *mut u8) {
    if !block.is_null() {
        // SAFETY: the block is allocated, and is not used again.
        or_fatal(state::with(
            #[inline(always)]
            |runtime| unsafe { runtime.heap.ready().malloc().free(block) },
        ));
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
