//! The driver, which runs goroutines, and the other hooks that the pass's code calls.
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

use super::{deadlock, intrinsics, roots};
use crate::guest::collection::{self, Cause};
use crate::guest::platform::image::{self, Hooks};
use crate::guest::platform::{Clock, Line, fatal, linker};
use crate::guest::state::{self, Runtime};
use core::alloc::Layout;
use cowrt_abi::poll::{MAX_POLLS, SUSPEND};
use cowrt_sched::{Context, Frames, Id, Memory, Room, Scheduler, StackError, Start, Turn};

pub const HOOKS: Hooks = Hooks {
    run_export: run_export as *const (),
    slow_path: slow_path as *const (),
    grow_stack: grow_stack as *const (),
};

/// An export's goroutine starts with this much linear stack, so that a program which never spawns
/// seldom crosses from one segment to the next.
const EXPORT_STACK_BYTES: usize = 32 << 10;

pub struct State {
    pub scheduler: Scheduler,
    /// The running goroutine is unwinding so that this collection can run.
    pub collection: Option<Cause>,
    reserve: *mut u8,
}

impl State {
    pub const fn new() -> Self {
        Self { scheduler: Scheduler::new(0), collection: None, reserve: core::ptr::null_mut() }
    }
}

/// Sets up what depends on the settings.
pub fn start(runtime: &mut Runtime) {
    runtime.mode.scheduler.set_max_stack_bytes(runtime.settings.max_stack_bytes);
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

extern "C" fn run_export(export: u32) {
    let (mut turn, own) = state::with(|runtime| begin_export(runtime, export));
    loop {
        match run(turn) {
            Some(end) if state::with(|runtime| take_in(runtime, end)) => {
                turn = Turn::Resume(0);
                continue;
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
            Turn::SentOnClosed => fatal(super::channel::SEND_ON_CLOSED),
        }
        while end == 0 {
            let frame = state::with(|runtime| runtime.mode.scheduler.pop_frame(&mut runtime.heap))?;
            end = intrinsics::resume(frame as usize);
        }
        Some(end)
    }
}

/// Saves the goroutine that has unwound, and collects if that is due. Returns whether it goes on.
#[inline(always)]
fn take_in(runtime: &mut Runtime, end: usize) -> bool {
    let context = Context {
        stack_pointer: intrinsics::stack_pointer(),
        stack_limit: intrinsics::stack_limit(),
        root_chain: linker::root_chain(),
        errno: linker::get_errno(),
    };
    let Runtime { heap, mode, .. } = runtime;
    let goes_on = mode.scheduler.keeps_running();
    // SAFETY: the pass has just written the frames, and the context is the goroutine's.
    let (frames, saved) = unsafe {
        let frames = Frames::new(mode.reserve, end - mode.reserve as usize);
        (frames, mode.scheduler.save(heap, context, frames))
    };
    if saved.is_err() || mode.collection.is_some() || heap.as_is().wants_collection() {
        attend(runtime, frames, saved);
    }
    goes_on
}

/// The rare part of [`take_in`].
#[inline(never)]
fn attend(runtime: &mut Runtime, frames: Frames, mut saved: Result<(), StackError>) {
    let asked = runtime.mode.collection.take();
    // A goroutine that unwinds unasked only because the engine's stack is deep may be anywhere.
    let at_safepoint = asked.is_some() || !runtime.mode.scheduler.keeps_running();
    if at_safepoint && saved != Err(StackError::Overflow) {
        let unsaved = if saved.is_ok() { Frames::NONE } else { frames };
        // SAFETY: the goroutine was just given to `save`, with the same context and frames.
        unsafe {
            roots::collect(runtime, unsaved, asked.unwrap_or(Cause::MemoryPressure));
            let scheduler = &mut runtime.mode.scheduler;
            saved =
                saved.or_else(|_| scheduler.save(&mut runtime.heap, scheduler.context(), frames));
        }
    }
    if let Err(error) = saved {
        stack_failure(runtime, error);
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
fn switch(Runtime { mode: State { scheduler, .. }, .. }: &mut Runtime) -> Turn {
    let Ok(turn) = scheduler.next_turn(&mut Clock) else { deadlock::report(scheduler) };
    let context = scheduler.context();
    // SAFETY: they are as the goroutine left them, or zero.
    unsafe {
        intrinsics::set_stack_pointer(context.stack_pointer);
        intrinsics::set_stack_limit(context.stack_limit);
    }
    linker::set_root_chain(context.root_chain);
    linker::set_errno(context.errno);
    turn
}

extern "C" fn slow_path() -> u32 {
    state::with(|runtime| {
        require_goroutine(runtime);
        let refill = runtime.budget.run_out();
        if !refill.ends_quantum {
            return refill.polls;
        }
        runtime.mode.collection = collection::due_at_slow_path(runtime);
        let yields = cowrt_pollbudget::slow_path(&mut runtime.mode.scheduler.events(&mut Clock));
        if yields || runtime.mode.collection.is_some() {
            refill.polls | SUSPEND
        } else {
            refill.polls
        }
    })
}

extern "C" fn grow_stack(base: usize, bytes: usize) -> usize {
    state::with(|runtime| {
        require_goroutine(runtime);
        let from = Room { top: base, limit: intrinsics::stack_limit() };
        // SAFETY: the pass keeps the limit that of the current segment, and is told the new one.
        unsafe {
            let room = runtime.mode.scheduler.grow_stack(&mut runtime.heap, from, bytes);
            let room = room.unwrap_or_else(|error| stack_failure(runtime, error));
            intrinsics::set_stack_limit(room.limit);
            room.top
        }
    })
}

#[inline(always)]
fn require_goroutine(runtime: &Runtime) {
    if runtime.mode.scheduler.current().is_none() {
        fatal("code that may suspend ran outside any goroutine: call it through an export");
    }
}

#[cold]
#[inline(never)]
fn stack_failure(runtime: &Runtime, error: StackError) -> ! {
    let goroutine = runtime.mode.scheduler.current().map_or(0, Id::number).into();
    match error {
        StackError::Overflow => Line::fatal("stack overflow: goroutine ")
            .number(goroutine)
            .text(" needs more than ")
            .number(runtime.settings.max_stack_bytes as u64)
            .text(" bytes (the setting maxstack)")
            .exit(),
        StackError::NoRoom => {
            Line::fatal("out of memory for the stack of goroutine ").number(goroutine).exit()
        }
    }
}
