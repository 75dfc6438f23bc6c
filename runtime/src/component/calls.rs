//! The host's calls of exports and callbacks, each of which becomes calls of the host protocol.

use super::{cancel, leader, operations, wakeup};
use crate::goroutines::report;
use crate::platform::builtins::{self, code, event};
use crate::platform::{Clock, fatal, port};
use crate::protocol;
use crate::state::tasks::{Stage, Task};
use crate::state::{self, Runtime};
use cowrt_abi::component::AGAIN;
use cowrt_abi::host::{self, mode};
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Host, Id};

/// A new call waits this long for goroutines that compute. To yield to the host takes a few microseconds.
const SLICE_NANOSECONDS: u64 = 250_000;

/// An export that may not wait for events looks for them this often.
const POLL_NANOSECONDS: u64 = 1_000_000;

pub(super) extern "C" fn start(export: u32) -> u32 {
    let Some(outcome) = begin(export) else { return AGAIN };
    let number = state::with_inline(|runtime| {
        let number = runtime.tasks.current;
        if matches!(outcome, host::state::RETURNED | host::state::ENDED) {
            note_end(runtime, runtime.tasks.all[number].call);
        }
        number
    });
    let code = serve(number);
    if code != code::EXIT {
        builtins::set_context(number);
    }
    code
}

#[never_suspends]
pub(super) extern "C" fn enter() {
    state::with_inline(|Runtime { heap, scheduler, tasks, .. }| {
        let (number, call) = (tasks.all.add(heap), scheduler.current().unwrap_or_default());
        tasks.all[number] = Task { call, wakeup: tasks.all[number].wakeup, ..Task::default() };
        tasks.current = number;
        let local = tasks.local(heap, call);
        (local.task, local.takes_events) = (number, cfg!(feature = "owners"));
    });
}

pub(super) extern "C" fn resume(kind: u32, waitable: u32, code: u32) -> u32 {
    let number = builtins::context();
    state::with_inline(|runtime| {
        runtime.tasks.current = number;
        if kind == event::CANCEL {
            cancel::request(runtime, number);
        } else if kind != event::NONE && !runtime.tasks.all[number].wakeup.consume(waitable) {
            leader::receive(runtime, kind, waitable, code);
        }
        if runtime.tasks.leader.task == number {
            leader::drain(runtime);
        }
    });
    serve(number)
}

/// An export that is not async keeps the host until it has returned.
pub(super) extern "C" fn call(export: u32) -> bool {
    if state::with_inline(|runtime| runtime.scheduler.current().is_some()) {
        return protocol::run_export(export);
    }
    let outer = state::with_inline(|Runtime { tasks, .. }| {
        tasks.sync_call = Some(Id(0));
        core::mem::take(&mut tasks.current)
    });
    let outcome = begin(export);
    if let Some(mut outcome) = outcome {
        let own = Id(port::with(|port| port.goroutine));
        state::with_inline(|runtime| runtime.tasks.sync_call = Some(own));
        while outcome != host::state::RETURNED {
            if outcome == host::state::ENDED {
                fatal("a call of an export that is not async has ended without a result");
            }
            wait_in_place(own);
            outcome = run_slice(own).unwrap_or(outcome);
        }
    }
    state::with_inline(|runtime| {
        runtime.tasks.current = outer;
        operations::allow_cancelling(runtime);
        leader::inform(runtime);
    });
    outcome.is_some()
}

/// Runs an export as a new goroutine, and gives its state. Gives none if other code had to run first.
fn begin(export: u32) -> Option<u32> {
    protocol::attach();
    port::with(|port| (port.mode, port.slice_nanoseconds) = (mode::SYNC, SLICE_NANOSECONDS));
    protocol::run_export(export).then_some(())?;
    let outcome = port::with(|port| core::mem::replace(&mut port.state, host::state::RETURNED));
    if outcome == host::state::BUSY {
        run_slice(Id(0));
        return None;
    }
    Some(outcome)
}

/// Runs goroutines for a time slice. If the call `awaited` ends, it stops at once, and says how.
#[inline(never)]
fn run_slice(awaited: Id) -> Option<u32> {
    let can_run = state::with_inline(|runtime| {
        cancel::retry(runtime);
        !runtime.scheduler.run_queue().is_empty() || runtime.scheduler.first_timer().is_some()
    });
    can_run.then_some(())?;
    let (end, mut left) = (Clock.now() + SLICE_NANOSECONDS, SLICE_NANOSECONDS);
    while left != 0
        && let outcome @ (host::state::RETURNED | host::state::ENDED) = protocol::run(left)
    {
        let ended = Id(port::with(|port| port.goroutine));
        if ended == awaited {
            return Some(outcome);
        }
        state::with_inline(|runtime| note_end(runtime, ended));
        left = end.saturating_sub(Clock.now());
    }
    state::with_inline(cancel::retry);
    None
}

