//! Puts the recorder between a guest and whatever a linker has for its imports, however that was defined.
//!
//! ```text
//! guest ─► wrapper, which records ─► relay ─► the linker's function
//!   ▲                                  ▲            │ Caller::get_export
//!   └───── wrapper, which records ◄────┴────────────┘
//! ```
//!
//! A function finds the guest's memory and functions among the exports of the instance that calls
//! it, and there is none when the host does. So it is called from the *relay*: a small module that
//! has the guest's exports as its own. The embedder is given that instance too, so the calls that it
//! makes without this library are recorded as well.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use cowrt_replay::Callee;
use cowrt_replay::RecordingError::Unrecordable;
use wasm_encoder::{self as encoder, EntityType, ExportKind};
use wasmtime::error::Context;
use wasmtime::{AsContextMut, Caller, Extern, ExternType, FrameInfo, Func, HeapType, Instance};
use wasmtime::{Linker, Module, Result, StoreContextMut, ValRaw, bail};

use super::hooks;
use super::values::{number, signature};
use crate::error::Halt;
use crate::raw::{self, Function, Number, Signature, Slots};
use crate::{CowrtView, entry, observe};

/// The relay's name, and with a number that of each function by which it calls an import.
const NAME: &str = "cowrt.relay";

/// Whether a frame is none of the guest's.
pub(crate) fn is_relay(frame: &FrameInfo) -> bool {
    frame.module().name() == Some(NAME)
}

/// Gives the guest's instance, and that which the embedder may have.
pub(crate) fn instantiate<T: CowrtView>(
    store: &mut StoreContextMut<T>,
    linker: &Linker<T>,
    module: &Module,
) -> Result<(Instance, Instance)> {
    if store.data_mut().cowrt().recorder.is_none() {
        return linker.instantiate(store, module).map(|instance| (instance, instance));
    }
    let mut imports = Vec::new();
    for import in module.imports() {
        let (from, name) = (import.module(), import.name());
        let refusal =
            |what| Unrecordable(format!("the import {from}.{name}, {what}, cannot be recorded"));
        let func = linker.get(&mut *store, from, name)?.into_func();
        let func = func.ok_or_else(|| refusal("which is no function"))?;
        let numbers = signature(&func.ty(&*store));
        imports.push((func, numbers.ok_or_else(|| refusal("which is not all numbers"))?));
    }
    let relay = Arc::new(Relay { module: module.clone(), imports, built: OnceLock::new() });
    let mut wrappers = Linker::new(module.engine());
    wrappers.allow_shadowing(true);
    for (index, import) in module.imports().enumerate() {
        wrap(&mut wrappers, (import.module(), import.name()), relay.clone(), index)?;
    }
    let instance = wrappers.instantiate(&mut *store, module)?;
    hooks::name_exports(store, instance);
    Ok((instance, relay.build(store, |store, name| instance.get_export(store, name))?.instance))
}

fn wrap<T: CowrtView>(
    linker: &mut Linker<T>,
    (module, name): (&str, &str),
    relay: Arc<Relay>,
    index: usize,
) -> Result<()> {
    let signature = relay.imports[index].1.clone();
    let Signature { params, results } = signature.clone();
    let callee = Callee::import(format!("{module}.{name}"), params, results);
    let (role, is_own) = (observe::Role::of(module, name), AtomicBool::new(false));
    raw::define(linker, module, name, &signature, move |caller, arguments, slots| {
        // The log comes first, so that a recording has none of its records.
        if caller.data_mut().cowrt().log.is_some()
            && let Some(outcome) = role.take_record(caller, arguments, slots)
        {
            return outcome;
        }
        // A start function calls imports before there is an instance.
        let function = relay.build(caller, |caller, name| caller.get_export(name))?.calls[index];
        hooks::import(caller, (&callee, &is_own), (arguments, slots), |caller, slots| {
            arguments.iter().for_each(|&value| slots.push(value));
            function.call(&mut caller.as_context_mut(), slots)?;
            // The failure of a nested call may have been ignored, but the guest must not go on.
            caller.data_mut().cowrt().poison.as_ref().map_or(Ok(()), |_| Err(Halt::Stopped.into()))
        })
    })
}

struct Relay {
    /// The guest's.
    module: Module,
    /// What the linker has for each of its imports.
    imports: Vec<(Func, Signature)>,
    built: OnceLock<Built>,
}

struct Built {
    instance: Instance,
    /// Each calls one of the imports.
    calls: Vec<Function>,
}

