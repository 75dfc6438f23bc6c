//! The driver, which runs goroutines.
//!
//! ```text
//!        ┌──────────── next turn, and its context ◄───────────────┐
//!        ▼                                                        │ blocked, yielded
//!   enter or resume ──► unwound ──► save frames and context ──► collect, if asked to
//!     │  ▲   ▲                                                    │ still running
//!     │  │   └────────────────────────────────────────────────────┘
//!     ▼  │ its caller's frame
//!   returned ──► no frame left: exit
//! ```
//!
//! The driver lives on the linker's stack, below every goroutine. Between turns the unwind buffer
//! is all zero, and every goroutine is wholly in its record.
#![cfg(feature = "pass")]
#![allow(unsafe_code)]

pub mod hooks;
mod overflow;
mod requests;

use crate::pause::goroutines as pause;
use crate::platform::{Clock, intrinsics};
use crate::state::{self, Cause, Runtime, borrows, load_context, read_context};
use crate::tools::{self, Event};
use cowrt_abi::part;
use cowrt_sched::{Frames, Halt, StackError, Start, Turn};
use overflow::stack_failure;
use requests::{begin_abort, finish, serve, with_attachment_released};

/// Runs goroutines, starting with the current one, until a call from the host has ended or the host
/// is to have control. Leaves none with the turn.
#[inline(always)]
pub fn drive(turn: Turn) {
    trace(Event::Enter(turn));
    drive_from(turn, 0);
}

/// As [`drive`] for a new exclusive call, but one that returns without ever unwinding needs
/// none of the driver's loop. Returns whether it did.
#[inline(always)]
pub fn drive_call(start: Start) -> bool {
    trace(Event::Enter(Turn::Start(start)));
    // SAFETY: the goroutine's context is loaded, and the state is not lent out.
    let end = unsafe { intrinsics::enter_export(start.argument as u32) };
    let has_returned = end == 0 && intrinsics::thrown() == 0;
    if has_returned {
        state::with_inline(|runtime| {
            // SAFETY: it returned without unwinding, so it never blocked and was never saved.
            with_attachment_released(runtime, |it| unsafe {
                it.scheduler.exit_unsaved(&mut it.heap)
            });
            runtime.leave_goroutines();
        });
        trace(Event::Leave);
    } else {
        drive_from(Turn::Resume(0), end);
    }
    has_returned
}

#[inline(always)]
fn trace(event: Event) {
    state::with_inline(|runtime| tools::trace(runtime, event));
}

/// Unless `end` is 0, the current goroutine has already unwound, and its frames end there.
#[inline(never)]
fn drive_from(mut turn: Turn, mut end: usize) {
    loop {
        match run(turn, core::mem::take(&mut end)) {
            Some(end) if state::with_inline(|runtime| save_unwound(runtime, end)) => {
                if let Some(next) = state::with_inline(serve) {
                    turn = next;
                    continue;
                }
            }
            Some(_) => {}
            None => {
                if let Some(next) = state::with_inline(finish) {
                    turn = next;
                    continue;
                }
            }
        }
        trace(Event::EndTurn);
        let Some(next) = state::with_inline(switch) else { return trace(Event::Leave) };
        turn = next;
        trace(Event::BeginTurn(turn));
    }
}

/// Gives the first turn of a time slice, if anything can run. A goroutine that was held has the slice to itself.
#[inline(never)]
pub fn first_turn(runtime: &mut Runtime) -> Option<Turn> {
    let Runtime { heap, scheduler, calls, .. } = runtime;
    if calls.is_held() {
        (calls.is_held, calls.was_held, calls.exclusive) = (false, true, scheduler.end_hold());
        _ = heap.as_is().enable();
    }
    switch(runtime)
}

/// Runs the current goroutine until it unwinds or returns. If it unwinds, the result is the end of
/// its frames in the unwind buffer.
#[inline(always)]
fn run(turn: Turn, mut end: usize) -> Option<usize> {
    // SAFETY: the goroutine's context is loaded, and the state is not lent out. A body is a
    // `Body`, and frames are resumed innermost first, each as soon as the last has returned.
    unsafe {
        match turn {
            Turn::Resume(result) => intrinsics::set_result(result),
            Turn::Start(Start { body, argument }) => end = intrinsics::enter(body, argument),
        }
        while end == 0 {
            let frame =
                state::with_inline(|runtime| runtime.scheduler.pop_frame(&mut runtime.heap))?;
            end = match state::with_inline(|runtime| runtime.calls.exclusive()) {
                None => resume_and_switch(frame),
                _ => intrinsics::resume(frame as usize),
            };
        }
        Some(end)
    }
}

