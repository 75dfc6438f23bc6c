//! Opens a recording, and says which module it is of.

use std::io::{Read, Seek, SeekFrom};

use cowrt_abi::journal::request;

use crate::format::{Reader, Start};
use crate::{Fingerprint, RecordingError, Result};

/// A recording that has been checked, and is ready for a [`Player`](crate::Player).
pub struct Recording {
    pub(super) reader: Reader<Box<dyn Read + Send>>,
    /// None if the file is cut inside it.
    pub(super) start: Option<Start>,
    pub(super) has_marks_in_allocations: bool,
}

impl Recording {
    /// Reads the whole recording once, to refuse one that is damaged, and keeps only its start.
    pub fn open(mut source: impl Read + Seek + Send + 'static) -> Result<Self> {
        let first = source.stream_position().map_err(RecordingError::Read)?;
        let mut all = Reader::new(&mut source)?;
        let mut has_marks_in_allocations = false;
        while let Some(event) = all.next()? {
            has_marks_in_allocations |= event.is_note(request::MARK) && event.numbers[3] != 0;
        }
        source.seek(SeekFrom::Start(first)).map_err(RecordingError::Read)?;
        let mut reader = Reader::new(Box::new(source) as Box<dyn Read + Send>)?;
        let start = reader.next()?.and_then(Start::from_event);
        Ok(Self { reader, start, has_marks_in_allocations })
    }

    /// Whether the file is cut before the end of its first event, and so names no module.
    pub fn is_empty(&self) -> bool {
        self.start.is_none()
    }

    /// Whether this is the module that was recorded. Any module is that of an empty recording.
    pub fn is_of(&self, wasm: &[u8]) -> bool {
        self.start.as_ref().is_none_or(|start| start.module == Fingerprint::of(wasm))
    }

    /// What the pass made of `input` for the recorded run, if the recording holds that.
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
}
