//! Stands in for the recorded host: makes its calls, and defines every import as the player's.

use wasmtime::{AsContextMut, Caller, Linker, Module, Result, StoreContextMut, ValRaw};
use wasmtime_wasi::I32Exit;

use super::player::{Answer, Player, Step};
use crate::error::Halt;
use crate::limits::MemoryLimit;
use crate::raw::{Function, Slots};
use crate::recording::hooks::{Callee, bits, find_memory, open, signature};
use crate::{CowrtCtx, Error, RecordingError, imports};

/// Defines the module's imports.
pub(crate) fn add_to_linker(linker: &mut Linker<CowrtCtx>, module: &Module) -> Result<()> {
    linker.allow_shadowing(true);
    for import in module.imports() {
        // Any other is missing when the module is instantiated.
        let Some(signature) = import.ty().func().and_then(signature) else { continue };
        let callee = Callee::import(import.module(), import.name(), signature.clone());
        let body = move |caller: &mut Caller<CowrtCtx>, values: &[ValRaw], slots: &mut Slots| {
            let results = answer(caller, &callee, &bits(&callee.signature.params, values))?;
            let results = results.into_iter().chain(std::iter::repeat(0));
            results.take(callee.signature.results.len()).for_each(|it| slots.push(ValRaw::u64(it)));
            Ok(())
        };
        imports::define(linker, import.module(), import.name(), &signature, body)?;
    }
    Ok(())
}

/// Does something with the player. If that fails, the player keeps the cause and the guest unwinds.
fn with<R>(
    store: &mut impl AsContextMut<Data = CowrtCtx>,
    work: impl FnOnce(&mut Player, &mut [u8]) -> Result<R, RecordingError>,
) -> Result<R> {
    let mut store = store.as_context_mut();
    let (memory, ctx) = open(&mut store);
    let player = ctx.player.as_deref_mut().expect("the store is a replay's");
    let outcome = work(player, memory);
    if player.is_loose {
        ctx.memory_limit = MemoryLimit::new(None);
    }
    outcome.map_err(|failure| {
        player.failure.get_or_insert(failure);
        Halt::Stopped.into()
    })
}

fn answer(caller: &mut Caller<CowrtCtx>, import: &Callee, arguments: &[u64]) -> Result<Vec<u64>> {
    find_memory(caller);
    let index = match with(caller, |player, memory| player.import(memory, import, arguments))? {
        Answer::Results(results) => return Ok(results),
        Answer::Exit(status) => return Err(I32Exit(status).into()),
        Answer::Host(index) => index,
    };
    let Step::Result(results) = act_as_host(&mut caller.as_context_mut(), true)? else {
        unreachable!("an import ends in its results")
    };
    with(caller, |player, memory| {
        let results = player.pass((index, &import.name), &import.signature.results, &results)?;
        player.resume(memory).map(|()| results)
    })
}

/// Makes the host's calls, and gives the first step that is none.
fn act_as_host(store: &mut StoreContextMut<CowrtCtx>, is_in_import: bool) -> Result<Step> {
    loop {
        match with(store, |player, memory| player.step(memory, is_in_import))? {
            Step::Enter { name, index, arguments } => call(store, (index, name), &arguments)?,
            other => return Ok(other),
        }
    }
}

fn call(
    store: &mut StoreContextMut<CowrtCtx>,
    (index, name): (u64, String),
    recorded: &[u64],
) -> Result<()> {
    let found = store.data().instance.and_then(|instance| {
        let signature = signature(&instance.get_func(&mut *store, &name)?.ty(&*store))?;
        Some((Function::find(store, instance, &name, &signature).ok()?, signature))
    });
    let Some((function, signature)) = found else {
        return with(store, |player, _| {
            Err(player.script.diverged("the module has no such export".into()))
        });
    };
    let export = Callee { name, signature, system: None };
    let arguments = with(store, |player, memory| {
        let arguments = player.pass((index, &export.name), &export.signature.params, recorded)?;
        player.resume(memory).map(|()| arguments)
    })?;
    let mut slots = Slots::new();
    arguments.into_iter().for_each(|argument| slots.push(ValRaw::u64(argument)));
    function.call(store, &mut slots).inspect_err(|error| note_trap(store, error))?;
    let results = bits(&export.signature.results, slots.values());
    with(store, |player, memory| player.returned(memory, (&export, recorded), &results))
}

/// A trap that the recording does not end in is a divergence.
fn note_trap(store: &mut StoreContextMut<CowrtCtx>, error: &wasmtime::Error) {
    if let Some(trap) = error.downcast_ref::<wasmtime::Trap>()
        && *trap != wasmtime::Trap::Interrupt
    {
        _ = with(store, |player, _| player.trapped(&trap.to_string()));
    }
}

/// Replays all the host's calls of an instantiated guest. Its end is an error, as an exit always is.
pub(crate) fn drive(store: &mut StoreContextMut<CowrtCtx>) -> Result<()> {
    match act_as_host(store, false)? {
        Step::End(status) => Err(I32Exit(status).into()),
        _ => unreachable!("no import is running"),
    }
}

impl CowrtCtx {
    /// Why a replay has stopped early, if it has.
    pub(crate) fn check_replay(&mut self) -> Result<(), Error> {
        let failure = self.player.as_mut().and_then(|player| player.failure.take());
        failure.map_or(Ok(()), |failure| Err(failure.into()))
    }
}
