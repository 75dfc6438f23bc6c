//! The program's callbacks from the slow path of allocation. They run in the goroutine that
//! allocates, with the state not lent out, and neither is entered again while it runs. So
//! that no other goroutine has to go without meanwhile, neither is preempted.

use super::control::with_heap;
use super::heap::or_fatal;
use super::{disable_preemption, enable_preemption, mode, replay, state};
use cowrt_abi::image::LEAN;

/// Says whether it has let go of something, so that another attempt is worthwhile.
pub type OutOfMemoryHandler = extern "C" fn() -> bool;

/// Is given an object, its size, and the bytes allocated since the last that it was given.
pub type Observer = extern "C" fn(*mut u8, usize, u64);

/// Part of the runtime's state.
pub struct Callbacks {
    handler: Option<OutOfMemoryHandler>,
    observer: Option<Observer>,
    handling: bool,
    pub observing: bool,
    /// The sample that the observer is about to be given.
    sample: (usize, usize, u64),
    /// Changes whenever a finalizer begins or ends.
    pub finalizer_steps: u32,
}

impl Callbacks {
    pub const NONE: Self = Self {
        handler: None,
        observer: None,
        handling: false,
        observing: false,
        sample: (0, 0, 0),
        finalizer_steps: 0,
    };

    /// Whether the program has an observer of its allocations.
    #[cfg(feature = "pass")]
    pub fn has_observer(&self) -> bool {
        self.observer.is_some()
    }
}

/// Sets what is called when a whole collection has not made room for a collected object.
pub fn on_out_of_memory(handler: Option<OutOfMemoryHandler>) {
    state::with(|runtime| runtime.callbacks.handler = handler);
}

/// Has `observer` told of one allocation in about every `period` bytes.
pub fn observe_allocations(period: usize, observer: Option<Observer>) {
    with_heap(|heap| heap.set_sample_period(observer.map_or(0, |_| period.max(1))));
    state::with(|runtime| runtime.callbacks.observer = observer);
}

#[inline(never)]
pub(super) fn make_room() -> bool {
    if LEAN {
        return false;
    }
    let Some(handler) = state::with(|runtime| {
        let callbacks = &mut runtime.callbacks;
        callbacks.handler.filter(|_| !core::mem::replace(&mut callbacks.handling, true))
    }) else {
        return false;
    };
    mode::hold();
    disable_preemption();
    let again = handler();
    state::with(|runtime| runtime.callbacks.handling = false);
    mode::let_go();
    enable_preemption();
    again
}

/// Makes the switch that a poll in the observer has put off, before there is a new object.
#[inline(always)]
pub(super) fn catch_up() {
    if LEAN {
        return;
    }
    if state::with(|runtime| runtime.callbacks.observer.is_some()) && replay::takes_slow_path() {
        disable_preemption();
        enable_preemption();
    }
}

/// Tells the observer of the object just allocated, if that is a sample.
#[inline(always)]
pub(super) fn observe(object: usize) {
    if LEAN {
        return;
    }
    if let Some(observer) = state::with(|runtime| runtime.callbacks.observer) {
        call_observer(observer, object);
    }
}

/// No collection runs meanwhile: the object is in no root yet, and must still need no barrier.
#[inline(never)]
fn call_observer(observer: Observer, object: usize) {
    if begin_observing(object) {
        let (object, size, weight) = state::with(|runtime| runtime.callbacks.sample);
        mode::hold();
        disable_preemption();
        observer(object as *mut u8, size, weight);
        mode::leave_region();
        mode::let_go();
        state::with(|runtime| {
            runtime.callbacks.observing = false;
            or_fatal(runtime.heap.as_is().enable());
        });
    }
}

#[inline(never)]
fn begin_observing(object: usize) -> bool {
    state::with(|runtime| {
        let taken = runtime.heap.as_is().take_sample().filter(|_| !runtime.callbacks.observing);
        let Some(sample) = replay::sample(runtime, object, taken) else { return false };
        let (heap, callbacks) = (runtime.heap.as_is(), &mut runtime.callbacks);
        callbacks.observing = true;
        callbacks.sample = (sample.object, sample.size, sample.weight);
        heap.disable();
        true
    })
}
