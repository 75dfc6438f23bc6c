//! Attaching, and running the goroutines for a slice.

use super::events;
use crate::guest::pass::driver::{drive, first_turn};
use crate::guest::pass::{report, trace};
use crate::guest::platform::{Clock, Line, fatal, image, linker, port};
use crate::guest::replay::{self, Topic};
use crate::guest::state::{self, Runtime};
use cowrt_abi::host::{self, NO_TIMER, PROTOCOL};
use cowrt_abi::image::LEAN;
use cowrt_sched::{Frames, Host};

/// A shorter slice, or wait for a timer, may have no room for a step of the collector's.
const LEAST_IDLE_NANOSECONDS: u64 = 1_000_000;

pub(super) extern "C" fn attach() -> *const () {
    state::with(|runtime| runtime.mode.scheduler.attach());
    port::with(|port| port.protocol = PROTOCOL);
    port::ADDRESS
}

pub(super) extern "C" fn run(nanoseconds: u64) -> u32 {
    let turn = state::with(|runtime| {
        runtime.configure();
        let scheduler = &mut runtime.mode.scheduler;
        if scheduler.current().is_some() || !scheduler.is_attached() {
            fatal("the host ran a slice inside a call, or before it had attached");
        }
        scheduler.begin_slice(nanoseconds);
        scheduler.check_clock(&mut Clock);
        runtime.mode.calls.root_chain = linker::root_chain();
        first_turn(runtime)
    });
    if let Some(turn) = turn {
        drive(turn);
    }
    state::with(|runtime| {
        linker::set_root_chain(core::mem::take(&mut runtime.mode.calls.root_chain));
        runtime.mode.calls.take_news().unwrap_or_else(|| what_next(runtime, nanoseconds))
    })
}

/// What the guest needs of its host.
fn what_next(runtime: &mut Runtime, slice: u64) -> u32 {
    let scheduler = &runtime.mode.scheduler;
    port::with(|port| port.goroutine = scheduler.last_to_run().0);
    if scheduler.has_runnable() {
        return host::state::RUNNABLE;
    }
    let timer = scheduler.first_timer();
    let nanoseconds = timer.map_or(NO_TIMER, |due| due.saturating_sub(Clock.now()));
    port::with(|port| port.nanoseconds = nanoseconds);
    let has_time = slice.min(nanoseconds) >= LEAST_IDLE_NANOSECONDS;
    let wants_time = !LEAN && has_time && image::barriers() && {
        let wants = runtime.heap.barriers && runtime.heap.as_is().wants_idle_work(u64::MAX);
        replay::seen_flag(runtime, Topic::WantsTime, wants)
    };
    let Runtime { mode, .. } = runtime;
    let scheduler = &mode.scheduler;
    if wants_time {
        host::state::RUNNABLE
    } else if scheduler.waits_for_imports() || events::has_receiver() {
        host::state::WAITING
    } else if timer.is_some() {
        host::state::ASLEEP
    } else if mode.calls.main.0 != 0 {
        report::deadlock(scheduler)
    } else {
        host::state::IDLE
    }
}

pub(super) extern "C" fn backtrace() {
    let mut line = Line::for_host();
    state::with(|runtime| {
        let scheduler = &runtime.mode.scheduler;
        if scheduler.current().is_some() {
            trace::print(&mut line, scheduler.stack(Frames::NONE));
        }
    });
    line.print();
}
