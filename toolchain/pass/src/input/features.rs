//! Which wasm the pass takes, and the names that it refuses the rest by.

use anyhow::{Result, anyhow, ensure};
use wasmparser::{Parser, RefType, Validator, WasmFeatures as F};

pub const ACCEPTED: F = F::WASM2
    .union(F::TAIL_CALL)
    .union(F::MULTI_MEMORY)
    .union(F::MEMORY64)
    .union(F::EXTENDED_CONST)
    .union(F::RELAXED_SIMD)
    .union(F::WIDE_ARITHMETIC)
    .union(F::THREADS)
    .union(F::EXCEPTIONS)
    .union(F::LEGACY_EXCEPTIONS);

/// Each builds on those before it.
const REFUSED: [(F, &str); 8] = [
    (F::FUNCTION_REFERENCES, "typed function references"),
    (F::GC, "GC types"),
    (F::CUSTOM_PAGE_SIZES, "custom page sizes"),
    (F::STACK_SWITCHING, "stack switching"),
    (F::SHARED_EVERYTHING_THREADS, "shared-everything threads"),
    (F::MEMORY_CONTROL, "memory control"),
    (F::CUSTOM_DESCRIPTORS, "custom descriptors"),
    (F::COMPACT_IMPORTS, "compact imports"),
];

pub fn check_preamble(bytes: &[u8]) -> Result<()> {
    ensure!(!bytes.is_empty(), "the file is empty");
    ensure!(!Parser::is_component(bytes), "this is a component; the pass takes core modules");
    ensure!(
        !bytes.starts_with(b"!<arch>") && !bytes.starts_with(b"BC\xc0\xde"),
        "this is an archive or LLVM bitcode, not a linked module: give it to `cowrt link`"
    );
    ensure!(
        bytes.starts_with(b"\0asm") || b"\0asm".starts_with(bytes),
        "this is not a binary WebAssembly module"
    );
    Ok(())
}

pub fn check_element_type(ty: RefType) -> Result<()> {
    ensure!(
        ty == RefType::FUNCREF || ty == RefType::EXTERNREF,
        "tables of `{ty}` are not supported"
    );
    Ok(())
}

/// Turns a parser's or validator's error into one that names the cause. Others pass through.
pub fn explain_invalid(bytes: &[u8], error: anyhow::Error) -> anyhow::Error {
    let Some(cause) = error.downcast_ref::<wasmparser::Error>() else { return error };
    let mut features = ACCEPTED;
    for (feature, name) in REFUSED {
        features |= feature;
        if Validator::new_with_features(features).validate_all(bytes).is_ok() {
            return anyhow!("the module uses {name}, which the pass does not support: {cause}");
        }
    }
    if cause.message().contains("unexpected end") {
        return anyhow!("the module is truncated: {cause}");
    }
    anyhow!("the module is not valid: {cause}")
}
