//! Words that are known to hold numbers, so that they keep nothing alive whatever they look like.
//!
//! Where the pass proves that a stored value is no pointer, it tests the value against the *horizon*
//! of the block that it goes to. Only a value below that, which could be taken for an address in the
//! heap now or soon, is noted here. So most blocks have no bitmap, and most stores make no call.
//!
//! A note is dropped by the write barrier, and when its object is freed. To that end a block with a
//! bitmap counts as guarded in the [filter](super::GuardFilter), and so does the block before it, in
//! which a short write may start. Missing a note only costs precision, so this never fails.
#![allow(unsafe_code)]

use core::alloc::Layout;
use core::cell::Cell;

use cowrt_abi::barrier::{FILTER_BITS, HORIZON_SHIFT};
use cowrt_abi::part;
use cowrt_collections::{Allocator, Vector};

use super::{BLOCK_BYTES, Kind, Space, Span};
use crate::address::WORD;
use crate::{Address, Memory, Word};

const CHUNK_WORDS: usize = u64::BITS as usize;

/// A bit for each word of a block. One that is not in use starts with the address of the next such.
type Bitmap = [Cell<u64>; BLOCK_BYTES / WORD / CHUNK_WORDS];

/// The horizon under which every number is noted. Static data and memory from `malloc` have it,
/// because they may outlast any growth of the heap.
const FARTHEST: u8 = u8::MAX;

/// Collected objects look this far past twice the heap's end.
const LEAST_REACH_BYTES: usize = 32 << 20;

#[repr(C)]
pub struct Numbers {
    /// It is first, where inlined code finds it. Blocks that share an entry get the horizon of the last
    /// to be set.
    horizons: [Cell<u8>; 1 << FILTER_BITS],
    /// The start of the first block that may have a bitmap.
    origin: Address,
    /// For each block from there, the address of its bitmap or null.
    bitmaps: Vector<Address>,
    first_spare: Address,
}

impl Numbers {
    pub const fn new() -> Self {
        let (horizons, bitmaps) = ([const { Cell::new(0) }; _], Vector::new());
        Self { horizons, origin: Address::NULL, bitmaps, first_spare: Address::NULL }
    }

    fn horizon(&self, address: Address) -> &Cell<u8> {
        &self.horizons[address.0 / BLOCK_BYTES % self.horizons.len()]
    }

    #[inline(always)]
    fn index(&self, address: Address) -> usize {
        address.0.wrapping_sub(self.origin.0) / BLOCK_BYTES
    }

    #[inline(always)]
    fn bitmap(&self, address: Address) -> Option<&Bitmap> {
        let bitmap = self.bitmaps.get(self.index(address))?;
        // SAFETY: a bitmap in the list is initialised system memory that is never released.
        unsafe { bitmap.pointer::<Bitmap>().as_ref() }
    }

    /// Whether any word has ever been noted.
    #[inline(always)]
    pub fn are_any(&self) -> bool {
        !self.bitmaps.is_empty() && part::inserted_barrier::is_linked()
    }

    /// Whether the block of this address may have a noted word.
    #[inline(always)]
    pub fn are_near(&self, address: Address) -> bool {
        self.bitmap(address).is_some()
    }

    /// A bit for each word from this one to the end of its chunk that is noted, lowest first, and how
    /// many words those are.
    #[inline(always)]
    pub fn from(&self, address: Address) -> (u64, usize) {
        let word = address.0 % BLOCK_BYTES / WORD;
        let chunk = self.bitmap(address).map_or(0, |bitmap| bitmap[word / CHUNK_WORDS].get());
        (chunk >> (word % CHUNK_WORDS), CHUNK_WORDS - word % CHUNK_WORDS)
    }

    pub fn contains(&self, address: Address) -> bool {
        self.are_any() && self.from(address).0 & 1 != 0
    }

    /// Drops the note of an aligned word.
    #[inline(always)]
    pub fn forget_word(&self, slot: Address) {
        if let Some(bitmap) = self.bitmap(slot).filter(|_| part::inserted_barrier::is_linked()) {
            let word = slot.0 % BLOCK_BYTES / WORD;
            bitmap[word / CHUNK_WORDS].update(|bits| bits & !(1 << (word % CHUNK_WORDS)));
        }
    }

    /// Drops the notes of the words that `start..end` overlaps.
    #[inline(always)]
    pub fn forget(&self, start: Address, end: Address) {
        if self.are_any() {
            self.forget_words(Address(start.0 & !(WORD - 1)), end);
        }
    }

    #[inline(never)]
    fn forget_words(&self, mut at: Address, end: Address) {
        while at < end {
            let (word, left) = (at.0 % BLOCK_BYTES / WORD, (end - at).div_ceil(WORD));
            let mut count = BLOCK_BYTES / WORD - word;
            if let Some(bitmap) = self.bitmap(at) {
                count = left.min(CHUNK_WORDS - word % CHUNK_WORDS);
                let mask = u64::MAX >> (CHUNK_WORDS - count) << (word % CHUNK_WORDS);
                bitmap[word / CHUNK_WORDS].update(|bits| bits & !mask);
            }
            at += count.min(left) * WORD;
        }
    }
}

