//! What the driver does for a goroutine besides running it: serving its requests, and ending it.
#![allow(unsafe_code)]

use crate::guest::observe::snapshot;
use crate::guest::pass::{abort, channel, intrinsics, report};
use crate::guest::platform::Line;
use crate::guest::state::{self, Runtime};
use cowrt_abi::image::LEAN;
use cowrt_sched::{Abort, Frames, Halt, Id, Start, Turn};

/// What the running goroutine, which is unwinding, wants of the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// To call the abort handler on top of its frames.
    BeginAbort,
    /// To report its panic, or to end it.
    EndAbort,
    /// To list all goroutines.
    Dump,
    /// To take a heap snapshot.
    Snapshot,
}

/// Has the driver serve the running goroutine, with all its frames saved.
#[inline(always)]
pub fn request(request: Request) {
    state::with(|runtime| runtime.mode.request = Some(request));
    intrinsics::suspend();
}

/// Does what the saved goroutine has asked, and says how it goes on, if it does.
#[inline(never)]
pub(super) fn serve(runtime: &mut Runtime) -> Option<Turn> {
    match (runtime.mode.request.take(), runtime.mode.abort) {
        (None, _) => Some(Turn::Resume(0)),
        (Some(Request::Dump), _) => {
            report::dump(&runtime.mode.scheduler);
            Some(Turn::Resume(0))
        }
        (Some(Request::Snapshot), _) => {
            if !LEAN && runtime.tools.logged.snapshots {
                // SAFETY: the goroutine has just been saved.
                unsafe { snapshot::take(runtime, Frames::NONE) };
            }
            Some(Turn::Resume(0))
        }
        (Some(Request::BeginAbort), _) if let Some(handler) = runtime.mode.abort_handler => {
            Some(Turn::Start(Start { body: handler as usize, argument: 0 }))
        }
        (Some(_), Abort::Panic(panic)) => abort::report_panic(runtime, panic),
        (Some(_), Abort::Exit) => {
            discard_frames(runtime, None);
            end_goroutine(runtime, false);
            None
        }
    }
}

/// Lets go of the references in the saved frames of a goroutine that will not go on: by default,
/// the current one.
#[inline(never)]
pub fn discard_frames(Runtime { heap, mode, .. }: &mut Runtime, goroutine: Option<&Id>) {
    let Some(goroutine) = goroutine.copied().or(mode.scheduler.current()) else { return };
    while let Some(frame) = mode.scheduler.pop_frame_of(heap, goroutine) {
        // SAFETY: the pass saved it, and it has just been popped.
        unsafe { intrinsics::discard(frame as usize) };
    }
}

/// Ends the goroutine that has returned.
#[inline(never)]
pub(super) fn finish(runtime: &mut Runtime) {
    if intrinsics::thrown() != 0 {
        let number = runtime.mode.scheduler.current().map_or(0, Id::number);
        Line::fatal("uncaught exception in goroutine ").number(number.into()).exit();
    }
    end_goroutine(runtime, true);
}

#[inline(always)]
fn end_goroutine(Runtime { heap, mode, .. }: &mut Runtime, has_returned: bool) {
    if mode.scheduler.runs_call() {
        mode.calls.note_end(&mode.scheduler, has_returned);
    }
    mode.scheduler.exit(heap);
}

/// Says how the goroutine that cannot take its turn goes on, if it does.
#[cold]
#[inline(never)]
pub(super) fn begin_abort(runtime: &mut Runtime, halt: Halt) -> Option<Turn> {
    runtime.mode.abort = match halt {
        Halt::SentOnClosed => abort::runtime_panic(channel::SEND_ON_CLOSED),
        Halt::Cancelled => Abort::Exit,
        Halt::Deadlock | Halt::Host => report::deadlock(&runtime.mode.scheduler),
    };
    runtime.mode.request = Some(Request::BeginAbort);
    serve(runtime)
}
