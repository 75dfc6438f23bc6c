//! Calls of exports, each of which is a goroutine.
//!
//! On a stock host a call drives the scheduler until it has returned. Under an attached host, or
//! inside an import, it runs *apart*: no other goroutine gets a turn, and if it has not returned
//! when it first stops, it is left pending. Its arguments and results are in the pass's globals, so
//! the driver hands control to the host as soon as any call has ended.
#![allow(unsafe_code)]

use crate::guest::collection::Cause;
use crate::guest::pass::driver::{State, drive, drive_call, load_context, read_context};
use crate::guest::pass::intrinsics;
use crate::guest::platform::{fatal, linker, port};
use crate::guest::state::{self, Runtime};
use cowrt_abi::host::{self, caller, mode};
use cowrt_gc::Pressure;
use cowrt_sched::{Cancel, Company, Id, Room, Scheduler, Start, Turn};

/// A command's goroutine starts with this much linear stack, so that a program which never spawns
/// seldom crosses from one segment to the next. The calls of an attached host are many, and short.
const MAIN_STACK_BYTES: usize = 32 << 10;

/// Part of the driver's state.
pub struct Calls {
    /// The call that runs apart, or 0.
    apart: Id,
    /// A command's `_start` under an attached host, any call on a stock one, or 0.
    pub(super) main: Id,
    /// How the call that the port names has ended, until the host is told.
    news: Option<u32>,
    /// How many goroutines have been set aside for nested calls.
    depth: u32,
    /// The program asked for a collection in a nested call.
    owes_collection: bool,
    /// The root chain as the last export left it, while goroutines run that have their own.
    pub root_chain: usize,
}

impl Calls {
    pub const NONE: Self = Self {
        apart: Id(0),
        main: Id(0),
        news: None,
        depth: 0,
        owes_collection: false,
        root_chain: 0,
    };

    #[inline(always)]
    pub fn apart(&self) -> Option<Id> {
        (self.apart.0 != 0).then_some(self.apart)
    }

    /// Whether frames that cannot be unwound, and so not scanned, lie below the running goroutine.
    #[inline(always)]
    pub fn is_nested(&self) -> bool {
        self.depth != 0
    }

    /// Has a collection that cannot run now wait for the nested calls to return.
    pub fn put_off(&mut self, collection: Option<Cause>) {
        self.owes_collection |= collection.is_some_and(Cause::is_whole);
    }

    #[inline(always)]
    pub fn has_news(&self) -> bool {
        self.news.is_some()
    }

    pub(super) fn take_news(&mut self) -> Option<u32> {
        self.news.take()
    }

    /// The running goroutine, a call, is ending. If `main` only exits, the others go on, as in Go.
    #[inline(never)]
    pub fn note_end(&mut self, scheduler: &Scheduler, has_returned: bool) {
        let id = scheduler.current().unwrap_or(Id(0));
        if has_returned {
            self.news = Some(host::state::RETURNED);
        } else if scheduler.is_attached() && (id != self.main || scheduler.is_cancelled()) {
            self.news = Some(host::state::ENDED);
        }
        if self.has_news() {
            port::with(|port| port.goroutine = id.0);
            self.forget_main(id);
        }
    }

    /// Goroutines that a command leaves behind are no deadlock.
    #[inline(always)]
    fn forget_main(&mut self, ended: Id) {
        self.main = if ended == self.main { Id(0) } else { self.main };
    }
}

/// Whether the running goroutine is a call that the host has asked to cancel.
pub fn is_cancelled() -> bool {
    state::with(|runtime| runtime.mode.scheduler.is_cancelled())
}

/// The usual call, which returns without unwinding, is all in this one function: on Wasmtime each
/// further one costs forty instructions.
#[inline(never)]
pub extern "C" fn run_export(export: u32) {
    // A root callback may call an import, and that an export.
    state::refuse_if_marking();
    let (mode, nanoseconds) = port::with(|port| (port.mode, port.slice_nanoseconds));
    if mode == mode::RESULTS {
        return;
    }
    if state::with(|runtime| runtime.mode.scheduler.current().is_some()) {
        return run_nested(export);
    }
    let (start, root_chain) = (
        Start { body: export_body as *const () as usize, argument: export as usize },
        linker::root_chain(),
    );
    let runs_apart = state::with(
        #[inline(always)]
        |runtime| {
            let own = begin(runtime, start);
            let State { calls, scheduler, .. } = &mut runtime.mode;
            if !calls.is_nested() {
                if mode == mode::MAIN || !scheduler.is_attached() {
                    begin_main(runtime, own);
                }
                let scheduler = &mut runtime.mode.scheduler;
                if !scheduler.is_attached() {
                    return false;
                }
                scheduler.begin_slice(nanoseconds);
                scheduler.set_company(if mode == mode::SYNC {
                    Company::Host
                } else {
                    Company::All
                });
            }
            runtime.mode.calls.apart = own;
            true
        },
    );
    if !runs_apart {
        drive(Turn::Start(start));
        return state::with(|runtime| runtime.mode.calls.news = None);
    }
    if drive_call(start) {
        state::with(|Runtime { mode, .. }| mode.calls.forget_main(mode.calls.apart));
    } else {
        tell_host(root_chain);
    }
    state::with(|Runtime { mode, .. }| {
        mode.calls.apart = Id(0);
        mode.scheduler.set_company(Company::All);
    });
}

