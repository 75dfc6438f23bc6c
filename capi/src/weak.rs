//! Weak references and finalizers.
#![allow(unsafe_code)]

use core::ptr::null;
use cowrt_runtime::{Finalizer, WeakId};

#[unsafe(no_mangle)]
extern "C" fn cowrt_weak_new(target: *const u8) -> u32 {
    cowrt_runtime::new_weak(null(), target, null()).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_ephemeron_new(owner: *const u8, key: *const u8, value: *const u8) -> u32 {
    cowrt_runtime::new_weak(owner, key, value).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_weak_get(weak: u32) -> *mut u8 {
    cowrt_runtime::read_weak(WeakId(weak)).0
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_weak_value(weak: u32) -> *mut u8 {
    cowrt_runtime::read_weak(WeakId(weak)).1
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_weak_set_value(weak: u32, value: *const u8) {
    cowrt_runtime::set_weak_value(WeakId(weak), value);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_weak_free(weak: u32) {
    cowrt_runtime::free_weak(WeakId(weak));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_link_add(link: *mut *mut u8, target: *const u8) {
    // SAFETY: the caller keeps the link writable.
    unsafe { cowrt_runtime::add_link(link, target) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_link_remove(link: *mut *mut u8) -> bool {
    cowrt_runtime::remove_link(link)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_finalizer_set(
    object: *const u8,
    finalizer: Option<Finalizer>,
    data: *const u8,
) {
    cowrt_runtime::set_finalizer(object, runnable(finalizer), data);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_finalizer_remove(object: *const u8) -> bool {
    cowrt_runtime::remove_finalizer(object)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_identity_hash(object: *const u8) -> u32 {
    cowrt_runtime::identity_hash(object)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_finalizer_add(
    object: *const u8,
    finalizer: Option<Finalizer>,
    data: *const u8,
) {
    cowrt_runtime::add_finalizer(object, runnable(finalizer), data);
}

/// Finalizers are a way to a second goroutine.
#[inline(always)]
fn runnable(finalizer: Option<Finalizer>) -> Finalizer {
    crate::interpose_libc();
    finalizer.unwrap_or_else(|| cowrt_runtime::fatal("a finalizer is null"))
}
