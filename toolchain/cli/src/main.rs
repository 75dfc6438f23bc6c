//! The `cowrt` command.
//!
//! ```text
//! cc, c++, link, prefix, emcc, and as rustc's linker ─► the crate cowrt-cc
//! instrument ─► the pass
//! bindgen ─► the pass, and edits of wasm-bindgen's JavaScript
//! run ─► the pass if needed ─► Wasmtime ─► a log, and a recording ─► replay
//! serve ─► Wasmtime, behind an HTTP server
//! view: a log ─► timelines, profiles, heap snapshots ─► why
//! ```

mod bindgen;
mod duration;
#[cfg(test)]
#[path = "../../cc/src/fuzz.rs"]
mod fuzz;
mod observe;
mod replay;
mod run;
mod serve;
mod size;
mod types;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use cowrt_cc::{module, pass};

const POLLS_NEED_A_LINK: &str = "--polls is for `cowrt cc` and `cowrt link`: polls call the \
    runtime, which only a link can add, and only a link knows the application's code from libc's. \
    In a module that has the runtime, choose functions with --polls-in and --no-polls-in";

const OPTIONS_NEED_A_MODULE: &str = "the pass's options apply before a module becomes a component: give them to \
    `cowrt cc --target=wasm32-wasip2`";

const AS_LINKER: &str = "For Emscripten, put `cowrt` before `emcc` or `em++`.\n\
    For Rust, set `linker = \"cowrt\"` for the target in .cargo/config.toml.";

/// A collector, preemption and goroutines for WebAssembly guests.
#[derive(Parser)]
#[command(name = "cowrt", version, after_help = AS_LINKER)]
enum Command {
    /// Compile C, C++ or LLVM IR as clang does, link the runtime, and instrument
    #[command(after_help = cowrt_cc::HELP)]
    Cc {
        /// clang's arguments, and those below
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        args: Vec<String>,
    },
    /// The same as clang++ does, with exceptions if the C++ library has them
    #[command(name = "c++", after_help = cowrt_cc::HELP)]
    Cxx {
        /// clang's arguments, and those below
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        args: Vec<String>,
    },
    /// Link any compiler's objects and archives with the runtime, and instrument
    #[command(after_help = cowrt_cc::HELP)]
    Link {
        /// Inputs, `-o OUTPUT`, wasm-ld's arguments, and those below
        #[arg(allow_hyphen_values = true, trailing_var_arg = true, required = true)]
        args: Vec<String>,
    },
    /// Lay out a directory with compilers and files for configure, CMake and Meson
    Prefix {
        /// A new directory, or a prefix to bring up to date
        directory: PathBuf,
    },
    /// Run the pass alone, on a module that was linked elsewhere
    Instrument {
        /// The linked module
        input: PathBuf,
        /// Where to write the result
        #[arg(short, long)]
        output: PathBuf,
        #[command(flatten)]
        pass: pass::Args,
        /// Only here to be refused with a reason
        #[arg(long, hide = true)]
        polls: Option<String>,
    },
    /// Run a WASI command, module or component, on Wasmtime, instrumenting it first if it needs that
    Run(run::Args),
    /// Answer HTTP requests with a wasi:http component
    Serve(serve::Args),
    /// Make a timeline, a profile or heap snapshots of a guest's log
    View(observe::ViewArgs),
    /// Say what keeps an object of a heap snapshot alive
    Why(observe::WhyArgs),
    /// Run a module again, on the inputs in a recording
    #[command(after_help = replay::HELP)]
    Replay(replay::Args),
    /// Write TypeScript declarations of a module's exports and imports, for the npm package
    Types(types::Args),
    /// Instrument wasm-bindgen's output in place, and have its JavaScript use the npm package
    Bindgen(bindgen::Args),
}

fn main() -> ExitCode {
    let args = || std::env::args_os().skip(1).map(|arg| arg.to_string_lossy().into_owned());
    let outcome = match args().next() {
        _ if args().take(2).eq(cowrt_cc::LLD_FLAVOR) => {
            cowrt_cc::link_for_rustc(args().skip(2).collect())
        }
        // A build system gives the compiler's whole path, and `--help` is emcc's too.
        Some(program) if cowrt_cc::is_emcc(&program) => {
            cowrt_cc::emcc(&program, args().skip(1).collect())
        }
        Some(step) if step == cowrt_cc::EMCC_STEP => cowrt_cc::emcc_step(args().skip(1).collect()),
        _ => carry_out(Command::parse()),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("cowrt: {error:#}");
        ExitCode::FAILURE
    })
}

fn carry_out(command: Command) -> Result<ExitCode> {
    match command {
        Command::Cc { args } => cowrt_cc::compile(args),
        Command::Cxx { args } => cowrt_cc::compile_cxx(args),
        Command::Link { args } => cowrt_cc::link(args),
        Command::Prefix { directory } => {
            cowrt_cc::lay_out_prefix(&directory).map(|()| ExitCode::SUCCESS)
        }
        Command::Instrument { polls: Some(_), .. } => Err(anyhow!(POLLS_NEED_A_LINK)),
        Command::Instrument { input, output, pass, .. } => instrument(&input, &output, &pass),
        Command::Run(args) => run::run(args),
        Command::Serve(args) => serve::serve(args),
        Command::View(args) => observe::view(args),
        Command::Why(args) => observe::why(args),
        Command::Replay(args) => replay::replay(args),
        Command::Types(args) => types::write(args),
        Command::Bindgen(args) => bindgen::finish(args),
    }
}

fn instrument(input: &Path, output: &Path, pass: &pass::Args) -> Result<ExitCode> {
    let wasm = module::read_any(input)?;
    if wasmparser::Parser::is_component(&wasm) {
        ensure!(pass.is_empty(), "{OPTIONS_NEED_A_MODULE}");
        let lowered = pass::lower_exceptions(&wasm).with_context(|| input.display().to_string())?;
        return module::write(output, &lowered, None).map(|()| ExitCode::SUCCESS);
    }
    let instrumented =
        pass.instrument(&wasm, false).with_context(|| input.display().to_string())?;
    pass.report(&wasm, output)?;
    module::write(output, &instrumented, None)?;
    Ok(ExitCode::SUCCESS)
}