impl<M: Memory> Space<M> {
    /// Starts to keep cards, and to take notes in the heap and in the static data `start..end`, which
    /// lies below it.
    pub fn watch_stores(&mut self, start: Address, end: Address) {
        self.sees_every_store = true;
        let numbers = &mut self.numbers;
        numbers.origin = Address(start.0 & !(BLOCK_BYTES - 1));
        numbers.origin.up_to(end, BLOCK_BYTES).for_each(|it| numbers.horizon(it).set(FARTHEST));
        self.spans().for_each(|span| self.set_horizons(span));
    }

    /// Drops every note and card.
    pub fn stop_watching_stores(&mut self) {
        self.numbers.horizons.iter().for_each(|horizon| horizon.set(0));
        let origin = self.numbers.origin;
        self.drop_bitmaps(origin, origin + self.numbers.bitmaps.len() * BLOCK_BYTES);
        self.cards().inspect(|cards| cards.dirty_all(self.top));
        self.sees_every_store = false;
    }

    /// Gives the blocks of a span the horizon that suits its use.
    #[inline(always)]
    pub fn set_horizons(&self, span: &Span) {
        if self.sees_every_store && part::inserted_barrier::is_linked() {
            let reach = self.top.0.saturating_mul(2).saturating_add(LEAST_REACH_BYTES);
            let horizon = match span.kind.get() {
                Kind::Scan => u8::try_from(reach >> HORIZON_SHIFT).unwrap_or(FARTHEST),
                Kind::Malloc => FARTHEST,
                _ => 0,
            };
            let blocks = span.start.get().up_to(span.end(), BLOCK_BYTES);
            blocks.for_each(|block| self.numbers.horizon(block).set(horizon));
        }
    }

    /// Notes that an aligned word holds a number, if it is in static data or is scanned conservatively.
    pub fn note_number(&mut self, slot: Address, is_static: bool) {
        let is_scanned = |span: &Span| matches!(span.kind.get(), Kind::Scan | Kind::Malloc);
        if !self.numbers.are_near(slot) {
            if !(is_static || self.table.find(slot).is_some_and(is_scanned)) {
                return self.numbers.horizon(slot).set(0);
            }
            self.add_bitmap(slot);
        }
        let Some(bitmap) = self.numbers.bitmap(slot) else { return };
        let word = slot.0 % BLOCK_BYTES / WORD;
        let (chunk, bit) = (&bitmap[word / CHUNK_WORDS], 1 << (word % CHUNK_WORDS));
        if chunk.replace(chunk.get() | bit) & bit != 0 {
            // A loop that writes the same words again and again soon stops calling.
            self.numbers.horizon(slot).update(|horizon| horizon.saturating_sub(1));
        }
    }

    #[cold]
    fn add_bitmap(&mut self, address: Address) -> Option<()> {
        // What memory is left is needed for more than precision.
        if self.starved {
            return None;
        }
        let (index, mut bitmaps) =
            (self.numbers.index(address), core::mem::take(&mut self.numbers.bitmaps));
        let grown = (bitmaps.len()..=index).try_for_each(|_| bitmaps.push(self, Address::NULL));
        self.numbers.bitmaps = bitmaps;
        grown.ok()?;
        let mut bitmap = self.numbers.first_spare;
        if bitmap.is_null() {
            bitmap = self.allocate(Layout::new::<Bitmap>()).ok()?.as_ptr().into();
        } else {
            // SAFETY: a spare bitmap starts with the address of the next.
            self.numbers.first_spare = Address(unsafe { bitmap.load() }.0);
        }
        // SAFETY: the bitmap is in no other use.
        unsafe { bitmap.zero_slots(size_of::<Bitmap>()) };
        *self.numbers.bitmaps.get_mut(index)? = bitmap;
        self.guard_numbers(address, true);
        Some(())
    }

    fn guard_numbers(&self, address: Address, is_guarded: bool) {
        self.guards.count(address, is_guarded);
        self.guards.count(Address(address.0.wrapping_sub(BLOCK_BYTES)), is_guarded);
    }

    /// Drops the bitmaps of blocks that are being freed.
    #[inline(always)]
    pub(super) fn drop_bitmaps(&mut self, start: Address, end: Address) {
        if !self.numbers.are_any() {
            return;
        }
        for block in start.up_to(end, BLOCK_BYTES) {
            let (index, numbers) = (self.numbers.index(block), &mut self.numbers);
            let bitmap = numbers.bitmaps.get_mut(index).map(core::mem::take).unwrap_or_default();
            if !bitmap.is_null() {
                // SAFETY: the bitmap has left the list, and is aligned and writable.
                unsafe {
                    bitmap.store(Word::from(core::mem::replace(&mut numbers.first_spare, bitmap)))
                };
                self.guard_numbers(block, false);
            }
        }
    }
}
