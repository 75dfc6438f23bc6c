//! `cowrt replay`.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use cowrt_abi::SETTINGS_VARIABLE;
use cowrt_wasmtime::{RecordingError, Replay};

use crate::run;

pub const HELP: &str = "The guest gets its recorded arguments and environment. Settings in COWRT \
    are laid over the recorded ones, except for those that change the schedule.";

#[derive(clap::Args)]
pub struct Args {
    /// What `cowrt run --record`, or one of the libraries, has written
    #[arg(value_name = "FILE")]
    recording: PathBuf,
    /// The module that was recorded
    module: PathBuf,
    #[command(flatten)]
    common: run::Common,
}

pub fn replay(args: Args) -> Result<ExitCode> {
    let replay = File::open(&args.recording).map_err(RecordingError::Read).and_then(Replay::open);
    let replay = replay.with_context(|| args.recording.display().to_string())?;
    let wasm = run::read(&args.module)?;
    let is_same = replay.is_of(&wasm);
    let settings = env::var_os(SETTINGS_VARIABLE).unwrap_or_default();
    let session = args.common.observe(&args.module, Some(&args.recording), &wasm)?;
    let outcome = args
        .common
        .command(session.as_ref())
        .replay(replay.settings(&settings.to_string_lossy()), &wasm);
    if outcome.is_ok() && !is_same {
        eprintln!("cowrt: this is not the module that was recorded, but it did the same");
    }
    args.common.report(outcome, &args.module, session)
}
