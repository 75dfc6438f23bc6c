//! `cowrt cc` and `cowrt link`.
//!
//! clang's driver reads the arguments and lists the jobs that it would run; we run them. So every
//! option, suffix and default output name means what it does to clang, with no second parser to
//! keep in step. Jobs that generate code get the marks, the link goes to [`crate::link`], and
//! what clang would run after it (any `wasm-opt` that is on the path) is dropped.

mod coroutines;
mod cxx;
mod features;
mod jobs;
pub mod options;
pub mod toolchain;

use std::collections::HashMap;
use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::process::{ExitCode, Stdio};

use anyhow::{Context, Result, ensure};

use crate::link::{self, Link};
use crate::object::{self, Marks};
use crate::{arguments, embedded};
use jobs::{Job, Kind, Listing};
pub use options::HELP;
use options::Options;
use toolchain::{OLDEST_CLANG, Toolchain, is_installed, missing};

/// The file, in the scratch directory, that is linked into what clang compiles.
const MARKS: &str = "cowrt-marks.bc";

const LINK_BITCODE: &str = "-mlink-bitcode-file";

const EXCEPTIONS_FEATURE: [&str; 2] = ["-target-feature", "+exception-handling"];

/// With both, clang compiles as for threads: it guards static locals, and keeps thread-local variables apart.
pub const THREAD_FEATURES: [&str; 2] = ["-matomics", "-mbulk-memory"];

/// Only clang's driver is given this, for its warning of a target's name.
const NO_DEPRECATION: &str = "-Wno-deprecated";

/// `cowrt cc`, with clang's arguments and cowrt's own.
pub fn compile(args: Vec<String>) -> Result<ExitCode> {
    drive(&Options::parse(arguments::expand(args)?)?)
}

/// `cowrt c++`: as [`compile`], with clang++'s arguments.
pub fn compile_cxx(args: Vec<String>) -> Result<ExitCode> {
    compile([vec![cxx::DRIVER_MODE.into()], args].concat())
}

/// `cowrt link`, with the linker's arguments and cowrt's own.
pub fn link(args: Vec<String>) -> Result<ExitCode> {
    let mut options = Options::parse(arguments::expand(args)?)?;
    ensure!(
        !options.marks().promises(),
        "an object makes its promise when it is compiled: give --promise to `cowrt cc`"
    );
    options.rest = options::for_linker(options.rest);
    drive(&options)
}

fn drive(options: &Options) -> Result<ExitCode> {
    let toolchain = Toolchain::find(options.mode.target, options.sysroot.as_deref())?;
    let scratch = scratch_dir()?;
    let scratch = scratch.path();
    let mut args = default_args(options, &toolchain, scratch)?;
    args.extend_from_slice(&options.rest);
    if !options.mode.no_pass {
        args.extend(unchecked(cxx::exception_args(&options.rest, &toolchain)));
    }
    args.extend(unchecked(toolchain.has_deprecated_name().then(|| NO_DEPRECATION.into())));
    let clang = Job { program: toolchain.clang.clone(), args };

    let listing = list_jobs(&clang, scratch)?;
    let has = |flag: &str| options.rest.iter().any(|arg| arg == flag);
    if listing.jobs.is_empty() || has("-###") {
        // A question such as --version, or a mistake: clang has the answer.
        return Ok(exit_code(run(&clang, scratch)?.is_ok()));
    }
    eprint!("{}", listing.diagnostics);
    if options.has_link_options() && !listing.jobs.iter().any(|job| job.kind() == Kind::Link) {
        eprintln!(
            "cowrt: warning: --polls-in, its kin, --no-observe and --report act only when linking"
        );
    }

    let mut succeeded = true;
    let mut sources = HashMap::new();
    for mut job in listing.jobs {
        let kind = job.kind();
        if let Some(place) = job.args.iter().rposition(|arg| arg == NO_DEPRECATION)
            && toolchain.has_deprecated_name()
        {
            job.args.remove(place);
        }
        if let Some((object, source)) = job.value_of("-o").zip(job.args.last()) {
            sources.extend(
                Path::new(object).starts_with(scratch).then(|| (object.into(), source.clone())),
            );
        }
        if kind == Kind::Generate {
            if add_generator_args(&mut job, options.marks(), listing.version, scratch)?.is_err() {
                succeeded = false;
                continue;
            }
        } else if kind == Kind::Assemble {
            job.args.extend(EXCEPTIONS_FEATURE.map(String::from));
        }
        if has("-v") {
            eprintln!(" \"{}\" {}", job.program.display(), arguments::quote(&job.args));
        }
        if kind == Kind::Link {
            if succeeded {
                check_installed(&job)?;
                // If clang finds a wasm-opt, it adds this for it, after all of the user's arguments.
                job.args.pop_if(|arg| arg == "--keep-section=target_features");
                let (clang, linker) = (&clang.program, &job.program);
                let (sysroot, mode) = (toolchain.sysroot.as_deref(), &options.mode);
                let version = listing.version;
                Link { clang, linker, version, sysroot, mode, scratch, sources }.run(job.args)?;
            }
            break;
        }
        // As in clang, one bad source does not keep the errors of the next from being seen.
        let ran = match kind {
            Kind::Generate => coroutines::generate(&job, scratch)?,
            _ => run(&job, scratch)?,
        };
        if ran.as_ref().is_err_and(|errors| cxx::lacks_threads(errors, &toolchain)) {
            eprintln!("cowrt: {}", cxx::NO_THREADS);
        }
        let ran = ran.is_ok();
        if ran && kind == Kind::Assemble {
            mark_assembled(&job, options.marks())?;
        }
        if ran && kind == Kind::Generate && job.has("-S") {
            share_longjmp_tag(&job)?;
        }
        succeeded &= ran;
    }
    Ok(exit_code(succeeded))
}

