//! `cowrt run`.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use cowrt_abi::{FATAL_STATUS, SETTINGS_VARIABLE};
use cowrt_wasmtime::{Command, Dir, Error};

use crate::{duration, exceptions, module, size};

#[derive(clap::Args)]
pub struct Args {
    /// Let linear memory grow no further than this, such as 128M or 1G
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    max_memory: Option<usize>,
    /// End the guest if it is still running after this long, such as 10s or 500ms
    #[arg(long, value_name = "TIME", value_parser = duration::parse)]
    timeout: Option<Duration>,
    /// Give the guest a directory, under the same name or another
    #[arg(long, value_name = "HOST[::GUEST]")]
    dir: Vec<String>,
    /// Give the guest a variable; without a value, the one it has here. COWRT is always passed on
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
    /// Print the final size of linear memory on standard error
    #[arg(long)]
    stats: bool,
    /// Write a map of the compiled code for Linux's perf
    #[arg(long)]
    perfmap: bool,
    /// The module, then its arguments, which it gets as they are
    #[arg(value_names = ["MODULE", "ARGS"], required = true, trailing_var_arg = true, num_args = 1..)]
    command: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let path = args.command[0].clone();
    let mut wasm = module::read(Path::new(&path))?;
    if cowrt_instrument::needs_pass(&wasm) || exceptions::any_legacy(&wasm) {
        wasm = cowrt_instrument::instrument(&wasm).with_context(|| path.clone())?;
    }
    let command = Command {
        args: args.command,
        env: environment(&args.env),
        dirs: args.dir.iter().map(|dir| directory(dir)).collect(),
        max_memory_bytes: args.max_memory,
        timeout: args.timeout,
        perfmap: args.perfmap,
    };
    // By default Linux ends each sleep 50 µs late, to save power. Other systems have no such file.
    _ = fs::write("/proc/self/timerslack_ns", "1");
    let (status, memory_bytes) = match command.run(&wasm) {
        // As on Unix, the low byte is the status.
        Ok(exit) => (exit.status as u8, exit.memory_bytes),
        Err(Error::Trap(trap)) => {
            eprintln!("cowrt: {trap}");
            (FATAL_STATUS, trap.memory_bytes)
        }
        Err(error @ Error::Blocked) => {
            eprintln!("cowrt: {error}");
            return Ok(FATAL_STATUS.into());
        }
        Err(error) => return Err(error).context(path),
    };
    if args.stats {
        eprintln!("cowrt: memory {memory_bytes} bytes");
    }
    Ok(status.into())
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
