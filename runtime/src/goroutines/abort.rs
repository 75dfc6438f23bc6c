//! How a goroutine panics or exits.
//!
//! The deferred calls are left to a handler, which only a guest with scopes or records has.
#![allow(unsafe_code)]

use super::request;
use crate::platform::{intrinsics, linker, port, trap};
use crate::state::{self, Request};
use core::ffi::{CStr, c_char};
use cowrt_sched::{Abort, Panic};

/// The messages of two panics of the runtime's, which are reported as other fatal conditions are if nothing recovers.
pub static STACK_OVERFLOW: Message<15> = Message(*b"stack overflow\0");
pub static IMPORT_FAILED: Message<21> = Message(*b"an import has failed\0");

/// A C string that is known by its address.
pub struct Message<const N: usize>([u8; N]);

impl<const N: usize> Message<N> {
    #[inline(always)]
    pub fn text(&'static self) -> &'static CStr {
        // SAFETY: each ends in its only zero.
        unsafe { CStr::from_bytes_with_nul_unchecked(&self.0) }
    }

    pub fn is_of(&self, panic: Panic) -> bool {
        panic.message == self.0.as_ptr() as usize
    }
}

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
        // A Rust guest's own handler has made one of its panics a goroutine's.
        if cfg!(feature = "owners") && core::mem::take(&mut runtime.driver.is_panicking) {
            _ = runtime.heap.as_is().enable();
            runtime.scheduler.running().leave_region();
            port::with(|port| (port.state, port.message_length) = (0, 0));
        }
        // SAFETY: a program keeps its chain valid.
        unsafe { runtime.driver.handler(linker::root_chain()) }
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
pub fn prepare_to_raise(message: &'static CStr) {
    state::with(|runtime| {
        runtime.driver.abort = runtime_panic(message);
        runtime.driver.request = Some(Request::BeginAbort);
    });
}

pub fn runtime_panic(message: &'static CStr) -> Abort {
    Abort::Panic(Panic { value: 0, message: message.as_ptr() as usize })
}
