//! What happens when a goroutine's stack reaches its limit.
//!
//! A stack grows in the middle of a prologue or of a switch, where no panic can begin. So a goroutine that has a
//! deferred call is lent more, and panics at its next slow path or turn, or when the engine's stack is next too deep. Its
//! deferred calls run in what it was lent.
#![allow(unsafe_code)]

use crate::goroutines::abort::{STACK_OVERFLOW, runtime_panic};
use crate::goroutines::trace;
use crate::platform::{Line, linker};
use crate::state::{Request, Runtime};
use cowrt_sched::{Frames, Id, StackError};

/// Enough for the frames of one unwinding, and for what deferred calls usually need.
const LENT_BYTES: usize = 1 << 20;

/// Recursion makes at most this many calls before it unwinds. Room is lent for as many linear frames too, unless
/// they are larger than this.
const MOST_CALLS: usize = 2048;
const LARGEST_FRAME_BYTES: usize = 64 << 10;

/// Tries again with a higher limit if the running goroutine can panic. `frame_bytes` is what its linear stack
/// needs now.
#[inline(always)]
pub fn with_more<T>(
    runtime: &mut Runtime,
    frame_bytes: usize,
    attempt: impl FnOnce(&mut Runtime) -> Result<T, StackError>,
) -> Result<T, StackError> {
    if !lend(runtime, frame_bytes) {
        return Err(StackError::Overflow);
    }
    let outcome = attempt(runtime);
    runtime.scheduler.set_max_stack_bytes(runtime.settings.max_stack_bytes);
    outcome
}

#[cold]
#[inline(never)]
fn lend(Runtime { scheduler, driver, settings, .. }: &mut Runtime, frame_bytes: usize) -> bool {
    let running = scheduler.running();
    // SAFETY: a program keeps its chain valid wherever it may suspend or call.
    if !unsafe { running.may_have_deferred(linker::root_chain()) } {
        return false;
    }
    if running
        .defers()
        .and_then(|it| it.find_panic(usize::MAX, |it| STACK_OVERFLOW.is_of(it)))
        .is_none()
    {
        driver.overflowed = scheduler.current().unwrap_or(Id(0));
        running.forbid_fast_switch();
    }
    let frames = MOST_CALLS * frame_bytes.min(LARGEST_FRAME_BYTES);
    // A save must allow for what the linear stack has been lent.
    // SAFETY: this is the limit of the goroutine's current segment.
    let linear = unsafe { running.linear_bytes(crate::state::stacks::room()) };
    let beyond = linear.saturating_sub(settings.max_stack_bytes);
    let lent = LENT_BYTES + if frame_bytes == 0 { beyond } else { frames };
    scheduler.set_max_stack_bytes(settings.max_stack_bytes.saturating_add(lent));
    true
}

/// Whether the running goroutine is to panic now. That waits while it is in the middle of the runtime's own work.
#[inline(always)]
pub fn is_due(Runtime { scheduler, driver, .. }: &Runtime) -> bool {
    driver.overflowed.0 != 0
        && scheduler.current() == Some(driver.overflowed)
        && !scheduler.running().is_cancel_blocked()
}

/// Has the driver begin that panic.
pub fn raise(Runtime { driver, .. }: &mut Runtime) {
    (driver.overflowed, driver.abort) = (Id(0), runtime_panic(STACK_OVERFLOW.text()));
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
