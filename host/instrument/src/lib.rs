//! The pass: rewrites a linked module so that its goroutines can be preempted, suspended and
//! scanned for roots.
//!
//! 1. `input` parses the module and surveys each function.
//! 2. `planning` decides which functions poll and which can be unwound, and `symbols` numbers all
//!    that the output will have.
//! 3. Each function that can be unwound goes through `lower` to the flat form of `ir`, and
//!    `analysis` adds its polls and companions and lays out its frame.
//! 4. `emit` writes it, the functions that the pass adds, and the module.
//!
//! `fuel` describes the one value that the rewritten functions pass around.

mod analysis;
mod context;
mod emit;
mod fuel;
mod input;
mod ir;
mod lower;
mod plan;
mod planning;
mod symbols;
mod word;

use anyhow::{Context as _, Result, ensure};
use cowrt_abi::image::{COLLECTS, ROOTS_PUBLISHED};
use wasmparser::{Parser, Payload};

use context::Context;
use input::image::Record;
use input::{Module, explain_invalid};
pub use plan::{Plan, Role};

/// Whether `wasm` is a core module that imports the intrinsics, and so cannot load as it is.
pub fn needs_pass(wasm: &[u8]) -> bool {
    let mut payloads = Parser::new(0).parse_all(wasm).map_while(Result::ok);
    Parser::is_core_wasm(wasm)
        && payloads.any(|payload| match payload {
            Payload::ImportSection(imports) => imports
                .into_imports()
                .map_while(Result::ok)
                .any(|i| i.module == cowrt_abi::intrinsic::MODULE),
            _ => false,
        })
}

/// Runs the pass, following the module's [`Plan`] if it has one.
///
/// # Errors
///
/// If the module is not valid, or has something that the pass cannot handle. The error names it.
pub fn instrument(wasm: &[u8]) -> Result<Vec<u8>> {
    emit::emit(&Context::new(wasm).map_err(|error| explain_invalid(wasm, error))?)
}

/// Finishes a module that publishes its roots and was linked to run without the pass.
///
/// # Errors
///
/// If the module is not valid, has no runtime, or needs the pass after all.
pub fn finish_without_pass(wasm: &[u8]) -> Result<Vec<u8>> {
    ensure!(!needs_pass(wasm), "the module imports cowrt's intrinsics, so it needs the pass");
    let module = Module::parse(wasm).map_err(|error| explain_invalid(wasm, error))?;
    let record = Record::find(&module)?.context("cowrt's runtime is not linked into the module")?;
    let mut output = wasm.to_vec();
    record.fill(&mut output[record.file_offset..], &module, ROOTS_PUBLISHED | COLLECTS, 0);
    Ok(output)
}
