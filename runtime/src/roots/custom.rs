//! Objects whose pointers the program reports itself, as with Boehm's mark procedures.
//!
//! Each is a [dependent](cowrt_gc::Weak::add_dependent), so marking asks for its pointers once it is marked.
//! No barrier tells when the answer changes, so every pause that reads the roots asks again for all that are
//! marked already. An entry goes only after its object has died, which the heap keeps until then.
#![allow(unsafe_code)]

use super::callbacks::{self, RootCallback, RootTracer, add_root_callback};
use crate::platform::{fatal, or_fatal};
use crate::state;
use cowrt_gc::{Map, Tracer};

/// The token of such a dependent. No goroutine has this number.
pub const TOKEN: usize = usize::MAX;

struct Custom {
    /// The program's word for each object.
    objects: Map,
    trace: Option<RootCallback>,
}

static mut CUSTOM: Custom = Custom { objects: Map::new(), trace: None };

fn custom() -> &'static Custom {
    let custom = &raw const CUSTOM;
    // SAFETY: there is one thread, and it changes only while no such reference is in use.
    unsafe { &*custom }
}

/// Has `trace` called with this object whenever the collector needs its pointers. Finalizers must be enabled.
///
/// # Safety
///
/// `trace` is the same for every object, and is a valid root callback.
pub unsafe fn add(object: *mut u8, word: usize, trace: RootCallback) {
    let custom = &raw mut CUSTOM;
    // SAFETY: no pause is under way, so nothing else refers to the table.
    unsafe {
        if (*custom).trace.replace(trace).is_none() {
            add_root_callback(trace_marked, core::ptr::null_mut());
        }
        state::with(|runtime| {
            runtime.finalizers.drop_custom = Some(remove);
            or_fatal(runtime.heap.ready().weak().add_dependent(object.into(), TOKEN));
            (*custom).objects.insert(object as usize, word, &mut runtime.heap)
        })
        .unwrap_or_else(|_| fatal("out of memory"));
    }
}

/// The word that an object was added with. A root callback may ask.
pub fn word_of(object: *const u8) -> Option<usize> {
    custom().objects.get(object as usize)
}

extern "C" fn remove(object: *mut u8, _: *mut u8) {
    let custom = &raw mut CUSTOM;
    // SAFETY: no pause is under way, so nothing else refers to the table.
    state::with(|runtime| unsafe { (*custom).objects.remove(object as usize, &mut runtime.heap) });
}

/// Reports the pointers of an object that has just been marked.
#[inline]
pub fn trace(tracer: &mut impl Tracer, object: usize) {
    custom().trace.inspect(|&trace| callbacks::trace_by(tracer, trace, object as *mut u8));
}

extern "C" fn trace_marked(tracer: &mut RootTracer, _: *mut u8) {
    for (object, _) in custom().objects.iter() {
        if let Some(trace) = custom().trace.filter(|_| tracer.is_marked(object as *const u8)) {
            trace(tracer, object as *mut u8);
        }
    }
}
