//! How the program starts: other compilers bring their own `_start`, or a `main` that libc cannot call.

use anyhow::Result;

use super::Link;
use super::inputs::Inputs;
use crate::embedded;

/// What clang calls a `main` that has two parameters, or none. libc calls these.
const CLANG_MAINS: [&str; 2] = ["__main_argc_argv", "__main_void"];

pub fn adapt(inputs: &mut Inputs, link: &Link) -> Result<()> {
    if inputs.definition("_start").is_some() {
        // If it does not run the constructors, wasm-ld puts a wrapper around it that does.
        inputs.remove_libraries(&["crt1.o", "crt1-command.o"]);
    }
    if CLANG_MAINS.iter().all(|name| inputs.definition(name).is_none())
        && let Some(main) = inputs.definition("main").and_then(|main| main.signature)
    {
        let parameters = format!("-DPARAMETERS={}", main.parameters);
        inputs.add_library(0, &link.compile_support("main", embedded::MAIN, &[&parameters])?);
    }
    Ok(())
}
