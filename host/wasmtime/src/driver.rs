//! Runs a guest's goroutines, a slice at a time, and tells it what has happened meanwhile.
//!
//! Blocking and async use differ only in how they wait between slices.

use std::time::Duration;

use cowrt_abi::host::{cancel, mode, state};
use wasmtime::StoreContextMut;
use wasmtime_wasi::HostMonotonicClock;

use crate::clock::nanoseconds;
use crate::mailbox::{Event, Message};
use crate::port::{ask, ask_u32, set_mode};
use crate::raw::Slots;
use crate::values::Reader;
use crate::{CowrtCtx, CowrtView, GuestError, background, entry, limits};

/// What a guest needs after a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    /// Another slice.
    Runnable,
    /// A slice after this long, or sooner if an import finishes, an event comes or a call is made.
    Asleep(Duration),
    /// A slice when an import finishes, an event comes or a call is made.
    Waiting,
    /// Nothing until the next call.
    Idle,
}

/// Runs one slice. It ends early when a pending call does.
pub(crate) fn run_slice<T: CowrtView>(store: &mut StoreContextMut<T>) -> Result<State, GuestError> {
    let ctx = store.data_mut().cowrt();
    ctx.check_alive()?;
    if ctx.depth > 0 {
        return Err(GuestError::Usage("an import cannot run other goroutines, or wait for a call"));
    }
    read_any_mail(store)?;
    let ctx = store.data_mut().cowrt();
    let Some(port) = ctx.port else { return Ok(State::Idle) };
    ctx.calls.cancel_overdue(|| ctx.clock.now());
    let slice = ctx.slice_nanoseconds();
    cancel_calls(store)?;

    let answer = ask_u32(store, |protocol| protocol.run, &[slice])?;
    let mut fields = port.open(store);
    let (goroutine, timer) = (fields.goroutine(), fields.timer_nanoseconds());
    let (timer, otherwise) = match answer {
        state::RUNNABLE => {
            limits::check_overrun(store.data_mut().cowrt(), goroutine, slice)?;
            return Ok(State::Runnable);
        }
        state::RETURNED | state::ENDED => {
            finish_call(store, goroutine, answer == state::RETURNED)?;
            return Ok(State::Runnable);
        }
        state::ASLEEP | state::WAITING => (timer, State::Waiting),
        state::IDLE => (None, State::Idle),
        _ => {
            return Err(store.data_mut().cowrt().broke_protocol("a slice ended in no known state"));
        }
    };
    // The slice may have released a lock that a cancelled call held, or made room for events.
    if cancel_calls(store)? | post_queued_events(store)? {
        return Ok(State::Runnable);
    }
    let ctx = store.data_mut().cowrt();
    let timeout = ctx.calls.first_deadline().map(|end| end.saturating_sub(ctx.clock.peek()));
    let first = timer.into_iter().chain(timeout).min();
    Ok(first.map_or(otherwise, |first| State::Asleep(Duration::from_nanos(first))))
}

impl CowrtCtx {
    /// Never 0, which is no limit.
    #[inline]
    pub(crate) fn slice_nanoseconds(&self) -> u64 {
        nanoseconds(self.options.slice).max(1)
    }

    /// When a call that begins now times out.
    pub(crate) fn deadline(&self) -> Option<u64> {
        self.options.time_limit.map(|limit| self.clock.peek() + nanoseconds(limit))
    }

    /// Blocks until a message arrives, or `time` has passed on the guest's clock.
    pub(crate) fn wait_for_news(&self, time: Option<Duration>) {
        if !self.mailbox.has_mail() {
            let end = time.and_then(|time| self.clock.sleep(time));
            background::block_on(self.mailbox.sender.notify.notified(), end);
        }
    }

    /// Whether anything but a call could give a guest in this state more to do.
    pub(crate) fn may_wake(&self, state: State) -> bool {
        // A remote is tested before the mail, since it may post and then be dropped.
        let outside = || self.mailbox.has_remote() || self.imports.any_running();
        match state {
            State::Runnable | State::Asleep(_) => true,
            State::Waiting => outside() || self.mailbox.has_mail(),
            State::Idle => self.mailbox.has_mail(),
        }
    }
}

