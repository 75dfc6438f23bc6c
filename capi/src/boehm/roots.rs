//! Roots, and the two callbacks that run inside a pause. One root callback of cowrt's calls both.
#![allow(unsafe_code)]

use core::ptr::null_mut;
use cowrt_runtime::conservative as heap;
use cowrt_runtime::{RootTracer, add_root_callback, fatal};

use super::Global;

type Callback = extern "C" fn();

static START: Global<Option<Callback>> = Global::new(None);
static PUSH_OTHER_ROOTS: Global<Option<Callback>> = Global::new(None);
static IS_ADDED: Global<bool> = Global::new(false);

/// The [`RootTracer`], while the callbacks run.
static TRACER: Global<*mut ()> = Global::new(null_mut());

/// A program may set this and read it back. cowrt knows every stack, and has no use for it.
#[unsafe(no_mangle)]
static GC_stackbottom: Global<*mut u8> = Global::new(null_mut());

/// Lets the program's code report through [`tracer`].
#[inline(always)]
pub fn lending(tracer: &mut RootTracer, work: impl FnOnce()) {
    TRACER.set(core::ptr::from_mut(tracer).cast());
    work();
    TRACER.set(null_mut());
}

#[inline(always)]
fn tracer<'a>() -> &'a mut RootTracer<'a, 'a> {
    // SAFETY: `lending` has lent the tracer for as long as it is set.
    let tracer = unsafe { TRACER.get().cast::<RootTracer>().as_mut() };
    tracer.unwrap_or_else(|| fatal("roots were pushed outside a collection"))
}

extern "C" fn call_back(tracer: &mut RootTracer, _: *mut u8) {
    lending(tracer, || {
        START.get().inspect(|start| start());
        PUSH_OTHER_ROOTS.get().inspect(|push| push());
    });
}

fn install(place: &Global<Option<Callback>>, callback: Option<Callback>) {
    place.set(callback);
    if !IS_ADDED.0.replace(true) {
        // SAFETY: the program's callback only reports, as the header requires.
        unsafe { add_root_callback(call_back, null_mut()) };
    }
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_start_callback(callback: Option<Callback>) {
    install(&START, callback);
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_start_callback() -> Option<Callback> {
    START.get()
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_push_other_roots(callback: Option<Callback>) {
    install(&PUSH_OTHER_ROOTS, callback);
}

/// Never null at first, since programs call what they replace without a test.
#[unsafe(no_mangle)]
extern "C" fn GC_get_push_other_roots() -> Callback {
    extern "C" fn push_nothing() {}
    PUSH_OTHER_ROOTS.get().unwrap_or(push_nothing)
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn GC_push_all_eager(start: *const u8, end: *const u8) {
    let tracer = tracer();
    if !start.is_null() && start < end {
        // SAFETY: the caller gives readable memory.
        unsafe { tracer.range(start, end.addr() - start.addr()) };
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GC_push_all(start: *const u8, end: *const u8) {
    // SAFETY: the caller gives readable memory.
    unsafe { GC_push_all_eager(start, end) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GC_push_conditional(start: *const u8, end: *const u8, _: i32) {
    // SAFETY: the caller gives readable memory.
    unsafe { GC_push_all_eager(start, end) }
}

/// What the object points at is kept too.
#[unsafe(no_mangle)]
pub extern "C" fn GC_set_mark_bit(object: *const u8) {
    // SAFETY: the range is a local.
    unsafe { tracer().range((&raw const object).cast(), size_of_val(&object)) };
}

#[unsafe(no_mangle)]
extern "C" fn GC_is_marked(object: *const u8) -> i32 {
    tracer().is_marked(object).into()
}

/// Static data stays a root.
#[unsafe(no_mangle)]
extern "C" fn GC_clear_roots() {
    heap::remove_roots_within(core::ptr::null(), core::ptr::without_provenance(usize::MAX));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GC_add_roots(start: *const u8, end: *const u8) {
    // SAFETY: the caller keeps the range readable until it is removed.
    unsafe { heap::merge_roots(start, end) }
}

#[unsafe(no_mangle)]
extern "C" fn GC_remove_roots(start: *const u8, end: *const u8) {
    heap::remove_roots_within(start, end);
}

/// The caller must have its argument at hand here, so the object lives until this call.
#[unsafe(no_mangle)]
extern "C" fn GC_noop1(_: usize) {}

/// There are no dynamic libraries.
#[unsafe(no_mangle)]
static GC_no_dls: Global<i32> = Global::new(0);

#[unsafe(no_mangle)]
extern "C" fn GC_set_no_dls(on: i32) {
    GC_no_dls.set(on);
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_no_dls() -> i32 {
    GC_no_dls.get()
}
