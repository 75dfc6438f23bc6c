//! The text that stack traces are printed from, and the intrinsic `describe` that reads it.
//!
//! It is a passive data segment, so it takes no linear memory. All fields are `u32`:
//!
//! ```text
//! for each resumable function:  offset of its first span, stride (0 if all its sites share one)
//! spans:                        offset of text, length
//! text
//! ```

use std::collections::HashMap;

use anyhow::Result;
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::I32;

use super::code::{Body, Code};
use crate::context::Context;
use crate::debug::{Position, Sources};
use crate::symbols::Symbols;

const PAIR_BYTES: usize = 8;

pub fn build(
    cx: &Context,
    symbols: &Symbols,
    bodies: &[Body],
    sources: Option<&Sources>,
) -> Result<Vec<u8>> {
    let mut texts: Vec<Vec<String>> = Vec::new();
    for &func in &symbols.resumable.added {
        let name = match cx.module.names.functions.get(&func) {
            Some(name) if !cx.strip => format!("{:#}", rustc_demangle::demangle(name)),
            _ => format!("function {}", symbols.function(func)),
        };
        let mut sites = Vec::new();
        if let Some(sources) = sources {
            for &offset in &bodies[(func - cx.module.defined().start) as usize].sites {
                sites.push(describe(&name, &sources.chain(offset)?));
            }
        }
        texts.push(if sites.iter().all(|text| *text == name) { vec![name] } else { sites });
    }

    let spans_start = PAIR_BYTES * texts.len();
    let text_start = spans_start + PAIR_BYTES * texts.iter().map(Vec::len).sum::<usize>();
    let (mut functions, mut spans, mut text) = (Vec::new(), Vec::new(), Vec::new());
    let mut placed = HashMap::new();
    for sites in &texts {
        functions
            .extend([spans_start + 4 * spans.len(), if sites.len() > 1 { PAIR_BYTES } else { 0 }]);
        for site in sites {
            let offset = *placed.entry(site).or_insert_with(|| {
                text.extend(site.bytes());
                text_start + text.len() - site.len()
            });
            spans.extend([offset, site.len()]);
        }
    }
    let fields = functions.into_iter().chain(spans).flat_map(|field| (field as u32).to_le_bytes());
    Ok(fields.chain(text).collect())
}

/// The text that `describe` gives, if `table` has it.
pub fn read(table: &[u8], function: u32, site: u32) -> Option<&str> {
    let pair = |at: usize| {
        let pair = u64::from_le_bytes(*table.get(at..)?.first_chunk()?);
        Some((pair as u32 as usize, (pair >> 32) as usize))
    };
    let entry =
        Some(function as usize * PAIR_BYTES).filter(|&at| Some(at) < pair(0).map(|it| it.0));
    let (spans, stride) = pair(entry?)?;
    let (start, length) = pair(spans.checked_add(stride.checked_mul(site as usize)?)?)?;
    str::from_utf8(table.get(start..)?.get(..length)?).ok()
}

/// The outermost function goes by `name`, which the linker has demangled.
fn describe(name: &str, chain: &[Position]) -> String {
    let line = |(n, position): (usize, &Position)| {
        let inlined = format!("{:#}", rustc_demangle::demangle(&position.function));
        let function = if n + 1 == chain.len() { name } else { &inlined };
        match position.line {
            0 => function.to_owned(),
            line => format!("{function} at {}:{line}", position.file),
        }
    };
    if chain.is_empty() {
        name.into()
    } else {
        chain.iter().enumerate().map(line).collect::<Vec<_>>().join("\n")
    }
}

/// `(function, site, buffer, capacity) -> length`. The buffer holds each pair on the way.
pub fn emit_describe(cx: &Context, code: &mut Code) {
    let (memory, (function, site, buffer, capacity)) = (cx.runtime().memory, (0, 1, 2, 3));
    let init = MemoryInit { mem: memory.index, data_index: cx.module.data_segments };
    let first = [LocalGet(buffer), memory.load(I32, 0)];
    let second = [LocalGet(buffer), memory.load(I32, 4)];
    let pair = I32Const(PAIR_BYTES as i32);
    code.ops([
        LocalGet(buffer),
        LocalGet(function),
        pair.clone(),
        I32Mul,
        pair.clone(),
        init.clone(),
    ]);
    code.op(&LocalGet(buffer)).ops(first.clone()).ops(second.clone());
    code.ops([LocalGet(site), I32Mul, I32Add, pair, init.clone()]);
    code.ops(second.clone()).op(&LocalGet(capacity)).ops(second);
    code.ops([LocalGet(capacity), I32LtU, Select, LocalSet(capacity)]);
    code.op(&LocalGet(buffer)).ops(first).ops([LocalGet(capacity), init, LocalGet(capacity)]);
}
