//! A stream of bytes that tells a cut from damage.
//!
//! ```text
//! file:   MAGIC, VERSION: u32, frames
//! frame:  length: u16, its complement: u16, CRC-32 of all payloads so far: u32, payload
//! ```
//!
//! The complement keeps a damaged length from passing for a frame that the end of the file has cut.

use std::io::{self, BufReader, Read, Write};

use crc32fast::Hasher;

use crate::RecordingError;

const MAGIC: [u8; 8] = *b"cowrtrec";
const VERSION: u32 = 1;
const HEAD_BYTES: usize = 8;
const MAX_PAYLOAD_BYTES: usize = u16::MAX as usize;

pub struct FrameWriter<W> {
    out: W,
    checksum: Hasher,
    /// Room for a head, then the payload so far.
    frame: Vec<u8>,
}

impl<W: Write> FrameWriter<W> {
    pub fn new(mut out: W) -> io::Result<Self> {
        out.write_all(&[&MAGIC[..], &VERSION.to_le_bytes()].concat())?;
        Ok(Self { out, checksum: Hasher::new(), frame: vec![0; HEAD_BYTES] })
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> io::Result<()> {
        loop {
            let room = HEAD_BYTES + MAX_PAYLOAD_BYTES - self.frame.len();
            let (now, later) = bytes.split_at(room.min(bytes.len()));
            self.frame.extend_from_slice(now);
            if later.is_empty() {
                return Ok(());
            }
            self.flush()?;
            bytes = later;
        }
    }

    /// Ends the frame, and hands it over in one write.
    pub fn flush(&mut self) -> io::Result<()> {
        let (head, payload) = self.frame.split_at_mut(HEAD_BYTES);
        if payload.is_empty() {
            return Ok(());
        }
        self.checksum.update(payload);
        let length = payload.len() as u16;
        head[..2].copy_from_slice(&length.to_le_bytes());
        head[2..4].copy_from_slice(&(!length).to_le_bytes());
        head[4..].copy_from_slice(&self.checksum.clone().finalize().to_le_bytes());
        let written = self.out.write_all(&self.frame).and_then(|()| self.out.flush());
        self.frame.truncate(HEAD_BYTES);
        written
    }
}

pub struct FrameReader<R> {
    source: BufReader<R>,
    checksum: Hasher,
    payload: Vec<u8>,
    unread: usize,
    /// Where in the file the last frame that was looked at starts, and where the next does.
    offsets: (u64, u64),
}

impl<R: Read> FrameReader<R> {
    pub fn new(source: R) -> Result<Self, RecordingError> {
        let mut reader = Self {
            source: BufReader::with_capacity(1 << 16, source),
            checksum: Hasher::new(),
            payload: Vec::new(),
            unread: 0,
            offsets: (0, 0),
        };
        reader.fill(MAGIC.len() + size_of::<u32>())?;
        let version = reader.payload.strip_prefix(&MAGIC).and_then(<[u8]>::first_chunk);
        match version.map(|&version| u32::from_le_bytes(version)) {
            Some(VERSION) => Ok(reader),
            Some(later @ VERSION..) => Err(RecordingError::Version(later)),
            _ => Err(RecordingError::NotARecording),
        }
    }

    /// Replaces the payload with the next bytes of the file, and says whether it has that many.
    fn fill(&mut self, length: usize) -> Result<bool, RecordingError> {
        self.payload.clear();
        let read = (&mut self.source).take(length as u64).read_to_end(&mut self.payload);
        self.offsets.1 += read.map_err(RecordingError::Read)? as u64;
        Ok(self.payload.len() == length)
    }

    /// Says whether there is another whole frame.
    fn next_frame(&mut self) -> Result<bool, RecordingError> {
        self.offsets.0 = self.offsets.1;
        if !self.fill(HEAD_BYTES)? {
            return Ok(false);
        }
        let head = u64::from_le_bytes(*self.payload.first_chunk().expect("it was just filled"));
        let (length, complement, checksum) =
            (head as u16, (head >> 16) as u16, (head >> 32) as u32);
        if length != !complement || length == 0 {
            return Err(self.damage());
        }
        if !self.fill(length.into())? {
            return Ok(false);
        }
        self.checksum.update(&self.payload);
        if self.checksum.clone().finalize() != checksum {
            return Err(self.damage());
        }
        self.unread = self.payload.len();
        Ok(true)
    }

    /// At least one byte and at most `most`, or none at the cut.
    pub fn read(&mut self, most: u64) -> Result<Option<&[u8]>, RecordingError> {
        if self.unread == 0 && !self.next_frame()? {
            return Ok(None);
        }
        let (start, length) = (self.payload.len() - self.unread, most.min(self.unread as u64));
        self.unread -= length as usize;
        Ok(Some(&self.payload[start..][..length as usize]))
    }

    /// Whether not a byte follows what has been read.
    pub fn is_at_end(&mut self) -> Result<bool, RecordingError> {
        Ok(self.unread == 0 && !self.fill(1)?)
    }

    pub fn damage(&self) -> RecordingError {
        RecordingError::Damaged(self.offsets.0)
    }
}
