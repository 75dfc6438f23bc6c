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
//! The driver lives on the linker's stack, below every goroutine. Between turns the reserve is all
//! zero, and every goroutine is wholly in its record.
#![allow(unsafe_code)]

use super::hooks::stack_failure;
use super::hosted::Calls;
use super::{abort, intrinsics, report, roots};
use crate::Body;
use crate::guest::collection::Cause;
use crate::guest::observe::{snapshot, timeline};
use crate::guest::platform::{Clock, Line, fatal, image, linker};
use crate::guest::state::{self, Runtime};
use core::alloc::Layout;
use cowrt_abi::frame::Header;
use cowrt_abi::image::LEAN;
use cowrt_abi::poll::MAX_POLLS;
use cowrt_sched::{Abort, Context, Frames, Halt, Id, Memory, Scheduler, StackError, Start, Turn};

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

pub struct State {
    pub scheduler: Scheduler,
    pub calls: Calls,
    /// The running goroutine is unwinding so that this collection can run.
    pub collection: Option<Cause>,
    /// The next collection is to find the leaked goroutines.
    pub finds_leaks: bool,
    pub request: Option<Request>,
    /// The abort that is beginning or ending. No collection runs while it is here.
    pub abort: Abort,
    /// Makes the deferred calls of an abort. There is none until a scope has been opened.
    pub abort_handler: Option<Body>,
    /// The deferred call that is about to be made.
    pub next_call: Start,
    /// Calls the finalizers that are due. There is none until one has been set.
    pub finalizing: Option<Body>,
    /// The last goroutine that was started with that body.
    pub finalizer: Id,
    reserve: *mut u8,
}

impl State {
    pub const fn new() -> Self {
        Self {
            scheduler: Scheduler::new(0),
            calls: Calls::NONE,
            collection: None,
            finds_leaks: false,
            request: None,
            abort: Abort::Exit,
            abort_handler: None,
            next_call: Start { body: 0, argument: 0 },
            finalizing: None,
            finalizer: Id(0),
            reserve: core::ptr::null_mut(),
        }
    }

    /// In the slow path, the header of the frame whose poll it is.
    #[inline(always)]
    pub fn polling_frame(&self) -> Header {
        // SAFETY: the reserve is there once a goroutine runs, and has room for any frame.
        unsafe { self.reserve.cast::<Header>().read() }
    }

    /// # Safety
    ///
    /// A goroutine has just unwound, and its frames end at `end`.
    #[inline(always)]
    unsafe fn unwound(&self, end: usize) -> Frames {
        // SAFETY: the caller's promise.
        unsafe { Frames::new(self.reserve, end - self.reserve as usize) }
    }
}

/// Sets up what depends on the settings.
pub fn start(runtime: &mut Runtime) {
    runtime.mode.scheduler.set_max_stack_bytes(runtime.settings.max_stack_bytes);
    runtime.mode.scheduler.seed(runtime.settings.seed);
    let layout =
        image::reserve_bytes().and_then(|bytes| Layout::from_size_align(bytes.max(1), 16).ok());
    let layout = layout.unwrap_or_else(|| fatal("the module has not been instrumented"));
    let reserve = runtime.heap.allocate(layout).unwrap_or_else(|_| fatal("out of memory"));
    runtime.mode.reserve = reserve.as_ptr();
    // SAFETY: the block is fresh and never released, and no goroutine has run yet.
    unsafe {
        reserve.write_bytes(0, layout.size());
        intrinsics::start(reserve.as_ptr() as usize, runtime.budget.start(MAX_POLLS));
    }
}

/// Runs goroutines, starting with the current one, until a call from the host has ended or the host
/// is to have control. Leaves none with the turn.
#[inline(always)]
pub fn drive(turn: Turn) {
    state::with(|runtime| timeline::enter(runtime, turn));
    drive_from(turn, 0);
}

/// As [`drive`] for a new call that runs apart, but one that returns without ever unwinding needs
/// none of the driver's loop. Returns whether it did.
#[inline(always)]
pub fn drive_call(start @ Start { body, argument }: Start) -> bool {
    state::with(|runtime| timeline::enter(runtime, Turn::Start(start)));
    // SAFETY: the goroutine's context is loaded, and the state is not lent out.
    let end = unsafe {
        if LEAN {
            intrinsics::enter(body, argument)
        } else {
            intrinsics::enter_export(argument as u32)
        }
    };
    let has_returned = end == 0 && intrinsics::thrown() == 0;
    if has_returned {
        // SAFETY: it has not unwound.
        state::with(|Runtime { heap, mode, .. }| unsafe { mode.scheduler.exit_unsaved(heap) });
        state::with(timeline::leave);
    } else {
        drive_from(Turn::Resume(0), end);
    }
    has_returned
}

/// Unless `end` is 0, the current goroutine has already unwound, and its frames end there.
#[inline(never)]
fn drive_from(mut turn: Turn, mut end: usize) {
    loop {
        match run(turn, core::mem::take(&mut end)) {
            Some(end) if state::with(|runtime| take_in(runtime, end)) => {
                if let Some(next) = state::with(serve) {
                    turn = next;
                    continue;
                }
            }
            Some(_) => {}
            None => state::with(finish),
        }
        state::with(timeline::end_turn);
        let Some(next) = state::with(switch) else { return state::with(timeline::leave) };
        turn = next;
        state::with(|runtime| timeline::begin_turn(runtime, turn));
    }
}

/// Gives the first turn of a slice, if anything can run.
#[inline(never)]
pub fn first_turn(runtime: &mut Runtime) -> Option<Turn> {
    switch(runtime)
}

