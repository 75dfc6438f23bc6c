//! Runs the pass as the command line asks, and writes its report.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use cowrt_instrument::{FunctionReport, Options};

use crate::{component, module, operators};

/// A longer name shifts its own row, and does not widen all the others.
const MAX_NAME_WIDTH: usize = 48;

/// The options that `cc`, `link` and `instrument` share.
#[derive(clap::Args, Clone, Default)]
pub struct Args {
    /// Insert polls in the functions whose names match; * and ? are wildcards
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    pub polls_in: Vec<String>,
    /// Insert none in these, whatever else is asked
    #[arg(long, value_name = "PATTERN", value_parser = pattern)]
    pub no_polls_in: Vec<String>,
    /// Leave out tracing, profiling and heap snapshots
    #[arg(long)]
    pub no_observe: bool,
    /// The libc and the host are Emscripten's. That host never reports its stores, and takes the exceptions that leave a call.
    #[arg(skip)]
    pub for_emscripten: bool,
    /// Say for each function whether it polls or unwinds, and why
    #[arg(long, value_name = "FILE", num_args = 0..=1, require_equals = true, default_missing_value = "-")]
    pub report: Option<PathBuf>,
}

/// A pattern as it was typed. It is no list, since a C++ function's name may have commas.
pub fn pattern(text: &str) -> Result<String> {
    ensure!(!text.trim().is_empty(), "the pattern is empty");
    Ok(text.trim().into())
}

/// Whether Wasmtime can run a module only after the pass.
pub fn is_needed(wasm: &[u8]) -> bool {
    cowrt_instrument::needs_pass(wasm) || operators::has_legacy_exceptions(wasm)
}

/// Runs the pass on each module of a component that has exceptions. None can have the intrinsics, which no component imports.
pub fn lower_exceptions(wasm: &[u8]) -> Result<Vec<u8>> {
    component::map_modules(wasm, &|module| match operators::has_exceptions(module) {
        true => Args::default().instrument(module, false),
        false => Ok(module.into()),
    })
}

/// What `cowrt instrument` makes, without options, of the module that was read from `path`.
pub fn by_default(wasm: &[u8], path: &Path) -> Result<Vec<u8>> {
    Args::default().instrument(wasm, false).with_context(|| path.display().to_string())
}

impl Args {
    /// Whether none is given.
    pub fn is_empty(&self) -> bool {
        self.polls_in.is_empty()
            && self.no_polls_in.is_empty()
            && self.report.is_none()
            && !self.no_observe
    }

    fn options(&self, strip: bool) -> Options {
        let (polls_in, no_polls_in) = (self.polls_in.clone(), self.no_polls_in.clone());
        let (no_observe, no_barrier, exceptions_escape) =
            (self.no_observe, self.for_emscripten, self.for_emscripten);
        Options {
            polls_in,
            no_polls_in,
            strip,
            no_observe,
            no_barrier,
            exceptions_escape,
            ..Options::default()
        }
    }

    /// Runs the pass. With `strip`, stack traces get no names.
    pub fn instrument(&self, wasm: &[u8], strip: bool) -> Result<Vec<u8>> {
        cowrt_instrument::instrument_with(wasm, &self.options(strip))
    }

    /// Checks the patterns against `wasm`, the pass's input, and writes the report if one is wanted.
    pub fn report(&self, wasm: &[u8], output: &Path) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let functions = cowrt_instrument::report(wasm, &self.options(false))?;
        let Some(path) = &self.report else { return Ok(()) };
        ensure!(path != output, "the report and the module cannot both go to {}", path.display());
        module::replace(path, table(&functions).as_bytes(), 0o666)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

fn table(functions: &[FunctionReport]) -> String {
    let answer = |holds, why: &str| {
        format!("{}: {}", if holds { "yes" } else { "no" }, why.replace('\n', "\\n"))
    };
    let mut rows = vec![["FUNCTION", "POLLS", "UNWINDS"].map(String::from)];
    rows.extend(functions.iter().map(|function| {
        [
            function.name.replace('\n', "\\n"),
            answer(function.polls, function.why_polls),
            answer(function.unwinds, &function.why_unwinds),
        ]
    }));
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let (names, polls) = (width(0).unwrap_or(0).min(MAX_NAME_WIDTH), width(1).unwrap_or(0));
    rows.iter().fold(String::new(), |mut text, [name, poll, unwind]| {
        _ = writeln!(text, "{name:names$}  {poll:polls$}  {unwind}");
        text
    })
}
