//! `cowrt replay`.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use cowrt_abi::SETTINGS_VARIABLE;
use cowrt_wasmtime::{Command, Fingerprint, RecordingError, Replay};

use crate::run;
use cowrt_cc::{module, pass};

pub const HELP: &str = "The guest gets its recorded arguments and environment. Settings in COWRT \
    are laid over the recorded ones, except for those that change the schedule.";

#[derive(clap::Args)]
pub struct Args {
    /// What `cowrt run --record`, or one of the libraries, has written
    #[arg(value_name = "FILE")]
    recording: PathBuf,
    /// The module that was recorded, as `cowrt run` or the library was given it
    module: PathBuf,
    #[command(flatten)]
    common: run::Common,
}

pub fn replay(args: Args) -> Result<ExitCode> {
    let replay = File::open(&args.recording).map_err(RecordingError::Read).and_then(Replay::open);
    let replay = replay.with_context(|| args.recording.display().to_string())?;
    let given = module::read(&args.module)?;
    let input = Some(Fingerprint::of(&given));
    if let Some(held) = replay.instrumented(&given).map(<[u8]>::to_vec) {
        return play(&args, replay, &held, input);
    }
    if !pass::is_needed(&given) {
        return play(&args, replay, &given, None);
    }

    // The npm package records legacy exceptions as they are, so `given` may be the recorded module.
    let instrumented = pass::by_default(&given, &args.module);
    let is_at_hand = replay.is_of(&given) || instrumented.as_ref().is_ok_and(|it| replay.is_of(it));
    let note = format!("note: {}", replay.how_to_get_module());
    match instrumented.and_then(|wasm| play(&args, replay, &wasm, input)) {
        outcome if is_at_hand => outcome,
        Ok(status) => {
            eprintln!("{note}");
            Ok(status)
        }
        Err(error) => bail!("{error:#}\n{note}"),
    }
}

fn play(
    args: &Args,
    replay: Replay,
    wasm: &[u8],
    instrumented_from: Option<Fingerprint>,
) -> Result<ExitCode> {
    let is_same = replay.is_of(wasm);
    let settings = env::var_os(SETTINGS_VARIABLE).unwrap_or_default();
    let session = args.common.observe(&args.module, Some(&args.recording), wasm)?;
    session.iter().try_for_each(crate::observe::Session::finish_on_signal)?;
    let command = Command { instrumented_from, ..args.common.command(session.as_ref()) };
    let outcome = command.replay(replay.settings(&settings.to_string_lossy()), wasm);
    if outcome.is_ok() && !is_same {
        eprintln!("cowrt: this is not the module that was recorded, but it did the same");
    }
    args.common.report(outcome, &args.module, session)
}
