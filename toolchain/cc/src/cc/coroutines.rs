//! Has LLVM lay out the frames of coroutines before it optimises them.
//!
//! LLVM optimises a coroutine first, and then gives each value that is live at a suspension a field
//! of the frame. By then a pointer may be in pieces, or outside its object. The frame is memory from
//! `malloc`, where only whole pointers count, and the pass cannot tell it from other memory. A frame
//! that is laid out first holds the source's own variables, and no later pass changes its layout.
//!
//! Only LLVM knows whether a file has a coroutine. So a job runs as it is, but has LLVM print the IR
//! that enters the optimiser if that IR declares `llvm.coro.begin`. With no coroutine, the job's
//! output stands. Otherwise the pipeline of `-O0` splits that IR, and the job runs again on the
//! result. Diagnostics and dependency files come from the first run, which saw the source.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::jobs::Job;
use super::{LINK_BITCODE, Ran, run};

/// Every optimising pipeline starts with this pass.
const PRINT_AT_START: [&str; 2] = ["-print-before=annotation2metadata", "-print-module-scope"];

/// The intrinsic that every coroutine calls until it is split.
const BEGIN: &str = "llvm.coro.begin";

/// How the names of LLVM's options for printing IR start.
const PRINTING_OPTIONS: [&str; 3] = ["print-", "filter-print-", "ir-dump-"];

/// The options that describe the target. Splitting asks it whether it has tail calls.
const TARGET_OPTIONS: [&str; 3] = ["-triple", "-target-cpu", "-target-feature"];

/// The options whose work the first run has done, and the second would repeat or write over.
const FIRST_RUN_OPTIONS: [&str; 2] = [LINK_BITCODE, "-serialize-diagnostic-file"];

/// Runs a job that generates code.
pub fn generate(job: &Job, scratch: &Path) -> Result<Ran> {
    let Some(output) = job.value_of("-o").filter(|_| may_optimise_coroutines(job)) else {
        return run(job, scratch);
    };
    let directory = tempfile::tempdir_in(scratch)?;
    let [printed, held, split] =
        ["printed", "held", "split.bc"].map(|name| directory.path().join(name));

    // What has gone to a stream cannot be taken back.
    let is_stream = output == "-" || fs::symlink_metadata(output).is_ok_and(|it| !it.is_file());
    let first_output = if is_stream { &held } else { Path::new(output) };
    if let failed @ Err(_) = run(&first_run(job, first_output, &printed), scratch)? {
        return Ok(failed);
    }
    let Some(ir) = ir_to_split(job, &printed)? else {
        if is_stream {
            copy_to_stream(&held, output).with_context(|| format!("cannot write {output}"))?;
        }
        return Ok(Ok(()));
    };
    fs::remove_file(first_output)?;
    match run(&splitting(job, &ir, &split), scratch)? {
        Ok(()) => run(&second_run(job, &split), scratch),
        failed => Ok(failed),
    }
}

/// Whether the job runs the optimiser, on a language that has coroutines.
fn may_optimise_coroutines(job: &Job) -> bool {
    let is_c = matches!(job.value_of("-x"), Some("c" | "cpp-output"));
    let level = job.args.iter().rfind(|arg| arg.starts_with("-O"));
    let optimises = level.is_some_and(|level| level != "-O0") && !job.has("-disable-llvm-passes");
    optimises && (!is_c || job.has("-fcoroutines"))
}

fn asks_to_print(option: &str, value: &str) -> bool {
    let name = value.trim_start_matches('-');
    option == "-mllvm" && PRINTING_OPTIONS.iter().any(|start| name.starts_with(start))
}

/// The user's own options for printing would clash with ours, so only a second run can have them.
fn prints_for_user(job: &Job) -> bool {
    job.args.windows(2).any(|pair| asks_to_print(&pair[0], &pair[1]))
}

fn first_run(job: &Job, output: &Path, printed: &Path) -> Job {
    let mut first = job.without(asks_to_print);
    let mut options = PRINT_AT_START.map(String::from).to_vec();
    options.push(format!("-ir-dump-directory={}", printed.display()));
    // The filter would also apply to an output that is IR as text.
    if !(prints_for_user(job) || job.has("-emit-llvm")) {
        options.push(format!("-filter-print-funcs={BEGIN}"));
    }
    first.args.extend(options.into_iter().flat_map(|option| ["-mllvm".into(), option]));
    first.replace_after("-o", &[&output.to_string_lossy()]);
    first
}

fn splitting(job: &Job, ir: &Path, output: &Path) -> Job {
    let (ir, output) = (ir.to_string_lossy(), output.to_string_lossy());
    let own = ["-cc1", "-O0", "-w", "-emit-llvm-bc", "-o", &output, "-x", "ir", &ir];
    let target = job.args.windows(2).filter(|pair| TARGET_OPTIONS.contains(&&*pair[0]));
    let args = own.map(String::from).into_iter().chain(target.flatten().cloned()).collect();
    Job { program: job.program.clone(), args }
}

fn second_run(job: &Job, split: &Path) -> Job {
    let mut second = job.without(|option, _| FIRST_RUN_OPTIONS.contains(&option));
    second.replace_after("-x", &["ir", &split.to_string_lossy()]);
    second.args.retain(|arg| !arg.starts_with("-Rpass"));
    second.args.push("-w".into());
    second
}

/// The file that the first run printed, if there is to be a second run.
fn ir_to_split(job: &Job, printed: &Path) -> Result<Option<PathBuf>> {
    // LLVM makes the directory only if it prints, and names the file itself.
    let Some(entry) = printed.read_dir().into_iter().flatten().next() else { return Ok(None) };
    let path = entry?.path();
    let has_coroutine = String::from_utf8_lossy(&fs::read(&path)?).contains(BEGIN);
    Ok((has_coroutine || prints_for_user(job)).then_some(path))
}

fn copy_to_stream(file: &Path, stream: &str) -> io::Result<u64> {
    let mut file = File::open(file)?;
    match stream {
        "-" => io::copy(&mut file, &mut io::stdout()),
        path => io::copy(&mut file, &mut File::create(path)?),
    }
}
