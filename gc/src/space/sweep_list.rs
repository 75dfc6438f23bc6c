//! The sweep list: the spans that may hold white objects, so that a sweep costs in proportion to
//! those.
//!
//! When marking ends, the whole list becomes the list of *unswept* spans. That takes constant time,
//! because each link carries the parity of the list that it was made for.

use super::{BLOCK_BYTES, Span, Table};
use crate::Address;

const LINKED: usize = 1;
const PARITY: usize = 2;

/// The list has no links backwards, so a removal walks it, but only this far.
const MOST_SEARCHED: usize = 64;

pub struct SweepList {
    first: Address,
    first_unswept: Address,
    /// 0 or [`PARITY`].
    parity: usize,
}

impl SweepList {
    pub const fn new() -> Self {
        Self { first: Address::NULL, first_unswept: Address::NULL, parity: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.first.is_null()
    }

    pub fn has_unswept(&self) -> bool {
        !self.first_unswept.is_null()
    }

    /// Adds a span that is not unswept, unless it is listed.
    #[inline(always)]
    pub fn add(&mut self, span: &Span) {
        if span.sweep_link.get() == 0 {
            span.sweep_link.set(self.first.0 | LINKED | self.parity);
            self.first = span.start.get();
        }
    }

    /// Removes a span that is not unswept, if it is among the last few that were added.
    pub fn remove_recent(&mut self, table: &Table, span: &Span) -> bool {
        let next = |span: &Span| Address(span.sweep_link.get() & !(BLOCK_BYTES - 1));
        let (mut before, mut at) = (None::<&Span>, self.first);
        for _ in 0..MOST_SEARCHED {
            if at.is_null() {
                break;
            }
            if at == span.start.get() {
                match before {
                    Some(before) => before.sweep_link.set(span.sweep_link.get()),
                    None => self.first = next(span),
                }
                span.sweep_link.set(0);
                return true;
            }
            (before, at) = (Some(table.block(at)), next(table.block(at)));
        }
        false
    }

    /// Whether the span's white objects are dead.
    #[inline(always)]
    pub fn is_unswept(&self, span: &Span) -> bool {
        span.sweep_link.get() & (LINKED | PARITY) == LINKED | (self.parity ^ PARITY)
    }

    /// Makes every listed span unswept. The sweep before must have ended.
    pub fn begin_sweep(&mut self) {
        self.first_unswept = core::mem::take(&mut self.first);
        self.parity ^= PARITY;
    }

    pub fn pop_unswept<'a>(&mut self, table: &'a Table) -> Option<&'a Span> {
        let span = (!self.first_unswept.is_null()).then(|| table.block(self.first_unswept))?;
        self.first_unswept = Address(span.sweep_link.replace(0) & !(BLOCK_BYTES - 1));
        Some(span)
    }
}
