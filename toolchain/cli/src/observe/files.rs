//! The files that are made of a log. Each gets its name only once it is whole.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use cowrt_observe::{Log, Names, Profile, heap, timeline};
use tempfile::NamedTempFile;

use crate::duration;
use cowrt_cc::module;

#[derive(Clone, clap::Args)]
pub struct Files {
    /// Write a timeline of goroutines, the collector and the host, for Perfetto (JSON)
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Draw that timeline (SVG)
    #[arg(long, value_name = "FILE")]
    timeline: Option<PathBuf>,
    /// Draw it from this time on
    #[arg(long, value_name = "TIME", value_parser = duration::parse, requires = "timeline")]
    from: Option<Duration>,
    /// Draw it up to this time
    #[arg(long, value_name = "TIME", value_parser = duration::parse, requires = "timeline")]
    to: Option<Duration>,
    /// Write a CPU profile (pprof), and print the top functions
    #[arg(long, value_name = "FILE")]
    pub(super) cpu_profile: Option<PathBuf>,
    /// Write a profile of where memory is allocated (pprof), and print the top functions
    #[arg(long, value_name = "FILE")]
    pub(super) alloc_profile: Option<PathBuf>,
    /// Write heap snapshots for Chrome's DevTools: one for each cowrt_heap_snapshot(), or one of the end
    #[arg(long, value_name = "FILE")]
    pub(super) heap_snapshot: Option<PathBuf>,
}

impl Files {
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        let all = [
            &self.trace,
            &self.timeline,
            &self.cpu_profile,
            &self.alloc_profile,
            &self.heap_snapshot,
        ];
        all.into_iter().filter_map(Option::as_deref)
    }

    pub(super) fn want_timeline(&self) -> bool {
        self.trace.is_some() || self.timeline.is_some()
    }

    /// Makes all that it can, and fails with the first reason for one that it cannot.
    pub(super) fn make(&self, path: &Path, wasm: &[u8]) -> Result<()> {
        let log = &mut open_log(path)?;
        let contents = log.contents().with_context(|| path.display().to_string())?;
        let names = &mut Names::of(cowrt_cc::component::guest_module(wasm)?)?;
        if !contents.is_whole {
            eprintln!("cowrt: warning: the log was cut short, so the files end where it does");
        }
        let has = |is_there: bool, what: &str| {
            is_there.then_some(()).ok_or_else(|| anyhow!("the log has no {what}"))
        };
        let mut outcomes = Vec::new();
        if let Some(path) = &self.trace {
            let outcome = has(contents.timeline, "timeline");
            outcomes.push(
                outcome.and_then(|()| write(path, |file| timeline::write_trace(log, names, file))),
            );
        }
        if let Some(path) = &self.timeline {
            let nanoseconds = |time: Duration| time.as_nanos().try_into().unwrap_or(u64::MAX);
            let window = self.from.map_or(0, nanoseconds)..self.to.map_or(u64::MAX, nanoseconds);
            let outcome = has(contents.timeline, "timeline");
            outcomes.push(
                outcome.and_then(|()| write(path, |file| timeline::draw(log, names, window, file))),
            );
        }
        type Read = fn(&mut Log, &mut Names) -> Result<Profile>;
        let profiles: [(_, _, _, Read); 2] = [
            (&self.cpu_profile, contents.cpu, "CPU samples", Profile::cpu),
            (&self.alloc_profile, contents.allocations, "allocation samples", Profile::allocations),
        ];
        for (path, is_there, what, read) in profiles {
            let Some(path) = path else { continue };
            outcomes.push(has(is_there, what).and_then(|()| {
                let profile = read(log, names)?;
                eprint!("{}", profile.summary(names));
                write(path, |file| profile.write_pprof(names, file))
            }));
        }
        if let Some(path) = &self.heap_snapshot {
            let snapshots = heap::find_snapshots(log)?;
            let what = "heap snapshot: none was taken, or the module has no collected objects";
            outcomes.push(has(!snapshots.is_empty(), what));
            if snapshots.len() > 1 {
                let last = numbered(path, snapshots.len());
                eprintln!(
                    "cowrt: {} heap snapshots: {} to {}",
                    snapshots.len(),
                    path.display(),
                    last.display()
                );
            }
            for (number, snapshot) in (1..).zip(snapshots) {
                outcomes
                    .push(write(&numbered(path, number), |file| snapshot.write(log, names, file)));
            }
        }
        outcomes.into_iter().collect()
    }
}

pub(super) fn open_log(path: &Path) -> Result<Log<'static>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    Log::open(file).with_context(|| path.display().to_string())
}

/// `app.heapsnapshot`, then `app.2.heapsnapshot`.
fn numbered(path: &Path, number: usize) -> PathBuf {
    match path.extension() {
        _ if number == 1 || !module::is_replaced(path) => path.into(),
        Some(extension) => path.with_extension(format!("{number}.{}", extension.display())),
        None => path.with_extension(number.to_string()),
    }
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", path.display())
}

/// A temporary file beside `path`, since the usual directory for those may be in memory.
pub(super) fn scratch_for(path: &Path) -> Result<NamedTempFile> {
    let beside = path.parent().filter(|_| module::is_replaced(path));
    let file = beside.map_or_else(NamedTempFile::new, NamedTempFile::new_in);
    file.map_err(|error| std::io::Error::from(error.kind())).with_context(|| cannot_write(path))
}

/// Fails now, and not after a long run, if the outputs cannot be written or would replace an input.
pub(super) fn check<'a>(outputs: impl Iterator<Item = &'a Path>, inputs: &[&Path]) -> Result<()> {
    let identity = |path: &Path| fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    let mut taken: HashSet<_> = inputs.iter().map(|path| identity(path)).collect();
    for path in outputs {
        ensure!(!path.is_dir(), "{}: it is a directory", cannot_write(path));
        let is_free = !module::is_replaced(path) || taken.insert(identity(path));
        ensure!(is_free, "{}: it is also an input, or another output", cannot_write(path));
        scratch_for(path)?;
    }
    Ok(())
}

fn write(
    path: &Path,
    make: impl FnOnce(&mut BufWriter<&mut dyn Write>) -> Result<()>,
) -> Result<()> {
    let outcome = module::replace_with(path, 0o666, |file| {
        let mut file = BufWriter::with_capacity(1 << 16, file);
        make(&mut file).and_then(|()| Ok(file.flush()?))
    });
    outcome.with_context(|| cannot_write(path))
}
