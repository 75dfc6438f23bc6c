//! Allocation of collected objects. Each call is a safepoint, and a size that cannot be had is
//! fatal unless the call says otherwise.
#![allow(unsafe_code)]

use super::callbacks;
use super::hidden::Hidden;
use crate::mode::{self, Active, Mode};
use crate::platform::{fatal, intrinsics, or_fatal, port};
use crate::state::{self, Cause};
use crate::tools;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use cowrt_abi::alloc::InlineKind;
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_gc::{Attempt, Error, LayoutId, Request};

/// How often an allocation waits for finalizers, since those may set new ones for ever.
const FINALIZER_ROUNDS: u32 = 16;

/// Whether an allocation that has waited for finalizers this often may do so again. A chain of a Rust guest's opaque values
/// loses one link in each round, so that goes on while the heap shrinks.
#[never_suspends]
pub(super) fn may_await_finalizers(rounds: u32) -> bool {
    static LAST_OBJECTS: AtomicUsize = AtomicUsize::new(0);
    let shrinks = || {
        let objects = state::with(|runtime| runtime.heap.as_is().stats().live_objects);
        objects < LAST_OBJECTS.swap(objects, Relaxed)
    };
    part::weak::is_linked() && (cfg!(feature = "owners") && shrinks() || rounds < FINALIZER_ROUNDS)
}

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

/// As [`alloc_noscan`], but the object may start with any bytes.
pub fn alloc_unzeroed(size: usize) -> NonNull<u8> {
    state::with(|runtime| runtime.heap.as_is().allocator.alloc_fast(InlineKind::NoScan, size))
        .unwrap_or_else(|| alloc_slowly(Shape::Unzeroed, size, 1))
}

/// As [`alloc`](alloc()), at a multiple of `align`, which is a power of two.
pub fn alloc_aligned(align: usize, size: usize) -> NonNull<u8> {
    alloc_bytes(InlineKind::Scan, size, align)
}

/// A zeroed array of `count` structs.
#[inline]
pub fn alloc_array(layout: LayoutId, count: usize) -> NonNull<u8> {
    state::with(|runtime| runtime.heap.as_is().allocator.alloc_fast_array(layout, count))
        .unwrap_or_else(|| alloc_slowly(Shape::Array, count, layout.0 as usize))
}

/// As [`alloc`](alloc()), or `None` if the size cannot be had.
pub fn try_alloc(size: usize) -> Option<NonNull<u8>> {
    try_kind(InlineKind::Scan, size)
}

/// As [`alloc_noscan`], or `None` if the size cannot be had.
pub fn try_alloc_noscan(size: usize) -> Option<NonNull<u8>> {
    try_kind(InlineKind::NoScan, size)
}

/// As [`alloc_array`], or `None` if the size cannot be had.
pub fn try_alloc_array(layout: LayoutId, count: usize) -> Option<NonNull<u8>> {
    state::with(|runtime| runtime.heap.as_is().allocator.alloc_fast_array(layout, count))
        .or_else(|| try_slowly(Shape::Array, count, layout.0 as usize))
}

/// Describes a struct of `size` bytes: word `i` is a pointer if bit `i % 8` of byte `i / 8` is set.
/// Missing bytes read as zero.
pub fn new_layout(size: usize, pointer_bits: &[u8]) -> LayoutId {
    or_fatal(state::with(|runtime| runtime.heap.ready().allocator.new_layout(size, pointer_bits)))
}

/// Marks its caller, which is `#[never_inlined]`, as the function that does just what [`alloc`](alloc()) does.
/// The pass then inlines its fast path where the size is constant.
///
/// # Safety
///
/// The caller does nothing else, since its calls are replaced.
#[inline(always)]
pub unsafe fn mark_as_alloc() {
    intrinsics::is_alloc();
}

/// As [`mark_as_alloc`], for [`alloc_noscan`].
///
/// # Safety
///
/// The caller does nothing else, since its calls are replaced.
#[inline(always)]
pub unsafe fn mark_as_alloc_noscan() {
    intrinsics::is_alloc_noscan();
}

/// As [`mark_as_alloc`], for [`alloc_array`] of one struct.
///
/// # Safety
///
/// The caller does nothing else, since its calls are replaced.
#[inline(always)]
pub unsafe fn mark_as_alloc_struct() {
    intrinsics::is_alloc_struct();
}

#[inline(always)]
pub fn alloc_kind(kind: InlineKind, size: usize) -> NonNull<u8> {
    match state::with(|runtime| runtime.heap.as_is().allocator.alloc_fast(kind, size)) {
        Some(object) => object,
        None => alloc_bytes(kind, size, 1),
    }
}

#[inline(always)]
fn try_kind(kind: InlineKind, size: usize) -> Option<NonNull<u8>> {
    state::with(|runtime| runtime.heap.as_is().allocator.alloc_fast(kind, size))
        .or_else(|| try_slowly(Shape::of(kind), size, 1))
}

