//! Imports that park their caller.
//!
//! The pass puts a loop around each import of the host's: it notes the call in the port, makes it,
//! and if the host has parked the goroutine meanwhile, calls [`await_import`] and goes round.

use crate::goroutines::goroutine::current;
use crate::platform::{intrinsics, port};
use crate::state::{self, unblock_cancel};
use cowrt_abi::host::caller;
use cowrt_sched::Id;

pub(super) extern "C" fn park() -> u64 {
    if !caller::is_calling(port::with(|port| port.caller)) || current().is_none() {
        return 0;
    }
    port::with(|port| port.caller = caller::PARKED);
    state::with(|runtime| runtime.scheduler.wait_for_import()).0
}

pub(super) extern "C" fn wake(goroutine: u64) {
    state::with(|runtime| runtime.scheduler.end_import(Id(goroutine)));
}

pub extern "C" fn await_import() {
    port::with(|port| port.caller = caller::NONE);
    intrinsics::suspend();
    unblock_cancel();
    let own = current().map_or(0, |id| id.0);
    port::with(|port| (port.resuming, port.goroutine) = (1, own));
}
