//! The [write barrier](cowrt_abi::barrier). No call here is a safepoint.
#![allow(unsafe_code)]

use crate::platform::linker;
use crate::{roots, state};
use cowrt_abi::part;
use cowrt_gc::Address;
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

/// The slow path of the barrier that the pass inserts.
///
/// # Safety
///
/// The bytes have just been written. If they start in a collected object, they are all within it.
#[inline(never)]
pub unsafe extern "C" fn stored(start: usize, bytes: usize) {
    if part::barriers::is_linked() {
        // SAFETY: a range that starts in an object lies within it.
        state::with_heap_for_barrier(|heap| unsafe { heap.write_range(Address(start), bytes) });
    }
}

/// As [`stored`], for as many bytes as a word has.
///
/// # Safety
///
/// The bytes have just been written, and have passed the inserted barrier's test.
pub unsafe extern "C" fn stored_word(start: usize) {
    // SAFETY: a store lies within one object.
    unsafe {
        if start & (size_of::<usize>() - 1) != 0 {
            stored(start, size_of::<usize>());
        } else if part::barriers::is_linked() {
            state::with_heap_for_barrier(|heap| heap.remember(Address(start)));
        }
    }
}

/// The barrier for a read from a file or a socket, which may bring back an address.
///
/// # Safety
///
/// WASI has just written `*count` bytes to the buffers that `vectors` lists.
pub unsafe extern "C" fn received(mut vectors: *const [usize; 2], count: *const usize) {
    // SAFETY: the count was just written, and the vectors hold at least that many bytes.
    unsafe {
        let mut left = count.read();
        while left != 0 {
            let [start, room] = vectors.read();
            stored(start, room.min(left));
            (left, vectors) = (left.saturating_sub(room), vectors.add(1));
        }
    }
}

/// The barrier for the program's arguments or environment, which point into a buffer of its own.
///
/// # Safety
///
/// WASI has just written addresses from `list` on.
pub unsafe extern "C" fn received_list(list: usize) {
    if part::inserted_barrier::is_linked() {
        state::with_heap_for_barrier(|heap| {
            let statics = Some(linker::data()).filter(|data| data.contains(&list));
            if let Some(end) = statics.map(|it| Address(it.end)).or(heap.span_end(Address(list))) {
                // SAFETY: the range is static data, or a part of a span.
                unsafe { heap.write_anywhere(Address(list), end) };
            }
        });
    }
}

/// Notes that a word holds a number, which could otherwise be taken for a pointer.
pub extern "C" fn stored_number(slot: usize) {
    if part::inserted_barrier::is_linked() {
        state::with_heap_for_barrier(|heap| {
            let is_static = linker::data().contains(&slot);
            if slot.is_multiple_of(size_of::<usize>())
                && !(is_static && roots::is_written_without_barrier(slot))
            {
                heap.note_number(Address(slot), is_static);
            }
        });
    }
}
