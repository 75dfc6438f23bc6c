//! The block table: a descriptor and a filter byte for every block from the heap's lowest address
//! up, gaps included, so that any word resolves with a shift. It lives in the heap's own blocks and
//! moves when the heap outgrows it.
//!
//! One more entry, always foreign, stands for every address that the table does not cover.
#![allow(unsafe_code)]

use core::cell::Cell;

use super::{BLOCK_BYTES, Kind, Span};
use crate::raw;

const ENTRY_BYTES: usize = size_of::<Span>() + 1;

/// A copy is valid until the table next moves, which only taking blocks can cause.
#[derive(Clone, Copy)]
pub struct Table {
    /// The address of the first block covered.
    base: usize,
    blocks: usize,
    descriptors: usize,
    filter: usize,
}

impl Table {
    pub const fn new() -> Self {
        Self { base: 0, blocks: 0, descriptors: 0, filter: 0 }
    }

    /// The size of a table that covers `extent` bytes.
    pub fn bytes_for(extent: usize) -> usize {
        ((extent / BLOCK_BYTES + 2) * ENTRY_BYTES).next_multiple_of(BLOCK_BYTES)
    }

    /// Until the heap has memory there is no entry, not even the extra one.
    pub fn exists(&self) -> bool {
        self.descriptors != 0
    }

    pub fn address(&self) -> usize {
        self.descriptors
    }

    pub fn base(&self) -> usize {
        self.base
    }

    pub fn covers(&self, end: usize) -> bool {
        (end - self.base) / BLOCK_BYTES <= self.blocks
    }

    /// Moves the entries for the addresses `base..top` to `place`.
    ///
    /// # Safety
    ///
    /// `place` is `bytes` of zeroed blocks, the table's from now on, and enough to cover `top`.
    pub unsafe fn move_to(&mut self, place: usize, bytes: usize, base: usize, top: usize) {
        if self.exists() {
            let count = (top - base) / BLOCK_BYTES;
            // SAFETY: both tables cover `top`, and are in different blocks.
            unsafe {
                raw::pointer::<Span>(place)
                    .copy_from_nonoverlapping(raw::pointer(self.descriptors), count);
            }
        }
        let entries = bytes / ENTRY_BYTES;
        let filter = place + entries * size_of::<Span>();
        *self = Self { base, blocks: entries - 1, descriptors: place, filter };
    }

    #[inline(always)]
    fn index(&self, address: usize) -> usize {
        debug_assert!(self.exists());
        (address.wrapping_sub(self.base) / BLOCK_BYTES).min(self.blocks)
    }

    /// The descriptor of the block that an address falls in. The table must exist.
    #[inline(always)]
    pub fn block(&self, address: usize) -> &Span {
        // SAFETY: the index is at most that of the extra entry, and all zero is a valid `Span`.
        unsafe { &*raw::pointer::<Span>(self.descriptors).add(self.index(address)) }
    }

    /// The descriptor of the used span that an address falls in, or else of its block.
    #[inline(always)]
    pub fn span(&self, address: usize) -> &Span {
        let block = self.block(address);
        if block.kind.get() == Kind::Tail { self.block(block.start.get()) } else { block }
    }

    /// As [`span`](Self::span), for an address from outside, which may come before any table.
    #[inline(always)]
    pub fn find(&self, address: usize) -> Option<&Span> {
        self.exists().then(|| self.span(address))
    }

    /// While marking, 1 if the block may hold an object that was not reached yet, and else 0.
    /// These bytes are dense enough to stay in cache where descriptors are not.
    #[inline(always)]
    pub fn filter(&self, address: usize) -> &Cell<u8> {
        // SAFETY: the index is at most that of the extra entry.
        unsafe { &*raw::pointer::<Cell<u8>>(self.filter + self.index(address)) }
    }

    pub fn set_filter(&self, span: &Span, value: u8) {
        for block in (span.start.get()..span.end()).step_by(BLOCK_BYTES) {
            self.filter(block).set(value);
        }
    }

    /// Describes blocks as one used span.
    pub fn describe(&self, start: usize, bytes: usize, kind: Kind) {
        for block in (start..start + bytes).step_by(BLOCK_BYTES) {
            self.block(block).kind.set(Kind::Tail);
            self.block(block).start.set(start);
        }
        self.block(start).kind.set(kind);
        self.block(start).bytes.set(bytes);
    }

    /// Describes foreign blocks as one span, so that a walk steps over them at once.
    pub fn describe_gap(&self, start: usize, end: usize) {
        self.block(start).start.set(start);
        self.block(start).bytes.set(end - start);
    }

    /// Puts a span first in the doubly linked list that starts at `head`.
    pub fn link(&self, head: &mut usize, span: &Span) {
        span.previous.set(0);
        span.next.set(*head);
        if *head != 0 {
            self.block(*head).previous.set(span.start.get());
        }
        *head = span.start.get();
    }

    pub fn unlink(&self, head: &mut usize, span: &Span) {
        let (previous, next) = (span.previous.get(), span.next.get());
        match previous {
            0 => *head = next,
            _ => self.block(previous).next.set(next),
        }
        if next != 0 {
            self.block(next).previous.set(previous);
        }
    }
}
