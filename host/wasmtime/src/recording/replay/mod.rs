//! Running a guest against a recording.

mod addresses;
mod describe;
mod drive;
mod player;
mod script;
mod world;

use std::fmt;
use std::io::{self, Read, Seek, SeekFrom, Write};

use cowrt_abi::journal::request;

pub(crate) use self::drive::{add_to_linker, drive};
pub(crate) use self::player::Player;
use super::format::{Kind, Reader, Start};
use super::{Fingerprint, RecordingError};
use crate::{Command, Error, Exit};

type Outcome<T = ()> = Result<T, RecordingError>;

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
    reader: Reader<Box<dyn Read + Send>>,
    /// None if the cut is in it.
    start: Option<Start>,
    has_marks_in_allocations: bool,
    settings: String,
    /// Standard output and error.
    outputs: [Box<dyn Write + Send>; 2],
}

impl Replay {
    /// Reads the whole recording once, to refuse one that is damaged, and keeps only its start.
    pub fn open(mut source: impl Read + Seek + Send + 'static) -> Result<Self, RecordingError> {
        let first = source.stream_position().map_err(RecordingError::Read)?;
        let mut all = Reader::new(&mut source)?;
        let mut has_marks_in_allocations = false;
        while let Some(event) = all.next()? {
            has_marks_in_allocations |= event.kind == Kind::Note
                && event.numbers[0] == u64::from(request::MARK)
                && event.numbers[3] != 0;
        }
        source.seek(SeekFrom::Start(first)).map_err(RecordingError::Read)?;
        let mut reader = Reader::new(Box::new(source) as Box<dyn Read + Send>)?;
        Ok(Self {
            start: reader.next()?.and_then(Start::from_event),
            reader,
            has_marks_in_allocations,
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
        self.start.as_ref().is_none_or(|start| start.module == Fingerprint::of(wasm))
    }

    /// What the pass made of `input` for the recorded run, if the recording
    /// [holds that](Command::instrumented_from).
    pub fn instrumented(&self, input: &[u8]) -> Option<&[u8]> {
        let (recorded_input, wasm) = self.start.as_ref()?.instrumented.as_ref()?;
        (*recorded_input == Fingerprint::of(input)).then_some(wasm)
    }

    /// Tells a user who has a module that needs the pass how to get the one that was recorded.
    pub fn how_to_get_module(&self) -> &'static str {
        if self.start.as_ref().is_some_and(|start| start.instrumented.is_some()) {
            "the recording holds what the pass made of another module: \
             replay it with the very file that `cowrt run` was given"
        } else {
            "the recording does not hold its instrumented module: to get that, run \
             `cowrt instrument app.wasm -o recorded.wasm` with the release of cowrt that made the \
             recording, and replay with recorded.wasm"
        }
    }

    /// Replays to the end. A guest that its host closed has the status 0. If the recording holds
    /// what the pass made of `wasm`, that runs in its place.
    pub fn run(self, wasm: &[u8]) -> Result<Exit, Error> {
        Command::default().replay(self, wasm)
    }
}

impl fmt::Debug for Replay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Replay").field("settings", &self.settings).finish_non_exhaustive()
    }
}
