//! What the driver does for a goroutine besides running it: serving its requests, and ending it.
#![allow(unsafe_code)]

use crate::goroutines::coroutine::discard_frames;
use crate::goroutines::{abort, channel, report};
use crate::platform::{Line, intrinsics};
use crate::state::{Request, Runtime};
use crate::tools;
use cowrt_sched::{Abort, Halt, Id, Start, Turn};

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
        (Some(Request::BeginAbort), _) if let Some(handler) = runtime.driver.abort_handler => {
            Some(Turn::Start(Start { body: handler as usize, argument: 0 }))
        }
        (Some(_), Abort::Panic(panic)) => report::report_panic(&runtime.scheduler, panic),
        (Some(_), Abort::Exit) => {
            discard_frames(runtime, runtime.scheduler.current()?);
            end_goroutine(runtime, false);
            None
        }
    }
}

/// Ends the goroutine that has returned.
#[inline(never)]
pub(super) fn finish(runtime: &mut Runtime) {
    if intrinsics::thrown() != 0 {
        let number = runtime.scheduler.current().map_or(0, Id::number);
        Line::fatal("uncaught exception in goroutine ").number(number.into()).exit();
    }
    end_goroutine(runtime, true);
}

#[inline(always)]
fn end_goroutine(Runtime { heap, scheduler, calls, .. }: &mut Runtime, has_returned: bool) {
    if scheduler.running().is_call() {
        calls.note_end(scheduler, has_returned);
    }
    scheduler.exit(heap);
}

/// Says how the goroutine that cannot take its turn goes on, if it does.
#[cold]
#[inline(never)]
pub(super) fn begin_abort(runtime: &mut Runtime, halt: Halt) -> Option<Turn> {
    runtime.driver.abort = match halt {
        Halt::SentOnClosed => abort::runtime_panic(channel::SEND_ON_CLOSED),
        Halt::Cancelled => Abort::Exit,
        Halt::Deadlock | Halt::Host => report::deadlock(&runtime.scheduler),
    };
    runtime.driver.request = Some(Request::BeginAbort);
    serve(runtime)
}
