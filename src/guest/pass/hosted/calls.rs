//! Calls of exports, each of which is a goroutine.
//!
//! On a stock host a call drives the scheduler until it has returned. Under an attached host, or
//! inside an import, it runs *apart*: no other goroutine gets a turn, and if it has not returned
//! when it first stops, it is left pending. Its arguments and results are in the pass's globals, so
//! the driver hands control to the host as soon as any call has ended.
#![allow(unsafe_code)]

use crate::guest::collection::Cause;
use crate::guest::pass::driver::{drive, drive_call, load_context, read_context};
use crate::guest::pass::intrinsics;
use crate::guest::platform::{fatal, linker, port};
use crate::guest::state::{self, Runtime};
use cowrt_abi::host::{self, caller, mode};
use cowrt_gc::Pressure;
use cowrt_sched::{Cancel, Company, Context, Id, Scheduler, Start, Turn};

/// A command's goroutine starts with this much linear stack, so that a program which never spawns
/// seldom crosses from one segment to the next. The calls of an attached host are many, and short.
const MAIN_STACK_BYTES: usize = 32 << 10;

/// Part of the driver's state.
pub struct Calls {
    /// The call that runs apart, or 0.
    apart: Id,
    /// A command's `_start` under an attached host, or 0.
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

pub extern "C" fn run_export(export: u32) {
    // A root callback may call an import, and that an export.
    state::refuse_if_marking();
    let (mode, nanoseconds) = port::with(|port| (port.mode, port.slice_nanoseconds));
    let (is_running, is_attached) = state::with(|Runtime { mode, .. }| {
        (mode.scheduler.current().is_some(), mode.scheduler.is_attached())
    });
    if mode == mode::RESULTS {
        return;
    }
    let outer = is_running.then(|| set_aside(nanoseconds));
    let is_main = !is_running && (mode == mode::MAIN || !is_attached);
    let start = state::with(|runtime| begin(runtime, export, is_main));
    let company = if is_running {
        Company::None
    } else if is_attached {
        state::with(|runtime| runtime.mode.scheduler.begin_slice(nanoseconds));
        if mode == mode::SYNC { Company::Host } else { Company::All }
    } else {
        drive(Turn::Start(start));
        return state::with(|runtime| runtime.mode.calls.news = None);
    };
    let has_returned = run_apart(start, company, is_main);
    if let Some(outer) = &outer {
        put_back(outer, has_returned || is_attached);
    }
}

extern "C" fn export_body(export: usize) {
    // SAFETY: this is the goroutine that `run_export` started for it.
    unsafe { intrinsics::call_export(export as u32) }
}

/// The export's goroutine takes over the root chain and `errno` as they are. If it returns before
/// the host has control again it leaves them behind, just as an export that cannot suspend does.
#[inline]
fn begin(runtime: &mut Runtime, export: u32, is_main: bool) -> Start {
    runtime.configure();
    let Runtime { heap, mode, settings, .. } = runtime;
    let start = Start { body: export_body as *const () as usize, argument: export as usize };
    mode.scheduler.spawn_running(heap, start).unwrap_or_else(|_| fatal("out of memory"));
    let mut room = mode.scheduler.first_room();
    // SAFETY: the room is the goroutine's, or is none.
    unsafe {
        if is_main {
            let bytes = MAIN_STACK_BYTES.min(settings.max_stack_bytes / 2);
            room = mode.scheduler.grow_stack(heap, room, bytes).unwrap_or(room);
        }
        intrinsics::set_stack_pointer(room.top);
        intrinsics::set_stack_limit(room.limit);
    }
    start
}

/// Tells the host, and returns, whether the call has returned.
#[inline(always)]
fn run_apart(start: Start, company: Company, is_main: bool) -> bool {
    let root_chain = linker::root_chain();
    let (own, outer) = state::with(|runtime| {
        let (calls, scheduler) = (&mut runtime.mode.calls, &mut runtime.mode.scheduler);
        let own = scheduler.current().unwrap_or(Id(0));
        if is_main {
            calls.main = own;
        }
        (own, (core::mem::replace(&mut calls.apart, own), scheduler.set_company(company)))
    });
    let has_returned = drive_call(start);
    let answer = state::with(|Runtime { mode, .. }| {
        mode.calls.apart = outer.0;
        mode.scheduler.set_company(outer.1);
        if has_returned {
            mode.calls.forget_main(own);
            return host::state::RETURNED;
        }
        mode.calls.take_news().unwrap_or_else(|| match mode.scheduler.is_queued(own) {
            true => host::state::RUNNABLE,
            false => host::state::WAITING,
        })
    });
    if answer != host::state::RETURNED {
        linker::set_root_chain(root_chain);
        port::with(|port| (port.state, port.goroutine) = (answer, own.0));
    }
    answer == host::state::RETURNED
}

/// Makes way for a nested call, and gives the goroutine that has called the import.
#[cfg_attr(not(cowrt_lean), cold, inline(never))]
fn set_aside(nanoseconds: u64) -> (Id, Context) {
    if port::with(|port| core::mem::replace(&mut port.caller, caller::NONE)) != caller::CALLING {
        fatal(
            "the host called an export while another was running, and not from an import of its own, or after a trap",
        );
    }
    let context = read_context();
    let outer = state::with(|Runtime { heap, mode, .. }| {
        mode.calls.depth += 1;
        if nanoseconds != 0 {
            mode.scheduler.watch_clock();
        }
        heap.as_is().disable();
        mode.scheduler.set_aside(heap).unwrap_or_else(|_| fatal("out of memory"))
    });
    // The call may outlive the frames below it, so it does not build on their roots.
    linker::set_root_chain(0);
    (outer, context)
}

#[cfg_attr(not(cowrt_lean), cold, inline(never))]
fn put_back(&(outer, context): &(Id, Context), can_go_on: bool) {
    if !can_go_on {
        fatal("an export that an import called would block");
    }
    state::with(|Runtime { heap, mode, .. }| {
        mode.scheduler.put_back(outer);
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
