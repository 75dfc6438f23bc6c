//! The program's settings for the heap, and its calls on single objects.
#![allow(unsafe_code)]

use super::allocate::{alloc, out_of_memory, try_alloc_request};
use super::roots::{pin, unpin};
use crate::mode;
use crate::platform::{fatal, journal, or_fatal};
use crate::state::{self, Heap, block_cancel, unblock_cancel};
use core::ptr::NonNull;
use cowrt_abi::part;
use cowrt_gc::{Pressure, Request, Resize};

/// Lends out the heap once it has its settings, so that those do not undo a call.
#[inline(always)]
pub(crate) fn with_heap<T>(work: impl FnOnce(&mut Heap) -> T) -> T {
    part::collector::link();
    state::with(|runtime| {
        mode::configure(runtime);
        work(runtime.heap.ready())
    })
}

/// The heap collects more often so as to own at most `bytes`. 0 is no limit.
pub fn set_soft_limit(bytes: usize) {
    with_heap(|heap| heap.set_soft_limit(bytes));
}

/// The heap never grows to own more than `bytes`. 0 is no limit.
pub fn set_hard_limit(bytes: usize) {
    // A loose replay is refused what the recording was, and nothing else.
    with_heap(|heap| heap.set_hard_limit(if journal::is_loose() { 0 } else { bytes }));
}

/// A frugal heap collects about four times as often.
pub fn set_frugal(frugal: bool) {
    with_heap(|heap| heap.set_frugal(frugal));
}

/// Counts memory outside the heap that objects have come to hold, or have let go.
pub fn adjust_external(bytes: i64) {
    with_heap(|heap| heap.adjust_external(bytes));
}

/// Makes a full collection due.
pub fn notify_pressure(pressure: Pressure) {
    with_heap(|heap| heap.notify_pressure(pressure));
}

/// No collection runs until as many calls of [`enable_collection`].
pub fn disable_collection() {
    with_heap(Heap::disable);
    block_cancel();
}

/// Undoes one [`disable_collection`].
pub fn enable_collection() {
    or_fatal(with_heap(Heap::enable));
    // The runtime's own call, around an observer, is not the program's to undo.
    let is_observing = state::with(|runtime| runtime.callbacks.in_observer);
    if is_observing && !with_heap(|heap| heap.is_disabled()) {
        fatal("collection was enabled while an allocation observer ran");
    }
    unblock_cancel();
}

/// The start and the usable size of the collected object that `address` is in.
pub fn object_extent(address: *const u8) -> Option<(*mut u8, usize)> {
    with_heap(|heap| heap.allocator.object_extent(address.into()))
        .map(|(object, size)| (object.start().pointer(), size))
}

/// Frees a collected object, if it can be freed at once. Null is ignored.
///
/// # Safety
///
/// The object is not used again.
pub unsafe fn free_object(object: *mut u8) {
    // SAFETY: the object is not used again.
    or_fatal(with_heap(|heap| unsafe { heap.free_object(object.into()) }));
}

/// Gives a collected object a new size, in place or in a copy of the same kind. A safepoint.
///
/// # Safety
///
/// No byte of the object past `size` is used again.
pub unsafe fn resize_object(object: *mut u8, size: usize) -> NonNull<u8> {
    let Some(old) = NonNull::new(object) else { return alloc(size) };
    // SAFETY: no byte past `size` is used again.
    unsafe { try_resize_object(old, size) }.unwrap_or_else(|| out_of_memory())
}

/// As [`resize_object`], but `None` if the size cannot be had.
///
/// # Safety
///
/// No byte of the object past `size` is used again.
pub unsafe fn try_resize_object(old: NonNull<u8>, size: usize) -> Option<NonNull<u8>> {
    // SAFETY: no byte past `size` is used again.
    let plan =
        or_fatal(with_heap(|heap| unsafe { heap.allocator.resize(old.as_ptr().into(), size) }));
    let Resize::Move { request, copy_bytes } = plan else { return Some(old) };
    let at_once = match request {
        Request::Bytes { kind, size, .. } => {
            state::with(|runtime| runtime.heap.as_is().allocator.alloc_fast(kind, size))
        }
        _ => None,
    };
    let new = at_once.or_else(|| {
        pin(old.as_ptr());
        let new = try_alloc_request(request);
        unpin(old.as_ptr());
        new
    });
    // SAFETY: both objects are that long, and the new one needs no barrier yet.
    new.inspect(|new| unsafe { new.copy_from_nonoverlapping(old, copy_bytes) })
}
