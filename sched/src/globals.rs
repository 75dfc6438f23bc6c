//! The swapped globals, of which each goroutine has its own values.
//!
//! A global is cut into pieces of a word, and a goroutine keeps a word for each piece. One that has
//! not been saved since a piece was registered has the value that the piece had then.
#![allow(unsafe_code)]

use crate::collections::Vector;
use crate::copy::copy;
use crate::running::Running;
use crate::{Memory, NoRoom, RootVisitor};
use cowrt_abi::part;

const WORD: usize = size_of::<usize>();

#[derive(Clone, Copy)]
struct Piece {
    address: *mut u8,
    bytes: usize,
    initial: usize,
}

impl Piece {
    fn read(self) -> usize {
        let mut word = 0usize;
        // SAFETY: `add` requires that the global stays readable, and a piece fits a word.
        unsafe { copy(self.address, (&raw mut word).cast(), self.bytes) };
        word
    }
}

/// The globals that are swapped at each switch.
pub struct SwappedGlobals(Vector<Piece>);

impl SwappedGlobals {
    pub const fn new() -> Self {
        Self(Vector::new())
    }

    /// Gives each goroutine its own value of the `bytes` at `address`, which starts as they are now.
    ///
    /// # Safety
    ///
    /// They stay readable and writable for as long as the scheduler is used.
    pub unsafe fn add(
        &mut self,
        memory: &mut impl Memory,
        address: *mut u8,
        bytes: usize,
    ) -> Result<(), NoRoom> {
        part::swapped_globals::link();
        let before = self.0.len();
        for offset in (0..bytes).step_by(WORD) {
            let (address, bytes) = (address.wrapping_add(offset), WORD.min(bytes - offset));
            let piece = Piece { address, bytes, initial: 0 };
            let pushed = self.0.push(memory, Piece { initial: piece.read(), ..piece });
            pushed.inspect_err(|_| self.0.truncate(before))?;
        }
        Ok(())
    }

    #[inline(always)]
    pub fn any(&self) -> bool {
        !self.0.is_empty() && part::swapped_globals::is_linked()
    }

    /// Reports the initial values, which a goroutine that has yet to run will load.
    pub fn visit(&self, visitor: &mut impl RootVisitor) {
        self.0.iter().for_each(|piece| visitor.word(piece.initial));
    }

    /// Copies the globals to the running goroutine's record.
    #[inline(always)]
    pub fn save(&self, memory: &mut impl Memory, running: &Running) -> Result<(), NoRoom> {
        if self.any() { self.save_pieces(memory, running) } else { Ok(()) }
    }

    /// Sets the globals from the running goroutine's record.
    #[inline(always)]
    pub fn load(&self, running: &Running) {
        if self.any() {
            self.load_pieces(running);
        }
    }

    #[inline(never)]
    fn save_pieces(&self, memory: &mut impl Memory, running: &Running) -> Result<(), NoRoom> {
        running.goroutine().make_extras(memory)?.globals.lend(|words| {
            words.truncate(0);
            self.0.iter().try_for_each(|piece| words.push(memory, piece.read()))
        })
    }

    #[inline(never)]
    fn load_pieces(&self, running: &Running) {
        let load = |words: &[usize]| {
            for (index, piece) in self.0.iter().enumerate() {
                let word = words.get(index).unwrap_or(&piece.initial);
                // SAFETY: `add` requires that the global stays writable, and a piece fits a word.
                unsafe { copy((&raw const *word).cast(), piece.address, piece.bytes) };
            }
        };
        match running.goroutine().extras() {
            Some(extras) => extras.globals.lend(|words| load(words)),
            None => load(&[]),
        }
    }
}
