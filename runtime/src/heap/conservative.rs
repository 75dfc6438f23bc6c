//! What an interface in the manner of `malloc`, such as Boehm's, needs beside the other calls:
//! every request may fail, and the program calls its finalizers itself.
#![allow(unsafe_code)]

use super::allocate::try_alloc_request;
pub use super::control::try_resize_object;
use super::control::with_heap;
use super::weak::Finalizer;
use crate::platform::{intrinsics, or_fatal};
use crate::roots::callbacks::RootCallback;
use crate::roots::custom;
use crate::state;
use crate::tools::{self, Topic};
use core::ptr::NonNull;
use cowrt_abi::alloc::InlineKind;
use cowrt_gc::{Order, Request};

/// An object from slots that are already claimed, if there is one. Not a safepoint.
#[inline(always)]
pub fn alloc_at_once(kind: InlineKind, size: usize) -> Option<NonNull<u8>> {
    state::with(|runtime| runtime.heap.as_is().allocator.alloc_fast(kind, size))
}

/// An object at a multiple of `align`, which is a power of two, if it can be had. A safepoint.
#[inline(always)]
pub fn try_alloc_aligned(kind: InlineKind, align: usize, size: usize) -> Option<NonNull<u8>> {
    try_alloc_request(Request::Bytes { kind, size, align })
}

/// Marks its caller, which is `#[never_inlined]`, as a function whose fast path is that of an object
/// one byte larger than it is asked for, while [`pads`] is true.
///
/// # Safety
///
/// The caller does nothing else, since its calls are replaced.
#[inline(always)]
pub unsafe fn mark_as_padded_alloc(kind: InlineKind) {
    match kind {
        InlineKind::Scan => intrinsics::is_alloc(),
        InlineKind::NoScan => intrinsics::is_alloc_noscan(),
    }
    intrinsics::pads();
}

/// Whether such functions add their byte, as they do at first.
#[inline(always)]
pub fn pads() -> bool {
    state::with(|runtime| runtime.heap.as_is().allocator.pads())
}

/// Sets [`pads`].
pub fn set_pads(pads: bool) {
    state::with(|runtime| runtime.heap.as_is().allocator.set_pads(pads));
}

/// With `Some(offset)`, a word in a collected object keeps another only if it points at most that far
/// into it, or a few hundred bytes.
pub fn limit_interior_pointers(offset: Option<usize>) {
    state::with(|runtime| runtime.heap.as_is().limit_interior_pointers(offset));
}

/// Says that while only collected objects refer to this one, one of them points into its first 4 KiB.
pub fn hold_by_head(object: *const u8) {
    state::with(|runtime| runtime.heap.as_is().hold_by_head(object.into()));
}

/// As [`pin`](super::roots::pin), but false if there is no memory for it.
pub fn try_pin(object: *const u8) -> bool {
    with_heap(|heap| heap.registry().pin(object.into())).is_ok()
}

/// Whether the object that starts here has a pin.
pub fn is_pinned(object: *const u8) -> bool {
    with_heap(|heap| heap.registry().is_pinned(object.into()))
}

/// Makes `start..end` a root, whatever ranges there are already.
///
/// # Safety
///
/// The range stays readable until it is removed.
pub unsafe fn merge_roots(start: *const u8, end: *const u8) {
    // SAFETY: the range stays readable until it is removed.
    or_fatal(with_heap(|heap| unsafe { heap.registry().merge_range(start.into(), end.into()) }));
}

/// Removes each range of roots that lies wholly in `start..end`.
pub fn remove_roots_within(start: *const u8, end: *const u8) {
    with_heap(|heap| heap.registry().remove_ranges_within(start.into(), end.into()));
}

/// Has the program report the pointers of a new object that the collector does not scan. `trace` is called
/// with the object, for which [`custom_word`] gives `word`.
///
/// # Safety
///
/// `trace` is the same for every object, and is a valid [root callback](crate::add_root_callback).
#[cfg(feature = "pass")]
pub unsafe fn trace_by_callback(object: NonNull<u8>, word: usize, trace: RootCallback) {
    // SAFETY: the callback is as that call requires.
    unsafe { custom::describe(object.as_ptr(), word, trace) }
}

/// The word of an object whose pointers the program reports.
pub fn custom_word(object: *const u8) -> Option<usize> {
    with_heap(|heap| heap.weak().description(object.into()))
}

pub use custom::current_description;

/// What a disappearing link was registered with.
pub fn link_target(link: *mut *mut u8) -> Option<*const u8> {
    with_heap(|heap| heap.weak().link_target(link.into()))
        .map(|target| target.pointer::<u8>().cast_const())
}

/// The collected memory handed out before the last collection, minor or full.
pub fn allocated_before_collection() -> u64 {
    let bytes = with_heap(|heap| heap.allocator.allocated_before_collection());
    tools::reveal_number(Topic::Statistics, bytes)
}

/// Gives an object a finalizer that [`next_ordered_finalizer`] hands out, or with `None` takes its
/// finalizer away. Returns the one that it had, and its data.
pub fn replace_ordered_finalizer(
    object: *const u8,
    order: Order,
    finalizer: Option<Finalizer>,
    data: *const u8,
) -> Option<(Finalizer, *mut u8)> {
    with_heap(|heap| {
        let old = heap.weak().remove_finalizer(object.into());
        if let Some(finalizer) = finalizer {
            let function = finalizer as usize;
            or_fatal(heap.weak().set_finalizer(object.into(), Some(order), function, data.into()));
        }
        old.map(|old| (function_of(old), old.data.pointer()))
    })
}

/// Whether [`next_ordered_finalizer`] has one.
#[inline(always)]
pub fn has_due_ordered_finalizers() -> bool {
    state::with(|runtime| runtime.heap.as_is().weak().has_due_finalizer(true))
}

/// The same, at the start of an allocation's slow path, which a replay may take at other times.
#[inline(always)]
pub fn has_finalizers_for_slow_path() -> bool {
    has_due_ordered_finalizers() && tools::takes_slow_path()
}

/// A finalizer that is due, with its object and its data. The heap no longer keeps those alive.
#[inline(always)]
pub fn next_ordered_finalizer() -> Option<(Finalizer, *mut u8, *mut u8)> {
    let due = state::with(|runtime| runtime.heap.as_is().weak().next_finalizer(true))?;
    Some((function_of(due), due.object.start().pointer(), due.data.pointer()))
}

fn function_of(finalizer: cowrt_gc::Finalizer) -> Finalizer {
    // SAFETY: each call that sets a finalizer makes the word from such a function.
    unsafe { core::mem::transmute::<usize, Finalizer>(finalizer.function) }
}

/// Makes the running goroutine the one that attends to ordered finalizers, unless one does so already. A host
/// cannot cancel it until [`end_attending`].
pub fn begin_attending() -> bool {
    state::with(|state::Runtime { scheduler, finalizers, .. }| {
        // One that has exited in a finalizer attends no more.
        let is_free =
            finalizers.attendant.is_none_or(|it| it.0 != 0 && !scheduler.registry().contains(it));
        if is_free {
            finalizers.attendant = Some(scheduler.current().unwrap_or(cowrt_sched::Id(0)));
            scheduler.running().block_cancel();
        }
        is_free
    })
}

/// Undoes [`begin_attending`].
pub fn end_attending() {
    state::with(|runtime| runtime.finalizers.attendant = None);
    state::unblock_cancel();
}