#[inline(always)]
fn alloc_bytes(kind: InlineKind, size: usize, align: usize) -> NonNull<u8> {
    alloc_slowly(Shape::of(kind), size, align)
}

#[inline(always)]
pub(super) fn try_alloc_request(request: Request) -> Option<NonNull<u8>> {
    match request {
        Request::Bytes { kind, size, align } => try_slowly(Shape::of(kind), size, align),
        Request::Unzeroed { size } => try_slowly(Shape::Unzeroed, size, 1),
        Request::Array { layout, count } => try_alloc_array(layout, count),
    }
}

/// With an amount and a detail, a [`Request`] in scalars: a size and an alignment, or for an array
/// a count and a layout.
#[derive(Clone, Copy)]
enum Shape {
    Scan,
    NoScan,
    Unzeroed,
    Array,
}

impl Shape {
    #[inline(always)]
    fn of(kind: InlineKind) -> Self {
        if kind == InlineKind::Scan { Self::Scan } else { Self::NoScan }
    }
}

#[inline(always)]
fn alloc_slowly(shape: Shape, amount: usize, detail: usize) -> NonNull<u8> {
    #[inline(never)]
    fn or_end(shape: Shape, amount: Hidden, detail: usize) -> NonNull<u8> {
        collecting(shape, amount, detail, false).unwrap_or_else(|| out_of_memory())
    }
    or_end(shape, Hidden::new(amount), detail)
}

#[inline(always)]
fn try_slowly(shape: Shape, amount: usize, detail: usize) -> Option<NonNull<u8>> {
    #[inline(never)]
    fn or_none(shape: Shape, amount: Hidden, detail: usize) -> Option<NonNull<u8>> {
        collecting(shape, amount, detail, true)
    }
    or_none(shape, Hidden::new(amount), detail)
}

/// Every way to a collected object has this as its slow path. Between attempts it does the work
/// that is due, then a whole collection, then waits for finalizers, which may keep much that is
/// dead, and then asks the program to let go of something.
#[inline(always)]
fn collecting(shape: Shape, amount: Hidden, detail: usize, may_fail: bool) -> Option<NonNull<u8>> {
    part::collector::link();
    if port::is_canonical() {
        return try_once(shape, amount, detail, Attempt::Last, may_fail);
    }
    callbacks::catch_up();
    if part::weak::is_linked() && part::collecting_malloc::is_linked() && owes_finalizers() {
        Active::await_finalizers();
    }
    let mut failures = 0u32;
    loop {
        let attempt = if failures == 0 { Attempt::First } else { Attempt::Last };
        let is_futile = failures == 1 && state::with(|it| it.heap.as_is().take_futility());
        if !is_futile && let Some(object) = try_once(shape, amount, detail, attempt, may_fail) {
            callbacks::observe(object.as_ptr() as usize);
            return Some(object);
        }
        if state::with(|runtime| tools::gives_up(runtime, failures >= 2 || is_futile)) {
            failures = failures.max(2);
        }
        let finalized = || may_await_finalizers(failures - 2) && Active::await_finalizers();
        if failures >= 2 && !finalized() && !callbacks::make_room() {
            return None;
        }
        tools::before_pause_for_allocation();
        Active::collect(if failures == 0 { Cause::AllocationLimit } else { Cause::LastResort });
        failures = failures.saturating_add(1);
    }
}

/// Ends the program. A last collection does so if it can run, and says what holds the memory.
#[cold]
#[inline(never)]
pub(super) fn out_of_memory() -> ! {
    if part::observing::is_linked() {
        tools::before_pause_for_allocation();
        Active::collect(Cause::OutOfMemory);
    }
    fatal(Error::OutOfMemory.message())
}

/// Whether `malloc` has made finalizers due that can run now. It says so once.
#[never_suspends]
fn owes_finalizers() -> bool {
    state::with(|runtime| {
        core::mem::take(&mut runtime.finalizers.are_owed)
            && runtime.heap.as_is().weak().has_due_finalizer(false)
            && runtime.scheduler.registry().is_runnable(runtime.finalizers.goroutine)
    })
}

#[never_suspends]
fn try_once(
    shape: Shape,
    amount: Hidden,
    detail: usize,
    attempt: Attempt,
    may_fail: bool,
) -> Option<NonNull<u8>> {
    let amount = amount.get();
    let request = match shape {
        Shape::Scan => Request::Bytes { kind: InlineKind::Scan, size: amount, align: detail },
        Shape::NoScan => Request::Bytes { kind: InlineKind::NoScan, size: amount, align: detail },
        Shape::Unzeroed => Request::Unzeroed { size: amount },
        Shape::Array => Request::Array { layout: LayoutId(detail as u32), count: amount },
    };
    state::with(|runtime| {
        mode::configure(runtime);
        match tools::alloc(runtime, request, attempt) {
            Err(Error::NeedsCollection | Error::OutOfMemory) => None,
            Err(Error::TooLarge) if may_fail => None,
            result => Some(or_fatal(result)),
        }
    })
}
