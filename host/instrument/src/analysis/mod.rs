//! What the pass works out about one function.

mod allocas;
mod companions;
pub mod frame;
mod handlers;
mod invariants;
pub mod liveness;
mod locals;
mod polls;
pub mod stack;

use anyhow::{Result, ensure};
use cowrt_abi::frame::Scan;
use cowrt_abi::image::COLLECTS;
use wasm_encoder::Instruction;

use crate::context::Context;
use crate::input::{Func, NO_CROSSING};
use crate::ir::Function;
use crate::plan::Role;
use crate::symbols::{Global, Support, Symbols};
use crate::word::Word;
use companions::Hiding;
use frame::Layout;
use liveness::Liveness;

/// A function, analysed and ready to be written.
pub struct Analysed<'a> {
    pub func: Func,
    pub function: Function<'a>,
    pub liveness: Liveness,
    pub layout: Layout,
    pub scan: Scan,
}

/// Gives a lowered function its polls and companions, and lays out its frame.
pub fn analyse<'a>(
    cx: &Context,
    symbols: &Symbols,
    func: Func,
    mut function: Function<'a>,
) -> Result<Analysed<'a>> {
    let plan = cx.plan(func);
    if let Some((_, import)) = cx.module.host_imports.first()
        && cx.survey(func).has_exceptions
        && cx.module.role(func) != Role::Library
    {
        ensure!(
            !handlers::swallows_everything(&function),
            "a `catch_all` that could stop an exception from the import `{import}` is not supported: {NO_CROSSING}"
        );
    }
    let scanned =
        plan.effects.suspends && cx.runtime().flags & COLLECTS != 0 && !cx.publishes_roots(func);
    polls::place(&mut function, plan.polls, scanned);
    function.tidy();
    let mut liveness = Liveness::of(&function);
    let is_stack = |instruction: &Instruction| match *instruction {
        Instruction::GlobalGet(global) | Instruction::GlobalSet(global) => {
            [Global::StackPointer, Global::StackLimit]
                .iter()
                .any(|ours| symbols.globals.find(ours) == Some(global))
        }
        Instruction::Call(callee) => symbols.support.find(&Support::GrowStack) == Some(callee),
        _ => false,
    };
    allocas::settle(&mut function, &liveness, is_stack);
    let scan = if !plan.effects.suspends || cx.publishes_roots(func) {
        Scan::Published
    } else if scanned && companions::may_misalign(cx, func, &function) {
        Scan::EveryByte
    } else if function.entry_stack.is_some() {
        Scan::LinearStack
    } else {
        Scan::Locals
    };
    for hiding in [Hiding::Sums, Hiding::Pieces] {
        if scanned
            && companions::add(&mut function, &liveness, cx.runtime().memory, hiding, is_stack)
        {
            liveness = Liveness::of(&function);
        }
    }
    if locals::compact(&mut function, &liveness) {
        liveness = Liveness::of(&function);
    }
    // Without the runtime no frame is saved.
    let word = cx.runtime.as_ref().map_or(Word::W32, |runtime| runtime.memory.word);
    let layout = Layout::of(&function, &liveness, word, cx.planning.stages);
    invariants::redefine(&mut function, &liveness);
    Ok(Analysed { func, function, liveness, layout, scan })
}
