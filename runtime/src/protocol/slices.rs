//! Attaching, and running the goroutines for a slice.

use super::events;
use crate::driver::{drive, first_turn};
use crate::goroutines::{report, trace};
use crate::mode;
use crate::platform::{Clock, Line, fatal, image, linker, port};
use crate::state::{self, Runtime};
use crate::tools::{self, Topic};
use cowrt_abi::host::{self, NO_TIMER, PROTOCOL};
use cowrt_sched::{Frames, Host, Id};

/// A shorter slice, or wait for a timer, may have no room for a step of the collector's.
const LEAST_IDLE_NANOSECONDS: u64 = 1_000_000;

pub extern "C" fn attach() -> *const () {
    state::with(|Runtime { scheduler, .. }| {
        scheduler.hosting.attach();
        scheduler.hosting.stacks_are_unshared = cfg!(feature = "owners");
    });
    port::with(|port| port.protocol = PROTOCOL);
    port::ADDRESS
}

pub extern "C" fn run(nanoseconds: u64) -> u32 {
    let turn = state::with(|runtime| {
        mode::configure(runtime);
        let scheduler = &mut runtime.scheduler;
        if scheduler.current().is_some() || !scheduler.hosting.is_attached() {
            fatal("the host ran a slice inside a call, or before it had attached");
        }
        scheduler.begin_slice(nanoseconds);
        // With no timer to fire, the slice begins at its first slow path, which a brief one never takes.
        if scheduler.first_timer().is_some() {
            scheduler.check_clock(&mut Clock);
        }
        runtime.calls.root_chain = linker::root_chain();
        first_turn(runtime)
    });
    if let Some(turn) = turn {
        drive(turn);
    }
    state::with(|runtime| {
        if cfg!(feature = "owners") && core::mem::take(&mut runtime.calls.was_held) {
            runtime.calls.exclusive = Id(0);
        }
        linker::set_root_chain(core::mem::take(&mut runtime.calls.root_chain));
        runtime.calls.take_completion().unwrap_or_else(|| what_next(runtime, nanoseconds))
    })
}

/// What the guest needs of its host.
fn what_next(runtime: &mut Runtime, slice: u64) -> u32 {
    let scheduler = &runtime.scheduler;
    port::with(|port| port.goroutine = scheduler.hosting.last_to_run().0);
    if !scheduler.run_queue().is_empty() {
        return host::state::RUNNABLE;
    }
    let timer = scheduler.first_timer();
    let nanoseconds = timer.map_or(NO_TIMER, |due| due.saturating_sub(Clock.now()));
    port::with(|port| port.nanoseconds = nanoseconds);
    let has_time = slice.min(nanoseconds) >= LEAST_IDLE_NANOSECONDS;
    let wants_time = has_time && image::barriers() && {
        let wants = runtime.heap.barriers && runtime.heap.as_is().wants_idle_work(u64::MAX);
        tools::reveal_flag(Topic::WantsTime, wants)
    };
    let Runtime { scheduler, calls, .. } = runtime;
    if wants_time {
        host::state::RUNNABLE
    } else if scheduler.hosting.waits_for_imports() || events::has_receiver() {
        host::state::WAITING
    } else if timer.is_some() {
        host::state::ASLEEP
    } else if calls.main.0 != 0 {
        report::deadlock(scheduler)
    } else {
        host::state::IDLE
    }
}

pub(super) extern "C" fn backtrace() {
    let mut line = Line::for_host();
    state::with(|runtime| {
        let scheduler = &runtime.scheduler;
        if scheduler.current().is_some() {
            trace::print(&mut line, scheduler.running().stack(Frames::NONE));
        }
    });
    line.print();
}
