//! Where the recorder meets the library: around each call in and out, and at the guest's end.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cowrt_abi::recording::end;
use cowrt_replay::{Callee, Fingerprint, Recorder, RecordingError};
use wasmtime::{AsContextMut, Caller, Instance, Result, StoreContextMut, ValRaw};

use super::values::{bits, exports, find_memory, open};
use super::{Session, real_time};
use crate::raw::{Function, Signature, Slots};
use crate::{CowrtCtx, CowrtView, GuestError};

/// Does something with the session, unless there is none or the recording has ended.
fn with<T: CowrtView, R>(
    store: &mut impl AsContextMut<Data = T>,
    work: impl FnOnce(&mut Session, &mut [u8]) -> Result<R, RecordingError>,
) -> Result<Option<R>, RecordingError> {
    let mut store = store.as_context_mut();
    let (memory, ctx) = open(&mut store);
    let Some(session) = ctx.recorder.as_deref_mut() else { return Ok(None) };
    if let Some(cause) = &session.refusal {
        return Err(RecordingError::Unrecordable(cause.clone()));
    }
    let outcome = (!session.recorder.has_ended()).then(|| work(session, memory)).transpose();
    if let Err(RecordingError::Unrecordable(cause)) = &outcome {
        session.refusal = Some(cause.clone());
    }
    outcome
}

/// Tells the session what the instance's functions are called.
pub(super) fn name_exports<T: CowrtView>(store: &mut StoreContextMut<T>, instance: Instance) {
    for (name, func, Signature { params, results }) in exports(store, instance) {
        let (key, export) =
            (func.to_raw(&mut *store).addr(), Callee::export(name, params, results));
        if let Some(session) = &mut store.data_mut().cowrt().recorder
            && !export.is_tool()
        {
            session.exports.insert(key, Arc::new(export));
        }
    }
}

/// Calls an export, and records that if there is a recorder.
#[cold]
pub(crate) fn call<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    function: Function,
    slots: &mut Slots,
) -> Result<()> {
    let key = function.func().to_raw(&mut *store).addr();
    let export = with(store, |session, memory| {
        let Some(export) = session.exports.get(&key).cloned() else { return Ok(None) };
        session.enter(memory, &export, &bits(&export.params, slots.values()))?;
        Ok(Some(export))
    })?;
    function.call(store, slots)?;
    if let Some(export) = export.flatten() {
        let results = bits(&export.results, slots.values());
        with(store, |session, memory| session.returned(memory, &export, &results))?;
    }
    Ok(())
}

/// Carries out an import of a guest that is being recorded. `is_own` keeps whether it has turned out
/// to be defined through this library, whose writes to memory are known without a search.
pub(super) fn import<T: CowrtView>(
    caller: &mut Caller<T>,
    (import, is_own): (&Callee, &AtomicBool),
    (values, slots): (&[ValRaw], &mut Slots),
    body: impl FnOnce(&mut Caller<T>, &mut Slots) -> Result<()>,
) -> Result<()> {
    find_memory(caller);
    let arguments = bits(&import.params, values);
    let is_foreign = !import.is_system() && !is_own.load(Relaxed);
    let begun =
        with(caller, |session, memory| session.begin(memory, import, &arguments, is_foreign))?;
    body(caller, slots)?;
    if begun.is_some() {
        let results = bits(&import.results, slots.values());
        with(caller, |session, memory| {
            is_own.store(!session.is_in_foreign_import(), Relaxed);
            session.finish(memory, import, &results)
        })?;
    }
    Ok(())
}

/// The host is about to write the guest's memory, or with `is_sure` false, to borrow it.
#[inline]
pub(crate) fn touch<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    (address, length): (u32, usize),
    is_sure: bool,
) {
    if store.data_mut().cowrt().recorder.is_some() {
        _ = with(store, |session, memory| {
            session.recorder.touch(&memory, address.into(), length as u64, is_sure);
            Ok(())
        });
    }
}

/// How a guest has ended.
pub(crate) enum End<'a> {
    Exit(i32),
    Trap(&'a str),
    Stopped(&'a str),
}

impl CowrtCtx {
    /// Records all that the guest will be told, so that a [`Replay`](crate::Replay) can run it again.
    /// `wasm` is the module's bytes. The recording ends with the guest, or with the store.
    ///
    /// Each call of an import that is neither WASI's nor from [`Imports`](crate::Imports) costs a
    /// copy of memory and a comparison with that. Outside those, write memory through
    /// [`Guest`](crate::Guest). `out` needs no buffer.
    pub fn record(
        &mut self,
        out: impl Write + Send + 'static,
        wasm: &[u8],
    ) -> Result<(), RecordingError> {
        self.record_from(out, wasm, None)
    }

    /// The same. With the `input` that the pass made `wasm` of, the recording holds `wasm`.
    pub(crate) fn record_from(
        &mut self,
        out: impl Write + Send + 'static,
        wasm: &[u8],
        input: Option<Fingerprint>,
    ) -> Result<(), RecordingError> {
        if self.instance.is_some() || self.recorder.is_some() {
            let cause = "a guest is recorded once, and from before it is instantiated";
            return Err(RecordingError::Unrecordable(cause.into()));
        }
        let memory_limit = self.options.max_memory_bytes.unwrap_or(0) as u64;
        let recorder = Recorder::new(Box::new(out), wasm, input, memory_limit, real_time)?;
        self.recorder = Some(Box::new(Session::new(recorder)));
        Ok(())
    }

    /// Ends the recording, if there is one.
    pub(crate) fn end_recording(&mut self, how: End) -> Result<(), RecordingError> {
        let Some(Session { recorder, .. }) = self.recorder.as_deref_mut() else { return Ok(()) };
        match how {
            End::Exit(status) => recorder.end(end::EXIT, status.cast_unsigned().into(), ""),
            End::Trap(cause) => recorder.end(end::TRAP, 0, cause),
            End::Stopped(cause) => recorder.end(end::STOPPED, 0, cause),
        }
    }

    /// The same, where `cause` is already being reported. At worst the recording is cut short.
    pub(crate) fn end_recording_for(&mut self, cause: &GuestError) {
        let text = cause.to_string();
        let first_line = text.lines().next().unwrap_or_default();
        _ = self.end_recording(match cause {
            GuestError::Exit(status) => End::Exit(*status),
            GuestError::Trap { .. } => End::Trap(first_line),
            _ => End::Stopped(first_line),
        });
    }
}
