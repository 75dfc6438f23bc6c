//! Where the recorder meets the library: around each call in and out, and at the guest's end.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use cowrt_abi::host::export;
use wasmtime::{AsContextMut, Caller, Extern, Func, FuncType, Instance, StoreContextMut};
use wasmtime::{Result, ValRaw, ValType};

use super::format::{Start, end};
use super::system::SystemCall;
use super::{Fingerprint, Recorder, RecordingError};
use crate::raw::{Function, Number, Signature, Slots};
use crate::{CowrtCtx, CowrtView, GuestError};

/// An export or an import.
pub(crate) struct Callee {
    /// An import's has its module in front.
    pub name: String,
    pub signature: Signature,
    pub(super) system: Option<SystemCall>,
}

impl Callee {
    pub fn import(module: &str, name: &str, signature: Signature) -> Self {
        let system = SystemCall::find(module, name);
        Self { name: format!("{module}.{name}"), signature, system }
    }
}

pub(super) fn number(ty: ValType) -> Option<Number> {
    match ty {
        ValType::I32 => Some(Number::I32),
        ValType::I64 => Some(Number::I64),
        ValType::F32 => Some(Number::F32),
        ValType::F64 => Some(Number::F64),
        _ => None,
    }
}

/// A function's type, if it is all numbers.
pub(super) fn signature(ty: &FuncType) -> Option<Signature> {
    let params = ty.params().map(number).collect::<Option<_>>()?;
    Some(Signature { params, results: ty.results().map(number).collect::<Option<_>>()? })
}

/// Values as a recording has them: their bits, with zeros above.
pub(super) fn bits(types: &[Number], values: &[ValRaw]) -> Vec<u64> {
    let bits = types.iter().enumerate().map(|(index, ty)| match (ty, values.get(index)) {
        (_, None) => 0,
        (Number::I32 | Number::F32, Some(value)) => value.get_u32().into(),
        (Number::I64 | Number::F64, Some(value)) => value.get_u64(),
    });
    bits.collect()
}

/// The guest's memory, which is empty if it exports none, and its context.
pub(super) fn open<'a, T: CowrtView>(
    store: &'a mut StoreContextMut<T>,
) -> (&'a mut [u8], &'a mut CowrtCtx) {
    let (bytes, data) = match store.data_mut().cowrt().memory {
        Some(memory) => memory.data_and_store_mut(store),
        None => (&mut [][..], store.data_mut()),
    };
    (bytes, data.cowrt())
}

/// A start function calls imports before the library has seen the instance.
pub(super) fn find_memory<T: CowrtView>(caller: &mut Caller<T>) {
    if caller.data_mut().cowrt().memory.is_none() {
        let memory = caller.get_export("memory").and_then(Extern::into_memory);
        caller.data_mut().cowrt().memory = memory;
    }
}

/// Does something with the recorder, unless there is none or the recording has ended.
fn with<T: CowrtView, R>(
    store: &mut impl AsContextMut<Data = T>,
    work: impl FnOnce(&mut Recorder, &mut [u8]) -> Result<R, RecordingError>,
) -> Result<Option<R>, RecordingError> {
    let mut store = store.as_context_mut();
    let (memory, ctx) = open(&mut store);
    let Some(recorder) = ctx.recorder.as_deref_mut() else { return Ok(None) };
    if let Some(cause) = &recorder.refusal {
        return Err(RecordingError::Unrecordable(cause.clone()));
    }
    let outcome = (!recorder.has_ended()).then(|| work(recorder, memory)).transpose();
    if let Err(RecordingError::Unrecordable(cause)) = &outcome {
        recorder.refusal = Some(cause.clone());
    }
    outcome
}

/// Tells the recorder what the instance's functions are called. Those of the runtime that are not
/// part of the protocol belong to tools, and are not recorded.
pub(super) fn name_exports<T: CowrtView>(store: &mut StoreContextMut<T>, instance: Instance) {
    let all = instance.exports(&mut *store);
    let all = all.filter_map(|each| Some((each.name().to_owned(), each.into_func()?)));
    let is_recorded = |name: &str| !name.starts_with("cowrt.") || PROTOCOL.contains(&name);
    let all: Vec<(String, Func)> = all.filter(|(name, _)| is_recorded(name)).collect();
    for (name, func) in all {
        let (key, ty) = (func.to_raw(&mut *store).addr(), func.ty(&*store));
        if let (Some(signature), Some(recorder)) =
            (signature(&ty), &mut store.data_mut().cowrt().recorder)
        {
            recorder.exports.insert(key, Arc::new(Callee { name, signature, system: None }));
        }
    }
}

const PROTOCOL: [&str; 10] = {
    use export::*;
    [ATTACH, RUN, PARK, WAKE, CANCEL, POST, BUFFER, RELEASE, PIN, UNPIN]
};

/// Calls an export, and records that if there is a recorder.
#[cold]
pub(crate) fn call<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    function: Function,
    slots: &mut Slots,
) -> Result<()> {
    let key = function.func().to_raw(&mut *store).addr();
    let export = with(store, |recorder, memory| {
        let Some(export) = recorder.exports.get(&key).cloned() else { return Ok(None) };
        recorder.enter(memory, &export, &bits(&export.signature.params, slots.values()))?;
        Ok(Some(export))
    })?;
    function.call(store, slots)?;
    if let Some(export) = export.flatten() {
        let results = bits(&export.signature.results, slots.values());
        with(store, |recorder, memory| recorder.returned(memory, &export, &results))?;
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
    let arguments = bits(&import.signature.params, values);
    let is_foreign = import.system.is_none() && !is_own.load(Relaxed);
    let begun =
        with(caller, |recorder, memory| recorder.begin(memory, (import, &arguments), is_foreign))?;
    body(caller, slots)?;
    if let Some(begun) = begun {
        let results = bits(&import.signature.results, slots.values());
        with(caller, |recorder, memory| {
            is_own.store(!recorder.is_in_foreign_import(), Relaxed);
            recorder.finish(memory, (import, &arguments), begun, &results)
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
        _ = with(store, |recorder, memory| {
            recorder.touch(memory, address.into(), length as u64, is_sure);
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
        let start = Start::new(wasm, input, self.options.max_memory_bytes.unwrap_or(0) as u64);
        let recorder = Recorder::new(Box::new(out), wasm, start)?;
        self.recorder = Some(Box::new(recorder));
        Ok(())
    }

    /// Ends the recording, if there is one.
    pub(crate) fn end_recording(&mut self, how: End) -> Result<(), RecordingError> {
        let Some(recorder) = &mut self.recorder else { return Ok(()) };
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
