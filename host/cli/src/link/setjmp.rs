//! What a link adds for `setjmp`, `longjmp` and exceptions.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use cowrt_abi::FATAL_STATUS;

use super::Link;
use super::inputs::Inputs;
use crate::embedded;

/// The option with which LLVM's back end lowers `setjmp` and `longjmp` to wasm exceptions.
pub const LOWERING: &str = "-wasm-enable-sjlj";

/// LTO runs the back end in the linker, which knows nothing of how the bitcode was compiled.
pub fn lto_args(inputs: &Inputs) -> Vec<String> {
    let bitcode = || inputs.objects().filter(|object| object.is_bitcode);
    let mut options = Vec::new();
    if bitcode().any(|object| object.uses_setjmp) {
        // IR may name no features of its own.
        options.extend([LOWERING, "-mattr=+exception-handling"]);
    }
    if bitcode().any(|object| object.has_cxx_handlers) {
        // Without this the handlers are dropped, and nothing says so.
        options.push("-wasm-enable-eh");
    }
    options.iter().map(|option| format!("--mllvm={option}")).collect()
}

/// Compiles the functions that lowered jumps call. They are C because stable Rust cannot throw.
pub fn compile_helpers(link: &Link, with_runtime: bool) -> Result<PathBuf> {
    let source = link.scratch.join("cowrt-setjmp.c");
    let object = source.with_extension("o");
    fs::write(&source, embedded::SETJMP_HELPERS)?;
    let clang = link.clang.display();
    let output = Command::new(link.clang)
        .args(["--target=wasm32-wasip1", "-c", "-O2", "-ffreestanding", "-nostdlibinc"])
        .args(["-mexception-handling", "-mllvm", LOWERING, "-Xclang", "-disable-red-zone"])
        .arg(format!("-DFATAL_STATUS={FATAL_STATUS}"))
        .args(with_runtime.then_some("-DWITH_RUNTIME"))
        .arg("-I")
        .args([&embedded::include_dir(link.scratch)?, &source])
        .arg("-o")
        .arg(&object)
        .output()
        .with_context(|| format!("cannot run {clang}"))?;
    let diagnostics = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "{clang} cannot compile the support for setjmp\n{diagnostics}"
    );
    Ok(object)
}
