//! Polls, and what follows the end of a quantum.
//!
//! The compiler of a Rust guest assumes that nothing changes where it sees no call. So the polls that the pass puts there
//! are [quiet](cowrt_abi::frame::SWITCHES): the end of a quantum is only noted, and the program's next [`poll`] acts on
//! it. If none comes in time for the host, the goroutine is *held*: the host gets control, but nothing else of the guest's
//! runs, and nothing is collected, until that goroutine has gone on.
#![allow(unsafe_code)]

use crate::platform::{Clock, intrinsics};
use crate::state::{self, Runtime};
use crate::{pause, tools};
use cowrt_attributes::never_inlined;

/// A quantum has ended at a quiet poll.
static mut IS_OWED: bool = false;

/// A safepoint, at which other goroutines may run.
#[inline(always)]
pub fn poll() {
    #[never_inlined]
    fn pay() {
        let suspends = !state::is_marking()
            && state::with(|runtime| {
                // SAFETY: there is one thread, and no reference to the static.
                unsafe { IS_OWED = false };
                runtime.scheduler.current().is_some()
                    && !runtime.driver.is_panicking
                    && end_quantum(runtime)
            });
        if suspends {
            intrinsics::suspend();
        }
    }
    intrinsics::poll();
    // SAFETY: as above.
    if cfg!(feature = "owners") && unsafe { IS_OWED } {
        pay();
    }
}

/// Says whether the running goroutine must suspend, to collect or to let another run.
#[inline(always)]
pub fn end_quantum(runtime: &mut Runtime) -> bool {
    runtime.driver.collection = pause::due_at_slow_path(runtime);
    if cfg!(feature = "owners") && runtime.calls.was_held {
        // The host may have a call to make.
        runtime.scheduler.hosting.end_slice();
    }
    let yields = runtime.scheduler.slow_path(&mut Clock);
    tools::safepoint(runtime);
    yields || runtime.driver.collection.is_some()
}

/// As [`end_quantum`], at a quiet poll.
pub fn end_quantum_quietly(Runtime { heap, scheduler, calls, driver, .. }: &mut Runtime) -> bool {
    // SAFETY: there is one thread, and no reference to the static.
    unsafe { IS_OWED = true };
    calls.is_held =
        driver.request.is_none() && driver.collection.is_none() && scheduler.hold(&mut Clock);
    if calls.is_held {
        heap.as_is().disable();
    }
    calls.is_held
}
