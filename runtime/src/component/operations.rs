//! The calls, reads and writes that the program has begun, and that the host has yet to finish.

use super::{sets, wakeup};
use crate::platform::builtins::{self, RETURNED, event, operand, tag};
use crate::state::tasks::{Stage, Waitable, push};
use crate::state::{self, Runtime};
use cowrt_abi::component::{BLOCKED, MOST_ARGUMENTS};
use cowrt_attributes::never_suspends;

#[never_suspends]
pub(super) extern "C" fn began_call(status: u32, a: usize, b: usize, c: usize, d: usize, e: usize) {
    if tag(status) < RETURNED {
        state::with_inline(|runtime| begin(runtime, operand(status), [a, b, c, d, e], true));
    }
}

#[never_suspends]
pub(super) extern "C" fn began_copy(status: u32, end: u32, buffer: usize, is_read: bool) {
    if status == BLOCKED {
        state::with_inline(|runtime| begin(runtime, end, [buffer, 0, 0, 0, 0], is_read));
    }
}

/// An operation that `has_results` needs its task, in which the host will allocate for them.
#[inline(never)]
fn begin(
    Runtime { heap, scheduler, tasks, .. }: &mut Runtime,
    waitable: u32,
    arguments: [usize; MOST_ARGUMENTS],
    has_results: bool,
) {
    let (task, starter) = (if has_results { tasks.current } else { 0 }, scheduler.current());
    let record = tasks.waitables.reach(heap, waitable);
    *record = Waitable {
        is_busy: true,
        arguments,
        task,
        starter: starter.unwrap_or_default(),
        ..*record
    };
    // The host may use its stack.
    scheduler.running().block_cancel();
    tasks.operations += 1;
    if task != 0 {
        tasks.all[task].operations += 1;
    }
    builtins::join(waitable, tasks.leader.wakeup.set());
}

#[inline(never)]
fn end(Runtime { scheduler, tasks, .. }: &mut Runtime, waitable: u32) {
    let record = &mut tasks.waitables[waitable];
    record.is_busy = false;
    scheduler.unblock_cancel(record.starter);
    scheduler.end_import(core::mem::take(&mut record.waiter));
    let number = record.task;
    tasks.operations -= 1;
    builtins::join(waitable, 0);
    if number != 0 {
        let task = &mut tasks.all[number];
        task.operations -= 1;
        if task.operations == 0 && task.stage == Stage::Resolved {
            wakeup::notify(tasks, number);
        }
    }
}

/// Takes the host's event for an operation.
pub(super) fn deliver(runtime: &mut Runtime, kind: u32, waitable: u32, code: u32) {
    if kind != event::SUBTASK || code >= RETURNED {
        end(runtime, waitable);
    }
    sets::put(runtime, kind, waitable, code);
}

/// To cancel an operation counts as blocking. So another goroutine must not do that during a call that may not block.
#[never_suspends]
pub(super) fn wait_to_cancel(waitable: u32) -> bool {
    state::with_inline(|Runtime { heap, scheduler, tasks, calls, .. }| {
        let is_other = |own| tasks.sync_call.is_some_and(|it| own != it && own != calls.exclusive);
        let waits = scheduler.current().is_some_and(is_other)
            && tasks.waitables.reach(heap, waitable).is_busy;
        if waits {
            push(&mut tasks.cancellers, heap, scheduler.wait_for_import());
        }
        waits
    })
}

pub(super) fn allow_cancelling(Runtime { scheduler, tasks, .. }: &mut Runtime) {
    tasks.sync_call = None;
    while let Some(goroutine) = tasks.cancellers.pop() {
        scheduler.end_import(goroutine);
    }
}

#[never_suspends]
pub(super) fn withdraw(waitable: u32) -> u32 {
    state::with_inline(|runtime| {
        let is_busy = runtime.tasks.waitables.reach(&mut runtime.heap, waitable).is_busy;
        let result = sets::take(&mut runtime.tasks, waitable);
        if is_busy {
            end(runtime, waitable);
            runtime.tasks.leader.has_lost_event = true;
        }
        result.filter(|_| !is_busy).unwrap_or(BLOCKED)
    })
}