/// Runs a clang whose arguments another driver has chosen. Only [coroutines](coroutines) are compiled in cowrt's way.
pub fn compile_for_driver(program: &str, args: Vec<String>) -> Result<ExitCode> {
    let scratch = scratch_dir()?;
    let (scratch, clang) = (scratch.path(), Job { program: program.into(), args });
    let listing = list_jobs(&clang, scratch)?;
    let ran = match &listing.jobs[..] {
        [job] if job.kind() == Kind::Generate => {
            eprint!("{}", listing.diagnostics);
            coroutines::generate(job, scratch)?
        }
        _ => run(&clang, scratch)?,
    };
    Ok(exit_code(ran.is_ok()))
}

fn default_args(options: &Options, toolchain: &Toolchain, scratch: &Path) -> Result<Vec<String>> {
    let include = embedded::include_dir(scratch).context("cannot write cowrt's headers")?;
    let mut args = vec![
        format!("--target={}", toolchain.target),
        format!("-isystem{}", include.display()),
        // Programs that are built in Boehm's own tree name his headers with no directory.
        format!("-idirafter{}", include.join("gc").display()),
        // IR from elsewhere may use the other name for WASI p1.
        "-Wno-override-module".into(),
    ];
    match &toolchain.sysroot {
        Some(sysroot) => args.push(format!("--sysroot={}", sysroot.display())),
        None => args.extend(["-nostdlibinc", "-nostdlib"].map(String::from)),
    }
    match options.mode.no_pass {
        true => args.push("-DCOWRT_NO_PASS".into()),
        false => args.extend(THREAD_FEATURES.map(String::from)),
    }
    // While it lists the jobs, clang writes to a pipe and would choose no colours.
    args.extend(io::stderr().is_terminal().then(|| "-fcolor-diagnostics".into()));
    Ok(unchecked(args))
}

/// Arguments of ours, of which clang is not to complain if this command has no use for them.
fn unchecked(args: impl IntoIterator<Item = String>) -> Vec<String> {
    let [start, end] = ["start", "end"].map(|word| [format!("--{word}-no-unused-arguments")]);
    start.into_iter().chain(args).chain(end).collect()
}

/// The jobs for clang's arguments; none if it finds fault with them.
fn list_jobs(clang: &Job, scratch: &Path) -> Result<Listing> {
    let name = clang.program.display();
    let args = [&["-###".into()], &clang.args[..]].concat();
    let output = arguments::command(&clang.program, &args, scratch)?
        .env("TMPDIR", scratch)
        .output()
        .with_context(|| format!("cannot run {name}"))?;
    let listing = Listing::parse(&String::from_utf8_lossy(&output.stderr));
    if let Some(version @ ..OLDEST_CLANG) = listing.version {
        return Err(missing(&format!(
            "{name} is clang {version}; cowrt needs {OLDEST_CLANG} or later"
        )));
    }
    Ok(if output.status.success() { listing } else { Listing::default() })
}

