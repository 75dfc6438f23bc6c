//! Scanned blocks whose holder the embedder knows, and which are no roots for one collection.
//!
//! A block from `malloc` has no other use for its white bit:
//!
//! | taken | white | The block is |
//! |---|---|---|
//! | 1 | 0 | a root |
//! | 1 | 1 | *claimed*: no root |
//! | 0 | 1 | claimed and *borrowed*: a root points into it |
//!
//! No claimed block may be freed or resized, and nothing allocated while any is borrowed.

use crate::space::{Bits, Kind, Table};
use crate::{Address, Malloc, Marker, Memory, Object, Word};

/// The bits of the scanned block that a word points into.
#[inline(always)]
fn block(table: &Table, word: Word) -> Option<(&Bits, u64)> {
    let span = table.find(word).filter(|span| span.kind.get() == Kind::Malloc)?;
    Some(span.bit(span.slot_of(word))).filter(|(bits, mask)| bits.allocated() & mask != 0)
}

impl<M: Memory> Malloc<'_, M> {
    /// Says whether the scanned block that a word points into was claimed, if there is one.
    #[inline(always)]
    pub fn set_claimed(self, word: Word, claimed: bool) -> Option<bool> {
        let (bits, mask) = block(&self.space.table, word)?;
        let white = bits.white.get();
        bits.white.set(if claimed { white | mask } else { white & !mask });
        Some(white & mask != 0)
    }

    /// Makes every scanned block a root again.
    pub fn end_claims(self) {
        for bits in self.space.table.malloc_spans(self.space.top).flat_map(|span| span.groups()) {
            bits.taken.set(bits.allocated());
            bits.white.set(0);
        }
    }
}

impl Marker<'_> {
    /// Notes a borrow if `word` points into a claimed block.
    #[inline(always)]
    pub fn borrow(&mut self, word: Word) {
        if let Some((bits, mask)) = block(&self.table, word) {
            bits.taken.update(|taken| taken & !(bits.white.get() & mask));
        }
    }

    /// Whether a word points into a borrowed block.
    #[inline(always)]
    pub fn is_borrowed(&self, word: Word) -> bool {
        block(&self.table, word).is_some_and(|(bits, mask)| bits.taken.get() & mask == 0)
    }

    /// Marks the object at `start`, which is yet to be marked, without reading it. It must hold no
    /// pointer, and be given none.
    #[inline(always)]
    pub fn mark_unread(&mut self, start: Address) {
        let span = self.table.span(start);
        let (bits, mask) = span.bit(span.slot_of(start));
        bits.white.update(|white| white & !mask);
        self.progress.marked_bytes = self.progress.marked_bytes.wrapping_add(span.slot_bytes.get());
        span.unreached.update(|unreached| unreached - 1);
    }

    /// The object that `word` points into, if that is yet to be marked.
    #[inline(always)]
    pub fn unmarked_object(&self, word: Word) -> Option<Object> {
        self.table.white_object(word)
    }
}
