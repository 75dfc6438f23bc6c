//! When a collection runs, and what is done around it.

use super::observe::Tools;
use super::platform::{Clock, Line, image};
use super::replay::{self, Topic};
use super::state::{self, Heap, Runtime};
use super::{Stats, mode};
use crate::settings::Settings;
use cowrt_abi::image::LEAN;
use cowrt_gc::{Fault, Roots, STEP_WORK};

/// Why a collection runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    AllocationLimit,
    /// Stacks, timers, `malloc` or external memory have grown, or the host has asked.
    MemoryPressure,
    /// A request has found no memory.
    LastResort,
    Idle,
    Stress,
    Requested,
    Verification,
}

impl Cause {
    /// Whether it takes a whole collection, whatever the heap would do next.
    pub fn is_whole(self) -> bool {
        matches!(self, Self::LastResort | Self::Requested | Self::Verification)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::AllocationLimit => "allocation limit",
            Self::MemoryPressure => "memory pressure",
            Self::LastResort => "last resort",
            Self::Idle => "idle",
            Self::Stress => "stress",
            Self::Requested => "requested",
            Self::Verification => "verification",
        }
    }
}

/// Runs a full collection.
#[inline]
pub fn collect() {
    mode::mark_collects();
    replay::safepoint();
    mode::collect(Cause::Requested);
}

/// Collects, then checks the heap with a second, slow trace. A fault is fatal.
#[inline]
pub fn verify_heap() {
    mode::mark_collects();
    replay::safepoint();
    mode::collect(Cause::Verification);
}

/// Gives the collector about `nanoseconds`, and says whether it has a use for more.
pub fn idle(nanoseconds: i64) -> bool {
    mode::mark_collects();
    idle_until(cowrt_sched::deadline_after(&mut Clock, nanoseconds));
    state::with(wants_time)
}

/// Whether the collector has a use for idle time, as the program and the host are to see that.
#[inline(never)]
pub fn wants_time(runtime: &mut Runtime) -> bool {
    let wants = runtime.heap.as_is().wants_idle_work(u64::MAX);
    replay::seen_flag(runtime, Topic::WantsTime, wants)
}

pub(super) fn idle_until(deadline: u64) {
    replay::safepoint();
    while state::with(|runtime| plan_idle_pause(runtime, deadline)) {
        mode::collect(Cause::Idle);
    }
}

/// Says whether there is work that fits before `deadline`, and sets its budget.
#[inline(never)]
pub fn plan_idle_pause(runtime: &mut Runtime, deadline: u64) -> bool {
    const STEP_NANOSECONDS: u64 = 200_000;
    // The clock is read only if there is work.
    if !runtime.heap.as_is().wants_idle_work(u64::MAX) {
        return false;
    }
    let Some(now) = replay::idle_clock(runtime) else { return false };
    let steps = deadline.saturating_sub(now) / STEP_NANOSECONDS;
    let steps = if runtime.heap.barriers { steps.min(1) } else { steps };
    runtime.idle_budget = steps.saturating_mul(STEP_WORK);
    runtime.heap.as_is().wants_idle_work(runtime.idle_budget)
}

/// Gives the heap its settings, before the first collected object.
#[inline(never)]
pub fn set_up(Runtime { heap, settings, .. }: &mut Runtime) {
    if LEAN {
        return heap.ready().set_stress(settings.gc_stress);
    }
    mode::only_if_collecting();
    heap.barriers = settings.barriers && image::barriers();
    if heap.barriers {
        super::heap::or_fatal(heap.ready().enable_barriers());
    }
    let heap = heap.ready();
    heap.set_stress(settings.gc_stress);
    heap.set_soft_limit(settings.soft_limit);
    heap.set_hard_limit(settings.hard_limit);
    heap.set_frugal(settings.frugal);
    #[cfg(feature = "api")]
    heap.avoid_page_starts();
}

/// The heap's statistics.
pub fn stats() -> Stats {
    state::with(replay::statistics)
}

/// Counts a slow path, and says whether it is to collect.
#[inline]
pub fn due_at_slow_path(runtime: &mut Runtime) -> Option<Cause> {
    if runtime.settings.gc_stress != 0 && image::collects() {
        runtime.slow_paths += 1;
        if runtime.slow_paths == runtime.settings.gc_stress {
            runtime.slow_paths = 0;
            return Some(Cause::Stress);
        }
    }
    runtime.heap.as_is().wants_collection().then_some(Cause::MemoryPressure)
}

/// Does the work of one pause, verifying and reporting as the settings say.
#[inline(never)]
pub fn run(
    heap: &mut Heap,
    roots: &mut impl Roots,
    settings: &Settings,
    tools: &mut Tools,
    idle_budget: u64,
    cause: Cause,
) {
    if LEAN {
        return heap.collect(roots);
    }
    #[cfg(feature = "api")]
    let roots = &mut crate::api::WithOwners(roots);
    if tools.watch_pauses() {
        tools.begin_pause(heap, cause);
    }
    let verifies = settings.verify || cause == Cause::Verification;
    let mut checked = Ok(());
    match (cause.is_whole(), verifies) {
        _ if cause == Cause::Idle => {
            checked = heap.idle_work_verified(roots, idle_budget, verifies)
        }
        (true, true) => checked = heap.verify(roots),
        (true, false) => heap.collect(roots),
        (false, true) => checked = heap.work_verified(roots).map(drop),
        (false, false) => _ = heap.work(roots),
    }
    checked.unwrap_or_else(|fault| report(fault));
    if tools.watch_pauses() {
        tools.end_pause(heap, cause);
    }
}

#[cold]
fn report(fault: Fault) -> ! {
    let mut line = Line::fatal("heap verification failed at ");
    line.address(fault.address).text(": ").text(fault.message);
    if let Some(holder) = fault.holder {
        line.text("; the object ").address(holder.object).text(" points at it from offset ");
        line.number(holder.offset as u64);
    }
    line.exit()
}
