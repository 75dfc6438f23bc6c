//! `cowrt emcc` and `cowrt em++`.
//!
//! Emscripten runs as it would with `-sASYNCIFY`, so its JavaScript is what programs expect. Three things differ:
//!
//! ```text
//! emcc ─► clang ─► wasm-ld ─────────► Binaryen ─► JavaScript, with Asyncify's library
//!                  cowrt's link       a copy      with the driver in `emscripten/`
//! ```
//!
//! emcc finds its tools by variables of the environment. Here they lead to scripts, which run [`emcc_step`].

mod arguments;
mod globals;
mod steps;

use std::mem::offset_of;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use cowrt_abi::host::{Port, mode, state};

use crate::cc::{exit_code, scratch_dir};
use crate::{embedded, module};
use arguments::Translation;
pub use steps::emcc_step;

/// The subcommand that the scripts run.
pub const EMCC_STEP: &str = "emcc-step";

const BINARYEN_TOOLS: [&str; 3] = ["wasm-emscripten-finalize", "wasm-metadce", "wasm-opt"];
const LINKER: &str = "wasm-ld";
const COMPILER: &str = "compiler";

/// Whether a word is the name of one of Emscripten's compilers, or a path to it.
pub fn is_emcc(word: &str) -> bool {
    Path::new(word).file_name().is_some_and(|name| name == "emcc" || name == "em++")
}

/// Runs `program`, which [is one of those](is_emcc), with its arguments and cowrt's own.
pub fn emcc(program: &str, args: Vec<String>) -> Result<ExitCode> {
    let Translation { mut args, link, has_coroutines } =
        Translation::of(crate::arguments::expand(args)?)?;
    let scratch = scratch_dir()?;
    let scratch = scratch.path();
    let include = embedded::include_dir(scratch).context("cannot write cowrt's headers")?;
    let mut variables = Vec::new();
    // A question such as `--version` has no input.
    if args.iter().any(|arg| !arg.starts_with('-') || arg == "-") {
        // Emscripten has its own <pthread.h> and <setjmp.h>.
        args.extend(
            [&include, &include.join("gc")].map(|it| format!("-idirafter{}", it.display())),
        );
    }
    if let Some(link) = link {
        variables = lay_out_tools(program, &link, scratch)?;
        args.push(write_library(scratch)?);
    }
    if has_coroutines {
        let wrapper = scratch.join(COMPILER);
        write_script(&wrapper, &[&own_path()?, EMCC_STEP, COMPILER])?;
        variables.push(("EM_COMPILER_WRAPPER", wrapper));
    }
    let status = crate::arguments::command(Path::new(program), &args, scratch)?
        .envs(variables)
        .status()
        .with_context(|| not_found(program))?;
    Ok(exit_code(status.success()))
}

fn not_found(program: &str) -> String {
    format!("cannot run {program}: install Emscripten 4, and put its commands on the PATH")
}

fn own_path() -> Result<String> {
    Ok(env::current_exe()?.display().to_string())
}

/// Writes a script that runs these words, and then its own arguments.
fn write_script(path: &Path, words: &[&str]) -> Result<()> {
    let script = format!("#!/bin/sh\nexec {} \"$@\"\n", shlex::try_join(words.iter().copied())?);
    Ok(module::replace(path, script.as_bytes(), 0o777)?)
}

/// Gives the variables that lead emcc to the scripts. `link` has the options for cowrt's link.
fn lay_out_tools(
    program: &str,
    link: &[String],
    scratch: &Path,
) -> Result<Vec<(&'static str, PathBuf)>> {
    let config = Path::new(program).with_file_name("em-config");
    let answer = Command::new(&config).arg("LLVM_ROOT").stderr(Stdio::inherit()).output();
    let answer = answer.with_context(|| not_found(&config.to_string_lossy()))?;
    ensure!(answer.status.success(), "em-config does not say where LLVM is");
    let llvm = String::from_utf8_lossy(&answer.stdout).trim_end().to_owned();

    let bin = scratch.join("bin");
    fs::create_dir(&bin)?;
    let own = own_path()?;
    for tool in Path::new(&llvm).read_dir().with_context(|| format!("cannot read {llvm}"))? {
        let tool = tool?;
        if ["clang", "llvm-"].iter().any(|it| tool.file_name().to_string_lossy().starts_with(it)) {
            write_script(&bin.join(tool.file_name()), &[&tool.path().to_string_lossy()])?;
        }
    }
    for tool in BINARYEN_TOOLS {
        write_script(&bin.join(tool), &[&own, EMCC_STEP, tool])?;
    }
    let words = [&own, EMCC_STEP, LINKER, &llvm].into_iter().chain(link.iter().map(String::as_str));
    write_script(&bin.join(LINKER), &Vec::from_iter(words.chain([steps::END_OF_OPTIONS])))?;
    // emcc would take another LLVM_ROOT for another version, and empty its cache.
    Ok(vec![
        ("EM_LLVM_ROOT", bin),
        ("EM_BINARYEN_ROOT", scratch.into()),
        ("EMCC_SKIP_SANITY_CHECK", "1".into()),
    ])
}

/// Gives the argument that adds the driver to Emscripten's JavaScript.
fn write_library(scratch: &Path) -> Result<String> {
    let word = |offset: usize| (offset / size_of::<u32>()) as u32;
    let constants = [
        ("MODE", word(offset_of!(Port, mode))),
        ("STATE", word(offset_of!(Port, state))),
        ("RESUMING", word(offset_of!(Port, resuming))),
        ("GOROUTINE", word(offset_of!(Port, goroutine))),
        ("SLICE", word(offset_of!(Port, slice_nanoseconds))),
        ("TIMER", word(offset_of!(Port, nanoseconds))),
        ("SYNC", mode::SYNC),
        ("ASYNC", mode::ASYNC),
        ("RESULTS", mode::RESULTS),
        ("RETURNED", state::RETURNED),
        ("RUNNABLE", state::RUNNABLE),
        ("IDLE", state::IDLE),
        ("ENDED", state::ENDED),
        ("ASLEEP", state::ASLEEP),
    ];
    let constants = constants.map(|(name, value)| format!("{name}: {value}")).join(", ");
    let abi = format!("addToLibrary({{ $CowrtAbi: {{ {constants} }} }});\n");
    let path = scratch.join("cowrt.js");
    fs::write(&path, embedded::EMSCRIPTEN_LIBRARIES.concat() + &abi)?;
    Ok(format!("--js-library={}", path.display()))
}
