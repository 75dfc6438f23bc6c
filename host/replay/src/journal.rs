//! The host's side of the guest's [journal](cowrt_abi::journal).

use std::mem::offset_of;

use cowrt_abi::journal::{self, MAGIC, Stamp, VERSION, origin};

use crate::RecordingError::Unrecordable;
use crate::memory::little_endian;
use crate::{Memory, Result};

type Layout = journal::Journal<u32>;

/// The search reads memory in pieces of this size.
const PIECE_BYTES: u64 = 1 << 16;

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
        let has_magic = wasm.windows(MAGIC.len()).any(|it| it[0] == MAGIC[0] && it == MAGIC);
        if has_magic { Self::Pending } else { Self::Done(None) }
    }

    pub fn may_find(&self) -> bool {
        !matches!(self, Self::Done(None))
    }

    /// The first time, this also sets the journal's mode.
    #[inline]
    pub fn journal(&mut self, memory: &mut dyn Memory, mode: u32) -> Result<Option<Journal>> {
        match self {
            Self::Done(found) => return Ok(*found),
            // A JavaScript host cannot reach memory during the start function.
            Self::Pending if memory.size() == 0 => return Ok(None),
            Self::Pending => {}
        }
        let found = Journal::find(memory);
        if let Some(journal) = found {
            if journal.word(memory, offset_of!(Layout, version)) != VERSION {
                return Err(Unrecordable("the module needs a later cowrt".into()));
            }
            journal.set_mode(memory, mode);
        }
        *self = Self::Done(found);
        Ok(found)
    }
}

impl Journal {
    /// A journal is aligned to 8 bytes, so the first 8 of its magic lie within one piece.
    fn find(memory: &dyn Memory) -> Option<Self> {
        (0..memory.size()).step_by(PIECE_BYTES as usize).find_map(|first| {
            let piece = memory.bytes(first, PIECE_BYTES.min(memory.size() - first));
            let words = (first..).step_by(8).zip(piece.as_chunks::<8>().0);
            let candidates = words.filter(|&(_, word)| Some(word) == MAGIC.first_chunk());
            candidates.map(|(address, _)| Self(address)).find(|each| {
                memory.array(each.0) == MAGIC
                    && u64::from(each.word(memory, offset_of!(Layout, address))) == each.0
            })
        })
    }

    fn word(self, memory: &dyn Memory, offset: usize) -> u32 {
        memory.load_u32(self.0 + offset as u64)
    }

    fn set(self, memory: &mut dyn Memory, offset: usize, bytes: &[u8]) {
        memory.store(self.0 + offset as u64, bytes);
    }

    pub fn set_mode(self, memory: &mut dyn Memory, mode: u32) {
        self.set(memory, offset_of!(Layout, mode), &mode.to_le_bytes());
    }

    pub fn origin_address(self) -> u64 {
        self.0 + offset_of!(Layout, origin) as u64
    }

    /// The [`origin`] of a call of the import `name`, unless that is the collector.
    #[inline]
    pub fn origin(self, memory: &dyn Memory, name: &str) -> Result<u32> {
        match memory.load_u32(self.origin_address()) {
            origin::COLLECTOR => Err(Unrecordable(format!(
                "{name} was called from inside the collector, where no event may be recorded"
            ))),
            origin => Ok(origin),
        }
    }

    pub fn request(self, memory: &dyn Memory) -> Request {
        let fields: [u8; offset_of!(Layout, due)] = memory.array(self.0);
        let field = |offset: usize, length: usize| little_endian(&fields[offset..][..length]);
        let stamp = |offset: usize| field(offset_of!(Layout, stamp) + offset, 8);
        Request {
            numbers: [
                field(offset_of!(Layout, request), 4),
                stamp(offset_of!(Stamp, topic)),
                stamp(offset_of!(Stamp, moment)),
                stamp(offset_of!(Stamp, allocation)),
            ],
            start: field(offset_of!(Layout, start), 8),
            length: field(offset_of!(Layout, length), 4),
        }
    }

    pub fn answer(self, memory: &mut dyn Memory, answer: usize) {
        let answer = u32::try_from(answer).unwrap_or(u32::MAX);
        self.set(memory, offset_of!(Layout, length), &answer.to_le_bytes());
    }

    pub fn set_due(self, memory: &mut dyn Memory, stamp: [u64; 3]) {
        self.set(memory, offset_of!(Layout, due), stamp.map(u64::to_le_bytes).as_flattened());
    }
}
