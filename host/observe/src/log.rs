//! Reading a log, record by record.

use std::io::{self, BufReader, Read, Seek, SeekFrom};

use anyhow::{Result, bail, ensure};
use cowrt_abi::observe::{FIELDS, MAGIC, MAX_RECORD_BYTES, VERSION, kind, want};

const START: u64 = (MAGIC.len() + size_of::<u32>()) as u64;

pub(crate) const DAMAGED: &str = "the log is damaged";

/// A log, which may have been cut short anywhere.
pub struct Log<'a> {
    input: BufReader<Box<dyn Input + 'a>>,
    /// Where the next record starts.
    position: u64,
    /// Its length when it was opened, so that every reading ends alike.
    end: u64,
    bytes: Vec<u8>,
}

trait Input: Read + Seek {}

impl<T: Read + Seek> Input for T {}

/// What a guest was asked to tell, at any time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Contents {
    /// Its turns and pauses.
    pub timeline: bool,
    /// Samples of its time.
    pub cpu: bool,
    /// Samples of its allocations.
    pub allocations: bool,
    /// Whether the host ended the log. If not, it holds what came before the cut.
    pub is_whole: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub kind: u32,
    pub time: u64,
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    /// Missing numbers read as 0.
    pub fn fields(&self) -> [u64; FIELDS] {
        let numbers = self.bytes.as_chunks().0;
        std::array::from_fn(|index| numbers.get(index).copied().map_or(0, u64::from_le_bytes))
    }

    pub fn text(&self) -> std::borrow::Cow<'a, str> {
        let fields = if self.kind == kind::IMPORT { 1 } else { FIELDS };
        String::from_utf8_lossy(self.bytes.get(fields * size_of::<u64>()..).unwrap_or_default())
    }

    pub fn pairs(&self) -> impl Iterator<Item = (u32, u32)> + 'a {
        let numbers = self.bytes.as_chunks().0.iter().map(|&pair| u64::from_le_bytes(pair));
        numbers.map(|pair| (pair as u32, (pair >> 32) as u32))
    }
}

impl<'a> Log<'a> {
    /// Checks that `input`, which is at its start, is a log of this version.
    pub fn open(input: impl Read + Seek + 'a) -> Result<Self> {
        let mut input = BufReader::with_capacity(1 << 16, Box::new(input) as Box<dyn Input>);
        let (mut magic, mut version) = ([0; MAGIC.len()], [0; 4]);
        let is_read = fill(&mut input, &mut magic)? && fill(&mut input, &mut version)?;
        ensure!(is_read && magic == MAGIC, "this is not a log of a cowrt guest");
        let version = u32::from_le_bytes(version);
        ensure!(version == VERSION, "the log is of version {version}, and this reads {VERSION}");
        let end = input.seek(SeekFrom::End(0))?;
        Ok(Self { input, position: end, end, bytes: Vec::new() })
    }

    /// Reads it all, to say what it holds.
    pub fn contents(&mut self) -> Result<Contents> {
        let mut contents = Contents::default();
        self.rewind()?;
        while let Some(record) = self.next()? {
            contents.is_whole = record.kind == kind::END;
            if record.kind == kind::SETTINGS {
                let [_, cpu, allocations, wants] = record.fields();
                contents.timeline |= wants & u64::from(want::TIMELINE) != 0;
                contents.cpu |= cpu != 0;
                contents.allocations |= allocations != 0;
            }
        }
        Ok(contents)
    }

    /// The module that ran, if the log holds all of it. `cowrt run` adds one that it instrumented.
    pub fn module(&mut self) -> Result<Option<Vec<u8>>> {
        let mut wasm = Vec::new();
        self.rewind()?;
        while let Some(record) = self.next()? {
            match record.kind {
                kind::MODULE if record.bytes.is_empty() => return Ok(Some(wasm)),
                kind::MODULE => wasm.extend_from_slice(record.bytes),
                _ => {}
            }
        }
        Ok(None)
    }

    pub(crate) fn position(&self) -> u64 {
        self.position
    }

    pub(crate) fn rewind(&mut self) -> Result<()> {
        self.seek(START)
    }

    pub(crate) fn seek(&mut self, position: u64) -> Result<()> {
        self.position = self.input.seek(SeekFrom::Start(position))?;
        Ok(())
    }

    pub(crate) fn next(&mut self) -> Result<Option<Record<'_>>> {
        let mut header = [0; 16];
        if !fill(&mut self.input, &mut header)? {
            return Ok(None);
        }
        let fields = u128::from_le_bytes(header);
        let (kind, length) = (fields as u32, (fields >> 32) as u32 as usize);
        let is_known = (kind::SAMPLE..=kind::NAME).contains(&kind)
            || (kind::ENGINE_FRAMES..=kind::MODULE).contains(&kind);
        if !is_known || length > MAX_RECORD_BYTES {
            bail!("{DAMAGED} at byte {}", self.position);
        }
        self.bytes.resize(length, 0);
        let next = self.position + (header.len() + length) as u64;
        if next > self.end || !fill(&mut self.input, &mut self.bytes)? {
            return Ok(None);
        }
        self.position = next;
        Ok(Some(Record { kind, time: (fields >> 64) as u64, bytes: &self.bytes }))
    }
}

/// Says whether there was enough.
fn fill(input: &mut impl Read, bytes: &mut [u8]) -> io::Result<bool> {
    match input.read_exact(bytes) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        outcome => outcome.map(|()| true),
    }
}
