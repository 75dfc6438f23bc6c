//! The hooks that the pass's code calls in the middle of a goroutine. They never suspend.
#![allow(unsafe_code)]

use super::overflow::{self, stack_failure};
use crate::goroutines::polls;
use crate::platform::{ToolClock, fatal, intrinsics, or_fatal};
use crate::roots::callback_stack;
use crate::state::{self, Runtime};
use crate::tools;
use cowrt_abi::poll::{MAX_POLLS, SUSPEND};
use cowrt_gc::Word;
use cowrt_sched::{Room, StackError};

pub extern "C" fn slow_path() -> u32 {
    if state::is_marking() {
        // This is the host's chance to stop a root callback that never returns.
        ToolClock.now();
        return MAX_POLLS;
    }
    state::with_inline(|runtime| {
        require_goroutine(runtime);
        tools::slow_path(runtime);
        let mut refill = runtime.budget.run_out();
        if overflow::is_due(runtime) {
            return refill.polls | SUSPEND;
        }
        refill.polls = overflow::polls_to_next_look(runtime, refill.polls);
        if !refill.ends_quantum {
            return refill.polls;
        }
        let is_quiet = cfg!(feature = "owners") && !runtime.driver.polling_frame().switches();
        let suspends = if is_quiet {
            polls::end_quantum_quietly(runtime)
        } else {
            polls::end_quantum(runtime)
        };
        if suspends { refill.polls | SUSPEND } else { refill.polls }
    })
}

pub extern "C" fn grow_stack(base: usize, bytes: usize) -> usize {
    if state::is_marking() {
        fatal(callback_stack::OVERFLOW);
    }
    state::with_inline(|runtime| {
        require_goroutine(runtime);
        let from = Room { top: base, limit: intrinsics::stack_limit() };
        // SAFETY: the pass's stack limit is always the current segment's, and is updated here.
        unsafe {
            let grow =
                |it: &mut Runtime| it.scheduler.running().grow_stack(&mut it.heap, from, bytes);
            let room = match grow(runtime) {
                Err(StackError::Overflow) => overflow::with_more(runtime, grow),
                room => room,
            };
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
    state::with_inline(|Runtime { heap, scheduler, .. }| match scheduler.running().tearing_tag() {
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
