//! Finds the functions that [only free](cowrt_abi::intrinsic::ONLY_FREES).
//!
//! The drop glue of a closure that captures strings, vectors and maps is one. It cannot act on a collected object, so the
//! closure's pointers need not be roots.

use std::collections::HashSet;

use rayon::prelude::*;
use wasm_encoder::Instruction::*;

use crate::analysis::base::Base;
use crate::analysis::facts::conclusions;
use crate::context::{Context, Functions};
use crate::input::intrinsic::Intrinsic;
use crate::input::names::demangle;
use crate::ir::{Call, Definitions, Function, Op, Transfer, Value};
use crate::symbols::Func;
use crate::word::access;

/// What a function may do besides reading memory, writing its own frame and freeing.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Effect {
    /// It writes where this parameter points.
    Writes(Func, usize),
    Any(Func),
}

/// A bit for each slot of the table of function pointers, and then a word of zeros.
pub fn only_freeing(cx: &Context, functions: &Functions) -> Vec<u64> {
    if !cx.module.imports.contains(&Some(Intrinsic::OnlyFrees)) {
        return Vec::new();
    }
    let each = functions.par_iter().enumerate().flat_map_iter(|(func, function)| match function {
        Some(function) => causes(cx, func as Func, function),
        None => vec![(None, Effect::Any(func as Func))],
    });
    let effects: HashSet<Effect> = conclusions(each.collect());
    let mut words = vec![0];
    for (&(table, slot), &func) in &cx.module.slots {
        if table == cx.runtime().table && !effects.contains(&Effect::Any(func)) {
            words.resize(words.len().max(slot as usize / 64 + 2), 0);
            words[slot as usize / 64] |= 1 << (slot % 64);
        }
    }
    words
}

/// Each effect that a function may have, with the effect of a callee that it depends on, if any.
fn causes(cx: &Context, func: Func, function: &Function) -> Vec<(Option<Effect>, Effect)> {
    let marks = |call: &Call| call.function().and_then(|it| cx.module.intrinsic(it));
    if function.calls().any(|(call, _)| marks(call) == Some(Intrinsic::IsFree))
        || checks_a_precondition(cx, func)
    {
        return Vec::new();
    }
    let (definitions, stack_pointer) = (Definitions::of(function), cx.runtime().stack_pointer);
    let write = |address: Value| match Base::of(&definitions, stack_pointer, address) {
        Base::Frame => None,
        Base::Param(number) => Some(Effect::Writes(func, number)),
        Base::Other => Some(Effect::Any(func)),
    };
    let own = function.insts().filter_map(|inst| match &inst.op {
        Op::Wasm(it) if access(it).is_some_and(|it| it.stores) => write(inst.args[0]),
        Op::Wasm(MemoryCopy { .. } | MemoryFill(_)) => write(inst.args[0]),
        Op::Wasm(GlobalSet(global)) if Some(*global) == stack_pointer => None,
        Op::Wasm(MemoryGrow(_) | TableGrow(_)) => Some(Effect::Any(func)),
        Op::Wasm(_) if !inst.results.is_empty() => None,
        Op::Copy | Op::Call(_) => None,
        _ => Some(Effect::Any(func)),
    });
    let mut causes = Vec::from_iter(own.map(|effect| (None, effect)));
    if function.blocks.iter().any(|block| matches!(block.exit.transfer, Transfer::Escape)) {
        causes.push((None, Effect::Any(func)));
    }
    for (call, args) in function.calls() {
        match call.function() {
            Some(callee) => {
                causes.push((Some(Effect::Any(callee)), Effect::Any(func)));
                let passed =
                    |(number, &arg)| Some((Some(Effect::Writes(callee, number)), write(arg)?));
                causes.extend(args.iter().enumerate().filter_map(passed));
            }
            None => causes.push((None, Effect::Any(func))),
        }
    }
    causes
}

/// A debug build checks the preconditions of `core`'s unsafe functions. Sound code never fails such a check.
fn checks_a_precondition(cx: &Context, func: Func) -> bool {
    let name = cx.module.names.functions.get(&func).filter(|it| it.contains("precondition_check"));
    name.map(|it| demangle(it))
        .is_some_and(|it| it.starts_with("core::") && it.ends_with("::precondition_check"))
}