fn note_end(Runtime { heap, tasks, .. }: &mut Runtime, call: Id) {
    let number = core::mem::take(tasks.local(heap, call)).task;
    if number != 0 {
        tasks.all[number].stage = Stage::Abandoned;
        wakeup::notify(tasks, number);
    }
}

/// Waits until a goroutine can run. Only an export whose type is async may wait for an event, and a module does not say which
/// those are. So it waits for one only if `call` has an operation itself, or if nothing else could wake a goroutine.
fn wait_in_place(call: Id) {
    let (can_run, timer, has_operations, may_block) = state::with_inline(|runtime| {
        leader::drain(runtime);
        if runtime.scheduler.run_queue().is_empty() && runtime.scheduler.first_timer().is_none() {
            operations::allow_cancelling(runtime);
        }
        let Runtime { scheduler, tasks, .. } = runtime;
        tasks.leader.has_lost_event = true;
        let can_run = !scheduler.run_queue().is_empty();
        let may_block = !can_run && tasks.leader.task == 0 && tasks.has_operation(call);
        (can_run, scheduler.first_timer(), tasks.operations != 0, may_block)
    });
    match timer {
        _ if can_run => {}
        Some(due) if !may_block => {
            let longest = if has_operations { POLL_NANOSECONDS } else { u64::MAX };
            Clock.wait(due.saturating_sub(Clock.now()).min(longest));
        }
        None if !has_operations => state::with_inline(|it| report::deadlock(&it.scheduler)),
        _ if leader::set_timer() => {
            leader::block();
            leader::stop_timer();
        }
        _ => {}
    }
}

/// Does what the current task can, and gives its callback code.
#[inline(never)]
fn serve(number: u32) -> u32 {
    let runs = state::with_inline(|Runtime { scheduler, tasks, calls, .. }| {
        let Task { call, stage, is_cancelled, .. } = tasks.all[number];
        if tasks.leader.task == 0 {
            tasks.leader.task = number;
        }
        // A goroutine that is held must stay at the head of the queue.
        if stage == Stage::Resolving && !calls.is_held() {
            scheduler.end_import_first(call);
        }
        let is_urgent = stage == Stage::Resolving || is_cancelled;
        is_urgent || tasks.leader.task == number || !tasks.leader.yields
    });
    if runs {
        run_slice(Id(0));
    }
    let leads = state::with_inline(|Runtime { tasks, calls, .. }| {
        let task = &mut tasks.all[number];
        if task.stage == Stage::Abandoned {
            if !task.is_cancelled {
                fatal("a call of an async export has ended without a result");
            }
            builtins::cancel_task();
            task.stage = Stage::Resolved;
        }
        match (core::mem::replace(&mut tasks.refuses_calls, calls.is_held()), calls.is_held()) {
            (false, true) => builtins::refuse_calls(),
            (true, false) => builtins::admit_calls(),
            _ => {}
        }
        tasks.leader.task == number
    });
    let code = if leads { lead(number) } else { state::with_inline(|it| follow(it, number)) };
    state::with_inline(|Runtime { heap, tasks, .. }| {
        tasks.current = 0;
        if code == code::EXIT {
            tasks.all[number].wakeup.cancel();
            tasks.all.remove(heap, number);
        }
    });
    code
}

fn lead(number: u32) -> u32 {
    let (can_run, exits) = state::with_inline(|runtime| {
        let stage = runtime.tasks.all[number].stage;
        let can_run = stage == Stage::Resolving || !runtime.scheduler.run_queue().is_empty();
        let is_idle = leader::is_idle(runtime);
        if part::only_task::is_linked() && is_idle && stage == Stage::Working {
            report::deadlock(&runtime.scheduler);
        }
        (can_run, is_idle && stage == Stage::Resolved)
    });
    if exits {
        leader::stop_timer();
    }
    let yields = can_run || !leader::set_timer();
    state::with_inline(|Runtime { tasks, .. }| {
        (tasks.leader.yields, tasks.leader.has_lost_event) = (yields, false);
        if exits {
            tasks.leader.task = 0;
            tasks.leader.wakeup.cancel();
            code::EXIT
        } else if yields {
            code::YIELD
        } else {
            tasks.leader.wakeup.wait()
        }
    })
}

fn follow(runtime: &mut Runtime, number: u32) -> u32 {
    leader::inform(runtime);
    let task = &mut runtime.tasks.all[number];
    match task.stage {
        Stage::Resolving => code::YIELD,
        Stage::Resolved if task.operations == 0 => code::EXIT,
        _ => task.wakeup.wait(),
    }
}
