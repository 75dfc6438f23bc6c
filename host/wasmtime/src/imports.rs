//! The one way out of a guest, and the imports that users define with it.

use std::any::Any;
use std::task::{Context, Poll, Waker};

use cowrt_abi::host::WASI_MODULE;
use wasmtime::{AsContextMut, Caller, Linker, Result, ValRaw, bail};

use crate::error::Halt;
use crate::raw::{self, Signature, Slots};
use crate::values::{self, Reader};
use crate::{CowrtView, GuestError, PassAs, Value, limits, observe, port};

/// Adds functions to a [`Linker`]. Their parameters and results are [`Value`]s.
///
/// If an import gives an error, or an argument points outside the guest's memory, the calling goroutine panics.
/// Unless it recovers, that poisons the guest. An import that itself panics always does. An import may use its `Caller` as a [`Guest`](crate::Guest), and call exports.
pub trait Imports<T: CowrtView> {
    /// Defines an import that gives its results at once.
    fn import<P: Value, R: Value + PassAs<R>>(
        &mut self,
        module: &str,
        name: &str,
        body: impl Fn(&mut Caller<T>, P) -> Result<R> + Send + Sync + 'static,
    ) -> Result<&mut Self>;

    /// Defines an import whose results come from a future. Only the calling goroutine waits, and
    /// only if the future is not ready at once. Cancelling that goroutine's call drops the future.
    ///
    /// The future is a task of the runtime that the guest is [`Shared`](crate::Shared) on. Without
    /// one it runs on a Tokio thread that the library starts for the whole process.
    fn import_async<P: Value, R: Value + PassAs<R>, F>(
        &mut self,
        module: &str,
        name: &str,
        start: impl Fn(&mut Caller<T>, P) -> F + Send + Sync + 'static,
    ) -> Result<&mut Self>
    where
        F: Future<Output = Result<R>> + Send + 'static,
    {
        self.import_async_then(module, name, start, |_, results| Ok(results))
    }

    /// As [`import_async`](Self::import_async), but `finish` makes the results from the future's
    /// output. It has the store again, so it can write to the guest's buffer.
    fn import_async_then<P: Value, O: Send + 'static, R: Value + PassAs<R>, F>(
        &mut self,
        module: &str,
        name: &str,
        start: impl Fn(&mut Caller<T>, P) -> F + Send + Sync + 'static,
        finish: impl Fn(&mut Caller<T>, O) -> Result<R> + Send + Sync + 'static,
    ) -> Result<&mut Self>
    where
        F: Future<Output = Result<O>> + Send + 'static;
}

impl<T: CowrtView> Imports<T> for Linker<T> {
    fn import<P: Value, R: Value + PassAs<R>>(
        &mut self,
        module: &str,
        name: &str,
        body: impl Fn(&mut Caller<T>, P) -> Result<R> + Send + Sync + 'static,
    ) -> Result<&mut Self> {
        let signature = values::signature::<P, R>();
        define(self, module, name, &signature, move |caller, arguments, slots| {
            let arguments = lift(caller, arguments)?;
            let results = body(caller, arguments)?;
            Ok(values::give(&mut caller.as_context_mut(), results, slots)?)
        })?;
        Ok(self)
    }

    fn import_async_then<P: Value, O: Send + 'static, R: Value + PassAs<R>, F>(
        &mut self,
        module: &str,
        name: &str,
        start: impl Fn(&mut Caller<T>, P) -> F + Send + Sync + 'static,
        finish: impl Fn(&mut Caller<T>, O) -> Result<R> + Send + Sync + 'static,
    ) -> Result<&mut Self>
    where
        F: Future<Output = Result<O>> + Send + 'static,
    {
        let signature = values::signature::<P, R>();
        let result_count = signature.results.len();
        define(self, module, name, &signature, move |caller, arguments, slots| {
            let output = match resume(caller)? {
                Some(output) => Some(output),
                None => {
                    begin(caller, |caller| Ok(lift(caller, arguments).map(|p| start(caller, p))?))?
                }
            };
            let Some(output) = output else {
                (0..result_count).for_each(|_| slots.push(ValRaw::u64(0)));
                return Ok(());
            };
            let results = finish(caller, output)?;
            Ok(values::give(&mut caller.as_context_mut(), results, slots)?)
        })?;
        Ok(self)
    }
}

