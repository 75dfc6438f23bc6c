//! Scopes, deferred calls and recovery; [`cowrt_sched::Step`] has the rules.
//!
//! Only this module uses `catch` and `throw`. Only [`scope`], [`on_unrecovered_panic`] and [`DEFERRED_MAP`] lead here,
//! by way of the handler that each gives. A guest that uses none of them thus has no exceptions either.
#![allow(unsafe_code)]

use super::report::{EARLIER_PANICS_SHOWN, report_panic};
use super::{abort, with_room};
use crate::mode::disable_preemption;
use crate::platform::{fatal, intrinsics, linker};
use crate::state::{self, Body, PanicText, Runtime, start};
use core::num::NonZeroUsize;
use cowrt_abi::intrinsic::PANIC_TAG;
use cowrt_abi::roots::{DEFERRED_MARK, RootMap};
use cowrt_attributes::never_suspends;
use cowrt_sched::{Abort, Defers, Panic, Start, Step, records};

/// The map of a [record in a frame](cowrt_abi::roots::Deferred).
#[repr(C)]
pub struct DeferredMap(RootMap, Body);

/// The one such map.
pub const DEFERRED_MAP: DeferredMap =
    DeferredMap(RootMap { root_count: 1, meta_count: DEFERRED_MARK }, run_deferred_calls);

/// `work` is not called if the running goroutine has never opened a scope or aborted.
#[inline(always)]
fn with_defers<T>(work: impl FnOnce(&Defers) -> Option<T>) -> Option<T> {
    state::with(|runtime| work(runtime.scheduler.running().defers()?))
}

/// Calls `body(argument)` as a function that may [`defer`], then the deferred calls.
#[inline]
pub fn scope(body: Body, argument: *mut u8) {
    #[never_suspends]
    fn open() -> Option<NonZeroUsize> {
        state::with(|Runtime { heap, scheduler, driver, .. }| {
            driver.abort_handler = Some(run_deferred_calls);
            let scope =
                scheduler.running().make_defers(heap).ok()?.open_scope(heap, linker::root_chain());
            NonZeroUsize::new(scope.ok()? + 1)
        })
    }
    let scope = with_room(true, open).get() - 1;
    let mut call = start(body, argument);
    loop {
        let tag = catch(call);
        if tag != 0 && !stops_at(scope, tag) {
            pass_on(scope, tag);
        }
        match with_defers(|defers| defers.next_deferred(scope)) {
            Some(next) => call = next,
            None => return,
        }
    }
}

/// Has `call(argument)` made when the innermost scope is left, and keeps `argument` alive.
#[inline]
pub fn defer(call: Body, argument: *mut u8) {
    #[never_suspends]
    fn attempt(call: Body, argument: *mut u8) -> Option<()> {
        state::with(|Runtime { heap, scheduler, .. }| {
            scheduler.running().defers()?.defer(heap, start(call, argument)).ok()
        })
        .unwrap_or_else(|| fatal("a call was deferred outside the body of a scope"))
        .ok()
    }
    with_room(false, || attempt(call, argument));
}

/// In a deferred call that a panic is making, stops that panic and returns it.
pub fn recover() -> Option<Panic> {
    with_defers(|defers| {
        // SAFETY: a program keeps its chain valid.
        defers.recover(|chain| unsafe { !records::any_begun(linker::root_chain(), chain) })
    })
}

/// Has `text` give the message of each panic that has none, once nothing has recovered.
pub fn on_unrecovered_panic(text: Option<PanicText>) {
    state::with(|Runtime { driver, .. }| {
        driver.panic_text = text;
        driver.abort_handler = Some(run_deferred_calls);
    });
}

