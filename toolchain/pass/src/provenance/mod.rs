//! Keeps objects alive while the code has only pointers outside them, or pieces of pointers.
//!
//! A program gets a pointer whole, from a parameter, a load, a call or a global: those are its
//! *origins*. An optimiser may then keep only `a - 4k` for `a[i - k]`, or three bytes of `a` here and
//! one there. So every value is taken to carry its operands' origins, unless one of the [`rules`]
//! shows that no pointer survives, and a site saves the origins of all that is live there.
//!
//! - [`memory`] lets origins pass through the frame, and through loads of parts of words.
//! - [`flow`] finds the operands that carry a pointer to a place where it is used as one.
//! - [`companions`] finds or makes the values that hold those origins.
//! - [`tearing`] protects the pointers that the program itself moves a few bytes at a time.

mod addresses;
mod companions;
mod copiers;
mod flow;
mod frame;
mod memory;
mod moves;
mod rules;
mod tearing;
mod terms;
mod words;

use cowrt_abi::part;

use crate::context::{Context, Functions, for_each};
use crate::ir::{Definitions, Op};
use crate::plan::Role;
use flow::{Flow, Summary};
pub use tearing::call_below_frame;
pub use words::Words;

/// Returns, for each function, whether a whole pointer may lie at an odd address in its frames.
pub fn protect<'a>(cx: &Context<'a>, functions: &mut Functions<'a>) -> Vec<bool> {
    if !(cx.collects() || cx.parts.contains(&part::stack_reports::NAME)) {
        return vec![false; functions.len()];
    }
    let is_scanned = |func| cx.plan(func).effects.suspends && !cx.publishes_roots(func);
    let copiers = copiers::Copiers::of(cx, functions);
    let misaligns = for_each(functions, |func, function| {
        let matters = is_scanned(func) || cx.module.role(func) != Role::Library;
        matters && memory::trace(cx, &copiers, function)
    });
    let guards = tearing::find(cx, &copiers, functions);
    let tears = cx.collects() && guards.iter().any(|guards| !guards.is_empty());
    let words = Words::of(cx);
    let mut summaries: Vec<Option<Summary>> = vec![None; functions.len()];
    for &func in &cx.planning.bottom_up {
        if let Some(function) = &functions[func as usize] {
            let summary = Flow::of(&Definitions::of(function), words, &summaries).summary();
            summaries[func as usize] = Some(summary);
        }
    }
    for_each(functions, |func, function| {
        if tears {
            tearing::guard(cx, words, &guards, func, function);
        } else {
            tearing::omit(function);
        }
        if is_scanned(func) {
            companions::add(cx, &summaries, function);
        }
        cx.check(func, function);
        for inst in function.blocks.iter_mut().flat_map(|block| &mut block.insts) {
            if let Op::Also(_) = inst.op {
                inst.op = Op::Copy;
                inst.args.truncate(1);
            }
        }
        function.simplify();
        cx.check(func, function);
    });
    misaligns
}
