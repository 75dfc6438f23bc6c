//! Writes events, and decides when they leave the process.

use std::io::{self, Write};
use std::time::Duration;

use crate::format::{Kind, Writer};
use crate::{Clock, RecordingError, Result};

/// How long events without an effect may wait for the next, which bounds what a kill loses.
const LONGEST_DELAY: Duration = Duration::from_millis(10);

pub struct Output {
    writer: Writer<Box<dyn Write + Send>>,
    clock: Clock,
    flush_due: Duration,
    /// Nothing may follow the last event. Nor may anything follow a write that has failed, so that
    /// the file is cut and not damaged.
    pub has_ended: bool,
}

impl Output {
    pub fn new(out: Box<dyn Write + Send>, clock: Clock) -> Result<Self> {
        let writer = Writer::new(out).map_err(RecordingError::Write)?;
        Ok(Self { writer, clock, flush_due: Duration::ZERO, has_ended: false })
    }

    pub fn emit(&mut self, kind: Kind, numbers: &[u64], bytes: &[u8]) -> Result {
        let written = self.writer.write(kind, numbers, bytes);
        self.check(written)?;
        if (self.clock)() > self.flush_due { self.flush() } else { Ok(()) }
    }

    pub fn emit_named(&mut self, kind: Kind, name: &str, rest: &[u64], bytes: &[u8]) -> Result {
        let written = self.writer.write_named(kind, name, rest, bytes);
        self.check(written)
    }

    pub fn flush(&mut self) -> Result {
        self.flush_due = (self.clock)() + LONGEST_DELAY;
        let written = self.writer.flush();
        self.check(written)
    }

    fn check(&mut self, written: io::Result<()>) -> Result {
        self.has_ended |= written.is_err();
        written.map_err(RecordingError::Write)
    }
}
