//! Writes the output: each function, what the pass adds, and the module around them.

mod code;
mod function;
mod module;
mod plain;
mod regions;
mod support;
pub mod trace_table;

use anyhow::{Context as _, Result};
use rayon::prelude::*;
use wasm_encoder::{RefType, ValType};

pub use plain::{Translate, next_is_unreachable, plain_call};

use crate::analysis::analyse;
use crate::context::Context;
use crate::debug::Sources;
use crate::fuel;
use crate::input::Func;
use crate::lower::lower;
use crate::symbols::Symbols;
pub use code::Body;

#[derive(Default)]
struct Rewritten {
    body: Body,
    frame_bytes: u64,
    /// The type and the offset of each reference in its saved frame.
    handles: Vec<(RefType, u32)>,
}

pub fn emit(cx: &Context) -> Result<Vec<u8>> {
    let symbols = Symbols::new(cx);
    let rewrite = |func| {
        rewrite(cx, &symbols, func)
            .with_context(|| format!("cannot instrument {}", cx.module.describe(func)))
    };
    let functions: Vec<_> = cx.module.defined().into_par_iter().map(rewrite).collect();
    let functions = functions.into_iter().collect::<Result<Vec<_>>>()?;

    let largest_frame = functions.iter().map(|function| function.frame_bytes).max().unwrap_or(0);
    let scratch = most_saved_at_once(cx, &functions).next_multiple_of(16);
    let (mut bodies, handles): (Vec<_>, Vec<_>) =
        functions.into_iter().map(|function| (function.body, function.handles)).unzip();
    let added = symbols.support.added.iter();
    bodies.extend(added.map(|&support| support::emit(cx, &symbols, support, scratch, &handles)));
    let sources = cx.has_debug_info().then(|| Sources::read(&cx.module)).transpose()?;
    module::emit(
        cx,
        &symbols,
        &bodies,
        sources.as_ref(),
        (scratch + largest_frame).next_multiple_of(16),
    )
}

fn rewrite<'a>(cx: &Context<'a>, symbols: &Symbols, func: Func) -> Result<Rewritten> {
    let plan = cx.plan(func);
    if !plan.effects.unwinds() {
        return Ok(Rewritten { body: plain::emit(cx, symbols, func)?, ..Rewritten::default() });
    }
    let analysed = analyse(cx, symbols, func, lower(cx, symbols, func)?)?;
    let frame_bytes = if plan.effects.suspends { analysed.layout.bytes.into() } else { 0 };
    let places = analysed.function.locals.iter().zip(&analysed.layout.offsets);
    let handle =
        |(&ty, &offset)| if let ValType::Ref(ty) = ty { Some(ty).zip(offset) } else { None };
    let handles = places.filter_map(handle).collect();
    Ok(Rewritten { body: function::emit(cx, symbols, &analysed)?, frame_bytes, handles })
}

/// The most that one unwinding can write. The depth limit bounds the frames of functions that are
/// charged; the others do not recurse, so each is on the stack at most once.
fn most_saved_at_once(cx: &Context, functions: &[Rewritten]) -> u64 {
    let (mut uncharged, mut bytes_per_charge, mut largest_charge) = (0, 0, 0);
    for (func, function) in cx.module.defined().zip(functions) {
        match u64::from(cx.plan(func).charge) {
            0 => uncharged += function.frame_bytes,
            charge => {
                bytes_per_charge = function.frame_bytes.div_ceil(charge).max(bytes_per_charge);
                largest_charge = charge.max(largest_charge);
            }
        }
    }
    uncharged + bytes_per_charge * (fuel::DEEP as u64 + 2 * largest_charge)
}