/// Runs the current goroutine until it unwinds, which gives the end of its frames in the reserve,
/// or returns.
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
            let frame = state::with(|runtime| runtime.mode.scheduler.pop_frame(&mut runtime.heap))?;
            end = match state::with(|runtime| runtime.mode.calls.apart()) {
                None if !LEAN => resume_and_switch(frame),
                _ => intrinsics::resume(frame as usize),
            };
        }
        Some(end)
    }
}

/// The hot loop: resumes a frame, and goes on to the next goroutine for as long as switches are of
/// the usual kind. Returns what the last resumption did.
///
/// # Safety
///
/// `frame` was just popped from the current goroutine, whose context is loaded.
#[inline(never)]
unsafe fn resume_and_switch(mut frame: *const u8) -> usize {
    loop {
        // SAFETY: the caller's promise, which each round keeps for the next.
        let end = unsafe { intrinsics::resume(frame as usize) };
        let next = state::with(|runtime| {
            if end == 0 || collection_is_due(runtime) {
                return None;
            }
            // SAFETY: the goroutine has just unwound.
            unsafe { runtime.mode.scheduler.hand_over(read_context(), runtime.mode.unwound(end)) }
        });
        let Some(next) = next else { return end };
        // SAFETY: both are the current goroutine's.
        unsafe {
            load_context(next.context);
            intrinsics::set_result(next.result);
        }
        frame = next.frame;
    }
}

#[inline(always)]
fn collection_is_due(runtime: &mut Runtime) -> bool {
    runtime.mode.collection.is_some() || runtime.heap.as_is().wants_collection()
}

#[inline(always)]
pub fn read_context() -> Context {
    Context {
        stack_pointer: intrinsics::stack_pointer(),
        stack_limit: intrinsics::stack_limit(),
        root_chain: linker::root_chain(),
        errno: linker::get_errno(),
    }
}

/// # Safety
///
/// `context` is as the current goroutine left it, or it is new and has all zeros.
#[inline(always)]
pub unsafe fn load_context(context: Context) {
    // SAFETY: the caller's promise.
    unsafe {
        intrinsics::set_stack_pointer(context.stack_pointer);
        intrinsics::set_stack_limit(context.stack_limit);
    }
    linker::set_root_chain(context.root_chain);
    linker::set_errno(context.errno);
}

/// Saves the goroutine that has unwound, and collects if that is due. Returns whether it goes on.
fn take_in(runtime: &mut Runtime, end: usize) -> bool {
    let goes_on = runtime.mode.scheduler.keeps_running();
    if !goes_on {
        crate::guest::replay::tick(runtime);
    }
    // A goroutine that unwinds unasked only because the engine's stack is deep may be anywhere.
    let mut at_safepoint = !goes_on || runtime.mode.collection.is_some();
    if runtime.mode.calls.is_nested() {
        runtime.mode.calls.put_off(runtime.mode.collection.take());
        at_safepoint = false;
    }
    // SAFETY: the goroutine has just unwound, and does not run between `save` and `collect`.
    let frames = unsafe { runtime.mode.unwound(end) };
    // SAFETY: as above.
    let saved = unsafe {
        let context = read_context();
        let mut saved = runtime.mode.scheduler.save(&mut runtime.heap, context, frames);
        if at_safepoint && (saved == Err(StackError::NoRoom) || collection_is_due(runtime)) {
            let cause = runtime.mode.collection.take().unwrap_or(Cause::MemoryPressure);
            match saved {
                Ok(()) => roots::collect(runtime, Frames::NONE, cause),
                Err(_) if cause.is_whole() => roots::collect(runtime, frames, cause),
                Err(_) => roots::collect(runtime, frames, Cause::LastResort),
            }
            saved =
                saved.or_else(|_| runtime.mode.scheduler.save(&mut runtime.heap, context, frames));
        }
        saved
    };
    saved.map_or_else(|error| stack_failure(runtime, error, Some(frames)), |()| goes_on)
}

/// Does what the saved goroutine has asked, and says how it goes on, if it does.
#[inline(never)]
fn serve(runtime: &mut Runtime) -> Option<Turn> {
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
fn finish(runtime: &mut Runtime) {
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

/// Gives the turn to the next goroutine, unless the host is to have control.
#[cfg_attr(not(cowrt_lean), inline(always))]
fn switch(runtime: &mut Runtime) -> Option<Turn> {
    loop {
        let State { scheduler, calls, .. } = &mut runtime.mode;
        let next = if calls.has_news() {
            Err(Halt::Host)
        } else if let Some(own) = calls.apart() {
            scheduler.next_turn_of_call(own)
        } else {
            if !scheduler.has_runnable() {
                // SAFETY: the last goroutine to run has been saved, or has ended.
                unsafe { roots::use_idle_time(runtime) };
            }
            runtime.mode.scheduler.next_turn(&mut Clock)
        };
        let turn = match next {
            Ok(turn) => Some(turn),
            Err(Halt::Host) => {
                runtime.mode.scheduler.leave();
                return None;
            }
            Err(halt) => begin_abort(runtime, halt),
        };
        if turn.is_some() {
            // SAFETY: it is the current goroutine's.
            unsafe { load_context(runtime.mode.scheduler.context()) };
            return turn;
        }
    }
}

/// Says how the goroutine that cannot take its turn goes on, if it does.
#[cold]
#[inline(never)]
fn begin_abort(runtime: &mut Runtime, halt: Halt) -> Option<Turn> {
    runtime.mode.abort = match halt {
        Halt::SentOnClosed => abort::runtime_panic(super::channel::SEND_ON_CLOSED),
        Halt::Cancelled => Abort::Exit,
        Halt::Deadlock | Halt::Host => report::deadlock(&runtime.mode.scheduler),
    };
    runtime.mode.request = Some(Request::BeginAbort);
    serve(runtime)
}
