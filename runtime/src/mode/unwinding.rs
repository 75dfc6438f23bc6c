//! With the pass, a goroutine unwinds to the driver, which collects or switches.
#![allow(unsafe_code)]

use super::{Mode, NO_REGION};
use crate::platform::intrinsics::{self, suspend};
use crate::platform::{Clock, fatal, image};
use crate::state::{self, Cause, Request, Runtime};
use cowrt_abi::poll::MAX_POLLS;
use cowrt_attributes::never_suspends;

pub struct Unwinding;

impl Mode for Unwinding {
    fn start(runtime: &mut Runtime) {
        runtime.scheduler.set_max_stack_bytes(runtime.settings.max_stack_bytes);
        runtime.scheduler.seed(runtime.settings.seed);
        let bytes =
            image::unwind_bytes().unwrap_or_else(|| fatal("the module has not been instrumented"));
        let buffer =
            runtime.heap.ready().lasting_buffer(bytes).unwrap_or_else(|| fatal("out of memory"));
        runtime.driver.unwind_buffer = buffer.as_ptr();
        // SAFETY: the block is zero and never released, and no goroutine has run yet.
        unsafe { intrinsics::start(buffer.as_ptr() as usize, runtime.budget.start(MAX_POLLS)) };
    }

    #[inline(always)]
    fn collect(cause: Cause) {
        state::with(|runtime| runtime.driver.collection = Some(cause));
        suspend();
    }

    /// Yields for a bounded number of turns. A turn takes no memory and reads no clock of its own.
    fn await_finalizers() -> bool {
        const TURNS: u32 = 1024;
        #[never_suspends]
        fn is_worth_waiting() -> bool {
            state::with(|Runtime { scheduler, finalizers, .. }| {
                scheduler.running().is_preemptible()
                    && scheduler.registry().contains(finalizers.goroutine)
                    && scheduler.current() != Some(finalizers.goroutine)
            })
        }
        if cfg!(feature = "owners") {
            return finalize_in_place();
        }
        let steps = || state::with(|runtime| runtime.finalizers.steps);
        let before = steps();
        for _ in 0..TURNS {
            if !is_worth_waiting() {
                break;
            }
            yield_now();
        }
        steps() != before
    }

    #[inline]
    fn disable_preemption() {
        state::with(|runtime| runtime.scheduler.running().disable_preemption());
    }

    #[inline]
    fn enable_preemption() {
        let yields = state::with(|runtime| runtime.scheduler.enable_preemption());
        if yields.unwrap_or_else(|_| fatal(NO_REGION)) {
            suspend();
        }
    }

    fn leave_region() {
        state::with(|runtime| runtime.scheduler.running().leave_region());
    }
}

/// Has the running goroutine call the finalizers that are due, unless it is in one, and says whether there were any. Safe
/// Rust does not expect other goroutines to run where it allocates.
///
/// The driver makes the calls, on top of the saved frames. To the pass, a call from here would make all code that
/// allocates recursive.
#[inline(never)]
pub fn finalize_in_place() -> bool {
    let are_due = state::with(|Runtime { heap, scheduler, finalizers, driver, .. }| {
        let own = scheduler.current();
        let are_due = heap.as_is().weak().has_due_finalizer(false)
            && !heap.as_is().is_disabled()
            && ![None, Some(finalizers.caller), finalizers.attendant].contains(&own);
        driver.request = are_due.then_some(Request::Finalize);
        are_due
    });
    if are_due {
        suspend();
    }
    are_due
}

/// Lets other goroutines run.
#[inline]
pub fn yield_now() {
    #[never_suspends]
    fn yields() -> bool {
        state::with(|runtime| runtime.scheduler.yield_now(&mut Clock))
    }
    if yields() {
        suspend();
    }
}
