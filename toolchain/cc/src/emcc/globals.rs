//! emcc reads the module between the link and Binaryen's first step, and fails on a global that starts as a float or a
//! vector. The pass adds such globals. So for that while they start as an integer, which makes the module invalid.

use anyhow::Result;
use wasm_encoder::reencode::{Reencode, RoundtripReencoder};
use wasm_encoder::{ConstExpr, Encode, GlobalSection};
use wasmparser::{Payload, ValType};

use crate::link::strip::replace_sections;

/// The module as emcc can read it.
pub fn disguise(wasm: &[u8]) -> Result<Vec<u8>> {
    exchange(wasm, |zero| [zero, ConstExpr::i32_const(0)])
}

/// Undoes [`disguise`].
pub fn restore(wasm: &[u8]) -> Result<Vec<u8>> {
    exchange(wasm, |zero| [ConstExpr::i32_const(0), zero])
}

/// Given the zero of a global's type, `rule` says which initial value is to be replaced, and by what.
fn exchange(wasm: &[u8], rule: impl Fn(ConstExpr) -> [ConstExpr; 2]) -> Result<Vec<u8>> {
    replace_sections(wasm, |payload, module| {
        let Payload::GlobalSection(globals) = payload else { return Ok(false) };
        let mut section = GlobalSection::new();
        for global in globals.clone() {
            let global = global?;
            let zero = match global.ty.content_type {
                ValType::F32 => Some(ConstExpr::f32_const(0.0.into())),
                ValType::F64 => Some(ConstExpr::f64_const(0.0.into())),
                ValType::V128 => Some(ConstExpr::v128_const(0)),
                _ => None,
            };
            let start = RoundtripReencoder.const_expr(global.init_expr)?;
            let start = zero
                .map(&rule)
                .filter(|[old, _]| encoded(old) == encoded(&start))
                .map_or(start, |[_, new]| new);
            section.global(RoundtripReencoder.global_type(global.ty)?, &start);
        }
        module.section(&section);
        Ok(true)
    })
}

fn encoded(expression: &ConstExpr) -> Vec<u8> {
    let mut bytes = Vec::new();
    expression.encode(&mut bytes);
    bytes
}
