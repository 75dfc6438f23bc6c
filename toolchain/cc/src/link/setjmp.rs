//! What a link adds for `setjmp`, `longjmp` and exceptions.

use std::path::PathBuf;

use anyhow::Result;
use cowrt_abi::FATAL_STATUS;

use super::Link;
use super::inputs::Inputs;
use crate::embedded;

/// The option with which LLVM's back end lowers `setjmp` and `longjmp` to wasm exceptions.
pub const LOWERING: &str = "-wasm-enable-sjlj";

/// The option with which it keeps handlers. It is an error where nothing is lowered to them.
pub const EXCEPTION_MODEL: &str = "-exception-model=wasm";

/// Later versions of LLVM go by the model alone.
const LAST_WITH_EH_OPTION: u32 = 23;

/// LTO runs the back end in the linker, which knows nothing of how the bitcode was compiled.
pub fn lto_args(inputs: &Inputs, link: &Link) -> Vec<String> {
    let (version, has_pass) = (link.version, !link.mode.no_pass);
    let bitcode = || inputs.objects().filter(|object| object.is_bitcode());
    let mut options = Vec::new();
    if bitcode().any(|object| object.uses_setjmp()) {
        // IR may name no features of its own.
        options.extend([LOWERING, "-mattr=+exception-handling"]);
    }
    let has_handlers = bitcode().any(|object| object.has_cxx_handlers());
    if has_handlers && version <= Some(LAST_WITH_EH_OPTION) {
        // Without this the handlers are dropped, and nothing says so.
        options.push("-wasm-enable-eh");
    }
    if has_handlers || !options.is_empty() {
        options.push(EXCEPTION_MODEL);
    }
    if has_pass && bitcode().next().is_some() {
        // C has these features, and is inlined only into IR that has them too.
        options.push("-mattr=+atomics,+bulk-memory");
    }
    options.iter().map(|option| format!("--mllvm={option}")).collect()
}

/// Compiles the functions that lowered jumps call. They are C because stable Rust cannot throw.
pub fn compile_helpers(link: &Link, with_runtime: bool) -> Result<PathBuf> {
    let status = format!("-DFATAL_STATUS={FATAL_STATUS}");
    let mut flags = vec!["-mexception-handling", "-mllvm", LOWERING, &status];
    flags.extend(with_runtime.then_some("-DWITH_RUNTIME"));
    link.compile_support("setjmp", embedded::SETJMP_HELPERS, &flags)
}
