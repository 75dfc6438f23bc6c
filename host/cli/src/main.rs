//! The `cowrt` command.

mod module;
mod run;
mod size;

use std::process::ExitCode;

use clap::Parser;

/// A collector, preemption and goroutines for WebAssembly guests.
#[derive(Parser)]
#[command(name = "cowrt", version)]
enum Command {
    /// Run a WASI p1 command on Wasmtime, instrumenting it first if it needs that
    Run(run::Args),
}

fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Run(args) => run::run(args),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("cowrt: {error:#}");
        ExitCode::FAILURE
    })
}
