//! What the driver does for a goroutine besides running it: serving its requests, and ending it.
#![allow(unsafe_code)]

use super::overflow::stack_failure;
use crate::goroutines::coroutine::discard_frames;
use crate::goroutines::{abort, alarm, channel, report, stacks};
use crate::heap::weak;
use crate::platform::{Line, intrinsics, port, trap};
use crate::state::{Body, Request, Runtime};
use crate::tools;
use cowrt_abi::{host, part};
use cowrt_sched::{Abort, Frames, Halt, Id, Panic, StackError, Start, Turn};

/// Does what the saved goroutine has asked, and says how it goes on, if it does.
#[inline(never)]
pub(super) fn serve(runtime: &mut Runtime) -> Option<Turn> {
    match (runtime.driver.request.take(), runtime.driver.abort) {
        (None, _) => Some(Turn::Resume(0)),
        (Some(Request::Dump), _) => {
            report::dump(&runtime.scheduler);
            Some(Turn::Resume(0))
        }
        (Some(Request::Snapshot), _) => {
            // SAFETY: the goroutine has just been saved.
            unsafe { tools::heap_snapshot(runtime) };
            Some(Turn::Resume(0))
        }
        (Some(Request::Stacks), _) => {
            if part::stack_reports::is_linked() {
                // SAFETY: the goroutine has just been saved.
                unsafe { stacks::copy_words(runtime) };
            }
            Some(Turn::Resume(0))
        }
        (Some(Request::Finalize), _) if cfg!(feature = "owners") => Some(Turn::Start(Start {
            body: runtime.finalizers.body? as usize,
            argument: weak::IN_PLACE,
        })),
        (Some(Request::BeginAbort), _) if let Some(handler) = abort_handler(runtime) => {
            Some(Turn::Start(Start { body: handler as usize, argument: 0 }))
        }
        (Some(_), Abort::Panic(panic)) => end_in_panic(runtime, panic),
        (Some(_), Abort::Exit) => finish_thread(runtime).or_else(|| {
            discard_frames(runtime, runtime.scheduler.current()?);
            end_goroutine(runtime, false);
            None
        }),
    }
}

fn abort_handler(Runtime { scheduler, driver, .. }: &Runtime) -> Option<Body> {
    // SAFETY: the goroutine is saved, with a valid chain.
    unsafe { driver.handler(scheduler.running().context().root_chain) }
}

#[cold]
fn end_in_panic(runtime: &Runtime, panic: Panic) -> ! {
    if abort::STACK_OVERFLOW.is_of(panic) {
        stack_failure(runtime, StackError::Overflow, Some(Frames::NONE));
    } else if abort::IMPORT_FAILED.is_of(panic) {
        // The host has the cause.
        let goroutine = runtime.scheduler.current().map_or(0, |id| id.0);
        port::with(|port| (port.state, port.goroutine) = (host::state::FAILED, goroutine));
        trap();
    }
    report::report_panic(&runtime.scheduler, panic)
}

/// Ends the goroutine that has returned, or says how it goes on.
#[inline(never)]
pub(super) fn finish(runtime: &mut Runtime) -> Option<Turn> {
    if intrinsics::thrown() != 0 {
        if part::escaping_exceptions::is_linked() && runtime.scheduler.running().is_call() {
            end_goroutine(runtime, false);
            return None;
        }
        let number = runtime.scheduler.current().map_or(0, Id::number);
        Line::fatal("uncaught exception in goroutine ").number(number.into()).exit();
    }
    finish_thread(runtime).or_else(|| {
        end_goroutine(runtime, true);
        None
    })
}

/// The turn in which a goroutine that is ending runs its thread's destructors, if it must.
#[inline(always)]
fn finish_thread(runtime: &Runtime) -> Option<Turn> {
    let thread = runtime.existing_attachment()?.thread()?;
    let is_own = Some(thread.goroutine.get()) == runtime.scheduler.current();
    let body = runtime.threads.finish.filter(|_| is_own && thread.must_finish.take())?;
    Some(Turn::Start(Start { body: body as usize, argument: 0 }))
}

#[inline(always)]
fn end_goroutine(runtime: &mut Runtime, has_returned: bool) {
    runtime.tell_borrows();
    let Runtime { heap, scheduler, calls, .. } = runtime;
    if scheduler.running().is_call() {
        if let Some(call) =
            scheduler.current().filter(|_| !has_returned && part::orphans::is_linked())
        {
            // Without room for that, what it owned leaks.
            _ = heap.as_is().orphan_buffers(call.0);
        }
        calls.note_end(scheduler, has_returned);
    }
    with_attachment_released(runtime, |runtime| runtime.scheduler.exit(&mut runtime.heap));
}

/// Ends the running goroutine by `exit`. Its attachment goes last, since that may own its stack.
#[inline(always)]
pub(super) fn with_attachment_released(runtime: &mut Runtime, exit: impl FnOnce(&mut Runtime)) {
    let attached = runtime.existing_attachment().zip(runtime.scheduler.current());
    exit(runtime);
    if part::threads::is_linked()
        && let Some((attachment, ended)) = attached
    {
        attachment.release(runtime, ended);
    }
}

/// Says how the goroutine that cannot take its turn goes on, if it does.
#[cold]
#[inline(never)]
pub(super) fn begin_abort(runtime: &mut Runtime, halt: Halt) -> Option<Turn> {
    if part::alarms::is_linked() {
        alarm::disarm_held(runtime);
    }
    runtime.driver.abort = match halt {
        Halt::SentOnClosed => abort::runtime_panic(channel::SEND_ON_CLOSED),
        Halt::Cancelled => Abort::Exit,
        Halt::Deadlock | Halt::Host => report::deadlock(&runtime.scheduler),
    };
    runtime.driver.request = Some(Request::BeginAbort);
    serve(runtime)
}
