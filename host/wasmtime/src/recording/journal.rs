//! The host's side of the guest's [journal](cowrt_abi::journal).

use std::mem::offset_of;

use cowrt_abi::journal::{self, MAGIC, Stamp, VERSION, origin};

use super::{bytes, load, store};
use crate::RecordingError;

type Layout = journal::Journal<u32>;

/// Where a journal is, in a guest that has one.
#[derive(Clone, Copy)]
pub struct Journal(u64);

/// What the runtime asks.
pub struct Request {
    /// As a note has them: the request, and its stamp.
    pub numbers: [u64; 4],
    /// The address and the length of its bytes.
    pub start: u64,
    pub length: u64,
}

/// Finds a module's journal once its memory is there.
pub enum Search {
    Pending,
    Done(Option<Journal>),
}

impl Search {
    /// A module without the magic is spared a walk over all of its memory.
    pub fn new(wasm: &[u8]) -> Self {
        let has_magic = wasm.windows(MAGIC.len()).any(|window| window == MAGIC);
        if has_magic { Self::Pending } else { Self::Done(None) }
    }

    /// The first time, this also sets the journal's mode.
    #[inline]
    pub fn journal(
        &mut self,
        memory: &mut [u8],
        mode: u32,
    ) -> Result<Option<Journal>, RecordingError> {
        if let Self::Done(found) = self {
            return Ok(*found);
        }
        let found = (0..memory.len() as u64).step_by(8).map(Journal).find(|each| {
            bytes(memory, each.0, MAGIC.len() as u64) == MAGIC
                && each.word(memory, offset_of!(Layout, address)) == each.0
        });
        if let Some(journal) = found {
            if journal.word(memory, offset_of!(Layout, version)) != u64::from(VERSION) {
                return Err(RecordingError::Unrecordable("the module needs a later cowrt".into()));
            }
            journal.set_mode(memory, mode);
        }
        *self = Self::Done(found);
        Ok(found)
    }
}

impl Journal {
    fn word(self, memory: &[u8], offset: usize) -> u64 {
        load(memory, self.0 + offset as u64, 4)
    }

    fn set(self, memory: &mut [u8], offset: usize, bytes: &[u8]) {
        store(memory, self.0 + offset as u64, bytes);
    }

    pub fn set_mode(self, memory: &mut [u8], mode: u32) {
        self.set(memory, offset_of!(Layout, mode), &mode.to_le_bytes());
    }

    /// The [`origin`] of a call of the import `name`, unless that is the collector.
    #[inline]
    pub fn origin(self, memory: &[u8], name: &str) -> Result<u32, RecordingError> {
        match self.word(memory, offset_of!(Layout, origin)) as u32 {
            origin::COLLECTOR => Err(RecordingError::Unrecordable(format!(
                "{name} was called from inside the collector, where no event may be recorded"
            ))),
            origin => Ok(origin),
        }
    }

    pub fn request(self, memory: &[u8]) -> Request {
        let long = |offset: usize| load(memory, self.0 + offset as u64, 8);
        let stamp = |field: usize| long(offset_of!(Layout, stamp) + field);
        Request {
            numbers: [
                self.word(memory, offset_of!(Layout, request)),
                stamp(offset_of!(Stamp, topic)),
                stamp(offset_of!(Stamp, moment)),
                stamp(offset_of!(Stamp, allocation)),
            ],
            start: long(offset_of!(Layout, start)),
            length: self.word(memory, offset_of!(Layout, length)),
        }
    }

    pub fn answer(self, memory: &mut [u8], answer: usize) {
        let answer = u32::try_from(answer).unwrap_or(u32::MAX);
        self.set(memory, offset_of!(Layout, length), &answer.to_le_bytes());
    }

    pub fn set_due(self, memory: &mut [u8], stamp: [u64; 3]) {
        self.set(memory, offset_of!(Layout, due), stamp.map(u64::to_le_bytes).as_flattened());
    }
}
