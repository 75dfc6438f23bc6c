//! Imports that park their caller.
//!
//! The pass puts a loop around each import of the host's: it notes the call in the port, makes it,
//! and if the host has parked the goroutine meanwhile, calls [`await_import`] and goes round. If the
//! host has said that the import failed, that call panics instead.
#![allow(unsafe_code)]

use crate::goroutines::abort::{IMPORT_FAILED, prepare_to_raise};
use crate::goroutines::goroutine::current;
use crate::platform::{intrinsics, linker, port};
use crate::state::{self, Runtime, unblock_cancel};
use cowrt_abi::host::caller;
use cowrt_sched::Id;

pub(super) extern "C" fn park() -> u64 {
    if !caller::is_calling(port::with(|port| port.caller)) || current().is_none() {
        return 0;
    }
    port::with(|port| port.caller = caller::PARKED);
    state::with(|runtime| runtime.scheduler.wait_for_import()).0
}

pub(super) extern "C" fn fail() -> u64 {
    if !caller::is_calling(port::with(|port| port.caller)) || state::is_marking() {
        return 0;
    }
    state::with(|Runtime { scheduler, driver, .. }| {
        // SAFETY: a program keeps its chain valid across an import, which may suspend.
        driver.import_failed =
            unsafe { scheduler.running().may_have_deferred(linker::root_chain()) };
        let goroutine = scheduler.current().filter(|_| driver.import_failed);
        goroutine.inspect(|_| port::with(|port| port.caller = caller::PARKED)).map_or(0, |id| id.0)
    })
}

pub(super) extern "C" fn wake(goroutine: u64) {
    state::with(|runtime| runtime.scheduler.end_import(Id(goroutine)));
}

pub extern "C" fn await_import() {
    port::with(|port| port.caller = caller::NONE);
    if state::with(|runtime| core::mem::take(&mut runtime.driver.import_failed)) {
        prepare_to_raise(IMPORT_FAILED.text());
    }
    intrinsics::suspend();
    unblock_cancel();
    let own = current().map_or(0, |id| id.0);
    port::with(|port| (port.resuming, port.goroutine) = (1, own));
}
