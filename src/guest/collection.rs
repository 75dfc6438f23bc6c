//! When a collection runs, and what is done around it.

use super::platform::{Clock, Line, image};
use super::state::{self, Heap, Runtime};
use super::{Stats, mode};
use crate::settings::Settings;
use cowrt_gc::Roots;
use cowrt_sched::Host;

/// Why a collection runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cause {
    AllocationLimit,
    /// Stacks, timers or `malloc` ran short of memory.
    MemoryPressure,
    Stress,
    Requested,
    Verification,
}

impl Cause {
    fn name(self) -> &'static str {
        match self {
            Self::AllocationLimit => "allocation limit",
            Self::MemoryPressure => "memory pressure",
            Self::Stress => "stress",
            Self::Requested => "requested",
            Self::Verification => "verification",
        }
    }
}

/// Runs a full collection.
#[inline]
pub fn collect() {
    mode::collect(Cause::Requested);
}

/// Collects, then checks the heap with a second, slow trace. A fault is fatal.
#[inline]
pub fn verify_heap() {
    mode::collect(Cause::Verification);
}

/// The heap's statistics.
pub fn stats() -> Stats {
    state::with(|runtime| runtime.heap.ready().stats())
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

/// Collects now, verifying and reporting as the settings say.
#[inline(never)]
pub fn run(
    heap: &mut Heap,
    roots: &mut impl Roots,
    settings: &Settings,
    started_at: u64,
    cause: Cause,
) {
    let before = settings.trace_gc.then(|| (heap.stats(), Clock.now()));
    if !settings.verify && cause != Cause::Verification {
        heap.collect(roots);
    } else if let Err(fault) = heap.verify(roots) {
        let mut line = Line::fatal("heap verification failed at ");
        line.address(fault.address).text(": ").text(fault.message).exit();
    }
    if let Some((before, began)) = before {
        let (after, ended) = (heap.stats(), Clock.now());
        let mut line = Line::new("[1:0] ");
        line.number(began.saturating_sub(started_at) / MILLISECOND).text(" ms: Mark-sweep ");
        sizes(&mut line, &before).text(" -> ");
        sizes(&mut line, &after).text(" MB, ").tenths(ended.saturating_sub(began), MILLISECOND);
        line.text(" / 0.0 ms [").text(cause.name()).text("]").print();
    }
}

const MILLISECOND: u64 = 1_000_000;
const MEGABYTE: u64 = 1 << 20;

fn sizes<'a>(line: &'a mut Line, stats: &Stats) -> &'a mut Line {
    line.tenths(stats.used_bytes as u64, MEGABYTE).text(" (");
    line.tenths(stats.heap_bytes as u64, MEGABYTE).text(")")
}