/// Runs slices, and sleeps between them, until `time` has passed or nothing more can happen.
pub(crate) fn run_for<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    time: Duration,
) -> Result<State, GuestError> {
    let end = store.data_mut().cowrt().now().saturating_add(time);
    loop {
        let state = run_slice(store)?;
        let ctx = store.data_mut().cowrt();
        let left = end.saturating_sub(ctx.now());
        match state {
            _ if left.is_zero() || !ctx.may_wake(state) => return Ok(state),
            State::Runnable => {}
            State::Asleep(timer) => ctx.wait_for_news(Some(timer.min(left))),
            State::Waiting | State::Idle => ctx.wait_for_news(Some(left)),
        }
    }
}

fn finish_call<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    goroutine: u64,
    has_returned: bool,
) -> Result<(), GuestError> {
    let ctx = store.data_mut().cowrt();
    ctx.imports.stop(goroutine);
    let Some(call) = ctx.calls.remove(goroutine) else {
        return Err(ctx.broke_protocol("it ended a call that was not pending"));
    };
    let mut slots = Slots::new();
    let outcome = if has_returned {
        set_mode(store, mode::RESULTS, 0);
        let fetched = entry::call(store, call.function, &mut slots);
        set_mode(store, mode::SYNC, 0);
        fetched
    } else {
        Err(GuestError::Ended)
    };
    if let Some(deliver) = call.deliver {
        let mut results = Reader::new(slots.values(), store);
        deliver(outcome.clone().map(|()| &mut results));
    }
    let ctx = store.data_mut().cowrt();
    if call.is_main && has_returned {
        ctx.end(GuestError::Exit(0));
    }
    ctx.poison.clone().map_or_else(|| call.loans.end(store), Err)
}

/// Asks the guest to end the cancelled calls. True if it has agreed to any.
fn cancel_calls<T: CowrtView>(store: &mut StoreContextMut<T>) -> Result<bool, GuestError> {
    let mut any = false;
    for goroutine in std::mem::take(&mut store.data_mut().cowrt().calls.to_cancel) {
        let mut answer = ask_u32(store, |protocol| protocol.cancel, &[goroutine, 0])?;
        if answer == cancel::IN_IMPORT {
            store.data_mut().cowrt().imports.stop(goroutine);
            answer = ask_u32(store, |protocol| protocol.cancel, &[goroutine, 1])?;
        }
        let ctx = store.data_mut().cowrt();
        match answer {
            cancel::ENDING => any = true,
            cancel::LATER => _ = ctx.calls.to_cancel.insert(goroutine),
            _ => return Err(ctx.broke_protocol("it gave no known answer to a cancellation")),
        }
    }
    Ok(any)
}

#[inline]
pub(crate) fn read_any_mail<T: CowrtView>(
    store: &mut StoreContextMut<T>,
) -> Result<(), GuestError> {
    if store.data_mut().cowrt().mailbox.has_mail() { read_mail(store) } else { Ok(()) }
}

/// Runs no goroutine and no collection, so an import may do it.
#[inline(never)]
fn read_mail<T: CowrtView>(store: &mut StoreContextMut<T>) -> Result<(), GuestError> {
    let ctx = store.data_mut().cowrt();
    ctx.check_alive()?;
    let messages = ctx.mailbox.take();
    if ctx.mailbox.is_stopped() {
        return Err(ctx.end(GuestError::Stopped));
    }
    for message in messages {
        let ctx = store.data_mut().cowrt();
        match message {
            Message::Finished(import) => {
                if let Some(goroutine) = ctx.imports.finish(import) {
                    ask(store, |protocol| protocol.wake, &[goroutine])?;
                }
            }
            Message::Cancel(goroutine) => ctx.calls.cancel(goroutine, GuestError::Ended),
            Message::Unpin(object) => _ = ask(store, |all| all.unpin, &[object.into()])?,
            Message::Release(buffer) => _ = ask(store, |all| all.release, &[buffer.into()])?,
            Message::Event(event) => ctx.mailbox.queue_event(event),
        }
    }
    post_queued_events(store).map(drop)
}

/// True if the guest had room for any.
fn post_queued_events<T: CowrtView>(store: &mut StoreContextMut<T>) -> Result<bool, GuestError> {
    let mut any = false;
    while let Some(event) = store.data_mut().cowrt().mailbox.first_queued()
        && post(store, event)?
    {
        store.data_mut().cowrt().mailbox.drop_first_queued();
        any = true;
    }
    Ok(any)
}

/// False if the guest's queue is full.
pub(crate) fn post<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    Event { kind, value }: Event,
) -> Result<bool, GuestError> {
    Ok(ask_u32(store, |protocol| protocol.post, &[kind.into(), value])? != 0)
}
