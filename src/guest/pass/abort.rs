//! How a goroutine panics or exits, and the report of a panic that nothing recovers.
//!
//! The deferred calls are left to a handler, which only a guest with scopes has.
#![allow(unsafe_code)]

use super::driver::{Request, request};
use super::{intrinsics, trace};
use crate::Line;
use crate::guest::state::{self, Runtime};
use core::ffi::{CStr, c_char};
use cowrt_sched::{Abort, Frames, Id, Panic};

/// The most earlier panics that a report names.
const EARLIER_PANICS_SHOWN: usize = 8;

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
        runtime.mode.abort = cause;
        runtime.mode.abort_handler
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
    crate::guest::platform::trap()
}

/// A panic of the runtime's own. The driver starts it, so a caller makes no indirect call, which
/// the pass would take for recursion, and needs no saved frame. Never returns.
#[inline(always)]
pub(super) fn raise(message: &'static CStr) {
    prepare_to_raise(message);
    intrinsics::suspend();
}

/// Makes the next suspension a [`raise`].
#[inline(always)]
pub(super) fn prepare_to_raise(message: &'static CStr) {
    state::with(|runtime| {
        runtime.mode.abort = runtime_panic(message);
        runtime.mode.request = Some(Request::BeginAbort);
    });
}

pub(super) fn runtime_panic(message: &'static CStr) -> Abort {
    Abort::Panic(Panic { value: 0, message: message.as_ptr() as usize })
}

/// Reports the abort in the state, where its deferred calls cannot be made.
#[cold]
pub(super) fn report() -> ! {
    state::with(|runtime| match runtime.mode.abort {
        Abort::Panic(panic) => report_panic(runtime, panic),
        Abort::Exit => crate::fatal("out of memory"),
    })
}

#[cold]
#[inline(never)]
pub(super) fn report_panic(runtime: &Runtime, panic: Panic) -> ! {
    let scheduler = &runtime.mode.scheduler;
    let (mut line, mut index) = (Line::fatal("panic: "), 0);
    add_message(&mut line, panic);
    scheduler.each_panic(|earlier| {
        if (1..=EARLIER_PANICS_SHOWN).contains(&index) {
            add_message(line.text("\n  during an earlier panic: "), earlier);
        }
        index += 1;
    });
    line.text("\n  goroutine ").number(scheduler.current().map_or(0, Id::number).into()).text(":");
    trace::print(&mut line, scheduler.stack(Frames::NONE));
    line.exit()
}

#[inline(never)]
fn add_message(line: &mut Line, panic: Panic) {
    match panic.message {
        0 => line.text("value ").address(panic.value),
        // SAFETY: the promise made to `panic`.
        message => line.bytes(unsafe { CStr::from_ptr(message as *const c_char) }.to_bytes()),
    };
}
