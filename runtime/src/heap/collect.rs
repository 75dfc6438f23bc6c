//! The program's requests for a collection.

use crate::mode::{self, Active, Mode};
use crate::platform::Clock;
use crate::state::{self, Cause};
use crate::tools::{self, Topic};
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_gc::Stats;

/// Runs a full collection.
#[inline]
pub fn collect() {
    request(Cause::Requested);
}

/// Collects, then checks the heap with a second, slow trace. A fault is fatal.
#[inline]
pub fn verify_heap() {
    request(Cause::Verification);
}

#[inline(always)]
fn request(cause: Cause) {
    part::collector::link();
    state::with(tools::safepoint);
    Active::collect(cause);
}

/// Gives the collector about `nanoseconds`, and says whether it has a use for more.
pub fn idle(nanoseconds: i64) -> bool {
    #[never_suspends]
    fn wants_time() -> bool {
        let wants = state::with(|runtime| runtime.heap.as_is().wants_idle_work(u64::MAX));
        tools::reveal_flag(Topic::WantsTime, wants)
    }
    part::collector::link();
    mode::idle_until(cowrt_sched::deadline_after(&mut Clock, nanoseconds));
    wants_time()
}

/// The heap's statistics.
#[never_suspends]
pub fn stats() -> Stats {
    tools::reveal_statistics(state::with(|runtime| runtime.heap.ready().stats()))
}

/// How many collected objects have been allocated since the start.
pub fn allocated_objects() -> u64 {
    let count = state::with(|runtime| runtime.heap.ready().allocator.allocations());
    tools::reveal_number(tools::Topic::Statistics, count)
}
