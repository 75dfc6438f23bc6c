//! The block table: a descriptor and a few bytes for every block from the heap's lowest address
//! up, gaps included, so that any word resolves with a shift. It lives in the heap's own blocks and
//! moves when the heap outgrows it.
//!
//! One more entry, always foreign, stands for every address that the table does not cover.
#![allow(unsafe_code)]

use core::cell::Cell;

use cowrt_abi::barrier::Guards;

use super::{BLOCK_BYTES, Kind, Span};
use crate::{Address, Object, Word};

/// The arrays of one byte for each block. They stay in cache where descriptors do not.
#[derive(Clone, Copy)]
enum Column {
    Filter,
    Guard,
    Hit,
    Card,
    Duty,
}

const COLUMNS: usize = Column::Duty as usize + 1;

const ENTRY_BYTES: usize = size_of::<Span>() + COLUMNS;

/// A copy is valid until the table next moves, which only taking blocks can cause.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Table {
    /// Inlined barriers read this.
    guards: Guards,
    descriptors: Address,
    filter: Address,
}

impl Table {
    pub const fn new() -> Self {
        Self {
            guards: Guards { base: 0, blocks: 0, bytes: 0 },
            descriptors: Address::NULL,
            filter: Address::NULL,
        }
    }

    /// The size of a table that covers `extent` bytes.
    pub fn bytes_for(extent: usize) -> usize {
        ((extent / BLOCK_BYTES + 2) * ENTRY_BYTES).next_multiple_of(BLOCK_BYTES)
    }

    /// Until the heap has memory there is no entry, not even the extra one.
    pub fn exists(&self) -> bool {
        !self.descriptors.is_null()
    }

    pub fn address(&self) -> Address {
        self.descriptors
    }

    pub fn base(&self) -> Address {
        Address(self.guards.base)
    }

    /// The end of the blocks that have entries.
    pub fn end(&self) -> Address {
        let Guards { base, blocks, .. } = self.guards;
        Address(base.saturating_add(blocks.saturating_mul(BLOCK_BYTES)) & !(BLOCK_BYTES - 1))
    }

    pub fn covers(&self, end: Address) -> bool {
        (end - self.base()) / BLOCK_BYTES <= self.guards.blocks
    }

    /// Moves the entries for the addresses `base..top` to `place`.
    ///
    /// # Safety
    ///
    /// `place` is `bytes` of zeroed blocks, the table's from now on, and enough to cover `top`.
    pub unsafe fn move_to(&mut self, place: Address, bytes: usize, base: Address, top: Address) {
        let (old, entries) = (*self, bytes / ENTRY_BYTES);
        let filter = place + entries * size_of::<Span>();
        let guards = Guards { base: base.0, blocks: entries - 1, bytes: 0 };
        *self = Self { guards, descriptors: place, filter };
        self.guards.bytes = self.column(Column::Guard as usize).0;
        if old.exists() {
            // SAFETY: both tables cover `top`, are in different blocks, and this is no shorter.
            unsafe {
                let count = (top - base) / BLOCK_BYTES;
                place.pointer::<Span>().copy_from_nonoverlapping(old.descriptors.pointer(), count);
                for column in 0..COLUMNS {
                    let from = old.column(column).pointer();
                    self.column(column)
                        .pointer::<u8>()
                        .copy_from_nonoverlapping(from, old.guards.blocks);
                }
            }
        }
    }

    #[inline(always)]
    fn column(&self, column: usize) -> Address {
        self.filter + column * (self.guards.blocks + 1)
    }

    #[inline(always)]
    fn byte(&self, column: Column, word: impl Into<Word>) -> &Cell<u8> {
        // SAFETY: the index is at most that of the extra entry.
        unsafe { &*(self.column(column as usize) + self.index(word)).pointer() }
    }

    #[inline(always)]
    fn index(&self, word: impl Into<Word>) -> usize {
        debug_assert!(self.exists());
        (word.into().0.wrapping_sub(self.guards.base) / BLOCK_BYTES).min(self.guards.blocks)
    }

    /// The descriptor of the block that a word points into. The table must exist.
    #[inline(always)]
    pub fn block(&self, word: impl Into<Word>) -> &Span {
        // SAFETY: the index is at most that of the extra entry, and all zero is a valid `Span`.
        unsafe { &*self.descriptors.pointer::<Span>().add(self.index(word)) }
    }

    /// The descriptor of the used span that a word points into, or else of its block.
    #[inline(always)]
    pub fn span(&self, word: impl Into<Word>) -> &Span {
        let block = self.block(word);
        if block.kind.get() == Kind::Tail { self.block(block.start.get()) } else { block }
    }

