//! Carries out the player's steps, and defines every import as the player's.

use std::sync::Arc;

use cowrt_replay::{Callee, Memory, Player, RecordingError, Step};
use wasmtime::{AsContextMut, Caller, Instance, Linker, Module, Result, StoreContextMut, ValRaw};
use wasmtime_wasi::I32Exit;

use super::values::{bits, exports, find_memory, open, signature};
use crate::error::Halt;
use crate::limits::MemoryLimit;
use crate::raw::{Function, Signature, Slots};
use crate::{CowrtCtx, Error, imports};

/// A replay in progress.
pub(crate) struct Playback {
    player: Player,
    /// The player knows each by its index.
    exports: Vec<(Function, Arc<Callee>)>,
    /// Why the guest is being unwound.
    failure: Option<RecordingError>,
}

impl Playback {
    pub fn new(player: Player) -> Self {
        Self { player, exports: Vec::new(), failure: None }
    }

    fn of(ctx: &mut CowrtCtx) -> &mut Self {
        ctx.player.as_deref_mut().expect("the store is a replay's")
    }
}

/// Defines the module's imports.
pub(crate) fn add_to_linker(linker: &mut Linker<CowrtCtx>, module: &Module) -> Result<()> {
    linker.allow_shadowing(true);
    for import in module.imports() {
        // Any other is missing when the module is instantiated.
        let Some(signature) = import.ty().func().and_then(signature) else { continue };
        let (from, name) = (import.module(), import.name());
        let Signature { params, results } = signature.clone();
        let callee = Arc::new(Callee::import(format!("{from}.{name}"), params, results));
        let body = move |caller: &mut Caller<CowrtCtx>, values: &[ValRaw], slots: &mut Slots| {
            find_memory(caller);
            let arguments = bits(&callee.params, values);
            let first = with(caller, |player, memory| player.import(memory, &callee, &arguments))?;
            let results = follow(&mut caller.as_context_mut(), first)?;
            results.into_iter().for_each(|result| slots.push(ValRaw::u64(result)));
            Ok(())
        };
        imports::define(linker, from, name, &signature, body)?;
    }
    Ok(())
}

/// Replays all the host's calls of an instantiated guest. Its end is an error, as an exit always is.
pub(crate) fn drive(store: &mut StoreContextMut<CowrtCtx>, instance: Instance) -> Result<()> {
    for (name, _, signature) in exports(store, instance) {
        let Ok(function) = Function::find(store, instance, &name, &signature) else { continue };
        let export = Arc::new(Callee::export(name, signature.params, signature.results));
        let Playback { player, exports, .. } = Playback::of(store.data_mut());
        player.add_export(exports.len(), export.clone());
        exports.push((function, export));
    }
    let first = with(store, Player::step)?;
    follow(store, first).map(drop)
}

/// Does something with the player. If that fails, the playback keeps the cause and the guest unwinds.
fn with<R>(
    store: &mut impl AsContextMut<Data = CowrtCtx>,
    work: impl FnOnce(&mut Player, &mut dyn Memory) -> Result<R, RecordingError>,
) -> Result<R> {
    let mut store = store.as_context_mut();
    let (mut memory, ctx) = open(&mut store);
    let Playback { player, failure, .. } = Playback::of(ctx);
    let outcome = work(player, &mut memory).map_err(|cause| {
        failure.get_or_insert(cause);
        Halt::Stopped.into()
    });
    if player.memory_limit().is_none() {
        ctx.memory_limit = MemoryLimit::new(None);
    }
    outcome
}

/// Carries out steps until the innermost import returns, and gives its results.
fn follow(store: &mut StoreContextMut<CowrtCtx>, mut step: Step) -> Result<Vec<u64>> {
    loop {
        match step {
            Step::Call(key, arguments) => call(store, key, arguments)?,
            Step::Return(results) => return Ok(results),
            Step::Exit(status) => return Err(I32Exit(status).into()),
        }
        step = with(store, Player::step)?;
    }
}

fn call(store: &mut StoreContextMut<CowrtCtx>, key: usize, arguments: Vec<u64>) -> Result<()> {
    let (function, export) = Playback::of(store.data_mut()).exports[key].clone();
    let mut slots = Slots::new();
    arguments.into_iter().for_each(|argument| slots.push(ValRaw::u64(argument)));
    function.call(store, &mut slots).inspect_err(|error| note_trap(store, error))?;
    let results = bits(&export.results, slots.values());
    with(store, |player, memory| player.returned(memory, &results))
}

/// A trap that the recording does not end in is a divergence.
fn note_trap(store: &mut StoreContextMut<CowrtCtx>, error: &wasmtime::Error) {
    if let Some(trap) = error.downcast_ref::<wasmtime::Trap>()
        && *trap != wasmtime::Trap::Interrupt
    {
        _ = with(store, |player, _| player.trapped(format!("a trap: {trap}")));
    }
}

impl CowrtCtx {
    /// Why a replay has stopped early, if it has.
    pub(crate) fn check_replay(&mut self) -> Result<(), Error> {
        let failure = self.player.as_mut().and_then(|playback| playback.failure.take());
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }
}
