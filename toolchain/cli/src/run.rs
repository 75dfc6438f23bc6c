//! `cowrt run`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use cowrt_abi::{FATAL_STATUS, SETTINGS_VARIABLE};
use cowrt_wasmtime::{Command, Dir, Error, Exit, Fingerprint, RecordingError};

use crate::observe::Session;
use crate::{duration, observe, size};
use cowrt_cc::{component, module, pass};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    grants: Grants,
    /// Record every input of the run, for `cowrt replay`
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// The module, then its arguments, which it gets as they are
    #[arg(value_names = ["MODULE", "ARGS"], required = true, trailing_var_arg = true, num_args = 1..)]
    command: Vec<String>,
    #[command(flatten)]
    common: Common,
}

/// What a guest is given. A server has these options too.
#[derive(clap::Args)]
pub struct Grants {
    /// Let linear memory grow no further than this, such as 128M or 1G
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    max_memory: Option<usize>,
    /// Give the guest a directory, under the same name or another
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,
    /// Give the guest a variable; without a value, the one it has here. COWRT is always passed on
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Grants {
    pub fn add_to(&self, command: Command) -> Command {
        let dirs = self.dir.iter().map(|dir| directory(dir)).collect();
        Command { env: environment(&self.env), dirs, max_memory_bytes: self.max_memory, ..command }
    }
}

/// The options that a replay and a server have too.
#[derive(clap::Args)]
pub struct Common {
    /// End the guest if it is still running after this long, such as 10s or 500ms
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// Print the final size of linear memory on standard error
    #[arg(long)]
    pub stats: bool,
    /// Write a map of the compiled code for Linux's perf
    #[arg(long)]
    perfmap: bool,
    #[command(flatten)]
    observe: observe::Args,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = PathBuf::from(&args.command[0]);
    let (mut wasm, mut instrumented_from) = (module::read_any(&path)?, None);
    if wasmparser::Parser::is_component(&wasm) {
        wasm = args.common.ready_component(&wasm, &path)?;
    } else if pass::is_needed(&wasm) {
        instrumented_from = Some(Fingerprint::of(&wasm));
        wasm = pass::by_default(&wasm, &path)?;
    }
    let session = args.common.observe(&path, args.record.as_deref(), &wasm)?;
    session.iter().try_for_each(Session::finish_on_signal)?;
    let command = Command {
        args: args.command,
        record: args.record,
        instrumented_from,
        ..args.grants.add_to(args.common.command(session.as_ref()))
    };
    // By default Linux ends each sleep 50 µs late, to save power. Other systems have no such file.
    _ = fs::write("/proc/self/timerslack_ns", "1");
    args.common.report(command.run(&wasm), &path, session)
}

impl Common {
    /// What the engine is given for the component at `path`.
    pub fn ready_component(&self, wasm: &[u8], path: &Path) -> Result<Vec<u8>> {
        let expose = |it: Vec<u8>| {
            if self.observe.is_wanted() { component::expose_log(&it) } else { Ok(it) }
        };
        pass::lower_exceptions(wasm).and_then(expose).with_context(|| path.display().to_string())
    }

    /// Starts to observe `wasm`, if that is asked for. No file of that may replace the module or the
    /// recording.
    pub fn observe(
        &self,
        module: &Path,
        recording: Option<&Path>,
        wasm: &[u8],
    ) -> Result<Option<Session>> {
        self.observe.clone().begin(&Vec::from_iter([module].into_iter().chain(recording)), wasm)
    }

    pub fn command(&self, session: Option<&Session>) -> Command {
        let log = session.map(|session| (session.what, session.log.clone()));
        Command { timeout: self.timeout, perfmap: self.perfmap, log, ..Command::default() }
    }

    /// Says how the module at `path` has ended, and gives the process's status.
    pub fn report(
        &self,
        outcome: Result<Exit, Error>,
        path: &Path,
        session: Option<Session>,
    ) -> Result<ExitCode> {
        use RecordingError::{Cut, Diverged, Stopped};
        let (status, memory_bytes) = match outcome {
            // As on Unix, the low byte is the status.
            Ok(exit) => (exit.status as u8, Some(exit.memory_bytes)),
            Err(Error::Trap(trap)) => {
                eprintln!("cowrt: {trap}");
                (FATAL_STATUS, Some(trap.memory_bytes))
            }
            Err(
                error @ (Error::Blocked | Error::Recording(Diverged { .. } | Cut(_) | Stopped(_))),
            ) => {
                eprintln!("cowrt: {error}");
                (FATAL_STATUS, None)
            }
            Err(Error::Recording(error)) => return Err(error.into()),
            Err(error) => return Err(error).context(path.display().to_string()),
        };
        if let Some(memory_bytes) = memory_bytes.filter(|_| self.stats) {
            eprintln!("cowrt: memory {memory_bytes} bytes");
        }
        session.map_or(Ok(()), Session::finish)?;
        Ok(status.into())
    }
}

/// The guest's environment. Of two values for one name, the later wins.
fn environment(options: &[String]) -> Vec<(String, String)> {
    let options = [SETTINGS_VARIABLE].into_iter().chain(options.iter().map(String::as_str));
    let variables = options.filter_map(|option| match option.split_once('=') {
        Some((name, value)) => Some((name.into(), value.into())),
        None => Some((option.into(), env::var_os(option)?.to_string_lossy().into())),
    });
    variables.collect::<BTreeMap<_, _>>().into_iter().collect()
}

fn directory(option: &str) -> Dir {
    let (host, guest) = option.split_once("::").unwrap_or((option, option));
    Dir { host: host.into(), guest: guest.into() }
}
