//! What each goroutine has its own of: one word, and the values of the swapped globals.
//!
//! A global is cut into pieces of a word, and a goroutine keeps a word for each piece. One that has
//! not been saved since a piece was registered has the value that the piece had then.
#![allow(unsafe_code)]

use super::Scheduler;
use crate::copy::copy;
use crate::{Memory, NoRoom};
use cowrt_abi::part;

const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy)]
pub(super) struct Piece {
    address: *mut u8,
    bytes: usize,
    pub initial: usize,
}

impl Piece {
    fn read(self) -> usize {
        let mut word = 0usize;
        // SAFETY: the promise made to `swap_global`; a piece is at most a word.
        unsafe { copy(self.address, (&raw mut word).cast(), self.bytes) };
        word
    }
}

impl Scheduler {
    /// The running goroutine's own word, which is a root. It starts as 0.
    #[inline]
    pub fn local(&self) -> usize {
        self.current.map_or(0, |goroutine| goroutine.local.get())
    }

    /// Sets it, and says whether a goroutine is running.
    #[inline]
    pub fn set_local(&mut self, word: usize) -> bool {
        self.current.map(|goroutine| goroutine.local.set(word)).is_some()
    }

    /// Gives each goroutine its own value of the `bytes` at `address`, which starts as they are now.
    ///
    /// # Safety
    ///
    /// They stay readable and writable for as long as the scheduler is used.
    pub unsafe fn swap_global(
        &mut self,
        memory: &mut impl Memory,
        address: *mut u8,
        bytes: usize,
    ) -> Result<(), NoRoom> {
        part::swapped_globals::link();
        let before = self.pieces.len();
        for offset in (0..bytes).step_by(WORD) {
            let (address, bytes) = (address.wrapping_add(offset), WORD.min(bytes - offset));
            let piece = Piece { address, bytes, initial: 0 };
            let pushed = self.pieces.push(memory, Piece { initial: piece.read(), ..piece });
            pushed.inspect_err(|_| self.pieces.truncate(before))?;
        }
        self.hand_over_turns = 0;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn swaps_globals(&self) -> bool {
        !self.pieces.is_empty() && part::swapped_globals::is_linked()
    }

    #[inline(never)]
    pub(super) fn save_globals(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        self.running().globals.lend(|words| {
            words.truncate(0);
            self.pieces.iter().try_for_each(|piece| words.push(memory, piece.read()))
        })
    }

    #[inline(never)]
    pub(super) fn load_globals(&mut self) {
        self.running().globals.lend(|words| {
            for (index, piece) in self.pieces.iter().enumerate() {
                let word = words.get(index).unwrap_or(&piece.initial);
                // SAFETY: as in `Piece::read`.
                unsafe { copy((&raw const *word).cast(), piece.address, piece.bytes) };
            }
        });
    }
}
