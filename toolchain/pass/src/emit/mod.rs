//! Writes the output: each function, what the pass adds, and the module around them.

mod code;
mod frame;
mod function;
mod link;
mod locals;
mod module;
mod schedule;
mod signatures;
mod support;
pub mod trace_table;

use anyhow::{Context as _, Result};
use cowrt_abi::frame::Scan;
use rayon::prelude::*;

use crate::context::{Context, Functions};
use crate::debug::Sources;
use crate::symbols::Func;
use link::Linked;

pub fn emit<'a>(cx: &Context<'a>, functions: Functions<'a>, scans: &[Scan]) -> Result<Vec<u8>> {
    let emit_one = |(func, function): (usize, Option<_>)| {
        let emitted =
            function.map(|function| function::emit(cx, func as Func, &function, scans[func]));
        emitted
            .transpose()
            .with_context(|| format!("cannot instrument {}", cx.module.describe(func as Func)))
    };
    let emitted: Vec<_> = functions.into_par_iter().enumerate().map(emit_one).collect();
    let linked = Linked::new(cx, emitted.into_iter().collect::<Result<_>>()?);
    let sources = cx.has_debug_info().then(|| Sources::read(&cx.module)).transpose()?;
    module::emit(cx, &linked, sources.as_ref())
}
