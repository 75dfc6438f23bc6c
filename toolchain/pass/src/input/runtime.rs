//! The runtime, as it is linked into the module.

use std::ops::Range;

use anyhow::{Result, bail, ensure};
use wasm_encoder::ValType;

use super::image::{Hooks, Record};
use super::{Added, Module, SharedTable, Sharing};

use crate::word::{Memory, Word, cells};

pub struct Runtime<'a> {
    pub record: Record<'a>,
    pub memory: Memory,
    /// The table that function pointers index.
    pub table: u32,
    pub hooks: Hooks,
    /// The linker's stack pointer.
    pub stack_pointer: Option<u32>,
    /// The part of the linker's stack that goes to `main`'s goroutine. The pointer starts below it.
    pub main_stack: Option<Range<u64>>,
    /// The words of mutable globals, which are roots: each a global, its type and a word's number.
    pub global_words: Vec<(u32, ValType, u8)>,
}

/// Without the runtime the pass writes no address, so any word will do.
pub fn word_of(runtime: Option<&Runtime>) -> Word {
    runtime.map_or(Word::W32, |runtime| runtime.memory.word)
}

impl<'a> Runtime<'a> {
    /// Also gives the module its stand-ins and gateways.
    pub fn find(module: &mut Module<'a>) -> Result<Option<Self>> {
        let intrinsics = || (0..).zip(&module.imports).filter_map(|(func, i)| Some((func, (*i)?)));
        let record = Record::find(module)?;
        let word = record.as_ref().map_or(Word::W32, |record| record.memory.word);
        for (func, intrinsic) in intrinsics() {
            ensure!(
                record.is_some() || !intrinsic.needs_runtime(),
                "the module imports cowrt's intrinsics, but its data has no image record: \
                 optimise the module after the pass, not before"
            );
            ensure!(
                *module.signature(func) == intrinsic.signature(word),
                "the intrinsic {intrinsic:?} is imported with the wrong type"
            );
        }
        let Some(record) = record else { return Ok(None) };
        let memory = record.memory;
        let table = module.names.tables.get("__indirect_function_table").copied().unwrap_or(0);
        let hooks = record.hooks(module, table)?;
        let stack_pointer = module.stack_pointer(memory.word)?;
        let top = stack_pointer.and_then(|global| module.global_constants.get(&global));
        let main_stack = top.map(|&top| record.main_stack(top));
        let mut global_words = Vec::new();
        for (global, &(ty, mutable)) in (0..).zip(&module.globals) {
            if mutable && !ty.is_reference() && Some(global) != stack_pointer {
                let words = 4 * cells(ty) as usize / memory.word.bytes();
                global_words.extend((0..words as u8).map(|word| (global, ty, word)));
            }
        }
        module.referenced.retain(|&func| !hooks.in_table().any(|hook| hook == func));
        if let Some(hooks) = hooks.async_calls() {
            module.add_async_calls(hooks)?;
        }
        if hooks.protocol.is_some() {
            add_stand_ins(module);
            share_table(module, table)?;
        }
        Ok(Some(Runtime { record, memory, table, hooks, stack_pointer, main_stack, global_words }))
    }
}

fn add_stand_ins(module: &mut Module) {
    let mut imports = module.host_imports.clone();
    imports.retain(|(import, _)| !module.stand_ins.contains_key(import));
    for (import, name) in imports {
        let ty = module.function_types[import as usize];
        let stand_in = module.add_function(Added::StandIn(import), ty, name);
        module.stand_ins.insert(import, stand_in);
    }
    for func in &mut module.referenced {
        *func = module.stand_ins.get(func).copied().unwrap_or(*func);
    }
}

fn share_table(module: &mut Module, table: u32) -> Result<()> {
    let sharings = std::mem::take(&mut module.sharings);
    if let Some(Sharing { name, .. }) = sharings.iter().find(|it| it.own_table != Some(table)) {
        bail!(
            "the host can reach the module's functions through `{name}`, and a call from the \
             host by such a reference cannot run as a goroutine: export the table of function \
             pointers, and share no other table or `funcref`"
        );
    }
    if !sharings.is_empty() {
        SharedTable::add_to(module, table, module.own_tables[&table]);
    }
    Ok(())
}
