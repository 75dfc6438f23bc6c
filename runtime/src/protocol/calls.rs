//! Calls of exports, each of which is a goroutine.
//!
//! On a stock host a call drives the scheduler until it has returned. Under an attached host, or
//! inside an import, it is *exclusive*: no other goroutine gets a turn, and if it has not returned
//! when it first stops, it is left pending. Its arguments and results are in the pass's globals, so
//! the driver hands control to the host as soon as any call has ended.
#![allow(unsafe_code)]

use crate::driver::{drive, drive_call};
use crate::mode::configure;
use crate::platform::{fatal, intrinsics, linker, port};
use crate::state::attachment::Attachment;
use crate::state::stacks::set_room;
use crate::state::{self, Runtime, load_context, read_context};
use core::sync::atomic::Ordering::Relaxed;
use cowrt_abi::host::{self, caller, mode};
use cowrt_abi::part;
use cowrt_gc::Pressure;
use cowrt_sched::{Cancel, Id, Start, Turn, YieldPolicy};

/// The usual call, which returns without unwinding, is all in this one function: on Wasmtime each
/// further one costs forty instructions.
#[inline(never)]
pub extern "C" fn run_export(export: u32) -> bool {
    // A root callback may call an import, and that an export.
    state::refuse_if_marking();
    let (mode, nanoseconds) = port::with(|port| (port.mode, port.slice_nanoseconds));
    if mode == mode::RESULTS {
        return true;
    }
    if state::with_inline(|runtime| runtime.scheduler.current().is_some()) {
        return run_nested(export);
    }
    if !state::with_inline(|runtime| runtime.has_settings) {
        start_up();
        return false;
    }
    if cfg!(feature = "owners") && state::with_inline(is_busy) {
        port::with(|port| port.state = host::state::BUSY);
        return true;
    }
    if part::weak::is_linked()
        && state::with_inline(has_waiting_finalizers)
        && run_finalizers_first()
    {
        return false;
    }
    let (start, root_chain) = (
        Start { body: export_body as *const () as usize, argument: export as usize },
        linker::root_chain(),
    );
    let is_exclusive = state::with_inline(
        #[inline(always)]
        |runtime| {
            let own = begin(runtime, start);
            let Runtime { nested, scheduler, calls, .. } = runtime;
            if !nested.is_under_way() {
                if mode == mode::MAIN || !scheduler.hosting.is_attached() {
                    calls.main = own;
                }
                if !scheduler.hosting.is_attached() {
                    return false;
                }
                scheduler.begin_slice(nanoseconds);
                scheduler.set_yield_policy(if mode == mode::SYNC {
                    YieldPolicy::ToHost
                } else {
                    YieldPolicy::ToAll
                });
            }
            calls.exclusive = own;
            true
        },
    );
    if !is_exclusive {
        drive(Turn::Start(start));
        state::with_inline(|runtime| runtime.calls.completion = None);
        return true;
    }
    if drive_call(start) {
        state::with_inline(|Runtime { calls, .. }| calls.forget_main(calls.exclusive));
    } else {
        tell_host(root_chain);
    }
    state::with_inline(|Runtime { scheduler, calls, .. }| {
        calls.exclusive = Id(0);
        scheduler.set_yield_policy(YieldPolicy::ToAll);
    });
    true
}

/// Reads the settings. The host may call an export meanwhile, so the first call's arguments must then be set again.
#[cold]
#[inline(never)]
fn start_up() {
    state::with_inline(configure);
}

/// Whether a Rust guest can take no call until it has had a slice. It also forgets the borrows that the last call has
/// leaked.
#[inline(always)]
fn is_busy(runtime: &mut Runtime) -> bool {
    runtime.tell_borrows();
    runtime.calls.is_held || !runtime.nested.is_under_way() && runtime.scheduler.awaits_borrower()
}

#[inline(always)]
fn has_waiting_finalizers(Runtime { heap, scheduler, finalizers, .. }: &mut Runtime) -> bool {
    heap.as_is().weak().has_due_finalizer(false)
        && !scheduler.registry().contains(finalizers.caller)
}

/// A host that makes one call after another never gives the goroutine for finalizers a turn, so they
/// run before its next call, alone. Nothing is collected meanwhile, because that call's arguments
/// are no roots yet. Says whether they ran.
#[cold]
#[inline(never)]
fn run_finalizers_first() -> bool {
    let (root_chain, mut policy) = (linker::root_chain(), YieldPolicy::ToAll);
    let start = state::with_inline(|Runtime { heap, scheduler, calls, finalizers, .. }| {
        let start = state::start(finalizers.body?, core::ptr::null_mut());
        calls.exclusive = scheduler.begin_errand(heap, start).ok()?;
        heap.as_is().disable();
        policy = scheduler.set_yield_policy(YieldPolicy::Never);
        // SAFETY: the room is the goroutine's, or is none.
        unsafe { set_room(scheduler.running().first_room()) };
        Some(start)
    });
    let Some(start) = start else { return false };
    drive(Turn::Start(start));
    linker::set_root_chain(root_chain);
    state::with_inline(|Runtime { heap, scheduler, calls, .. }| {
        calls.exclusive = Id(0);
        scheduler.set_yield_policy(policy);
        _ = heap.as_is().enable();
    });
    true
}