/// This is the hot loop. It resumes a frame, and goes on to its caller or to the next goroutine for as
/// long as that is fast. Returns what the last resumption did.
///
/// # Safety
///
/// `frame` was just popped from the current goroutine, whose context is loaded.
#[inline(never)]
unsafe fn resume_and_switch(mut frame: *const u8) -> usize {
    loop {
        // SAFETY: in each round, `frame` was just popped and its goroutine's context is loaded.
        let end = unsafe { intrinsics::resume(frame as usize) };
        if end == 0 {
            let Some(caller) = state::with_inline(|runtime| runtime.scheduler.fast_pop()) else {
                return 0;
            };
            frame = caller;
            continue;
        }
        let next = state::with_inline(|runtime| {
            if collection_is_due(runtime) || borrows::are_untold() {
                return None;
            }
            // SAFETY: the goroutine has just unwound.
            unsafe { runtime.scheduler.fast_switch(read_context(), runtime.driver.unwound(end)) }
        });
        let Some(next) = next else { return end };
        // SAFETY: the context and the result are those of the goroutine that now has the turn.
        unsafe {
            load_context(next.context);
            intrinsics::set_result(next.result);
        }
        frame = next.frame;
    }
}

#[inline(always)]
fn collection_is_due(runtime: &mut Runtime) -> bool {
    runtime.driver.collection.is_some() || runtime.heap.as_is().wants_collection()
}

/// A collection that the program asks for waits until the nested calls have returned, since it is
/// meant to free all that is dead.
#[cold]
#[inline(never)]
fn may_collect_nested(runtime: &mut Runtime) -> bool {
    if !(part::collector::is_linked() && part::imports::is_linked() && collection_is_due(runtime)) {
        return false;
    }
    let Runtime { heap, nested, driver, settings, .. } = runtime;
    if matches!(driver.collection, Some(Cause::Requested | Cause::Verification)) {
        nested.owes_collection = true;
        return false;
    }
    let is_urgent = driver.collection == Some(Cause::LastResort) || settings.gc_stress != 0;
    nested.allows_collection(heap.as_is(), is_urgent)
}

/// Saves the goroutine that has unwound, and collects if that is due. Returns whether it goes on.
fn save_unwound(runtime: &mut Runtime, end: usize) -> bool {
    let goes_on = runtime.scheduler.running().keeps_running();
    runtime.tell_borrows();
    if !goes_on {
        tools::safepoint(runtime);
    }
    // A goroutine that unwinds unasked only because the engine's stack is deep may be anywhere.
    let mut at_safepoint = !goes_on || runtime.driver.collection.is_some();
    let is_anywhere = !at_safepoint && runtime.driver.request.is_none();
    if runtime.nested.is_under_way() && !(at_safepoint && may_collect_nested(runtime)) {
        (runtime.driver.collection, at_safepoint) = (None, false);
    }
    // SAFETY: the goroutine has just unwound, and its frames end at `end`.
    let frames = unsafe { runtime.driver.unwound(end) };
    // SAFETY: the context is the one that it unwound with, and it does not run before `collect`.
    let saved = unsafe {
        let context = read_context();
        let save = |it: &mut Runtime| it.scheduler.save(&mut it.heap, context, frames);
        let mut saved = save(runtime);
        if at_safepoint && (saved == Err(StackError::NoRoom) || collection_is_due(runtime)) {
            let cause = runtime.driver.collection.take().unwrap_or(Cause::MemoryPressure);
            match saved {
                Ok(()) => pause::collect(runtime, Frames::NONE, cause),
                Err(_) if cause.is_whole() => pause::collect(runtime, frames, cause),
                Err(_) => pause::collect(runtime, frames, Cause::LastResort),
            }
            saved = saved.or_else(|_| save(runtime));
        }
        if saved == Err(StackError::Overflow) { overflow::with_more(runtime, save) } else { saved }
    };
    if is_anywhere && overflow::is_due(runtime) {
        overflow::raise(runtime);
    }
    saved.map_or_else(|error| stack_failure(runtime, error, Some(frames)), |()| goes_on)
}

/// Gives the turn to the next goroutine, unless the host is to have control.
#[inline(always)]
fn switch(runtime: &mut Runtime) -> Option<Turn> {
    loop {
        let Runtime { scheduler, calls, .. } = runtime;
        let next = if calls.has_completion() || calls.is_held() {
            Err(Halt::Host)
        } else if let Some(own) = calls.exclusive() {
            scheduler.next_exclusive_turn(own)
        } else {
            if scheduler.run_queue().is_empty() {
                // SAFETY: the last goroutine to run has been saved, or has ended.
                unsafe { pause::use_idle_time(runtime) };
            }
            runtime.scheduler.next_turn(&mut Clock)
        };
        let turn = match next {
            Ok(turn) => Some(turn),
            Err(Halt::Host) => {
                runtime.scheduler.leave();
                runtime.leave_goroutines();
                return None;
            }
            Err(halt) => begin_abort(runtime, halt),
        };
        if turn.is_some() {
            // SAFETY: the context is as the goroutine that now has the turn left it.
            unsafe { load_context(runtime.scheduler.running().context()) };
            return turn;
        }
    }
}
