//! The task that receives the events of all operations, holds the timer, and runs goroutines for as long as any can run.

use super::{operations, wakeup};
use crate::platform::Clock;
use crate::platform::builtins::{self, RETURNED, event, operand, tag};
use crate::state::tasks::Stage;
use crate::state::{self, Runtime};
use cowrt_sched::Host;

/// Takes an event of the leader's set.
#[inline(never)]
pub(super) fn receive(runtime: &mut Runtime, kind: u32, waitable: u32, code: u32) {
    let leader = &mut runtime.tasks.leader;
    if waitable == leader.timer {
        if code >= RETURNED {
            builtins::drop_subtask(core::mem::take(&mut leader.timer));
        }
    } else if !leader.wakeup.consume(waitable) {
        operations::deliver(runtime, kind, waitable, code);
    }
}

/// Takes the events that are ready. The host delivers none to a task that yields.
pub(super) fn drain(runtime: &mut Runtime) {
    let mut payload = [0; 2];
    while runtime.tasks.operations != 0 {
        let kind = builtins::poll(runtime.tasks.leader.wakeup.set(), &mut payload);
        if kind == event::NONE {
            return;
        }
        receive(runtime, kind, payload[0], payload[1]);
    }
}

/// Holds up the instance until there is an event, and takes that.
pub(super) fn block() {
    let (set, mut payload) = (state::with_inline(|it| it.tasks.leader.wakeup.set()), [0; 2]);
    let kind = builtins::wait(set, &mut payload);
    state::with_inline(|runtime| receive(runtime, kind, payload[0], payload[1]));
}

/// The first timer's deadline, if the host's timer would come later than that.
fn unmet_deadline(Runtime { scheduler, tasks, .. }: &Runtime) -> Option<u64> {
    scheduler.first_timer().filter(|&due| tasks.leader.timer == 0 || due < tasks.leader.deadline)
}

/// Sees to it that an event comes when the first timer is due. Returns false if that is now.
pub(super) fn set_timer() -> bool {
    let Some(due) = state::with_inline(|runtime| unmet_deadline(runtime)) else { return true };
    stop_timer();
    let status = builtins::wait_for(due.saturating_sub(Clock.now()));
    let waits = tag(status) < RETURNED;
    if waits {
        state::with_inline(|Runtime { tasks, .. }| {
            (tasks.leader.timer, tasks.leader.deadline) = (operand(status), due);
            builtins::join(operand(status), tasks.leader.wakeup.set());
        });
    }
    waits
}

pub(super) fn stop_timer() {
    let timer = state::with_inline(|runtime| core::mem::take(&mut runtime.tasks.leader.timer));
    if timer != 0 {
        builtins::join(timer, 0);
        builtins::cancel_subtask(timer);
        builtins::drop_subtask(timer);
    }
}

/// Whether no goroutine can run before the next call.
pub(super) fn is_idle(Runtime { scheduler, tasks, .. }: &Runtime) -> bool {
    scheduler.run_queue().is_empty() && scheduler.first_timer().is_none() && tasks.operations == 0
}

/// Wakes the leader if another task, or a call of an export that is not async, has changed what it should do.
pub(super) fn inform(runtime: &mut Runtime) {
    let (leader, can_run) = (runtime.tasks.leader.task, !runtime.scheduler.run_queue().is_empty());
    // Wasmtime may have chosen to wake it for an event that is now gone, and fails if it then finds none.
    let has_lost_event = core::mem::take(&mut runtime.tasks.leader.has_lost_event);
    if leader == 0 || runtime.tasks.leader.yields {
        return;
    }
    let may_exit = is_idle(runtime) && runtime.tasks.all[leader].stage == Stage::Resolved;
    if can_run || has_lost_event || may_exit || unmet_deadline(runtime).is_some() {
        // The event that is gone may be an earlier notification, which ended the read.
        runtime.tasks.leader.wakeup.wait();
        wakeup::notify(&mut runtime.tasks, leader);
    }
}
