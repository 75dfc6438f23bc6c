//! The one way into a guest.
//!
//! A guest that is left by anything but a return has frames that will never finish, so it is
//! poisoned here, and nothing enters it again.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use cowrt_abi::host::state;
use wasmtime::{StoreContextMut, Trap, WasmBacktrace};
use wasmtime_wasi::I32Exit;

use crate::error::Halt;
use crate::raw::{Function, Slots};
use crate::recording::hooks;
use crate::{CowrtView, GuestError, Stack};

/// Calls an export, the user's or the protocol's.
#[inline]
pub(crate) fn call<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    function: Function,
    slots: &mut Slots,
) -> Result<(), GuestError> {
    enter(store, |store| match store.data_mut().cowrt().recorder {
        None => function.call(store, slots),
        Some(_) => hooks::call(store, function, slots),
    })
}

/// Runs guest code. Only instantiation, which may run a start function, is not a [`call`].
#[inline]
pub(crate) fn enter<T: CowrtView, R>(
    store: &mut StoreContextMut<T>,
    run: impl FnOnce(&mut StoreContextMut<T>) -> wasmtime::Result<R>,
) -> Result<R, GuestError> {
    let ctx = store.data_mut().cowrt();
    ctx.check_alive()?;
    if ctx.depth == 0 {
        ctx.watch.restart();
    }
    ctx.depth += 1;
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(store)));
    let ctx = store.data_mut().cowrt();
    ctx.depth -= 1;
    match outcome {
        // An import may have ignored the failure of a nested call.
        Ok(Ok(results)) => ctx.poison.clone().map_or(Ok(results), Err),
        Ok(Err(error)) => Err(fail(store, error)),
        Err(payload) => {
            let cause = Arc::new(wasmtime::Error::msg("an import panicked"));
            ctx.end(GuestError::Import { cause, stack: Stack::default() });
            panic::resume_unwind(payload)
        }
    }
}

#[cold]
fn fail<T: CowrtView>(store: &mut StoreContextMut<T>, error: wasmtime::Error) -> GuestError {
    let cause = match store.data_mut().cowrt().poison.clone() {
        Some(first) => first,
        None => explain(store, error),
    };
    store.data_mut().cowrt().end(cause)
}

fn explain<T: CowrtView>(store: &mut StoreContextMut<T>, error: wasmtime::Error) -> GuestError {
    if let Some(&I32Exit(status)) = error.downcast_ref() {
        let report = take_message(store);
        if report.is_empty() {
            return GuestError::Exit(status);
        }
        let (first, rest) = report.split_once('\n').unwrap_or((&report, ""));
        let cause = first.trim_start_matches("cowrt: ").into();
        return GuestError::Fatal { cause, stack: Stack::new(&[], rest) };
    }
    match error.downcast_ref() {
        Some(Halt::Stopped) => return GuestError::Stopped,
        Some(Halt::Protocol(how)) => return GuestError::Protocol(how),
        Some(Halt::Stalled) => return GuestError::Stalled { stack: stack(store, &error) },
        None => {}
    }
    let port = store.data_mut().cowrt().port;
    let ended = port.map(|port| port.open(store)).map(|mut it| (it.take_state(), it.goroutine()));
    match ended {
        Some((state::FAILED, goroutine)) => {
            let cause = Arc::new(store.data_mut().cowrt().imports.take_raised(goroutine));
            // All of its frames are saved, and the engine's are the driver's.
            return GuestError::Import { cause, stack: stack(store, &wasmtime::Error::msg("")) };
        }
        Some((state::PANICKED, _)) => {
            let cause = take_message(store).into();
            return GuestError::Fatal { cause, stack: stack(store, &error).outside_panic() };
        }
        _ => {}
    }
    let stack = stack(store, &error);
    let ctx = store.data_mut().cowrt();
    match (error.downcast_ref::<Trap>(), ctx.imports.failure.take()) {
        (_, Some(cause)) => GuestError::Import { cause: Arc::new(cause), stack },
        (Some(&trap), None) => GuestError::Trap { trap, stack },
        (None, None) if ctx.instance.is_none() => GuestError::Instantiate(Arc::new(error)),
        // It is from an import that was put in the linker without this library.
        (None, None) => GuestError::Import { cause: Arc::new(error), stack },
    }
}

/// The engine's frames, then those that the goroutine had saved when it was last suspended.
fn stack<T: CowrtView>(store: &mut StoreContextMut<T>, error: &wasmtime::Error) -> Stack {
    let entered = error.downcast_ref().map_or(&[][..], WasmBacktrace::frames);
    let ctx = store.data_mut().cowrt();
    ctx.watch.restart();
    let backtrace = ctx.protocol.as_ref().map(|protocol| protocol.backtrace);
    // A guest that is too damaged to answer still has the first error to report.
    ctx.depth += 1;
    let answered = backtrace.is_some_and(|ask| ask.call(store, &mut Slots::new()).is_ok());
    store.data_mut().cowrt().depth -= 1;
    let saved = if answered { take_message(store) } else { String::new() };
    Stack::new(entered, &saved)
}

fn take_message<T: CowrtView>(store: &mut StoreContextMut<T>) -> String {
    let port = store.data_mut().cowrt().port;
    port.map(|port| port.open(store).take_message()).unwrap_or_default()
}
