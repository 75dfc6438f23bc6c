//! Goroutines, polls and timers.

use super::intrinsics::{self, suspend};
use crate::guest::collection::Cause;
use crate::guest::platform::{Clock, image};
use crate::guest::state::{self, Runtime};
use crate::{Body, Id, fatal};
use core::num::NonZeroU64;
use cowrt_sched::{Start, deadline_after};

/// A safepoint, at which other goroutines may run.
#[inline(always)]
pub fn poll() {
    intrinsics::poll();
}

/// Starts a goroutine that calls `body(argument)`, and keeps `argument` alive until then.
#[inline]
pub fn go(body: Body, argument: *mut u8) {
    #[inline(never)]
    fn attempt(body: Body, argument: *mut u8) -> Option<()> {
        state::with(|Runtime { heap, mode, .. }| mode.scheduler.spawn(heap, start(body, argument)))
            .ok()
            .map(drop)
    }
    with_room(false, || attempt(body, argument));
}

/// Lets other goroutines run.
#[inline]
pub fn yield_now() {
    #[inline(never)]
    fn yields() -> bool {
        state::with(|runtime| runtime.mode.scheduler.yield_now(&mut Clock))
    }
    if yields() {
        suspend();
    }
}

/// Enters a region in which the running goroutine is not preempted. Regions nest.
#[inline]
pub fn disable_preemption() {
    state::with(|runtime| runtime.mode.scheduler.disable_preemption());
}

/// Leaves a region, and yields if the goroutine would have been preempted in it.
#[inline]
pub fn enable_preemption() {
    let yields = state::with(|runtime| runtime.mode.scheduler.enable_preemption());
    if yields.unwrap_or_else(|_| fatal(crate::guest::NO_REGION)) {
        suspend();
    }
}

/// Blocks for at least `nanoseconds`. A duration that is not positive only yields.
#[inline]
pub fn sleep(nanoseconds: i64) {
    #[inline(never)]
    fn blocks(nanoseconds: i64) -> Option<bool> {
        state::with(|Runtime { heap, mode, .. }| {
            mode.scheduler.sleep(heap, &mut Clock, nanoseconds)
        })
        .ok()
    }
    if with_room(true, || blocks(nanoseconds)) {
        suspend();
    }
}

/// The running goroutine. There is none in an export that cannot suspend.
#[inline]
pub fn current() -> Option<Id> {
    state::with(|runtime| runtime.mode.scheduler.current())
}

/// Blocks until [`unpark`], unless one came first.
#[inline]
pub fn park() {
    if state::with(|runtime| runtime.mode.scheduler.park()) {
        suspend();
    }
}

/// Wakes a goroutine, or makes its next [`park`] return at once. Does nothing if it has returned.
pub fn unpark(goroutine: Id) {
    state::with(|runtime| runtime.mode.scheduler.unpark(goroutine));
}

/// As [`go`], no sooner than `nanoseconds` from now.
#[inline]
pub fn start_timer(nanoseconds: i64, callback: Body, argument: *mut u8) -> Id {
    #[inline(never)]
    fn attempt(nanoseconds: i64, callback: Body, argument: *mut u8) -> Option<NonZeroU64> {
        let deadline = deadline_after(&mut Clock, nanoseconds);
        let timer = state::with(|Runtime { heap, mode, .. }| {
            mode.scheduler.start_timer(heap, deadline, start(callback, argument))
        });
        NonZeroU64::new(timer.ok()?.0)
    }
    Id(with_room(false, || attempt(nanoseconds, callback, argument)).get())
}

/// Returns false if the timer has fired or was stopped.
pub fn stop_timer(timer: Id) -> bool {
    state::with(|Runtime { heap, mode, .. }| mode.scheduler.stop_timer(heap, timer))
}

pub(super) fn start(body: Body, argument: *mut u8) -> Start {
    Start { body: body as usize, argument: argument as usize }
}

/// Repeats after a collection what found no memory. Published roots are complete only at a
/// `safepoint`; automatic ones are wherever a goroutine unwinds.
#[inline(always)]
pub(super) fn with_room<T>(safepoint: bool, attempt: impl Fn() -> Option<T>) -> T {
    if let Some(result) = attempt() {
        return result;
    }
    if safepoint || !image::roots_published() {
        super::collect(Cause::MemoryPressure);
    }
    attempt().unwrap_or_else(|| fatal("out of memory"))
}