extern "C" fn export_body(export: usize) {
    // SAFETY: this is the goroutine that `run_export` started for it.
    unsafe { intrinsics::call_export(export as u32) }
}

/// The export's goroutine takes over the root chain and `errno` as they are. If it returns before
/// the host has control again it leaves them behind, just as an export that cannot suspend does.
#[inline(always)]
fn begin(runtime: &mut Runtime, start: Start) -> Id {
    let Runtime { heap, scheduler, .. } = runtime;
    scheduler.begin_call(heap, start).unwrap_or_else(|_| fatal("out of memory"));
    let own = scheduler.current().unwrap_or(Id(0));
    runtime.give_call_a_stack();
    if let Some(outer) = runtime.nested.identity.filter(|_| part::threads::is_linked())
        && runtime.existing_attachment() != Some(Attachment::MAIN)
    {
        runtime.adopt(own, outer);
    }
    own
}

/// Says what has become of the exclusive call, which has unwound at least once.
#[inline(never)]
fn tell_host(root_chain: usize) {
    let (own, answer) = state::with_inline(|Runtime { calls, scheduler, .. }| {
        let answer = calls.take_completion().unwrap_or_else(|| {
            match scheduler.registry().is_runnable(calls.exclusive) {
                true => host::state::RUNNABLE,
                false => host::state::WAITING,
            }
        });
        (calls.exclusive, answer)
    });
    if answer != host::state::RETURNED {
        linker::set_root_chain(root_chain);
        port::with(|port| (port.state, port.goroutine) = (answer, own.0));
    }
}

/// Takes the turn from the goroutine that has called an import, and runs the export.
#[cold]
#[inline(never)]
fn run_nested(export: u32) -> bool {
    let calling = port::with(|port| core::mem::replace(&mut port.caller, caller::NONE));
    if !(caller::is_calling(calling) && part::imports::is_linked()) {
        fatal("the host called an export inside another, outside its own imports or after a trap");
    }
    let context = read_context();
    state::with_inline(Runtime::tell_borrows);
    let (import, outer_import) = state::with_inline(|Runtime { nested, .. }| {
        let import = nested.number(calling);
        (import, core::mem::replace(&mut nested.import, import))
    });
    let outer_identity = state::with_inline(|runtime| {
        let identity = part::threads::is_linked().then(|| runtime.identity());
        core::mem::replace(&mut runtime.nested.identity, identity)
    });
    let (outer, exclusive, policy) =
        state::with_inline(|Runtime { heap, scheduler, calls, .. }| {
            if port::with(|port| port.slice_nanoseconds) != 0 {
                scheduler.hosting.watch_clock();
            }
            // SAFETY: the context was just read, and the goroutine does not run until it is loaded again.
            unsafe { scheduler.running().note_context(context) };
            let outer = scheduler.begin_nested(heap).unwrap_or_else(|_| fatal("out of memory"));
            (outer, calls.exclusive, scheduler.set_yield_policy(YieldPolicy::Never))
        });
    // The call may outlive the frames below it, so it does not build on their roots.
    linker::set_root_chain(0);
    let has_run = run_export(export);
    state::with_inline(|Runtime { heap, scheduler, calls, nested, .. }| {
        if (!scheduler.hosting.is_attached() || part::tasks::is_linked())
            && port::with(|port| port.state) != host::state::RETURNED
        {
            fatal("an export that an import called would block");
        }
        scheduler.end_nested(outer);
        scheduler.set_yield_policy(policy);
        calls.exclusive = exclusive;
        (nested.import, nested.identity) = (outer_import, outer_identity);
        if outer_import == 0 && core::mem::take(&mut nested.owes_collection) {
            heap.as_is().notify_pressure(Pressure::Critical);
        }
    });
    // SAFETY: the goroutine that had it has the turn again.
    unsafe { load_context(context) };
    port::with(|port| port.caller = import);
    has_run
}

pub(super) extern "C" fn cancel(goroutine: u64, import_stopped: u32) -> u32 {
    state::with_inline(|Runtime { scheduler, .. }| {
        let between_calls = scheduler.current().is_none();
        let outcome = between_calls.then(|| scheduler.cancel(Id(goroutine), import_stopped != 0));
        if cfg!(feature = "owners") {
            state::borrows::IS_AWAITED.store(scheduler.has_borrower(), Relaxed);
        }
        match outcome {
            None | Some(Cancel::Later) => host::cancel::LATER,
            Some(Cancel::InImport) => host::cancel::IN_IMPORT,
            Some(Cancel::Ending) => host::cancel::ENDING,
        }
    })
}
