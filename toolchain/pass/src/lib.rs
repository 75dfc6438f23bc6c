//! The pass: rewrites a linked module so that its goroutines can be preempted, suspended and
//! scanned for roots.
//!
//! 1. `input` parses the module, and `lift` turns each function into the values and blocks of `ir`.
//! 2. `analysis` surveys each function, and `planning` decides which are kept, which poll and which
//!    can be unwound.
//! 3. `transform` moves frames, expands intrinsics and places polls, and `provenance` keeps hidden
//!    pointers' objects alive. `barriers` tells the collector of stores, unless `numbers` shows that
//!    they hold no pointer.
//! 4. `emit` gives values their locals, writes each function with the code that saves and resumes it,
//!    and links what is reached into a module; `debug` carries source positions over.
//!
//! `fuel` describes the one value that the rewritten functions pass around. `lookup` reads names back
//! from the output.

mod analysis;
mod barriers;
mod bulk;
mod context;
mod debug;
mod emit;
mod fuel;
mod input;
mod ir;
mod lift;
mod lookup;
mod numbers;
mod plan;
mod planning;
mod provenance;
mod report;
mod symbols;
mod transform;
mod word;

use anyhow::{Context as _, Result, ensure};
use cowrt_abi::image::ROOTS_PUBLISHED;
use wasmparser::{Parser, Payload};

use context::{Context, Functions};
use input::image::{Filling, Record};
use input::{Module, explain_invalid};
pub use lift::ATOMIC_PREFIX;
pub use lookup::{Call, Lookup, STATICS_SECTION};
pub use plan::{Plan, Role, ThreadLocals};
pub use report::FunctionReport;

/// Choices about the pass that the module does not make.
#[derive(Clone, Debug)]
pub struct Options {
    /// A preemptible function gets a poll if it can run more operators than this without one,
    /// callees included. With 0, every one does, and no loop is unrolled.
    pub max_unpolled_operators: u32,
    /// Frames pass through globals only if the functions that may suspend have this many operators.
    /// In a smaller module, the code for that costs more than it saves.
    pub min_staged_operators: u32,
    /// Patterns of names, with `*` and `?`. Application functions that match are preemptible
    /// whatever their objects say, unless those made a promise.
    pub polls_in: Vec<String>,
    /// Functions that match get no inserted polls. This wins over [`Options::polls_in`].
    pub no_polls_in: Vec<String>,
    /// Leave names and source positions out of what stack traces are printed from.
    pub strip: bool,
    /// Leave out the runtime's tracing, profiling and heap snapshots.
    pub no_observe: bool,
    /// An exception that leaves a call of an export goes to the host, and is not fatal.
    pub exceptions_escape: bool,
    /// Insert no write barrier, because the host will never report its own stores.
    pub no_barrier: bool,
    /// Check each function's IR after every stage.
    pub verify: bool,
}

impl Default for Options {
    fn default() -> Self {
        // At 1,024 polls each, slow paths are then a few hundred microseconds apart at the worst.
        let max_unpolled_operators = 600;
        Options {
            max_unpolled_operators,
            min_staged_operators: 4_000,
            polls_in: Vec::new(),
            no_polls_in: Vec::new(),
            strip: false,
            no_observe: false,
            no_barrier: false,
            exceptions_escape: false,
            verify: false,
        }
    }
}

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
    instrument_with(wasm, &Options::default())
}

/// [`instrument`], with options.
///
/// # Errors
///
/// As for [`instrument`].
pub fn instrument_with(wasm: &[u8], options: &Options) -> Result<Vec<u8>> {
    let (cx, mut functions) = read(wasm, options)?;
    let scans = transform::run(&cx, &mut functions)?;
    emit::emit(&cx, functions, &scans)
}

fn read<'a>(wasm: &'a [u8], options: &Options) -> Result<(Context<'a>, Functions<'a>)> {
    Context::new(wasm, options).map_err(|error| explain_invalid(wasm, error))
}

/// The IR of the application's functions as text, once [`instrument_with`] has transformed it.
///
/// # Errors
///
/// As for [`instrument`].
pub fn print_ir(wasm: &[u8], options: &Options) -> Result<String> {
    let (cx, mut functions) = read(wasm, options)?;
    transform::run(&cx, &mut functions)?;
    let own = (0..).zip(functions).filter(|&(func, _)| cx.module.role(func) != Role::Library);
    Ok(own
        .filter_map(|(func, function)| Some(format!("{}\n{}", cx.module.describe(func), function?)))
        .collect())
}

/// Says what [`instrument_with`] does to each function that has a body, and why.
///
/// # Errors
///
/// As for [`instrument`].
pub fn report(wasm: &[u8], options: &Options) -> Result<Vec<FunctionReport>> {
    read(wasm, options).map(|(cx, functions)| report::of(&cx, &functions))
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
    let filling = Filling { flags: module.promises | ROOTS_PUBLISHED, ..Filling::default() };
    record.fill(&mut output[record.file_offset..], &module, filling);
    Ok(output)
}
