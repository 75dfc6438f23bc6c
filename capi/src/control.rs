//! Memory control.
#![allow(unsafe_code)]

use core::ptr::{NonNull, null_mut};
use cowrt_runtime::{LayoutId, Observer, OutOfMemoryHandler, Pressure};

#[unsafe(no_mangle)]
extern "C" fn cowrt_try_alloc(size: usize) -> Option<NonNull<u8>> {
    cowrt_runtime::try_alloc(size)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_try_alloc_noscan(size: usize) -> Option<NonNull<u8>> {
    cowrt_runtime::try_alloc_noscan(size)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_try_alloc_array(layout: u32, count: usize) -> Option<NonNull<u8>> {
    cowrt_runtime::try_alloc_array(LayoutId(layout), count)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_alloc_unzeroed(size: usize) -> NonNull<u8> {
    cowrt_runtime::alloc_unzeroed(size)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_realloc(object: *mut u8, size: usize) -> NonNull<u8> {
    // SAFETY: the caller gives up what lies past the size.
    unsafe { cowrt_runtime::resize_object(object, size) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_free(object: *mut u8) {
    // SAFETY: the caller gives the object up.
    unsafe { cowrt_runtime::free_object(object) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_base(address: *const u8) -> *mut u8 {
    cowrt_runtime::object_extent(address).map_or(null_mut(), |(start, _)| start)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_size(address: *const u8) -> usize {
    cowrt_runtime::object_extent(address).map_or(0, |(_, size)| size)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_set_soft_limit(bytes: usize) {
    cowrt_runtime::set_soft_limit(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_set_hard_limit(bytes: usize) {
    cowrt_runtime::set_hard_limit(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_set_frugal(frugal: bool) {
    cowrt_runtime::set_frugal(frugal);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_adjust_external(bytes: i64) {
    cowrt_runtime::adjust_external(bytes);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_memory_pressure(critical: bool) {
    cowrt_runtime::notify_pressure(if critical { Pressure::Critical } else { Pressure::Moderate });
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_collect_disable() {
    cowrt_runtime::disable_collection();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_collect_enable() {
    cowrt_runtime::enable_collection();
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_idle(nanoseconds: i64) -> bool {
    cowrt_runtime::idle(nanoseconds)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_on_out_of_memory(handler: Option<OutOfMemoryHandler>) {
    cowrt_runtime::on_out_of_memory(handler);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_observe_allocations(period: usize, observer: Option<Observer>) {
    cowrt_runtime::observe_allocations(period, observer);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_scanned_bytes() -> usize {
    cowrt_runtime::stats().scanned_bytes
}
