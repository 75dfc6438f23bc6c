//! A recording, with the options for its replay.

use std::fmt;
use std::io::{self, Read, Seek, Write};

use cowrt_replay::{Player, Recording, RecordingError};

use super::real_time;
use crate::{Command, Error, Exit};

/// A recording that has been checked, and is ready to be replayed.
///
/// The guest needs no imports, files or arguments: all that it is told comes from the recording.
///
/// ```no_run
/// use std::fs::{self, File};
///
/// let replay = cowrt_wasmtime::Replay::open(File::open("app.rec")?)?;
/// let exit = replay.settings("gcstress=1").run(&fs::read("app.wasm")?)?;
/// println!("status {}", exit.status);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Replay {
    recording: Recording,
    settings: String,
    /// Standard output and error.
    outputs: [Box<dyn Write + Send>; 2],
}

impl Replay {
    /// Reads the whole recording once, to refuse one that is damaged, and keeps only its start.
    pub fn open(source: impl Read + Seek + Send + 'static) -> Result<Self, RecordingError> {
        Ok(Self {
            recording: Recording::open(source)?,
            settings: String::new(),
            outputs: [Box::new(io::stdout()), Box::new(io::stderr())],
        })
    }

    /// Lays settings, as `COWRT` has them, over the recorded ones. Those that change the schedule
    /// stay as they were.
    pub fn settings(self, settings: &str) -> Self {
        Self { settings: settings.into(), ..self }
    }

    /// Takes the guest's standard output, in place of the process's.
    pub fn stdout(mut self, out: impl Write + Send + 'static) -> Self {
        self.outputs[0] = Box::new(out);
        self
    }

    /// The same for standard error.
    pub fn stderr(mut self, out: impl Write + Send + 'static) -> Self {
        self.outputs[1] = Box::new(out);
        self
    }

    /// Whether this is the module that was recorded. Another replays for as long as it does the same.
    pub fn is_of(&self, wasm: &[u8]) -> bool {
        self.recording.is_of(wasm)
    }

    /// What the pass made of `input` for the recorded run, if the recording
    /// [holds that](Command::instrumented_from).
    pub fn instrumented(&self, input: &[u8]) -> Option<&[u8]> {
        self.recording.instrumented(input)
    }

    /// Tells a user who has a module that needs the pass how to get the one that was recorded.
    pub fn how_to_get_module(&self) -> &'static str {
        self.recording.how_to_get_module()
    }

    /// Replays to the end. A guest that its host closed has the status 0. If the recording holds
    /// what the pass made of `wasm`, that runs in its place.
    pub fn run(self, wasm: &[u8]) -> Result<Exit, Error> {
        Command::default().replay(self, wasm)
    }

    pub(crate) fn into_player(self, wasm: &[u8]) -> Result<Player, RecordingError> {
        Player::new(self.recording, wasm, self.settings, self.outputs, real_time)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("settings", &self.settings).finish_non_exhaustive()
    }
}