/// Carries out the abort that is waiting in the state. Never returns.
extern "C" fn run_deferred_calls(_: *mut u8) {
    #[never_suspends]
    fn begin() -> usize {
        state::with(|Runtime { heap, scheduler, driver, .. }| {
            let defers = scheduler.running().make_defers(heap);
            let place = defers.and_then(|it| it.abort(heap, driver.abort, linker::root_chain()));
            place.unwrap_or_else(|_| match driver.abort {
                Abort::Panic(panic) => report_panic(scheduler, panic),
                Abort::Exit => fatal("out of memory"),
            })
        })
    }
    let (abort, mut chain) = (begin(), linker::root_chain());
    loop {
        let tag = match step(abort) {
            Next::Call => catch(next_call()),
            Next::Records => {
                let (end, mut tag) = (next_call().argument, 0);
                while tag == 0
                    && let Some(rest) = take_record(chain, end)
                {
                    chain = rest.get();
                    tag = catch(next_call());
                }
                chain = end;
                tag
            }
            Next::Unwind => PANIC_TAG,
            Next::Panic
                if let Some(text) = state::with(|runtime| runtime.driver.panic_text.take()) =>
            {
                describe_panics(text);
                continue;
            }
            Next::Panic | Next::Exit => abort::end(),
        };
        if tag != 0 {
            pass_on(abort, tag);
        }
    }
}

/// A [`Step`] without what it carries. That goes through the state, since it would otherwise be returned through
/// the linear stack, which would then have to be scanned.
enum Next {
    Call,
    Records,
    Unwind,
    Panic,
    Exit,
}

#[never_suspends]
fn step(abort: usize) -> Next {
    let step = with_defers(|defers| Some(defers.step(abort))).unwrap_or(Step::End(Abort::Exit));
    state::with(|Runtime { driver, .. }| match step {
        Step::Call(call) => {
            driver.next_call = call;
            Next::Call
        }
        Step::Records(end) => {
            driver.next_call.argument = end;
            Next::Records
        }
        Step::Unwind => Next::Unwind,
        Step::End(cause) => {
            driver.abort = cause;
            if cause == Abort::Exit { Next::Exit } else { Next::Panic }
        }
    })
}

/// Readies the call of the first record on a stretch of the root chain whose call has not begun, and gives its place.
#[never_suspends]
fn take_record(head: usize, end: usize) -> Option<NonZeroUsize> {
    // SAFETY: the frames of an abort's chain stay as they are until it unwinds.
    unsafe {
        let record = records::between(head, end).find(|&record| (*record).call != 0)?;
        let call =
            Start { body: core::mem::take(&mut (*record).call), argument: (*record).argument };
        state::with(|runtime| runtime.driver.next_call = call);
        NonZeroUsize::new(record as usize)
    }
}

/// Gives a message to each panic that the report will show. No other goroutine is to end the program first.
#[inline(never)]
fn describe_panics(text: PanicText) {
    #[never_suspends]
    fn earlier(place: usize) -> Option<NonZeroUsize> {
        let (place, panic) =
            with_defers(|defers| defers.find_panic(place, |panic| panic.message == 0))?;
        state::with(|runtime| runtime.driver.next_call.argument = panic.value);
        NonZeroUsize::new(place + 1)
    }
    #[never_suspends]
    fn set_message(place: usize, message: usize) {
        state::with(|runtime| {
            _ = runtime.scheduler.running().defers().inspect(|it| it.set_message(place, message))
        });
    }
    disable_preemption();
    let mut place = usize::MAX;
    for _ in 0..=EARLIER_PANICS_SHOWN {
        let Some(after) = earlier(place) else { break };
        place = after.get() - 1;
        set_message(place, text(next_call().argument as *mut u8) as usize);
    }
}

#[inline(always)]
fn next_call() -> Start {
    state::with(|runtime| runtime.driver.next_call)
}

#[never_suspends]
fn stops_at(scope: usize, tag: u32) -> bool {
    tag == PANIC_TAG && with_defers(|defers| Some(defers.stops_at(scope))) == Some(true)
}

#[inline(always)]
fn catch(call: Start) -> u32 {
    // SAFETY: every call that the scheduler holds was made from a `Body`, and so was that of every record.
    unsafe { intrinsics::catch(call.body, call.argument) }
}

/// Lets an exception go on past a scope or an abort.
#[inline(always)]
fn pass_on(place: usize, tag: u32) -> ! {
    #[never_suspends]
    fn abandon(place: usize) {
        state::with(|runtime| {
            _ = runtime.scheduler.running().defers().inspect(|it| it.abandon(place))
        });
    }
    abandon(place);
    // SAFETY: the tag is the runtime's, or was caught with no code of the application run since.
    unsafe { intrinsics::throw(tag) }
}
