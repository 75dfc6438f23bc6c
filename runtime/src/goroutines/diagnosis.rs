//! The reports that a program can ask for.

use super::{report::list, request};
use crate::heap::{allocate::alloc_noscan, collect::collect};
use crate::platform::Line;
use crate::state::{self, Request, Runtime};
use crate::tools::{self, Topic};
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_sched::summaries;

/// Lists every goroutine on standard error, with what it waits for and its stack.
#[inline]
pub fn dump_goroutines() {
    request(Request::Dump);
}

/// Adds a heap snapshot to the log, if the host has asked for those. The program cannot tell.
#[inline]
pub fn heap_snapshot() {
    request(Request::Snapshot);
}

/// Collects, lists on standard error the goroutines that nothing can ever wake, and returns how
/// many they are.
#[inline]
pub fn report_leaks() -> usize {
    #[never_suspends]
    fn report() -> usize {
        state::with(|runtime| {
            let scheduler = &runtime.scheduler;
            let count = summaries(scheduler.registry()).filter(|each| each.leaked).count();
            if count != 0 {
                let mut line = Line::new("cowrt: leaked goroutines, which nothing can wake: ");
                list(line.number(count as u64), scheduler, true).print();
            }
            tools::reveal_number(Topic::Leaks, count as u64) as usize
        })
    }
    #[never_suspends]
    fn prepare(Runtime { heap, scheduler, driver, .. }: &mut Runtime) {
        // Without room, the search finds fewer.
        _ = heap.ready().weak().reserve(scheduler.awaited_count());
        driver.finds_leaks = true;
    }
    part::leaks::link();
    // A heap that has no object would not ask for the roots.
    alloc_noscan(1);
    state::with(prepare);
    collect();
    report()
}
