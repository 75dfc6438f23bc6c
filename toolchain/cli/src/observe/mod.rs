//! The options by which a run is observed, `cowrt view` and `cowrt why`.
//!
//! A run only keeps a log. The files are made of that afterwards, when the guest's memory is free.

mod files;
mod why;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use cowrt_wasmtime::Observe;
use tempfile::TempPath;

use crate::{duration, size};
use cowrt_cc::{module, pass};
use files::Files;
pub use why::{WhyArgs, why};

/// What `run`, `serve` and `replay` take.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Observing")]
#[group(id = "observing")]
pub struct Args {
    #[command(flatten)]
    files: Files,
    /// Sample the CPU this often [default: 1ms]
    #[arg(long, value_name = "TIME", value_parser = duration::parse, requires = "cpu_profile")]
    cpu_period: Option<Duration>,
    /// Take a heap snapshot after the first collection that leaves this much in use
    #[arg(long, value_name = "SIZE", value_parser = size::parse, requires = "heap_snapshot")]
    snapshot_above: Option<usize>,
    /// Keep the log that those files are made of, for `cowrt view`; alone, log a timeline
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct ViewArgs {
    /// From `cowrt run --log`, or from an embedding library
    log: PathBuf,
    /// The module that ran
    module: PathBuf,
    #[command(flatten)]
    files: Files,
}

/// A run that is being observed.
pub struct Session {
    pub what: Observe,
    pub log: Arc<File>,
    /// Whoever takes it makes the files: the end of the run, or a signal.
    work: Arc<Mutex<Option<Work>>>,
}

struct Work {
    files: Files,
    wasm: Vec<u8>,
    log: PathBuf,
    _removal: Option<TempPath>,
}

impl Args {
    pub fn is_wanted(&self) -> bool {
        self.files.paths().next().is_some() || self.log.is_some()
    }

    /// Checks that the files can be written, and opens the log. `wasm` is about to run.
    pub fn begin(self, inputs: &[&Path], wasm: &[u8]) -> Result<Option<Session>> {
        let Self { files, cpu_period, snapshot_above, log } = self;
        let Some(first) = files.paths().chain(log.as_deref()).next() else { return Ok(None) };
        files::check(files.paths().chain(log.as_deref()), inputs)?;
        let what = Observe {
            timeline: files.want_timeline() || files.paths().next().is_none(),
            cpu_period: files
                .cpu_profile
                .as_ref()
                .map(|_| cpu_period.unwrap_or(Duration::from_millis(1))),
            allocations: files.alloc_profile.is_some(),
            snapshots: files.heap_snapshot.is_some(),
            snapshot_above_bytes: snapshot_above.map(|bytes| bytes as u64),
        };
        let (file, log, _removal) = match log {
            Some(ref log) => {
                (File::create(log).with_context(|| files::cannot_write(log))?, log.clone(), None)
            }
            None => {
                let (file, path) = files::scratch_for(first)?.into_parts();
                (file, path.to_path_buf(), Some(path))
            }
        };
        let work = Arc::new(Mutex::new(Some(Work { files, wasm: wasm.into(), log, _removal })));
        Ok(Some(Session { what, log: Arc::new(file), work }))
    }
}

impl Session {
    /// Makes the files.
    pub fn finish(self) -> Result<()> {
        finish(&self.work)
    }

    /// Whether a guest has written to the log.
    pub fn has_begun(&self) -> bool {
        let is_written = |work: &Work| work.log.metadata().is_ok_and(|it| it.len() != 0);
        self.work.lock().is_ok_and(|work| work.as_ref().is_some_and(is_written))
    }

    /// Makes them also if a signal ends the process.
    pub fn finish_on_signal(&self) -> Result<()> {
        #[cfg(unix)]
        finish_on_signal(self.work.clone())?;
        Ok(())
    }
}

impl Drop for Session {
    /// A run that never started leaves nothing behind.
    fn drop(&mut self) {
        _ = self.work.lock().map(|mut work| work.take());
    }
}

fn finish(work: &Mutex<Option<Work>>) -> Result<()> {
    let mut work = work.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
    work.take().map_or(Ok(()), |work| work.files.make(&work.log, &work.wasm))
}

/// A server ends by Ctrl-C. A second signal ends the process at once.
#[cfg(unix)]
fn finish_on_signal(work: Arc<Mutex<Option<Work>>>) -> Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let end = |signal| _ = signal_hook::low_level::emulate_default_handler(signal);
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        std::thread::spawn(move || signals.forever().for_each(end));
        if let Err(error) = finish(&work) {
            eprintln!("cowrt: {error:#}");
        }
        end(signal);
    });
    Ok(())
}

pub fn view(ViewArgs { log, module, files }: ViewArgs) -> Result<ExitCode> {
    ensure!(
        files.paths().next().is_some(),
        "say what to make: --trace, --timeline, --cpu-profile, --alloc-profile or --heap-snapshot"
    );
    files::check(files.paths(), &[&log, &module])?;
    files.make(&log, &module_that_ran(&log, &module)?).map(|()| ExitCode::SUCCESS)
}

/// A log's numbers stand for places in the instrumented module, which differ from pass to pass.
fn module_that_ran(log: &Path, path: &Path) -> Result<Vec<u8>> {
    let given = module::read_any(path)?;
    if wasmparser::Parser::is_component(&given) || !pass::is_needed(&given) {
        return Ok(given);
    }
    if let Some(held) = files::open_log(log)?.module().with_context(|| log.display().to_string())? {
        return Ok(held);
    }
    eprintln!(
        "cowrt: warning: the log does not hold its instrumented module; if another release of \
         cowrt made that, give what its `cowrt instrument` makes, or the names may be wrong"
    );
    pass::by_default(&given, path)
}
