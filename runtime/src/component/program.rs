//! What the program's goroutines call. Each wait here goes round again if it was woken for another reason.

use super::{operations, sets, wakeup};
use crate::goroutines::abort::exit;
use crate::mode::unwinding::yield_now;
use crate::platform::builtins::{self, RETURNED, code, event, operand, tag};
use crate::platform::{fatal, intrinsics};
use crate::state::tasks::{Local, Stage};
use crate::state::{self, Runtime, unblock_cancel};
use cowrt_abi::component::{BLOCKED, KIND_SHIFT, LAST_HANDLE, NO_MORE_EVENTS, WAITABLE_SHIFT};
use cowrt_abi::part;
use cowrt_attributes::never_suspends;

/// Code outside any goroutine has a record too.
fn local(Runtime { heap, scheduler, tasks, .. }: &mut Runtime) -> &mut Local {
    tasks.local(heap, scheduler.current().unwrap_or_default())
}

#[never_suspends]
pub(super) extern "C" fn context() -> usize {
    state::with_inline(|runtime| local(runtime).context)
}

#[never_suspends]
pub(super) extern "C" fn set_context(value: usize) {
    state::with_inline(|runtime| local(runtime).context = value);
}

#[never_suspends]
pub(super) extern "C" fn swap_executor(executor: usize) -> usize {
    state::with_inline(|runtime| core::mem::replace(&mut local(runtime).executor, executor))
}

pub(super) extern "C" fn yield_thread() -> u32 {
    yield_now();
    0
}

/// Suspends a goroutine that waits for the host. Returns whether it must then stop its operation and end.
#[inline(always)]
fn suspend() -> bool {
    #[never_suspends]
    fn must_end() -> bool {
        state::with_inline(|runtime| core::mem::take(&mut local(runtime).must_end))
    }
    intrinsics::suspend();
    must_end() || {
        unblock_cancel();
        false
    }
}

pub(super) extern "C" fn resolve() {
    #[never_suspends]
    fn is_current() -> bool {
        state::with_inline(|runtime| {
            let number = local(runtime).task;
            if number == 0 {
                fatal(
                    "an async export's result must come once, and from the goroutine of its call",
                );
            }
            let Runtime { scheduler, tasks, .. } = runtime;
            if core::mem::replace(&mut tasks.all[number].stage, Stage::Resolving) == Stage::Working
            {
                scheduler.running().block_cancel();
            }
            if tasks.current != number {
                scheduler.wait_for_import();
                wakeup::notify(tasks, number);
                return false;
            }
            tasks.all[number].stage = Stage::Resolved;
            local(runtime).task = 0;
            true
        })
    }
    while !is_current() {
        suspend();
    }
}

pub(super) extern "C" fn withdraw(waitable: u32) -> u32 {
    while operations::wait_to_cancel(waitable) {
        if suspend() {
            unblock_cancel();
        }
    }
    operations::withdraw(waitable)
}

/// The event for a task's cancellation if that is due, and otherwise 0.
fn take_cancellation(runtime: &mut Runtime) -> u64 {
    if !core::mem::replace(&mut local(runtime).takes_events, true) {
        runtime.scheduler.running().block_cancel();
    }
    let local = local(runtime);
    let is_due = local.is_cancelled && local.task != 0 && !local.was_told;
    local.was_told |= is_due;
    if is_due { u64::from(event::CANCEL) << KIND_SHIFT } else { 0 }
}

#[inline(always)]
fn wait_on(set: u32, is_callback: bool) -> u64 {
    #[never_suspends]
    fn take_or_block(set: u32, is_callback: bool) -> u64 {
        state::with_inline(|runtime| {
            let mut event = if is_callback { take_cancellation(runtime) } else { 0 };
            if event == 0 {
                event = sets::take_first(&mut runtime.tasks, set);
            }
            if event == 0 {
                sets::block(runtime, set);
            }
            event
        })
    }
    loop {
        match take_or_block(set, is_callback) {
            0 if suspend() => exit(),
            0 => {}
            event => return event,
        }
    }
}

pub(super) extern "C" fn next_event(code: u32) -> u64 {
    match tag(code) {
        code::EXIT => NO_MORE_EVENTS,
        code::WAIT => wait_on(operand(code), true),
        code::YIELD => match state::with(take_cancellation) {
            0 => yield_thread().into(),
            event => event,
        },
        _ => fatal("an async export or its callback returned an unknown code"),
    }
}

#[inline(always)]
fn unpack(event: u64, payload: &mut [u32; 2]) -> u32 {
    *payload = [(event >> WAITABLE_SHIFT) as u32 & LAST_HANDLE, event as u32];
    (event >> KIND_SHIFT) as u32
}

pub(super) extern "C" fn wait(set: u32, payload: &mut [u32; 2]) -> u32 {
    unpack(wait_on(set, false), payload)
}

pub(super) extern "C" fn poll(set: u32, payload: &mut [u32; 2]) -> u32 {
    unpack(state::with(|runtime| sets::take_first(&mut runtime.tasks, set)), payload)
}

/// Waits for the operation on one waitable, and gives its code. If it `can_stop` that, it gives none when it must end.
#[inline(always)]
fn finish(waitable: u32, can_stop: bool) -> Option<u32> {
    #[never_suspends]
    fn take_or_block(waitable: u32, can_stop: bool) -> u32 {
        state::with_inline(|Runtime { heap, scheduler, tasks, .. }| {
            let record = tasks.waitables.reach(heap, waitable);
            if !record.is_busy {
                let code = sets::take(tasks, waitable);
                return code.unwrap_or_else(|| fatal("the awaited operation is not under way"));
            }
            // The wait takes over the operation's hold on this goroutine.
            record.waiter = scheduler.wait_for_import();
            if can_stop && record.starter == record.waiter {
                scheduler.unblock_cancel(core::mem::take(&mut record.starter));
            }
            BLOCKED
        })
    }
    loop {
        match take_or_block(waitable, can_stop) {
            BLOCKED if suspend() && can_stop => return None,
            BLOCKED => {}
            code => return Some(code),
        }
    }
}

/// `-Wl,-E` exports the two calls below from any module, which must not import the built-ins on that account.
#[inline(always)]
fn require_tasks() {
    if !part::tasks::is_linked() {
        fatal("only a component with async imports has operations to await");
    }
}

/// Blocks until the call of an async import that gave this status has returned.
pub fn await_call(status: u32) {
    if tag(status) >= RETURNED {
        return;
    }
    require_tasks();
    let subtask = operand(status);
    let mut has_returned = finish(subtask, true).is_some();
    if !has_returned {
        let state = match withdraw(subtask) {
            BLOCKED => builtins::cancel_subtask(subtask),
            state => state,
        };
        // Only the program can free a result that came first, so it goes on, and is cancelled later.
        if state == RETURNED {
            has_returned = true;
            unblock_cancel();
        }
    }
    sets::forget(subtask);
    builtins::drop_subtask(subtask);
    if !has_returned {
        exit();
    }
}

/// Blocks until the read or the write on `end` that gave this status is over, and gives its final status. With `cancel`,
/// the caller can be cancelled meanwhile.
pub fn await_copy(status: u32, end: u32, cancel: Option<extern "C" fn(u32) -> u32>) -> u32 {
    if status != BLOCKED {
        return status;
    }
    require_tasks();
    finish(end, cancel.is_some()).unwrap_or_else(|| {
        cancel.map(|cancel| cancel(end));
        exit()
    })
}