/// Defines an import, WASI's or the user's.
pub(crate) fn define<T: CowrtView>(
    linker: &mut Linker<T>,
    module: &str,
    name: &str,
    signature: &Signature,
    body: impl Fn(&mut Caller<T>, &[ValRaw], &mut Slots) -> Result<()> + Send + Sync + 'static,
) -> Result<()> {
    let label = format!("the import {module}.{name} failed");
    let role = observe::Role::of(module, name);
    let (is_system, result_count) = (module == WASI_MODULE, signature.results.len());
    raw::define(linker, module, name, signature, move |caller, arguments, results| {
        if caller.data_mut().cowrt().log.is_some()
            && let Some(outcome) = role.take_record(caller, arguments, results)
        {
            return outcome;
        }
        limits::check(caller.data_mut().cowrt())?;
        if let Some(recorder) = &mut caller.data_mut().cowrt().recorder {
            recorder.mark_import_as_own();
        }
        let outcome = match caller.data_mut().cowrt().log {
            None => body(caller, arguments, results),
            Some(_) => role.call(caller, arguments, results, &body),
        };
        let ctx = caller.data_mut().cowrt();
        match outcome {
            // The failure of a nested call was ignored, but the guest must not go on.
            Ok(()) if ctx.poison.is_some() => Err(Halt::Stopped.into()),
            Err(error) if !error.is::<Halt>() && !error.is::<wasmtime_wasi::I32Exit>() => {
                let told = wasmtime::Error::msg(format!("{error:#}"));
                let error = error.context(label.clone());
                let goroutine = if is_system { 0 } else { raise(caller)? };
                let imports = &mut caller.data_mut().cowrt().imports;
                if goroutine == 0 {
                    imports.failure = Some(error);
                    return Err(told);
                }
                imports.note_raised(goroutine, error);
                *results = Slots::new();
                (0..result_count).for_each(|_| results.push(ValRaw::u64(0)));
                Ok(())
            }
            outcome => outcome,
        }
    })
}

/// Has the goroutine that called an import panic, and gives it. Gives 0 if it could not recover.
#[cold]
fn raise<T: CowrtView>(caller: &mut Caller<T>) -> Result<u64, GuestError> {
    let ctx = caller.data_mut().cowrt();
    match ctx.protocol.as_ref().and_then(|protocol| protocol.fail).filter(|_| ctx.poison.is_none())
    {
        Some(fail) => port::ask(&mut caller.as_context_mut(), |_| fail, &[]),
        None => Ok(0),
    }
}

fn lift<T: CowrtView, P: Value>(
    caller: &mut Caller<T>,
    values: &[ValRaw],
) -> Result<P, GuestError> {
    P::lift(&mut Reader::new(values, &mut caller.as_context_mut()))
}

/// The output that the caller has waited for, if it is calling again for that.
fn resume<T: CowrtView, O: 'static>(caller: &mut Caller<T>) -> Result<Option<O>> {
    let mut store = caller.as_context_mut();
    let port = store.data_mut().cowrt().port;
    let Some(goroutine) = port.and_then(|port| port.open(&mut store).take_resuming()) else {
        return Ok(None);
    };
    let output = store.data_mut().cowrt().imports.take_output(goroutine)??.downcast();
    Ok(Some(*output.map_err(|_| Halt::Protocol("it resumed a goroutine in another import"))?))
}

/// Makes the future, and gives its output if that is ready. If not, the caller is parked.
fn begin<T: CowrtView, O: Send + 'static, F>(
    caller: &mut Caller<T>,
    start: impl FnOnce(&mut Caller<T>) -> Result<F>,
) -> Result<Option<O>>
where
    F: Future<Output = Result<O>> + Send + 'static,
{
    // Timers and sockets belong to the runtime that is current when they are made.
    let runtime = caller.data_mut().cowrt().imports.runtime().clone();
    let _current = runtime.enter();
    let mut future = Box::pin(start(caller)?);
    if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
        return output.map(Some);
    }
    let mut store = caller.as_context_mut();
    let ctx = store.data_mut().cowrt();
    if ctx.port.is_none() && ctx.instance.is_some() {
        return Err(GuestError::NoScheduler("wait").into());
    }
    if ctx.imports.len() >= ctx.options.max_waiting_imports {
        bail!("cannot wait: {} goroutines already wait for imports", ctx.imports.len());
    }
    let goroutine = port::ask(&mut store, |protocol| protocol.park, &[])?;
    if goroutine == 0 {
        bail!("cannot wait: no goroutine is running");
    }
    let ctx = store.data_mut().cowrt();
    let erased = async { Ok(Box::new(future.await?) as Box<dyn Any + Send>) };
    ctx.imports.start(goroutine, ctx.mailbox.sender.clone(), erased)?;
    Ok(None)
}
