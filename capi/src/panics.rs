//! Scopes, deferred calls and panics.
#![allow(unsafe_code)]

use core::ffi::c_char;
use cowrt::raw::Body;

#[unsafe(no_mangle)]
extern "C" fn cowrt_scope(body: Option<Body>, arg: *mut u8) {
    cowrt::raw::scope(body.unwrap_or_else(|| cowrt::raw::fatal("a scope's body is null")), arg);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_defer(call: Option<Body>, arg: *mut u8) {
    cowrt::raw::defer(call.unwrap_or_else(|| cowrt::raw::fatal("a deferred call is null")), arg);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_panic(value: *mut u8, message: *const c_char) -> ! {
    // SAFETY: the caller gives a string or null.
    unsafe { cowrt::raw::panic(value, message) }
}

/// `out` is a `cowrt_recovered`.
#[unsafe(no_mangle)]
extern "C" fn cowrt_recover(out: Option<&mut [usize; 2]>) -> bool {
    let panic = cowrt::raw::recover();
    if let Some(out) = out {
        *out = panic.map_or([0; 2], |panic| [panic.value, panic.message]);
    }
    panic.is_some()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_exit() -> ! {
    cowrt::raw::exit()
}
