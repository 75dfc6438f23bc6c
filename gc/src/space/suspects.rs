//! The spans that may hold white objects, so that a sweep costs in proportion to those.
//!
//! When marking ends, the whole list becomes the list of *unswept* spans, in constant time: each
//! link carries the parity of the list that it was made for.

use super::{BLOCK_BYTES, Span, Table};

const LINKED: usize = 1;
const PARITY: usize = 2;

pub struct Suspects {
    first: usize,
    first_unswept: usize,
    /// 0 or [`PARITY`].
    parity: usize,
}

impl Suspects {
    pub const fn new() -> Self {
        Self { first: 0, first_unswept: 0, parity: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.first == 0
    }

    /// Adds a span that is not unswept, unless it is listed.
    #[inline(always)]
    pub fn add(&mut self, span: &Span) {
        if span.suspect.get() == 0 {
            span.suspect.set(self.first | LINKED | self.parity);
            self.first = span.start.get();
        }
    }

    /// Whether the span's white objects are dead.
    #[inline(always)]
    pub fn is_unswept(&self, span: &Span) -> bool {
        span.suspect.get() & (LINKED | PARITY) == LINKED | (self.parity ^ PARITY)
    }

    /// Makes every suspect unswept. None may be unswept already.
    pub fn condemn(&mut self) {
        self.first_unswept = core::mem::take(&mut self.first);
        self.parity ^= PARITY;
    }

    pub fn pop_unswept<'a>(&mut self, table: &'a Table) -> Option<&'a Span> {
        let span = (self.first_unswept != 0).then(|| table.block(self.first_unswept))?;
        self.first_unswept = span.suspect.replace(0) & !(BLOCK_BYTES - 1);
        Some(span)
    }
}