impl Relay {
    /// Makes the instance, the first time. `export` gives one of the guest's.
    fn build<S: AsContextMut<Data: CowrtView>>(
        &self,
        store: &mut S,
        export: impl Fn(&mut S, &str) -> Option<Extern>,
    ) -> Result<&Built> {
        if let Some(built) = self.built.get() {
            return Ok(built);
        }
        let (mut text, mut linker) = (Text::default(), Linker::new(self.module.engine()));
        for (index, (func, signature)) in self.imports.iter().enumerate() {
            text.import_function("host", &index.to_string(), signature);
            linker.define(&mut *store, "host", &index.to_string(), *func)?;
        }
        for each in self.module.exports() {
            let name = each.name();
            if let Some(signature) = each.ty().func().and_then(signature).filter(Signature::fits) {
                let index = text.import_function("guest", name, &signature);
                text.exports.export(name, ExportKind::Func, index);
                let (own_name, own_signature) = (name.to_owned(), signature.clone());
                raw::define(
                    &mut linker,
                    "guest",
                    name,
                    &signature,
                    move |caller, values, slots| {
                        call_guest(caller, (&own_name, &own_signature), values, slots)
                    },
                )?;
            } else if text.pass_on(name, &each.ty()).is_some() {
                let item =
                    export(store, name).context("a start function's caller lacks an export")?;
                linker.define(&mut *store, "guest", name, item)?;
            }
        }
        let store = &mut store.as_context_mut();
        let wasm = text.finish(self.imports.iter().map(|(_, signature)| signature));
        let instance =
            linker.instantiate(&mut *store, &Module::new(self.module.engine(), wasm)?)?;
        let calls = self.imports.iter().enumerate().map(|(index, (_, signature))| {
            Function::find(store, instance, &format!("{NAME}.{index}"), signature)
        });
        let calls = calls.collect::<Result<_, _>>()?;
        Ok(self.built.get_or_init(|| Built { instance, calls }))
    }
}

fn call_guest<T: CowrtView>(
    caller: &mut Caller<T>,
    (name, signature): (&str, &Signature),
    arguments: &[ValRaw],
    slots: &mut Slots,
) -> Result<()> {
    let store = &mut caller.as_context_mut();
    let Some(instance) = store.data_mut().cowrt().instance else {
        bail!(Unrecordable(format!(
            "a call of {name} during the start function cannot be recorded"
        )))
    };
    let function = Function::find(store, instance, name, signature)?;
    arguments.iter().for_each(|&value| slots.push(value));
    Ok(entry::call(store, function, slots)?)
}

/// The relay's module. Each imported function has the type of the same index.
#[derive(Default)]
struct Text {
    types: encoder::TypeSection,
    imports: encoder::ImportSection,
    exports: encoder::ExportSection,
    /// How many memories, globals and tables it has.
    counts: [u32; 3],
}

impl Text {
    fn import_function(&mut self, module: &str, name: &str, signature: &Signature) -> u32 {
        let index = self.types.len();
        let [params, results] = [&signature.params, &signature.results]
            .map(|list| list.iter().copied().map(value_type));
        self.types.ty().function(params, results);
        self.imports.import(module, name, EntityType::Function(index));
        index
    }

    /// Imports and exports a memory, a number or a table of functions. Any size will do.
    fn pass_on(&mut self, name: &str, ty: &ExternType) -> Option<()> {
        let (minimum, maximum, shared) = (0, None, false);
        let (space, kind, ty): (_, _, EntityType) = match ty {
            ExternType::Memory(ty) if !ty.is_shared() => {
                let (memory64, page_size_log2) = (ty.is_64(), None);
                let ty = encoder::MemoryType { minimum, maximum, memory64, shared, page_size_log2 };
                (0, ExportKind::Memory, ty.into())
            }
            ExternType::Global(ty) => {
                let val_type = value_type(number(ty.content().clone())?);
                let ty =
                    encoder::GlobalType { val_type, mutable: ty.mutability().is_var(), shared };
                (1, ExportKind::Global, ty.into())
            }
            ExternType::Table(ty)
                if matches!(ty.element().heap_type(), HeapType::Func)
                    && ty.element().is_nullable() =>
            {
                let (element_type, table64) = (encoder::RefType::FUNCREF, ty.is_64());
                let ty = encoder::TableType { element_type, table64, minimum, maximum, shared };
                (2, ExportKind::Table, ty.into())
            }
            _ => return None,
        };
        self.imports.import("guest", name, ty);
        self.exports.export(name, kind, self.counts[space]);
        self.counts[space] += 1;
        Some(())
    }

    /// Adds a function that calls each of the first imports, which have these signatures.
    fn finish<'a>(mut self, signatures: impl Iterator<Item = &'a Signature>) -> Vec<u8> {
        let (mut functions, mut code) =
            (encoder::FunctionSection::new(), encoder::CodeSection::new());
        for (index, signature) in (0..).zip(signatures) {
            let mut body = encoder::Function::new([]);
            for local in 0..signature.params.len() as u32 {
                body.instructions().local_get(local);
            }
            body.instructions().call(index).end();
            functions.function(index);
            code.function(&body);
            self.exports.export(
                &format!("{NAME}.{index}"),
                ExportKind::Func,
                self.types.len() + index,
            );
        }
        let (mut module, mut names) = (encoder::Module::new(), encoder::NameSection::new());
        names.module(NAME);
        module.section(&self.types).section(&self.imports).section(&functions);
        module.section(&self.exports).section(&code).section(&names);
        module.finish()
    }
}

fn value_type(number: Number) -> encoder::ValType {
    match number {
        Number::I32 => encoder::ValType::I32,
        Number::I64 => encoder::ValType::I64,
        Number::F32 => encoder::ValType::F32,
        Number::F64 => encoder::ValType::F64,
    }
}
