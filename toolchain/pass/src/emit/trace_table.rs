//! The text that stack traces are printed from, and the intrinsic `describe` that reads it.
//!
//! It is a passive data segment, so it takes no linear memory. All fields are `u32`:
//!
//! ```text
//! for each resumable function:  a span with OWN_SPAN set in its length, if all its sites share one;
//!                               or else the offset of its first span, and the stride (0 for only one)
//! spans:                        offset of text, length
//! text
//! ```

use std::collections::HashMap;

use anyhow::Result;
use wasm_encoder::Instruction::*;
use wasm_encoder::ValType::I32;

use super::code::Code;
use super::link::Linked;
use crate::context::Context;
use crate::debug::{Position, Sources};
use crate::input::names::demangle;
use crate::ir::Hint;
use crate::symbols::Symbol;

const PAIR_BYTES: usize = 8;
const OWN_SPAN: usize = 1 << 31;

pub fn build(cx: &Context, linked: &Linked, sources: Option<&Sources>) -> Result<Vec<u8>> {
    let mut texts: Vec<Vec<String>> = Vec::new();
    for &(func, ref resumable) in &linked.frames.functions {
        let name = match cx.module.names.functions.get(&func) {
            Some(name) if !cx.strip => demangle(name),
            _ => format!("function {}", linked.index(&Symbol::Function(func))),
        };
        let mut sites = Vec::new();
        if let Some(sources) = sources {
            for &offset in &resumable.sites {
                sites.push(describe(&name, &sources.chain(offset)?));
            }
        }
        texts.push(if sites.iter().all(|text| *text == name) { vec![name] } else { sites });
    }

    // The first function has spans, whose offset shows where the functions end.
    let has_spans = |number: usize| number == 0 || texts[number].len() > 1;
    let spans_start = PAIR_BYTES * texts.len();
    let span_count: usize =
        (0..texts.len()).filter(|&it| has_spans(it)).map(|it| texts[it].len()).sum();
    let text_start = spans_start + PAIR_BYTES * span_count;
    let (mut functions, mut spans, mut text) = (Vec::new(), Vec::new(), Vec::new());
    let mut placed = HashMap::new();
    for (number, sites) in texts.iter().enumerate() {
        let mut span = |site| {
            let offset = *placed.entry(site).or_insert_with_key(|site: &&String| {
                text.extend(site.bytes());
                text_start + text.len() - site.len()
            });
            [offset, site.len()]
        };
        if has_spans(number) {
            let stride = if sites.len() > 1 { PAIR_BYTES } else { 0 };
            functions.extend([spans_start + 4 * spans.len(), stride]);
            spans.extend(sites.iter().flat_map(span));
        } else {
            let [offset, length] = span(&sites[0]);
            functions.extend([offset, length | OWN_SPAN]);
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
    let (start, length) = match pair(entry?)? {
        (start, length @ OWN_SPAN..) => (start, length - OWN_SPAN),
        (spans, stride) => pair(spans.checked_add(stride.checked_mul(site as usize)?)?)?,
    };
    str::from_utf8(table.get(start..)?.get(..length)?).ok()
}

/// The outermost function goes by `name`, which the linker has demangled.
fn describe(name: &str, chain: &[Position]) -> String {
    let line = |(n, position): (usize, &Position)| {
        let inlined = demangle(&position.function);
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
    let length = site;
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
    code.ops(second.clone()).ops([I32Const(0), I32GeS]).if_(Hint::None);
    code.op(&LocalGet(buffer)).ops(first.clone()).ops(second.clone());
    code.ops([LocalGet(site), I32Mul, I32Add, pair, init.clone()]).end();
    code.ops(second).ops([I32Const(!OWN_SPAN as i32), I32And, LocalTee(length)]);
    code.ops([LocalGet(capacity), LocalGet(length)]);
    code.ops([LocalGet(capacity), I32LtU, Select, LocalSet(capacity)]);
    code.op(&LocalGet(buffer)).ops(first).ops([LocalGet(capacity), init, LocalGet(capacity)]);
}
