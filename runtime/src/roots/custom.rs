//! Objects whose pointers the program reports itself, as with Boehm's mark procedures.
//!
//! Each has a [description](cowrt_gc::Weak::describe), so marking asks for its pointers once it is marked.
//! No barrier tells when the answer changes, so every pause that reads the roots asks again for all that are
//! marked already.
#![allow(unsafe_code)]

use super::callbacks::{self, RootCallback, RootTracer, add_root_callback};
use crate::platform::or_fatal;
use crate::state;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use cowrt_gc::{Tracer, Word};

static mut TRACE: Option<RootCallback> = None;

/// The description of the object that [`TRACE`] is being called with.
static DESCRIPTION: AtomicUsize = AtomicUsize::new(0);

fn callback() -> Option<RootCallback> {
    // SAFETY: there is one thread, and no reference to the static.
    unsafe { TRACE }
}

/// Has `trace` called with this object whenever the collector needs its pointers.
///
/// # Safety
///
/// `trace` is the same for every object, and is a valid root callback.
pub unsafe fn describe(object: *mut u8, description: usize, trace: RootCallback) {
    if callback().is_none() {
        // SAFETY: there is no reference to the static, and `trace_marked` only calls `trace`.
        unsafe {
            TRACE = Some(trace);
            add_root_callback(trace_marked, core::ptr::null_mut());
        }
    }
    or_fatal(state::with(|runtime| {
        runtime.heap.ready().weak().describe(object.into(), description)
    }));
}

/// In the callback, the description of its object.
pub fn current_description() -> usize {
    DESCRIPTION.load(Relaxed)
}

/// Reports the pointers of an object that has just been marked.
#[inline]
pub fn trace(tracer: &mut impl Tracer, object: Word, description: usize) {
    DESCRIPTION.store(description, Relaxed);
    callback().inspect(|&trace| callbacks::trace_by(tracer, trace, object.pointer()));
}

extern "C" fn trace_marked(tracer: &mut RootTracer, _: *mut u8) {
    let mut cursor = 0;
    while let Some(((object, description), trace)) =
        tracer.next_described(&mut cursor).zip(callback())
    {
        DESCRIPTION.store(description, Relaxed);
        trace(tracer, object.pointer());
    }
}
