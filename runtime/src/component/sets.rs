//! The program's waitable sets. Each hands out the events that the leader has received for its waitables.

use crate::state::tasks::{Set, Tasks, push};
use crate::state::{self, Runtime};
use cowrt_abi::component::{KIND_SHIFT, WAITABLE_SHIFT};
use cowrt_attributes::never_suspends;
use cowrt_sched::Id;

#[never_suspends]
pub(super) extern "C" fn new() -> u32 {
    state::with_inline(|Runtime { heap, tasks, .. }| tasks.sets.add(heap))
}

#[never_suspends]
pub(super) extern "C" fn drop(set: u32) {
    state::with_inline(|runtime| {
        wake_waiters(runtime, set);
        runtime.tasks.sets[set] = Set::default();
        runtime.tasks.sets.remove(&mut runtime.heap, set);
    });
}

#[never_suspends]
pub(super) extern "C" fn join(waitable: u32, set: u32) {
    state::with_inline(|runtime| {
        let record = *runtime.tasks.waitables.reach(&mut runtime.heap, waitable);
        take(&mut runtime.tasks, waitable);
        runtime.tasks.waitables[waitable].set = set;
        if record.event != 0 {
            put(runtime, record.event, waitable, record.code);
        }
    });
}

#[never_suspends]
pub(super) extern "C" fn forget(waitable: u32) {
    state::with_inline(|Runtime { heap, tasks, .. }| {
        tasks.waitables.reach(heap, waitable);
        take(tasks, waitable);
        tasks.waitables[waitable].set = 0;
    });
}

/// Keeps an event for the program, in place of any earlier one of that waitable's.
pub(super) fn put(runtime: &mut Runtime, kind: u32, waitable: u32, code: u32) {
    let Tasks { waitables, sets, .. } = &mut runtime.tasks;
    let record = &mut waitables[waitable];
    let (set, was_listed) = (record.set, record.event != 0);
    (record.event, record.code) = (kind, code);
    if set != 0 && !was_listed {
        match core::mem::replace(&mut sets[set].last, waitable) {
            0 => sets[set].first = waitable,
            last => waitables[last].next = waitable,
        }
        wake_waiters(runtime, set);
    }
}

/// Removes a waitable's event, and gives its code.
#[inline(never)]
pub(super) fn take(Tasks { waitables, sets, .. }: &mut Tasks, waitable: u32) -> Option<u32> {
    let record = &mut waitables[waitable];
    (core::mem::take(&mut record.event) != 0).then_some(())?;
    let (set, code, next) = (record.set, record.code, core::mem::take(&mut record.next));
    if set != 0 {
        let (mut before, mut each) = (0, sets[set].first);
        while each != waitable && each != 0 {
            (before, each) = (each, waitables[each].next);
        }
        *(if before == 0 { &mut sets[set].first } else { &mut waitables[before].next }) = next;
        if next == 0 {
            sets[set].last = before;
        }
    }
    Some(code)
}

/// Removes a set's first event, and gives it [in one integer](WAITABLE_SHIFT), or 0.
pub(super) fn take_first(tasks: &mut Tasks, set: u32) -> u64 {
    let waitable = tasks.sets[set].first;
    if waitable == 0 {
        return 0;
    }
    let kind = tasks.waitables[waitable].event;
    let code = take(tasks, waitable).unwrap_or(0);
    u64::from(kind) << KIND_SHIFT | u64::from(waitable) << WAITABLE_SHIFT | u64::from(code)
}

/// Blocks the running goroutine until the set may have an event. It must suspend.
pub(super) fn block(Runtime { heap, scheduler, tasks, .. }: &mut Runtime, set: u32) {
    let own = scheduler.wait_for_import();
    let other = core::mem::replace(&mut tasks.sets[set].waiter, own);
    if other != Id(0) && other != own {
        push(&mut tasks.further_waiters, heap, (set, other));
    }
}

fn wake_waiters(Runtime { scheduler, tasks, .. }: &mut Runtime, set: u32) {
    scheduler.end_import(core::mem::take(&mut tasks.sets[set].waiter));
    for index in (0..tasks.further_waiters.len()).rev() {
        if let Some(&(_, waiter)) = tasks.further_waiters.get(index).filter(|it| it.0 == set) {
            scheduler.end_import(waiter);
            tasks.further_waiters.swap_remove(index);
        }
    }
}
