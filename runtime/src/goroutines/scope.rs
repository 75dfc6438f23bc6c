//! Scopes, deferred calls and recovery; [`cowrt_sched::Step`] has the rules.
//!
//! Only this module uses `catch` and `throw`, and only [`scope`] leads here, by way of the handler
//! that it installs. A guest that has no scope thus has no exceptions either.
#![allow(unsafe_code)]

use super::report::report_panic;
use super::{abort, with_room};
use crate::platform::{fatal, intrinsics};
use crate::state::{self, Body, Runtime, start};
use cowrt_abi::intrinsic::PANIC_TAG;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Abort, Panic, Start, Step};

/// Calls `body(argument)` as a function that may [`defer`], then the deferred calls.
#[inline]
pub fn scope(body: Body, argument: *mut u8) {
    #[never_suspends]
    fn open() -> Option<usize> {
        state::with(|Runtime { heap, scheduler, driver, .. }| {
            driver.abort_handler = Some(run_deferred_calls);
            scheduler.running().defers().open_scope(heap).ok()
        })
    }
    #[never_suspends]
    fn next(scope: usize) -> bool {
        let call = state::with(|runtime| runtime.scheduler.running().defers().next_deferred(scope));
        call.map(set_call).is_some()
    }
    let scope = with_room(true, open);
    let mut call = start(body, argument);
    loop {
        let tag = catch(call);
        if tag != 0 && !(tag == PANIC_TAG && stops_at(scope)) {
            pass_on(scope, tag);
        }
        if !next(scope) {
            return;
        }
        call = next_call();
    }
}

/// Has `call(argument)` made when the innermost scope is left, and keeps `argument` alive.
#[inline]
pub fn defer(call: Body, argument: *mut u8) {
    #[never_suspends]
    fn attempt(call: Body, argument: *mut u8) -> Option<()> {
        state::with(|Runtime { heap, scheduler, .. }| {
            scheduler.running().defers().defer(heap, start(call, argument))
        })
        .unwrap_or_else(|_| fatal("a call was deferred outside the body of a scope"))
        .ok()
    }
    with_room(false, || attempt(call, argument));
}

/// In a deferred call that a panic is making, stops that panic and returns it.
pub fn recover() -> Option<Panic> {
    state::with(|Runtime { scheduler, .. }| {
        scheduler.current().and_then(|_| scheduler.running().defers().recover())
    })
}

/// Carries out the abort that is waiting in the state. Never returns.
extern "C" fn run_deferred_calls(_: *mut u8) {
    #[never_suspends]
    fn begin() -> usize {
        state::with(|Runtime { heap, scheduler, driver, .. }| {
            scheduler.running().defers().abort(heap, driver.abort).unwrap_or_else(|_| match driver
                .abort
            {
                Abort::Panic(panic) => report_panic(scheduler, panic),
                Abort::Exit => fatal("out of memory"),
            })
        })
    }
    /// Gives `None` if no call is left, else whether there is one to make.
    #[never_suspends]
    fn step(abort: usize) -> Option<bool> {
        match state::with(|runtime| runtime.scheduler.running().defers().step(abort)) {
            Step::Call(call) => set_call(call),
            Step::Unwind => return Some(false),
            Step::End(cause) => return set_cause(cause),
        }
        Some(true)
    }
    fn set_cause(cause: Abort) -> Option<bool> {
        state::with(|runtime| runtime.driver.abort = cause);
        None
    }
    let abort = begin();
    while let Some(calls) = step(abort) {
        let tag = if calls { catch(next_call()) } else { PANIC_TAG };
        if tag != 0 {
            pass_on(abort, tag);
        }
    }
    abort::end()
}

/// The call goes through the state, since a pair would be returned through the linear stack, which
/// would then have to be scanned.
fn set_call(call: Start) {
    state::with(|runtime| runtime.driver.next_call = call);
}

#[inline(always)]
fn next_call() -> Start {
    state::with(|runtime| runtime.driver.next_call)
}

#[never_suspends]
fn stops_at(scope: usize) -> bool {
    state::with(|runtime| runtime.scheduler.running().defers().stops_at(scope))
}

#[inline(always)]
fn catch(call: Start) -> u32 {
    // SAFETY: every call that the scheduler holds was made from a `Body`.
    unsafe { intrinsics::catch(call.body, call.argument) }
}

/// Lets an exception go on past a scope or an abort.
#[inline(always)]
fn pass_on(place: usize, tag: u32) -> ! {
    #[never_suspends]
    fn abandon(place: usize) {
        state::with(|runtime| runtime.scheduler.running().defers().abandon(place));
    }
    abandon(place);
    // SAFETY: the tag is the runtime's, or was caught with no code of the application run since.
    unsafe { intrinsics::throw(tag) }
}
