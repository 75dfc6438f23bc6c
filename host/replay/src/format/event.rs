//! Events. All have one shape, in unsigned LEB128:
//!
//! ```text
//! kind + 16 * (1 if it has bytes) + 32 * (how many numbers), the numbers, [length, bytes]
//! ```

use std::collections::HashMap;
use std::io::{self, Read, Write};

use cowrt_abi::recording::end;

use super::frames::{FrameReader, FrameWriter};
use crate::RecordingError;

/// Wasm allows a function 1,000 parameters.
const MAX_NUMBERS: u64 = 1024;

/// What an event says, with its numbers and its bytes. A *name* is the index of a [`Kind::Name`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The first: a [`Start`](super::Start).
    Start,
    /// The bytes are an export's name, or an import's `module.name`.
    Name,
    /// The host calls an export: its name and its arguments.
    Enter,
    /// That has returned: its results, or none if the call is pending.
    Return,
    /// The guest calls an import of the host's own: its name and its arguments.
    Import,
    /// That has returned: its results.
    Result,
    /// The host has written the bytes at an address.
    Write,
    /// The host has set the 32 bits at an offset of the port.
    Port,
    /// A system call: its name, its result and its inputs. The bytes are its outputs.
    System,
    /// A clock's id, and how far it has gone since its last reading.
    Clock,
    /// A request of the runtime's, its stamp, and its bytes.
    Note,
    /// The last: an [`end`], and a status. The bytes are a message.
    End,
}

/// Each kind in the order of its code, with the least numbers that it has.
const KINDS: [(Kind, usize); 12] = [
    (Kind::Start, 3),
    (Kind::Name, 0),
    (Kind::Enter, 1),
    (Kind::Return, 0),
    (Kind::Import, 1),
    (Kind::Result, 0),
    (Kind::Write, 1),
    (Kind::Port, 2),
    (Kind::System, 2),
    (Kind::Clock, 2),
    (Kind::Note, 4),
    (Kind::End, 2),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub kind: Kind,
    pub numbers: Vec<u64>,
    pub bytes: Vec<u8>,
}

impl Event {
    /// Whether it is a note of this [request](cowrt_abi::journal::request).
    pub fn is_note(&self, request: u32) -> bool {
        self.kind == Kind::Note && self.numbers[0] == u64::from(request)
    }
}

pub struct Writer<W> {
    frames: FrameWriter<W>,
    names: HashMap<Box<str>, u64>,
    encoded: Vec<u8>,
}

impl<W: Write> Writer<W> {
    pub fn new(out: W) -> io::Result<Self> {
        Ok(Self { frames: FrameWriter::new(out)?, names: HashMap::new(), encoded: Vec::new() })
    }

    pub fn write(&mut self, kind: Kind, numbers: &[u64], bytes: &[u8]) -> io::Result<()> {
        let length = Some(bytes.len() as u64).filter(|&length| length != 0);
        let head = kind as u64 + 16 * u64::from(length.is_some()) + 32 * numbers.len() as u64;
        self.encoded.clear();
        for &number in [head].iter().chain(numbers).chain(&length) {
            leb128::write::unsigned(&mut self.encoded, number)?;
        }
        self.frames.write(&self.encoded)?;
        self.frames.write(bytes)
    }

    /// Writes an event whose numbers start with a name, and before it the name if that is new.
    pub fn write_named(
        &mut self,
        kind: Kind,
        name: &str,
        rest: &[u64],
        bytes: &[u8],
    ) -> io::Result<()> {
        if !self.names.contains_key(name) {
            self.write(Kind::Name, &[], name.as_bytes())?;
            self.names.insert(name.into(), self.names.len() as u64);
        }
        self.write(kind, &[&[self.names[name]], rest].concat(), bytes)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.frames.flush()
    }
}

pub struct Reader<R> {
    frames: FrameReader<R>,
    /// Those read so far.
    pub names: Vec<String>,
    has_started: bool,
    has_ended: bool,
}

impl<R: Read> Reader<R> {
    pub fn new(source: R) -> Result<Self, RecordingError> {
        let frames = FrameReader::new(source)?;
        Ok(Self { frames, names: Vec::new(), has_started: false, has_ended: false })
    }

    /// The next event that is no name. There is none after the last, or at a cut.
    pub fn next(&mut self) -> Result<Option<Event>, RecordingError> {
        while !self.has_ended {
            let event = match self.decode() {
                Err(None) => break,
                outcome => outcome.map_err(|error| error.expect("it is no cut"))?,
            };
            let is_first = !std::mem::replace(&mut self.has_started, true);
            self.has_ended = event.kind == Kind::End;
            let is_sound = match event.kind {
                Kind::Enter | Kind::Import | Kind::System => {
                    event.numbers[0] < self.names.len() as u64
                }
                Kind::End => event.numbers[0] <= end::CLOSED && self.frames.is_at_end()?,
                _ => true,
            };
            if !is_sound || is_first != (event.kind == Kind::Start) {
                return Err(self.frames.damage());
            }
            if event.kind != Kind::Name {
                return Ok(Some(event));
            }
            self.names.push(String::from_utf8(event.bytes).map_err(|_| self.frames.damage())?);
        }
        Ok(None)
    }

    /// An error of `None` is the cut.
    fn decode(&mut self) -> Result<Event, Option<RecordingError>> {
        let head = self.number()?;
        let count = head / 32;
        let fits = |&&(_, least): &&(Kind, usize)| (least as u64..=MAX_NUMBERS).contains(&count);
        let &(kind, _) =
            KINDS.get(head as usize % 16).filter(fits).ok_or_else(|| self.frames.damage())?;
        let numbers = (0..count).map(|_| self.number()).collect::<Result<_, _>>()?;
        let length = if head & 16 == 0 { 0 } else { self.number()? };
        // The length is not trusted with more memory than the file has bytes.
        let mut bytes = Vec::new();
        while let left @ 1.. = length - bytes.len() as u64 {
            bytes.extend_from_slice(self.frames.read(left)?.ok_or(None)?);
        }
        Ok(Event { kind, numbers, bytes })
    }

    fn number(&mut self) -> Result<u64, Option<RecordingError>> {
        let mut number = 0;
        for shift in (0..u64::BITS).step_by(7) {
            let byte = self.frames.read(1)?.ok_or(None)?[0];
            number |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(number);
            }
        }
        Err(Some(self.frames.damage()))
    }
}
