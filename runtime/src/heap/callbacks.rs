//! The program's callbacks from the slow path of allocation. They run in the goroutine that
//! allocates, with the state not lent out, and neither is entered again while it runs. So
//! that no other goroutine has to go without meanwhile, neither is preempted.

use super::control::with_heap;
use crate::mode::{Active, Mode, disable_preemption, enable_preemption};
use crate::platform::or_fatal;
use crate::state::{self, Observer, OutOfMemoryHandler, block_cancel, unblock_cancel};
use crate::tools;
use cowrt_abi::part::allocation_callbacks;
use cowrt_attributes::never_suspends;

/// Sets what is called when a whole collection has not made room for a collected object.
pub fn on_out_of_memory(handler: Option<OutOfMemoryHandler>) {
    allocation_callbacks::link();
    state::with(|runtime| runtime.callbacks.handler = handler);
}

/// Has `observer` told of one allocation in about every `period` bytes.
pub fn observe_allocations(period: usize, observer: Option<Observer>) {
    with_heap(|heap| heap.allocator.set_sample_period(observer.map_or(0, |_| period.max(1))));
    state::with(|runtime| runtime.callbacks.observer = observer);
}

#[inline(never)]
pub(super) fn make_room() -> bool {
    if !allocation_callbacks::is_linked() {
        return false;
    }
    let Some(handler) = state::with(|runtime| {
        let callbacks = &mut runtime.callbacks;
        callbacks.handler.filter(|_| !core::mem::replace(&mut callbacks.in_handler, true))
    }) else {
        return false;
    };
    block_cancel();
    disable_preemption();
    let again = handler();
    state::with(|runtime| runtime.callbacks.in_handler = false);
    unblock_cancel();
    enable_preemption();
    again
}

/// Makes the switch that a poll in the observer has deferred, before there is a new object.
#[inline(always)]
pub(super) fn catch_up() {
    if state::with(|runtime| runtime.callbacks.observer.is_some())
        && allocation_callbacks::is_linked()
        && tools::takes_slow_path()
    {
        disable_preemption();
        enable_preemption();
    }
}

/// Tells the observer of the object just allocated, if that is a sample.
#[inline(always)]
pub(super) fn observe(object: usize) {
    if let Some(observer) = state::with(|runtime| runtime.callbacks.observer)
        && allocation_callbacks::is_linked()
    {
        call_observer(observer, object);
    }
}

/// No collection runs meanwhile: the object is in no root yet, and must still need no barrier.
#[inline(never)]
fn call_observer(observer: Observer, object: usize) {
    if begin_observing(object) {
        let (object, size, weight) = state::with(|runtime| runtime.callbacks.sample);
        block_cancel();
        disable_preemption();
        observer(object as *mut u8, size, weight);
        Active::leave_region();
        unblock_cancel();
        state::with(|runtime| {
            runtime.callbacks.in_observer = false;
            or_fatal(runtime.heap.as_is().enable());
        });
    }
}

#[never_suspends]
fn begin_observing(object: usize) -> bool {
    state::with(|runtime| {
        let taken =
            runtime.heap.as_is().allocator.take_sample().filter(|_| !runtime.callbacks.in_observer);
        let Some(sample) = tools::sample(runtime, taken) else { return false };
        let (heap, callbacks) = (runtime.heap.as_is(), &mut runtime.callbacks);
        callbacks.in_observer = true;
        callbacks.sample = (object, sample.size, sample.weight);
        heap.disable();
        true
    })
}
