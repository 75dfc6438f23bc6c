//! How the program starts. Other compilers bring their own `_start`, or a `main` that libc cannot
//! call, and some targets have no libc.

use anyhow::Result;

use super::Link;
use super::args::Args;
use super::inputs::Inputs;
use crate::embedded;

/// The symbols of `main`. clang gives the first two to one with two parameters, and with none.
const MAINS: [&str; 3] = ["__main_argc_argv", "__main_void", "main"];

pub fn adapt(inputs: &mut Inputs, args: &Args, link: &Link) -> Result<()> {
    let main = MAINS.into_iter().find_map(|name| {
        Some((name, format!("-DPARAMETERS={}", inputs.definition(name)?.signature?.parameters)))
    });
    // If it does not run the constructors, wasm-ld puts a wrapper around it that does.
    let has_start = inputs.definition("_start").is_some();
    if has_start {
        inputs.remove_libraries(&["crt1.o", "crt1-command.o"]);
    }

    if link.mode.target.has_libc() {
        if let Some(("main", parameters)) = main {
            inputs.add_library(0, &link.compile_support("main", embedded::MAIN, &[&parameters])?);
        }
        return Ok(());
    }
    let (entry, flags) = match main {
        _ if has_start => ("_start", Vec::new()),
        _ if inputs.definition("_initialize").is_some() => ("_initialize", Vec::new()),
        Some((name, parameters)) if !args.is_reactor => {
            ("_start", vec![format!("-DMAIN=\"{name}\""), parameters])
        }
        _ => ("_initialize", vec!["-DREACTOR".into()]),
    };
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let object = link.compile_support("freestanding", embedded::FREESTANDING, &flags)?;
    inputs.add_library(inputs.args.len(), &object);
    inputs.args.insert(0, format!("--entry={entry}"));
    Ok(())
}
