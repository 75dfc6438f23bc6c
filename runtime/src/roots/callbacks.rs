//! Roots that the program reports when the collector asks.
//!
//! The callbacks run inside the pause, with the marker in hand, so what they report is read at once
//! and takes no memory. The runtime's state is lent out then: they may call nothing of it but
//! [`RootTracer::range`], and the heap refuses any that tries. So this state is a static of its own.
#![allow(unsafe_code)]

use super::callback_stack::CallbackStack;
use crate::platform::{fatal, log};
use crate::state::{self, Body};
use cowrt_abi::part;
use cowrt_gc::{Address, Marker, Tracer};
use cowrt_sched::Vector;

/// Is given the tracer and its data.
pub type RootCallback = extern "C" fn(&mut RootTracer<'_, '_>, *mut u8);

/// What a root callback reports to: the marker, or else a heap snapshot.
pub struct RootTracer<'a, 'heap> {
    marker: Option<&'a mut Marker<'heap>>,
    /// The one call to make, in place of those that are registered.
    only: Option<(RootCallback, *mut u8)>,
}

impl RootTracer<'_, '_> {
    /// Whether the address is in no collected object, or in one that has been marked so far.
    pub fn is_marked(&mut self, address: *const u8) -> bool {
        self.marker.as_mut().is_none_or(|marker| !marker.is_unmarked(address.into()))
    }

    pub(super) fn next_described(&mut self, cursor: &mut u32) -> Option<(cowrt_gc::Word, usize)> {
        self.marker.as_mut()?.next_described(cursor)
    }

    /// Keeps what the aligned words of a range point at now.
    ///
    /// # Safety
    ///
    /// The range is readable.
    #[inline(never)]
    pub unsafe fn range(&mut self, start: *const u8, size: usize) {
        let end = (start as usize).checked_add(size);
        let end = end.unwrap_or_else(|| fatal(cowrt_gc::Error::BadRange.message()));
        match &mut self.marker {
            // SAFETY: this method's range is readable.
            Some(marker) => unsafe { marker.range(start.into(), Address(end)) },
            // SAFETY: as above.
            None if part::observing::is_linked() => unsafe {
                log::send_range(start as usize, end, false)
            },
            None => {}
        }
    }
}

struct Registered {
    all: Vector<(RootCallback, *mut u8)>,
    /// Set with the first callback, so that a program without any does not carry the body.
    runner: Option<(CallbackStack, Body)>,
}

static mut REGISTERED: Registered = Registered { all: Vector::new(), runner: None };

/// `work` calls no code of the program.
#[inline(always)]
fn with<T>(work: impl FnOnce(&mut Registered) -> T) -> T {
    let registered = &raw mut REGISTERED;
    // SAFETY: there is one thread, and by the rule above no other reference.
    work(unsafe { &mut *registered })
}

/// Has `callback` called whenever the collector reads its roots. Keeps `data` alive.
///
/// # Safety
///
/// The callback runs in the middle of marking, so it must not move a pointer to a collected object.
pub unsafe fn add_root_callback(callback: RootCallback, data: *mut u8) {
    part::collector::link();
    part::root_callbacks::link();
    state::refuse_if_marking();
    let added = state::with(|runtime| {
        with(|Registered { all, runner }| {
            if runner.is_none() {
                *runner = Some((CallbackStack::new(&mut runtime.heap)?, call_all));
            }
            all.push(&mut runtime.heap, (callback, data)).ok()
        })
    });
    added.unwrap_or_else(|| fatal("out of memory"));
}

/// Undoes one [`add_root_callback`], and says whether there was one.
pub fn remove_root_callback(callback: RootCallback, data: *mut u8) -> bool {
    state::refuse_if_marking();
    with(|Registered { all, .. }| {
        let is_it = |it: &(_, _)| core::ptr::fn_addr_eq(it.0, callback) && it.1 == data;
        let Some(index) = all.iter().rposition(is_it) else { return false };
        all[index..].rotate_left(1);
        all.pop().is_some()
    })
}

/// Lets the callbacks report. Only a pause may call this.
#[inline]
pub fn trace(tracer: &mut impl Tracer) {
    tracer.as_marker(|marker| report_to(Some(marker)));
}

/// Has one callback report, which need not be registered if some other is. Only a pause may call this.
#[inline]
pub fn trace_by(tracer: &mut impl Tracer, callback: RootCallback, data: *mut u8) {
    tracer
        .as_marker(|marker| run(RootTracer { marker: Some(marker), only: Some((callback, data)) }));
}

/// Without a marker, they report to the heap snapshot that is being taken.
#[inline]
pub fn report_to(marker: Option<&mut Marker>) {
    run(RootTracer { marker, only: None });
}

#[inline(never)]
fn run(mut tracer: RootTracer) {
    let runner = with(|registered| registered.runner).filter(|_| part::root_callbacks::is_linked());
    let Some((stack, body)) = runner else { return };
    let tracer = &raw mut tracer;
    // SAFETY: no goroutine runs meanwhile, and the hooks are told.
    state::while_marking(|| unsafe { stack.call(body, tracer.cast()) });
}

extern "C" fn call_all(tracer: *mut u8) {
    // SAFETY: `run` passes its tracer, which outlives this call.
    let tracer = unsafe { &mut *tracer.cast::<RootTracer>() };
    if let Some((callback, data)) = tracer.only {
        return callback(tracer, data);
    }
    let mut index = 0;
    while let Some((callback, data)) = with(|registered| registered.all.get(index).copied()) {
        // SAFETY: it is a local.
        unsafe { tracer.range((&raw const data).cast(), size_of_val(&data)) };
        callback(tracer, data);
        index += 1;
    }
}