    /// As [`span`](Self::span), for a word from outside, which may come before any table.
    #[inline(always)]
    pub fn find(&self, word: impl Into<Word>) -> Option<&Span> {
        self.exists().then(|| self.span(word))
    }

    /// 1 if the block holds a white object, or is free and waits for a false pointer to hit it.
    /// Otherwise 0 or 1.
    #[inline(always)]
    pub fn filter(&self, word: impl Into<Word>) -> &Cell<u8> {
        self.byte(Column::Filter, word)
    }

    /// For how many more full collections the block counts as hit by a false pointer.
    pub fn hit(&self, word: impl Into<Word>) -> &Cell<u8> {
        self.byte(Column::Hit, word)
    }

    /// The test of [`cowrt_abi::barrier`]. The table need not exist.
    #[inline(always)]
    pub fn is_guarded(&self, address: Address) -> bool {
        let block = address.0.wrapping_sub(self.guards.base) / BLOCK_BYTES;
        // SAFETY: each block has a guard byte.
        block < self.guards.blocks
            && unsafe { *Address(self.guards.bytes + block).pointer::<u8>() != 0 }
    }

    pub fn set_filter(&self, span: &Span, value: u8) {
        self.set_bytes(Column::Filter, span, value);
    }

    pub fn set_guards(&self, span: &Span, value: u8) {
        self.set_bytes(Column::Guard, span, value);
    }

    fn set_bytes(&self, column: Column, span: &Span, value: u8) {
        for block in span.start.get().up_to(span.end(), BLOCK_BYTES) {
            self.byte(column, block).set(value);
        }
    }

    /// The block's [card](super::cards).
    #[inline(always)]
    pub fn card(&self, word: impl Into<Word>) -> &Cell<u8> {
        self.byte(Column::Card, word)
    }

    /// The block's [duties](super::duties).
    #[inline(always)]
    pub fn duties(&self, word: impl Into<Word>) -> &Cell<u8> {
        self.byte(Column::Duty, word)
    }

    /// The first of the blocks `at..top` whose card has `flag`. Those must have entries.
    pub fn find_card(&self, at: Address, top: Address, flag: u8) -> Option<Address> {
        self.find_flag(Column::Card, at, top, flag)
    }

    /// The same, for a duty.
    pub fn find_duty(&self, at: Address, top: Address, duty: u8) -> Option<Address> {
        self.find_flag(Column::Duty, at, top, duty)
    }

    fn find_flag(
        &self,
        column: Column,
        mut at: Address,
        top: Address,
        flag: u8,
    ) -> Option<Address> {
        while at < top {
            let flags = self.column(column as usize) + self.index(at);
            // SAFETY: asked only if the column has a byte for each of these eight blocks.
            let eight = || unsafe { flags.pointer::<u64>().read_unaligned() };
            if top - at >= 8 * BLOCK_BYTES && eight() & u64::from_ne_bytes([flag; 8]) == 0 {
                at += 8 * BLOCK_BYTES;
            } else if self.byte(column, at).get() & flag == 0 {
                at += BLOCK_BYTES;
            } else {
                return Some(at);
            }
        }
        None
    }

    /// The white object that a word points into. No span may be waiting to be swept.
    pub fn white_object(&self, word: Word) -> Option<Object> {
        let span =
            self.find(word).filter(|it| it.kind.get().is_collected() && it.is_white(word))?;
        Some(span.object_of(word))
    }

    /// Describes blocks as one used span.
    pub fn describe(&self, start: Address, bytes: usize, kind: Kind) {
        self.describe_tail(start, start, start + bytes);
        self.block(start).kind.set(kind);
        self.block(start).bytes.set(bytes);
    }

    /// Describes the blocks `from..end` as later ones of the span at `start`.
    pub fn describe_tail(&self, start: Address, from: Address, end: Address) {
        for block in from.up_to(end, BLOCK_BYTES) {
            self.block(block).kind.set(Kind::Tail);
            self.block(block).start.set(start);
        }
    }

    /// Describes foreign blocks as one span, so that a walk steps over them at once.
    pub fn describe_gap(&self, start: Address, end: Address) {
        self.block(start).start.set(start);
        self.block(start).bytes.set(end - start);
    }

    /// Puts a span first in the doubly linked list that starts at `head`.
    pub fn link(&self, head: &mut Address, span: &Span) {
        span.previous.set(Address::NULL);
        span.next.set(*head);
        if !head.is_null() {
            self.block(*head).previous.set(span.start.get());
        }
        *head = span.start.get();
    }

    pub fn unlink(&self, head: &mut Address, span: &Span) {
        let (previous, next) = (span.previous.get(), span.next.get());
        match previous {
            Address::NULL => *head = next,
            _ => self.block(previous).next.set(next),
        }
        if !next.is_null() {
            self.block(next).previous.set(previous);
        }
    }
}
