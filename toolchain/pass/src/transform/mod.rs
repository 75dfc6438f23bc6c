//! Changes to the IR, in the order that they are made.

mod allocation;
mod calls;
mod leaf_frames;
mod linear_stack;
mod polls;

use anyhow::{Context as _, Result};
use cowrt_abi::frame::Scan;
use rayon::prelude::*;

use crate::context::{Context, Functions, for_each};
use crate::ir::Function;
use crate::symbols::Func;
use crate::{barriers, provenance};

/// Makes every function ready to be emitted. Returns how the frames of each are scanned.
pub fn run<'a>(cx: &Context<'a>, functions: &mut Functions<'a>) -> Result<Vec<Scan>> {
    if cx.inserts_barriers() {
        let frames = barriers::Frames::of(cx, functions);
        for_each(functions, |func, function| barriers::choose(cx, &frames, func, function));
    }
    let lower_each = |(func, function): (usize, &mut Option<Function<'a>>)| {
        let func = func as Func;
        (function.as_mut().map_or(Ok(()), |function| lower(cx, func, function)))
            .with_context(|| format!("cannot instrument {}", cx.module.describe(func)))
    };
    let lowered: Vec<_> = functions.par_iter_mut().enumerate().map(lower_each).collect();
    lowered.into_iter().collect::<Result<()>>()?;
    let misaligns = provenance::protect(cx, functions);
    if cx.inserts_barriers() {
        for_each(functions, |func, function| barriers::expand(cx, func, function));
    }
    let scan = |(func, misaligns): (Func, bool)| {
        if !cx.plan(func).effects.suspends || cx.publishes_roots(func) {
            Scan::Published
        } else if misaligns {
            Scan::EveryByte
        } else if cx.survey(func).stack.is_some() {
            Scan::LinearStack
        } else {
            Scan::Locals
        }
    };
    Ok((0..).zip(misaligns).map(scan).collect())
}

fn lower<'a>(cx: &Context<'a>, func: Func, function: &mut Function<'a>) -> Result<()> {
    cx.check(func, function);
    linear_stack::lower(cx, func, function)?;
    leaf_frames::lower(cx, func, function)?;
    calls::lower(cx, func, function);
    cx.check(func, function);
    function.simplify();
    calls::find_tail_calls(cx, func, function);
    polls::place(cx, func, function);
    cx.check(func, function);
    Ok(())
}
