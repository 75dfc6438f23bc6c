//! The write barrier.
#![allow(unsafe_code)]

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_write(slot: *mut *mut u8, value: *mut u8) {
    // SAFETY: the caller gives an aligned word of its own.
    unsafe { cowrt_runtime::write(slot, value) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_write_slow(slot: *mut *mut u8) {
    // SAFETY: the caller has taken the fast path.
    unsafe { cowrt_runtime::remember(slot) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_write_range(start: *const u8, size: usize) {
    // SAFETY: the caller gives a range within one object.
    unsafe { cowrt_runtime::write_range(start, size) }
}
