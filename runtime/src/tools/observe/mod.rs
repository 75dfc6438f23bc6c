//! What the runtime tells of itself: `tracegc` on standard error, and the
//! [log](cowrt_abi::observe) that a host can ask for.
//!
//! Observing must not change a run. So nothing here takes memory from the heap, spends a poll,
//! unwinds a goroutine or starts a collection, its state is not scanned,
//! and every host call goes past a recorder. The host makes the formats.

pub mod allocations;
pub mod control;
pub mod cpu;
pub mod snapshot;
pub mod timeline;
mod tracegc;

use super::with_observing;
use crate::platform::intrinsics::HAS_PASS;
use crate::platform::{fatal, log};
use crate::state::{Cause, Heap};
use control::Logged;
use cowrt_abi::part;
use cowrt_sched::{Frames, Scheduler};

pub struct State {
    tracegc: tracegc::Tracing,
    /// The heap's counts of collections when the pause began.
    collections: (u64, u64),
    logged: Logged,
}

impl State {
    pub const OFF: Self =
        Self { tracegc: tracegc::Tracing::OFF, collections: (0, 0), logged: Logged::NOTHING };
}

#[inline(always)]
fn with_logged<T>(work: impl FnOnce(&mut Logged) -> T) -> T {
    with_observing(|state| work(&mut state.logged))
}

/// Whether the host has asked for what `wanted` tests. Without the pass no host can ask.
#[inline(always)]
fn logs(wanted: impl FnOnce(&mut Logged) -> bool) -> bool {
    HAS_PASS && with_logged(wanted) && part::observing::is_linked()
}

/// Sends the saved frames of the running goroutine, if there is one.
#[inline(never)]
fn send_stack(scheduler: &Scheduler) {
    if scheduler.current().is_some() {
        log::send_saved_frames(scheduler.running().stack(Frames::NONE));
    }
}

/// Acts on the setting `tracegc`.
#[inline(always)]
pub fn start_tracegc() {
    if !part::observing::is_linked() {
        fatal("tracegc needs a module that was linked without --no-observe");
    }
    with_observing(|state| state.tracegc.start());
}

/// Whether the next full collection is to look for memory that false pointers keep.
#[inline(always)]
pub fn wants_retention(heap: &Heap) -> bool {
    with_observing(|state| state.tracegc.is_on && state.tracegc.has_doubled(heap))
}

#[inline(always)]
fn watches_pauses() -> bool {
    with_observing(|state| state.tracegc.is_on || state.logged.times)
        && part::observing::is_linked()
}

#[inline(always)]
pub fn begin_pause(heap: &Heap, cause: Cause) {
    if watches_pauses() {
        with_observing(|state| {
            state.collections = heap.collections();
            timeline::begin_pause(&mut state.logged, heap, cause);
            state.tracegc.begin_pause(heap, cause);
        });
    }
}

#[inline(always)]
pub fn end_pause(heap: &Heap, cause: Cause) {
    if watches_pauses() {
        with_observing(|state| {
            let (full, minor) = heap.collections();
            let ended = [minor - state.collections.1, full - state.collections.0];
            state.tracegc.end_pause(heap, cause, ended);
            timeline::end_pause(&mut state.logged, heap, ended);
        });
    }
}
