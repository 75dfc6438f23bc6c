//! The `cowrt` command.
//!
//! ```text
//! cc, link ─► cc: clang plans the jobs, and we run them ─► link: wasm-ld, the plan, the pass
//! instrument ─► the pass
//! run ─► the pass if needed ─► Wasmtime
//! ```

mod arguments;
mod cc;
mod embedded;
mod link;
mod module;
mod object;
mod run;
mod size;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Parser;

/// A collector, preemption and goroutines for WebAssembly guests.
#[derive(Parser)]
#[command(name = "cowrt", version)]
enum Command {
    /// Compile C, C++ or LLVM IR as clang does, link the runtime, and instrument
    #[command(after_help = cc::HELP)]
    Cc {
        /// clang's arguments, and those below
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        args: Vec<String>,
    },
    /// Link any compiler's objects and archives with the runtime, and instrument
    #[command(after_help = cc::HELP)]
    Link {
        /// Inputs, `-o OUTPUT`, wasm-ld's arguments, and those below
        #[arg(allow_hyphen_values = true, trailing_var_arg = true, required = true)]
        args: Vec<String>,
    },
    /// Run the pass alone, on a module that was linked elsewhere
    Instrument {
        /// The linked module
        input: PathBuf,
        /// Where to write the result
        #[arg(short, long)]
        output: PathBuf,
    },
    /// Run a WASI p1 command on Wasmtime, instrumenting it first if it needs that
    Run(run::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Cc { args } => cc::compile(args),
        Command::Link { args } => cc::link(args),
        Command::Instrument { input, output } => instrument(&input, &output),
        Command::Run(args) => run::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("cowrt: {error:#}");
        ExitCode::FAILURE
    })
}

fn instrument(input: &Path, output: &Path) -> Result<ExitCode> {
    let wasm = cowrt_instrument::instrument(&module::read(input)?);
    module::write(output, &wasm.with_context(|| input.display().to_string())?)?;
    Ok(ExitCode::SUCCESS)
}
