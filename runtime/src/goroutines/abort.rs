//! How a goroutine panics or exits.
//!
//! The deferred calls are left to a handler, which only a guest with scopes has.
#![allow(unsafe_code)]

use super::request;
use crate::platform::{intrinsics, trap};
use crate::state::{self, Request};
use core::ffi::{CStr, c_char};
use cowrt_sched::{Abort, Panic};

/// Panics. `value` and `message` are kept alive for [`recover`](crate::recover).
///
/// # Safety
///
/// `message` is null, or a C string that stays as it is while the panic lasts.
#[inline]
pub unsafe fn panic(value: *mut u8, message: *const c_char) -> ! {
    let panic = Panic { value: value as usize, message: message as usize };
    abort(Abort::Panic(panic))
}

/// Makes the running goroutine's deferred calls, and ends it.
#[inline]
pub fn exit() -> ! {
    abort(Abort::Exit)
}

#[inline(always)]
fn abort(cause: Abort) -> ! {
    let handler = state::with(|runtime| {
        runtime.driver.abort = cause;
        runtime.driver.abort_handler
    });
    if let Some(handler) = handler {
        handler(core::ptr::null_mut());
    }
    end()
}

/// Ends an abort that has no deferred call left. The driver does it, with every frame saved.
#[inline(always)]
pub(super) fn end() -> ! {
    request(Request::EndAbort);
    trap()
}

/// Ends the running goroutine, which has made its deferred calls.
#[inline(always)]
pub fn end_quietly() -> ! {
    state::with(|runtime| runtime.driver.abort = Abort::Exit);
    end()
}

/// Raises a panic of the runtime's own, and never returns. The driver starts the panic, so the
/// caller needs no saved frame and makes no indirect call, which the pass would take for recursion.
#[inline(always)]
pub(super) fn raise(message: &'static CStr) {
    prepare_to_raise(message);
    intrinsics::suspend();
}

/// Makes the next suspension a [`raise`].
#[inline(always)]
pub(super) fn prepare_to_raise(message: &'static CStr) {
    state::with(|runtime| {
        runtime.driver.abort = runtime_panic(message);
        runtime.driver.request = Some(Request::BeginAbort);
    });
}

pub fn runtime_panic(message: &'static CStr) -> Abort {
    Abort::Panic(Panic { value: 0, message: message.as_ptr() as usize })
}
