//! How far into an object a word in the heap may point and still keep it.
//!
//! A random word hits an object in proportion to its size, so large tables of hashes keep each other
//! alive. A program that stores only pointers to near the start of an object can say so. Roots are never
//! limited, since the optimiser leaves interior pointers there.

use cowrt_abi::part;

use crate::space::{Kind, Span, Table};
use crate::{Address, Heap, Memory, Word};

/// A program's limit is at least this, so it never concerns the small objects that are [traced
/// locally](super::local).
const LEAST_BYTES: usize = 512;

/// What stands for the layout in the span of a large object that only a pointer to its head keeps.
const HELD_BY_HEAD: u32 = u32::MAX;
const HEAD_BYTES: usize = 4 << 10;

#[derive(Clone, Copy)]
pub struct Interior {
    /// The offsets that count are those below this, or all if it is 0.
    limit: usize,
}

impl Interior {
    pub const ANYWHERE: Self = Self { limit: 0 };
    pub const STARTS: Self = Self { limit: 1 };

    #[inline(always)]
    pub fn is_limited(self) -> bool {
        self.limit != 0 && (part::near_pointers::is_linked() || part::observing::is_linked())
    }

    /// Whether a word in the heap keeps the object that it points into, if there is one.
    #[inline(always)]
    pub fn admits(self, table: &Table, word: Word) -> bool {
        !self.is_limited() || {
            let span = table.span(word);
            let is_held_by_head = span.layout.get() == HELD_BY_HEAD;
            let limit = if is_held_by_head { self.limit.min(HEAD_BYTES) } else { self.limit };
            !span.kind.get().is_collected()
                || span.slot_bytes.get() <= limit
                || Address(word.0) - span.object_of(word).start() < limit
        }
    }

    /// Moves the words that it admits to the front, and returns their count.
    #[inline(never)]
    pub fn keep_admitted(self, table: &Table, words: &mut [Word]) -> usize {
        let mut kept = 0;
        for index in 0..words.len() {
            words[kept] = words[index];
            kept += usize::from(self.admits(table, words[kept]));
        }
        kept
    }
}

impl<M: Memory> Heap<M> {
    /// The program promises that while only other objects refer to this one, one of them points into its
    /// first 4 KiB. That is heeded for an object that has no layout, and a span to itself.
    pub fn hold_by_head(&mut self, object: Word) {
        part::near_pointers::link();
        let is_plain = |span: &&Span| matches!(span.kind.get(), Kind::Scan | Kind::NoScan);
        let span = self.allocator.space.table.find(object).filter(is_plain);
        if let Some(span) = span.filter(|span| span.is_large()) {
            span.layout.set(HELD_BY_HEAD);
            let Interior { limit } = &mut self.mark_buffers.interior;
            *limit = if *limit == 0 { usize::MAX } else { *limit };
        }
    }

    /// With `Some(offset)`, the program promises that an object which only other objects refer to has a
    /// pointer at most that far into it. `None` takes the promise back.
    pub fn limit_interior_pointers(&mut self, offset: Option<usize>) {
        part::near_pointers::link();
        let limit = offset.map_or(0, |offset| offset.saturating_add(1).max(LEAST_BYTES));
        let old = core::mem::replace(&mut self.mark_buffers.interior, Interior { limit });
        // Marking under way may have passed over a word that counts from now on.
        if old.limit != 0 && !(1..=old.limit).contains(&limit) {
            self.allocator.pacer.urgent = true;
        }
    }
}
