//! Collected memory and roots.
#![allow(unsafe_code)]

use core::ptr::NonNull;
use cowrt_attributes::never_inlined;
use cowrt_runtime::{LayoutId, RootCallback, RootTracer};

#[unsafe(no_mangle)]
#[never_inlined]
extern "C" fn cowrt_alloc(size: usize) -> NonNull<u8> {
    // SAFETY: it only allocates.
    unsafe { cowrt_runtime::mark_as_alloc() };
    cowrt_runtime::alloc(size)
}

#[unsafe(no_mangle)]
#[never_inlined]
extern "C" fn cowrt_alloc_noscan(size: usize) -> NonNull<u8> {
    // SAFETY: it only allocates.
    unsafe { cowrt_runtime::mark_as_alloc_noscan() };
    cowrt_runtime::alloc_noscan(size)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alloc_aligned(align: usize, size: usize) -> NonNull<u8> {
    cowrt_runtime::alloc_aligned(align, size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_layout_new(size: usize, pointer_bits: *const u8) -> u32 {
    let bits = if pointer_bits.is_null() {
        &[]
    } else {
        let bytes = (size / size_of::<usize>()).div_ceil(8);
        // SAFETY: the caller gives a bit for each whole word.
        unsafe { core::slice::from_raw_parts(pointer_bits, bytes) }
    };
    cowrt_runtime::new_layout(size, bits).0
}

#[unsafe(no_mangle)]
#[never_inlined]
extern "C" fn cowrt_alloc_struct(layout: u32) -> NonNull<u8> {
    // SAFETY: it only allocates.
    unsafe { cowrt_runtime::mark_as_alloc_struct() };
    cowrt_runtime::alloc_array(LayoutId(layout), 1)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alloc_array(layout: u32, count: usize) -> NonNull<u8> {
    cowrt_runtime::alloc_array(LayoutId(layout), count)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_collect() {
    cowrt_runtime::collect();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_live_bytes() -> usize {
    cowrt_runtime::stats().live_bytes
}

/// `cowrt_stats`.
#[repr(C)]
struct Stats {
    collections: u64,
    allocated_bytes: u64,
    live_bytes: u64,
    live_objects: u64,
    heap_bytes: u64,
    minor_collections: u64,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_read_stats(out: *mut Stats) {
    let stats = cowrt_runtime::stats();
    let stats = Stats {
        collections: stats.collections,
        allocated_bytes: stats.allocated_bytes,
        live_bytes: stats.live_bytes as u64,
        live_objects: stats.live_objects as u64,
        heap_bytes: stats.heap_bytes as u64,
        minor_collections: stats.minor_collections,
    };
    // SAFETY: the caller gives room for the result.
    unsafe { out.write(stats) };
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_verify_heap() {
    cowrt_runtime::verify_heap();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_pin(object: *const u8) {
    cowrt_runtime::pin(object);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_unpin(object: *const u8) {
    cowrt_runtime::unpin(object);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_add_roots(start: *const u8, size: usize) {
    // SAFETY: the caller keeps the range readable until it is removed.
    unsafe { cowrt_runtime::add_roots(start, size) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_remove_roots(start: *const u8) {
    cowrt_runtime::remove_roots(start);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_add_root_callback(callback: Option<RootCallback>, data: *mut u8) {
    let callback = callback.unwrap_or_else(|| cowrt_runtime::fatal("a root callback is null"));
    // SAFETY: the program's callback only reports, as the header requires.
    unsafe { cowrt_runtime::add_root_callback(callback, data) };
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_remove_root_callback(callback: Option<RootCallback>, data: *mut u8) -> bool {
    callback.is_some_and(|callback| cowrt_runtime::remove_root_callback(callback, data))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_trace_range(tracer: &mut RootTracer, start: *const u8, size: usize) {
    // SAFETY: the caller gives a readable range.
    unsafe { tracer.range(start, size) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_roots_save() -> *mut u8 {
    cowrt_runtime::root_chain()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_roots_restore(saved: *mut u8) {
    // SAFETY: the caller saved the chain in a function that has not returned.
    unsafe { cowrt_runtime::restore_root_chain(saved) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_allocated_objects() -> u64 {
    cowrt_runtime::allocated_objects()
}
