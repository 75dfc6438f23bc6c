//! The runtime of a module that goes through the pass.

mod abort;
mod alarm;
mod aside;
mod channel;
mod coroutine;
mod driver;
mod goroutine;
mod hooks;
mod hosted;
mod intrinsics;
#[cfg_attr(not(target_os = "wasi"), path = "no_io.rs")]
pub mod io;
mod report;
mod roots;
mod scope;
pub mod sync;
mod tearing;
mod trace;

pub use aside::Aside;
pub use driver::{State, read_context, start};
pub use hooks::HOOKS;
pub use report::describe_wait;
pub use roots::{root_policy, start_finalizing, trace_globals};
pub(super) use sync::{hold, let_go};

use super::collection::Cause;
use super::state;
use cowrt_abi::alloc::InlineKind;
use cowrt_abi::image::LEAN;

pub mod api {
    pub use super::abort::{exit, panic};
    pub use super::alarm::Alarm;
    pub use super::channel::*;
    pub use super::coroutine::*;
    pub use super::goroutine::*;
    pub use super::hosted::{Event, events, is_cancelled};
    pub use super::report::{dump_goroutines, heap_snapshot, report_leaks};
    pub use super::scope::*;
    pub use super::{io, sync};
    pub use cowrt_sched::Panic;
}

#[inline(always)]
pub fn mark_collects() {
    intrinsics::collects();
}

#[inline(always)]
pub fn mark_allocator(kind: InlineKind) {
    match kind {
        InlineKind::Scan => intrinsics::is_alloc(),
        InlineKind::NoScan => intrinsics::is_alloc_noscan(),
    }
}

#[inline(always)]
pub fn mark_struct_allocator() {
    intrinsics::is_alloc_struct();
}

#[inline(always)]
pub fn mark_padded() {
    intrinsics::pads();
}

#[inline(always)]
pub fn mark_orders() {
    intrinsics::orders();
}

/// The pass empties the caller, which is never inlined, in a module without collected objects.
#[inline(always)]
pub fn only_if_collecting() {
    intrinsics::only_if_collecting();
}

/// Has every switch go through the driver, where it is a tick.
pub fn count_every_switch(runtime: &mut state::Runtime) {
    runtime.mode.scheduler.forgo_hand_overs();
}

/// The same, in a module that was linked without observing.
#[inline(always)]
pub fn only_if_observing() {
    intrinsics::only_if_observing();
}

/// Sets the body of the goroutine that is started when finalizers are due.
pub fn set_finalizing(body: crate::Body) {
    state::with(|runtime| runtime.mode.finalizing = Some(body));
}

/// Gives way, for a bounded number of turns, until the finalizers that are due have run. Says
/// whether any has begun or ended meanwhile. A turn takes no memory and reads no clock of its own.
pub fn await_finalizers() -> bool {
    if LEAN {
        return false;
    }
    const TURNS: u32 = 1024;
    #[inline(never)]
    fn is_worth_waiting() -> bool {
        state::with(|state::Runtime { mode: State { scheduler, finalizer, .. }, .. }| {
            scheduler.is_preemptible()
                && scheduler.exists(*finalizer)
                && scheduler.current() != Some(*finalizer)
        })
    }
    let steps = || state::with(|runtime| runtime.callbacks.finalizer_steps);
    let before = steps();
    for _ in 0..TURNS {
        if !is_worth_waiting() {
            break;
        }
        goroutine::yield_now();
    }
    steps() != before
}

/// Leaves a no-preempt region without a switch.
pub fn leave_region() {
    state::with(|runtime| runtime.mode.scheduler.leave_region());
}

/// Unwinds, so that the collector sees every local. The driver collects and resumes the same
/// goroutine.
#[inline(always)]
pub fn collect(cause: Cause) {
    state::with(|runtime| runtime.mode.collection = Some(cause));
    intrinsics::suspend();
}