fn add_generator_args(
    job: &mut Job,
    marks: Marks,
    clang: Option<u32>,
    scratch: &Path,
) -> Result<Ran> {
    // C gets the feature from setjmp.h. IR that comes through a pipe cannot be read twice.
    let source = job.args.last().filter(|_| job.reads_ir()).map(Path::new);
    let ir_jumps = match source {
        Some(source) if source.is_file() => {
            Some(object::mentions_setjmp(&String::from_utf8_lossy(&fs::read(source)?)))
        }
        Some(_) => Some(true),
        None => None,
    };
    if ir_jumps == Some(true) {
        job.args.extend(EXCEPTIONS_FEATURE.map(String::from));
    }
    // In C this changes only code that jumps. With `gc "shadow-stack"` it crashes LLVM 19.
    if ir_jumps != Some(false) {
        job.args.extend(["-mllvm".into(), link::SETJMP_LOWERING.into()]);
        // Later versions take neither the feature from a declaration nor the model from that.
        if clang > Some(19) {
            job.args.extend(EXCEPTIONS_FEATURE.map(String::from));
            job.args.push(link::EXCEPTION_MODEL.into());
        }
    }
    // A leaf may be suspended, so it must write the stack pointer back.
    job.args.push("-disable-red-zone".into());
    if job.reads_ir() {
        // That flag acts in the front end. This one acts in the optimiser, so not at -O0.
        job.args.extend(["-mllvm".into(), "-force-attribute=noredzone".into()]);
    }
    // Linking the marks in works for IR as for C, and the preprocessor never sees it. Their module
    // has no data layout, of which clang would warn.
    let path = scratch.join(MARKS);
    fs::write(&path, marks.to_bitcode())?;
    let path = path.display().to_string();
    job.args.extend([LINK_BITCODE.into(), path, "-Wno-linker-warnings".into()]);
    match ir_jumps == Some(true) && clang >= Some(features::FIRST_VERSION) {
        true => features::add_to_input(job, scratch),
        false => Ok(Ok(())),
    }
}

fn mark_assembled(job: &Job, marks: Marks) -> Result<()> {
    if let Some(path) = job.value_of("-o").filter(|path| Path::new(path).is_file()) {
        let mut object = fs::read(path)?;
        marks.append_to(&mut object);
        crate::module::replace(Path::new(path), &object, 0o666)?;
    }
    Ok(())
}

/// In assembly LLVM forgets that the tag is weak, and a jump would be caught only in its own file.
fn share_longjmp_tag(job: &Job) -> Result<()> {
    if let Some(path) = job.value_of("-o").map(Path::new).filter(|path| path.is_file()) {
        let assembly = fs::read(path)?;
        if assembly.split(|&byte| byte == b'\n').any(|line| line == b"__c_longjmp:") {
            crate::module::replace(
                path,
                &[&assembly, &b"\t.weak\t__c_longjmp\n"[..]].concat(),
                0o666,
            )?;
        }
    }
    Ok(())
}

/// clang names the linker and the builtins whether or not they exist.
fn check_installed(link: &Job) -> Result<()> {
    if !is_installed(&link.program, EXE_SUFFIX) {
        return Err(missing("cannot find the linker, wasm-ld"));
    }
    match link.args.iter().find(|arg| link::is_builtins(Path::new(arg)) && !Path::new(arg).exists())
    {
        Some(path) => Err(missing(&format!("cannot find clang's builtins for wasm32, {path}"))),
        None => Ok(()),
    }
}

/// What a tool said on standard error, if it failed.
type Ran = Result<(), String>;

/// Runs a tool that reports its own errors.
fn run(job: &Job, scratch: &Path) -> Result<Ran> {
    let name = job.program.display();
    let output = arguments::command(&job.program, &job.args, scratch)?
        .stdin(Stdio::inherit())
        .stdout(Stdio::inherit())
        .output()
        .with_context(|| format!("cannot run {name}"))?;
    let mut lines = output.stderr.split_inclusive(|&byte| byte == b'\n').peekable();
    while let Some(line) = lines.next() {
        // On IR, LLVM warns of the marks' data layout before any flag can stop it.
        if line.starts_with(b"warning: ") && String::from_utf8_lossy(line).contains(MARKS) {
            lines.next_if_eq(b"\n");
        } else {
            io::stderr().write_all(line)?;
        }
    }
    ensure!(output.status.code().is_some(), "{name} was ended by {}", output.status);
    Ok(output
        .status
        .success()
        .then_some(())
        .ok_or_else(|| String::from_utf8_lossy(&output.stderr).into()))
}

/// A directory for the files of one command, which goes when it is dropped.
pub fn scratch_dir() -> Result<tempfile::TempDir> {
    tempfile::tempdir().context("cannot make a temporary directory")
}

pub fn exit_code(succeeded: bool) -> ExitCode {
    if succeeded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
