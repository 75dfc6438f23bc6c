//! A card for each block of the program's large static variables, so that a pause reads only those that
//! were written.
//!
//! A *clean* block counts as guarded in the [filter](super::GuardFilter). The barrier tests only the block
//! in which a store starts, so whoever reads a dirty block reads the next one too. For the same reason,
//! the first watched block of a variable is always read, like the parts of it that fill no block.

use core::ops::Range;

use cowrt_abi::part;
use cowrt_collections::Vector;

use super::{BLOCK_BYTES, GuardFilter, Space};
use crate::{Address, Error, Memory};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Card {
    Unwatched,
    Dirty,
    Clean,
}

pub struct Statics {
    /// The block of the first card.
    origin: Address,
    cards: Vector<Card>,
}

impl Statics {
    pub const fn new() -> Self {
        Self { origin: Address::NULL, cards: Vector::new() }
    }

    fn index(&self, address: Address) -> usize {
        address.0.wrapping_sub(self.origin.0) / BLOCK_BYTES
    }

    fn card(&self, address: Address) -> Card {
        self.cards.get(self.index(address)).copied().unwrap_or(Card::Unwatched)
    }

    /// Says whether the block's card was `from`, and so has changed.
    fn change(&mut self, block: Address, from: Card, to: Card) -> bool {
        let index = self.index(block);
        self.cards.get_mut(index).filter(|card| **card == from).map(|card| *card = to).is_some()
    }

    /// The blocks that may have cards.
    #[inline(always)]
    pub fn blocks(&self) -> Range<Address> {
        let count = if part::large_statics::is_linked() { self.cards.len() } else { 0 };
        self.origin..self.origin + count * BLOCK_BYTES
    }

    /// The part of a variable that need be read only if its cards say so.
    pub fn covered(&self, variable: Range<Address>) -> Range<Address> {
        let blocks = whole_blocks(variable.clone());
        match self.card(blocks.start) != Card::Unwatched {
            true => (blocks.start + BLOCK_BYTES).min(blocks.end)..blocks.end,
            false => variable.end..variable.end,
        }
    }

    /// Notes a store to `start..end`.
    #[inline(always)]
    pub fn note_write(&mut self, guards: &GuardFilter, start: Address, end: Address) {
        let blocks = self.blocks();
        if start < blocks.end && part::large_statics::is_linked() {
            self.dirty(guards, start.max(blocks.start)..end.min(blocks.end));
        }
    }

    #[inline(never)]
    fn dirty(&mut self, guards: &GuardFilter, Range { start, end }: Range<Address>) {
        for block in Address(start.0 & !(BLOCK_BYTES - 1)).up_to(end, BLOCK_BYTES) {
            if self.change(block, Card::Clean, Card::Dirty) {
                guards.count(block, false);
            }
        }
    }

    /// Has every block read again, because all marks are being dropped.
    pub fn whiten(&mut self, guards: &GuardFilter) {
        self.note_write(guards, Address::NULL, self.blocks().end);
    }

    /// Cleans a block if it is dirty, and returns what the caller must then read.
    pub fn clean(&mut self, guards: &GuardFilter, block: Address) -> Option<Range<Address>> {
        self.change(block, Card::Dirty, Card::Clean).then_some(())?;
        guards.count(block, true);
        let next = block + BLOCK_BYTES;
        // A next block that is dirty gets its own turn.
        Some(block..if self.card(next) == Card::Clean { next + BLOCK_BYTES } else { next })
    }
}

fn whole_blocks(Range { start, end }: Range<Address>) -> Range<Address> {
    Address(start.0.next_multiple_of(BLOCK_BYTES))..Address(end.0 & !(BLOCK_BYTES - 1))
}

impl<M: Memory> Space<M> {
    /// Gives cards to a variable, which lies above all that have them.
    pub fn watch_static(&mut self, variable: Range<Address>) -> Result<(), Error> {
        let (blocks, mut cards) =
            (whole_blocks(variable), core::mem::take(&mut self.statics.cards));
        if cards.is_empty() {
            self.statics.origin = blocks.start;
        }
        let next = self.statics.origin + cards.len() * BLOCK_BYTES;
        let card = |block| if block < blocks.start { Card::Unwatched } else { Card::Dirty };
        let grown =
            next.up_to(blocks.end, BLOCK_BYTES).try_for_each(|it| cards.push(self, card(it)));
        self.statics.cards = cards;
        Ok(grown?)
    }
}
