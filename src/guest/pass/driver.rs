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
use super::{abort, intrinsics, report, roots};
use crate::Body;
use crate::guest::collection::Cause;
use crate::guest::platform::{Clock, Line, fatal, image, linker};
use crate::guest::state::{self, Runtime};
use core::alloc::Layout;
use cowrt_abi::poll::MAX_POLLS;
use cowrt_sched::{
    Abort, Context, Frames, Halt, Id, Memory, Room, Scheduler, StackError, Start, Turn,
};

/// An export's goroutine starts with this much linear stack, so that a program which never spawns
/// seldom crosses from one segment to the next.
const EXPORT_STACK_BYTES: usize = 32 << 10;

/// What the running goroutine, which is unwinding, wants of the driver.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Request {
    /// To call the abort handler on top of its frames.
    BeginAbort,
    /// To report its panic, or to end it.
    EndAbort,
    /// To list all goroutines.
    Dump,
}

/// Has the driver serve the running goroutine, with all its frames saved.
#[inline(always)]
pub fn request(request: Request) {
    state::with(|runtime| runtime.mode.request = Some(request));
    intrinsics::suspend();
}

pub struct State {
    pub scheduler: Scheduler,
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

pub extern "C" fn run_export(export: u32) {
    let (mut turn, own) = state::with(|runtime| begin_export(runtime, export));
    loop {
        match run(turn) {
            Some(end) if state::with(|runtime| take_in(runtime, end)) => {
                if let Some(next) = state::with(serve) {
                    turn = next;
                    continue;
                }
            }
            Some(_) => {}
            None if state::with(finish) == own => return,
            None => {}
        }
        turn = state::with(switch);
    }
}

extern "C" fn export_body(export: usize) {
    // SAFETY: this is the goroutine that `run_export` started for it.
    unsafe { intrinsics::call_export(export as u32) }
}

/// The export's goroutine takes over the root chain and `errno` as they are, and leaves them
/// behind, just as an export that cannot suspend does.
#[inline(never)]
fn begin_export(runtime: &mut Runtime, export: u32) -> (Turn, Option<Id>) {
    if runtime.mode.scheduler.current().is_some() {
        fatal("the host called an export that may suspend while another call was running");
    }
    runtime.configure();
    let Runtime { heap, mode: State { scheduler, .. }, settings, .. } = runtime;
    let start = Start { body: export_body as *const () as usize, argument: export as usize };
    let turn = scheduler.spawn_running(heap, start).unwrap_or_else(|_| fatal("out of memory"));
    let none = Room { top: 0, limit: 0 };
    let bytes = EXPORT_STACK_BYTES.min(settings.max_stack_bytes / 2);
    // SAFETY: the goroutine has no segment yet, and then has the one that it is given.
    unsafe {
        let room = scheduler.grow_stack(heap, none, bytes).unwrap_or(none);
        intrinsics::set_stack_pointer(room.top);
        intrinsics::set_stack_limit(room.limit);
    }
    (turn, scheduler.current())
}

/// Runs the current goroutine until it unwinds, which gives the end of its frames in the reserve,
/// or returns.
#[inline(always)]
fn run(turn: Turn) -> Option<usize> {
    // SAFETY: the goroutine's context is loaded, and the state is not lent out. A body is a
    // `Body`, and frames are resumed innermost first, each as soon as the last has returned.
    unsafe {
        let mut end = 0;
        match turn {
            Turn::Resume(result) => intrinsics::set_result(result),
            Turn::Start(Start { body, argument }) => end = intrinsics::enter(body, argument),
        }
        while end == 0 {
            let frame = state::with(|runtime| runtime.mode.scheduler.pop_frame(&mut runtime.heap))?;
            end = resume_and_switch(frame);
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
fn read_context() -> Context {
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
unsafe fn load_context(context: Context) {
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
    // A goroutine that unwinds unasked only because the engine's stack is deep may be anywhere.
    let at_safepoint = !goes_on || runtime.mode.collection.is_some();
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
        (Some(Request::BeginAbort), _) if let Some(handler) = runtime.mode.abort_handler => {
            Some(Turn::Start(Start { body: handler as usize, argument: 0 }))
        }
        (Some(_), Abort::Panic(panic)) => abort::report_panic(runtime, panic),
        (Some(_), Abort::Exit) => {
            runtime.mode.scheduler.exit(&mut runtime.heap);
            None
        }
    }
}

/// Ends the goroutine that has returned, and says which it was.
#[inline(never)]
fn finish(Runtime { heap, mode, .. }: &mut Runtime) -> Option<Id> {
    let id = mode.scheduler.current();
    if intrinsics::thrown() != 0 {
        Line::fatal("uncaught exception in goroutine ")
            .number(id.map_or(0, Id::number).into())
            .exit();
    }
    mode.scheduler.exit(heap);
    id
}

#[inline(always)]
fn switch(runtime: &mut Runtime) -> Turn {
    if !runtime.mode.scheduler.has_runnable() {
        // SAFETY: the last goroutine to run has been saved, or has ended.
        unsafe { roots::use_idle_time(runtime) };
    }
    let turn = match runtime.mode.scheduler.next_turn(&mut Clock) {
        Ok(turn) => turn,
        Err(Halt::Deadlock) => report::deadlock(&runtime.mode.scheduler),
        Err(Halt::SentOnClosed) => {
            runtime.mode.abort = abort::runtime_panic(super::channel::SEND_ON_CLOSED);
            runtime.mode.request = Some(Request::BeginAbort);
            serve(runtime).expect("a panic goes on")
        }
    };
    // SAFETY: it is the current goroutine's.
    unsafe { load_context(runtime.mode.scheduler.context()) };
    turn
}
