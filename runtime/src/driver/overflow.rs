//! What happens when a goroutine's stack reaches its limit.
//!
//! A stack grows in the middle of a prologue or of a switch, where no panic can begin. So a goroutine that has a
//! deferred call is lent more. It panics if it is still past the limit at a slow path, or when the engine's stack is too
//! deep. Its deferred calls run in what it was lent.
#![allow(unsafe_code)]

use crate::goroutines::abort::{STACK_OVERFLOW, runtime_panic};
use crate::goroutines::trace;
use crate::platform::{Line, linker};
use crate::state::{Request, Runtime, stacks};
use cowrt_sched::{Frames, Id, StackError};

/// A panic waits for the end of a deferred call or of a no-preempt region, unless the stack is this far past its limit.
const PATIENCE_BYTES: usize = 1 << 20;

/// Recursion makes at most 2,048 calls before it unwinds. This has room for as many linear frames of 64 KiB.
const LENT_BYTES: usize = PATIENCE_BYTES + 2048 * (64 << 10);

/// After a loan, this many polls in a row take the slow path. One in a quantum could always fall in another goroutine, or
/// where no panic may begin.
const WATCHED_POLLS: u32 = 64;

/// Tries again with a higher limit if the running goroutine can panic.
#[inline(always)]
pub fn with_more<T>(
    runtime: &mut Runtime,
    attempt: impl FnOnce(&mut Runtime) -> Result<T, StackError>,
) -> Result<T, StackError> {
    if !may_panic(runtime) {
        return Err(StackError::Overflow);
    }
    let limit = runtime.settings.max_stack_bytes;
    runtime.driver.watched_polls = WATCHED_POLLS;
    runtime.scheduler.set_max_stack_bytes(limit.saturating_add(LENT_BYTES));
    let outcome = attempt(runtime);
    runtime.scheduler.set_max_stack_bytes(limit);
    outcome
}

#[cold]
#[inline(never)]
fn may_panic(runtime: &Runtime) -> bool {
    // SAFETY: a program keeps its chain valid wherever it may suspend or call.
    unsafe { runtime.scheduler.running().may_have_deferred(linker::root_chain()) }
}

/// Whether the running goroutine is to panic now. It never does in the middle of the runtime's own work.
#[inline(always)]
pub fn is_due(runtime: &Runtime) -> bool {
    #[cold]
    #[inline(never)]
    fn is_past_limit(runtime: &Runtime) -> bool {
        let running = runtime.scheduler.running();
        // SAFETY: this is the limit of the goroutine's current segment, and its chain is valid at a poll.
        let (bytes, is_cleaning_up) = unsafe {
            (running.stack_bytes(stacks::room()), running.is_cleaning_up(linker::root_chain()))
        };
        let patience = if is_cleaning_up || !running.is_preemptible() { PATIENCE_BYTES } else { 0 };
        let earlier = running
            .defers()
            .and_then(|it| it.find_panic(usize::MAX, |it| STACK_OVERFLOW.is_of(it)));
        bytes.saturating_sub(patience) > runtime.settings.max_stack_bytes
            && earlier.is_none()
            && !running.is_cancel_blocked()
            && may_panic(runtime)
    }
    runtime.driver.watched_polls != 0 && is_past_limit(runtime)
}

/// Gives the polls until the next slow path, which would otherwise be `polls`.
#[inline(always)]
pub fn polls_to_next_look(runtime: &mut Runtime, polls: u32) -> u32 {
    let Some(left) = runtime.driver.watched_polls.checked_sub(1) else { return polls };
    runtime.driver.watched_polls = left;
    1
}

/// Has the driver begin that panic.
pub fn raise(Runtime { driver, .. }: &mut Runtime) {
    driver.abort = runtime_panic(STACK_OVERFLOW.text());
    driver.request = Some(Request::BeginAbort);
}

/// `unsaved` are the innermost frames, if the goroutine has unwound. If not, those that ran since
/// it last did are on the engine's stack, where they cannot be seen.
#[cold]
#[inline(never)]
pub fn stack_failure(runtime: &Runtime, error: StackError, unsaved: Option<Frames>) -> ! {
    let scheduler = &runtime.scheduler;
    let mut line = Line::fatal(match error {
        StackError::Overflow => "stack overflow: goroutine ",
        StackError::Stray => "corrupt stack: the stack pointer has left the stack of goroutine ",
        StackError::NoRoom => "out of memory for the stack of goroutine ",
    });
    line.number(scheduler.current().map_or(0, Id::number).into());
    if error == StackError::Overflow {
        line.text(" needs more than ").number(runtime.settings.max_stack_bytes as u64);
        line.text(" bytes (the setting maxstack)");
    }
    if unsaved.is_none() {
        line.text("\n    ... calls made since its last suspension");
    }
    trace::print(&mut line, scheduler.running().stack(unsaved.unwrap_or(Frames::NONE)));
    line.exit()
}