extern "C" fn export_body(export: usize) {
    // SAFETY: this is the goroutine that `run_export` started for it.
    unsafe { intrinsics::call_export(export as u32) }
}

/// The export's goroutine takes over the root chain and `errno` as they are. If it returns before
/// the host has control again it leaves them behind, just as an export that cannot suspend does.
#[inline(always)]
fn begin(runtime: &mut Runtime, start: Start) -> Id {
    runtime.configure();
    let Runtime { heap, mode, .. } = runtime;
    mode.scheduler.spawn_running(heap, start).unwrap_or_else(|_| fatal("out of memory"));
    // SAFETY: the room is the goroutine's, or is none.
    unsafe { set_room(mode.scheduler.first_room()) };
    mode.scheduler.current().unwrap_or(Id(0))
}

/// # Safety
///
/// The room is the running goroutine's, or is none.
#[inline(always)]
unsafe fn set_room(Room { top, limit }: Room) {
    // SAFETY: the caller's promise.
    unsafe {
        intrinsics::set_stack_pointer(top);
        intrinsics::set_stack_limit(limit);
    }
}

/// For a command's `_start`, and any call on a stock host.
#[cfg_attr(not(cowrt_lean), inline(never))]
fn begin_main(Runtime { heap, mode, settings, .. }: &mut Runtime, own: Id) {
    mode.calls.main = own;
    let bytes = MAIN_STACK_BYTES.min(settings.max_stack_bytes / 2);
    // SAFETY: both rooms are the goroutine's.
    unsafe {
        if let Ok(room) = mode.scheduler.grow_stack(heap, mode.scheduler.first_room(), bytes) {
            set_room(room);
        }
    }
}

/// Says what has become of the call that runs apart, which has unwound at least once.
#[cfg_attr(not(cowrt_lean), inline(never))]
fn tell_host(root_chain: usize) {
    let (own, answer) = state::with(|Runtime { mode: State { calls, scheduler, .. }, .. }| {
        let answer = calls.take_news().unwrap_or_else(|| match scheduler.is_queued(calls.apart) {
            true => host::state::RUNNABLE,
            false => host::state::WAITING,
        });
        (calls.apart, answer)
    });
    if answer != host::state::RETURNED {
        linker::set_root_chain(root_chain);
        port::with(|port| (port.state, port.goroutine) = (answer, own.0));
    }
}

/// Sets the goroutine that has called an import aside, and runs the export as if none had the turn.
#[cold]
#[inline(never)]
fn run_nested(export: u32) {
    if port::with(|port| core::mem::replace(&mut port.caller, caller::NONE)) != caller::CALLING {
        fatal("the host called an export inside another, outside its own imports or after a trap");
    }
    let context = read_context();
    let (outer, apart, company) = state::with(|Runtime { heap, mode, .. }| {
        mode.calls.depth += 1;
        if port::with(|port| port.slice_nanoseconds) != 0 {
            mode.scheduler.watch_clock();
        }
        heap.as_is().disable();
        let outer = mode.scheduler.set_aside(heap).unwrap_or_else(|_| fatal("out of memory"));
        (outer, mode.calls.apart, mode.scheduler.set_company(Company::None))
    });
    // The call may outlive the frames below it, so it does not build on their roots.
    linker::set_root_chain(0);
    run_export(export);
    state::with(|Runtime { heap, mode, .. }| {
        if !mode.scheduler.is_attached() && port::with(|port| port.state) != host::state::RETURNED {
            fatal("an export that an import called would block");
        }
        mode.scheduler.put_back(outer);
        mode.scheduler.set_company(company);
        mode.calls.apart = apart;
        mode.calls.depth -= 1;
        _ = heap.as_is().enable();
        if core::mem::take(&mut mode.calls.owes_collection) {
            heap.as_is().notify_pressure(Pressure::Critical);
        }
    });
    // SAFETY: the goroutine that had it has the turn again.
    unsafe { load_context(context) };
    port::with(|port| port.caller = caller::CALLING);
}

pub(super) extern "C" fn cancel(goroutine: u64, import_stopped: u32) -> u32 {
    state::with(|Runtime { mode, .. }| {
        let between_calls = mode.scheduler.current().is_none();
        match between_calls.then(|| mode.scheduler.cancel(Id(goroutine), import_stopped != 0)) {
            None | Some(Cancel::Later) => host::cancel::LATER,
            Some(Cancel::InImport) => host::cancel::IN_IMPORT,
            Some(Cancel::Ending) => host::cancel::ENDING,
        }
    })
}
