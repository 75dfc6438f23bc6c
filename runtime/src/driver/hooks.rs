//! The hooks that the pass's code calls in the middle of a goroutine. They never suspend.
#![allow(unsafe_code)]

use crate::goroutines::trace;
use crate::platform::{Clock, Line, ToolClock, fatal, intrinsics, or_fatal};
use crate::roots::callback_stack;
use crate::state::{self, Runtime};
use crate::{pause, tools};
use cowrt_abi::poll::{MAX_POLLS, SUSPEND};
use cowrt_gc::Word;
use cowrt_sched::{Frames, Id, Room, StackError};

pub extern "C" fn slow_path() -> u32 {
    if state::is_marking() {
        // This is the host's chance to stop a root callback that never returns.
        ToolClock.now();
        return MAX_POLLS;
    }
    state::with(|runtime| {
        require_goroutine(runtime);
        tools::slow_path(runtime);
        let refill = runtime.budget.run_out();
        if !refill.ends_quantum {
            return refill.polls;
        }
        runtime.driver.collection = pause::due_at_slow_path(runtime);
        let yields = runtime.scheduler.slow_path(&mut Clock);
        tools::safepoint(runtime);
        if yields || runtime.driver.collection.is_some() {
            refill.polls | SUSPEND
        } else {
            refill.polls
        }
    })
}

pub extern "C" fn grow_stack(base: usize, bytes: usize) -> usize {
    if state::is_marking() {
        fatal(callback_stack::OVERFLOW);
    }
    state::with(|runtime| {
        require_goroutine(runtime);
        let from = Room { top: base, limit: intrinsics::stack_limit() };
        // SAFETY: the pass's stack limit is always the current segment's, and is updated here.
        unsafe {
            let room = runtime.scheduler.running().grow_stack(&mut runtime.heap, from, bytes);
            let room = room.unwrap_or_else(|error| stack_failure(runtime, error, None));
            intrinsics::set_stack_limit(room.limit);
            room.top
        }
    })
}

/// Keeps the object of a pointer that a goroutine copies a few bytes at a time.
pub extern "C" fn retain(word: usize) {
    // No collection can come between the steps of a root callback, or of code outside any goroutine.
    if state::is_marking() {
        return;
    }
    state::with(|Runtime { heap, scheduler, .. }| match scheduler.running().tearing_tag() {
        Some(tag) if word != 0 => or_fatal(heap.as_is().registry().retain(Word(word), tag)),
        _ => scheduler.running().note_safepoint(),
    });
}

#[inline(always)]
fn require_goroutine(runtime: &Runtime) {
    if runtime.scheduler.current().is_none() {
        fatal("code that may suspend ran outside any goroutine: call it through an export");
    }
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
