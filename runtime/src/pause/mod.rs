//! What happens in a pause of the collector, and when one is due.

pub mod goroutines;
mod retention;

use crate::platform::Line;
use crate::state::{Cause, Heap, Runtime};
use crate::{roots, tools};
use cowrt_abi::part;
use cowrt_gc::{Fault, Roots, STEP_WORK, Tracer};

/// Says whether there is work that fits before `deadline`, and sets its budget.
#[inline(never)]
pub fn plan_idle_pause(runtime: &mut Runtime, deadline: u64) -> bool {
    const STEP_NANOSECONDS: u64 = 200_000;
    // The clock is read only if there is work.
    if !(part::collector::is_linked() && runtime.heap.as_is().wants_idle_work(u64::MAX))
        || runtime.nested.is_under_way()
    {
        return false;
    }
    let Some(now) = tools::idle_clock() else { return false };
    let steps = deadline.saturating_sub(now) / STEP_NANOSECONDS;
    let steps = if runtime.heap.barriers { steps.min(1) } else { steps };
    runtime.idle_budget = steps.saturating_mul(STEP_WORK);
    runtime.heap.as_is().wants_idle_work(runtime.idle_budget)
}

/// Counts a slow path, and says whether it is to collect.
#[inline]
pub fn due_at_slow_path(runtime: &mut Runtime) -> Option<Cause> {
    if runtime.settings.gc_stress != 0 && part::collector::is_linked() {
        runtime.slow_paths += 1;
        if runtime.slow_paths == runtime.settings.gc_stress {
            runtime.slow_paths = 0;
            return Some(Cause::Stress);
        }
    }
    runtime.heap.as_is().wants_collection().then_some(Cause::MemoryPressure)
}

/// Reports static data, and what root callbacks do.
#[inline(always)]
pub fn trace_data(tracer: &mut impl Tracer) {
    roots::callbacks::trace(tracer);
    roots::trace_statics(tracer, tools::extent());
}

/// Does the work of one pause. With `verify`, it checks that work with a second, slow trace.
#[inline(never)]
pub fn run(heap: &mut Heap, roots: &mut impl Roots, cause: Cause, verify: bool, idle_budget: u64) {
    if part::observing::is_linked() && (cause == Cause::OutOfMemory || tools::wants_retention(heap))
    {
        heap.want_audit();
    }
    tools::in_pause(heap, cause, |heap| {
        let verifies = verify || cause == Cause::Verification;
        let mut checked = Ok(());
        match (cause.is_whole(), verifies) {
            _ if cause == Cause::Idle => checked = heap.idle_work(roots, idle_budget, verifies),
            (true, true) => checked = heap.verify(roots),
            (true, false) => heap.collect(roots),
            (false, true) => checked = heap.work_verified(roots).map(drop),
            (false, false) => _ = heap.work(roots),
        }
        checked.unwrap_or_else(|fault| report(fault));
    });
    if part::observing::is_linked()
        && let Some(found) = heap.take_audit()
    {
        retention::explain(found, cause == Cause::OutOfMemory);
    }
}

#[cold]
fn report(fault: Fault) -> ! {
    let mut line = Line::fatal("heap verification failed at ");
    line.address(fault.address.0).text(": ").text(fault.message);
    if let Some(holder) = fault.holder {
        line.text("; the object ").address(holder.object.0).text(" points at it from offset ");
        line.number(holder.offset as u64);
    }
    line.exit()
}
