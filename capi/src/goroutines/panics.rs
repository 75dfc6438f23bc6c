//! Scopes, deferred calls and panics.
#![allow(unsafe_code)]

use core::ffi::c_char;
use cowrt_runtime::Body;

#[unsafe(no_mangle)]
extern "C" fn cowrt_scope(body: Option<Body>, arg: *mut u8) {
    cowrt_runtime::scope(
        body.unwrap_or_else(|| cowrt_runtime::fatal("a scope's body is null")),
        arg,
    );
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_defer(call: Option<Body>, arg: *mut u8) {
    cowrt_runtime::defer(
        call.unwrap_or_else(|| cowrt_runtime::fatal("a deferred call is null")),
        arg,
    );
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_panic(value: *mut u8, message: *const c_char) -> ! {
    // SAFETY: the caller gives a string or null.
    unsafe { cowrt_runtime::panic(value, message) }
}

/// `out` is a `cowrt_recovered`.
#[unsafe(no_mangle)]
extern "C" fn cowrt_recover(out: Option<&mut [usize; 2]>) -> bool {
    let panic = cowrt_runtime::recover();
    if let Some(out) = out {
        *out = panic.map_or([0; 2], |panic| [panic.value, panic.message]);
        // SAFETY: the range is one reference, and so lies within one object.
        unsafe { cowrt_runtime::write_range(out.as_ptr().cast(), size_of_val(out)) };
    }
    panic.is_some()
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_exit() -> ! {
    cowrt_runtime::exit()
}

#[unsafe(export_name = "cowrt_deferred_map")]
static DEFERRED_MAP: cowrt_runtime::DeferredMap = cowrt_runtime::DEFERRED_MAP;

#[unsafe(no_mangle)]
extern "C" fn cowrt_on_unrecovered_panic(text: Option<cowrt_runtime::PanicText>) {
    cowrt_runtime::on_unrecovered_panic(text);
}
