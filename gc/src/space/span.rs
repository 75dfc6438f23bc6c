//! The descriptor of a block. That of a span's first block describes the span.
//!
//! ```text
//! ┌────────┬────────┬─────┬────────┬─────────┐   Objects have no headers. Up to 64 slots, the
//! │ slot 0 │ slot 1 │ ... │ slot n │ bitmaps │   bitmaps are in the descriptor and not here.
//! └────────┴────────┴─────┴────────┴─────────┘
//! ```
//!
//! Each slot has two bits:
//!
//! | taken | white | Meaning |
//! |---|---|---|
//! | 0 | 0 | free |
//! | 1 | 0 | marked; without barriers, also new |
//! | 1 | 1 | not reached yet, or young; dead if the span is waiting to be swept |
//! | 0 | 1 | marked, and waiting for room on the mark stack |
//!
//! The marker acts only on slots that are taken and white, so what is white when a collection
//! starts decides what it collects. Bits past the last slot are zero.
#![allow(unsafe_code)]

use core::cell::Cell;

use super::BLOCK_BYTES;
use crate::{Address, Object, Word};

/// Slots to one [`Bits`].
pub const GROUP_SLOTS: usize = u64::BITS as usize;

/// Offsets in a span of several slots are under 2^17 and slot sizes at most 2^16, so this many
/// bits make the rounded-up reciprocal exact. That of the smallest slot, 2^31, still fits.
const RECIPROCAL_BITS: u32 = 34;

/// What a block is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[repr(u8)]
pub enum Kind {
    /// Not the heap's.
    Foreign = 0,
    Free,
    /// A later block of the used span at `start`.
    Tail,
    /// The block table and the emergency reserve.
    Internal,
    /// Kept empty, because false pointers hit it densely.
    Blacklisted,
    /// System memory.
    System,
    /// A segment of `dlmalloc`.
    Arena,
    /// One large block from `malloc` that is not scanned.
    MallocNoScan,
    /// Slots from `malloc`, whose [`Contents`] say how they are scanned.
    Malloc,
    /// Collected; any word may be a pointer.
    Scan,
    /// Collected; no pointers.
    NoScan,
    /// Collected; the last word of each slot names its layout.
    Tagged,
    /// Collected; the span names the layout of all its slots.
    Precise,
}

impl Kind {
    pub fn is_collected(self) -> bool {
        self >= Self::Scan
    }

    pub fn is_explicit(self) -> bool {
        (Self::System..=Self::Malloc).contains(&self)
    }

    pub fn has_slots(self) -> bool {
        self >= Self::MallocNoScan
    }
}

/// What the blocks of a `Malloc` span are to the collector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Contents {
    /// C's blocks, which are roots until they are freed.
    Roots = 0,
    /// [Buffers](crate::Owners), any word of which may be a pointer.
    Words,
    /// Buffers whose values are aligned to less than a word. Only a handle in one counts, and that is a root.
    Bytes,
}

/// The state of [`GROUP_SLOTS`] slots.
#[repr(C)]
pub struct Bits {
    pub taken: Cell<u64>,
    pub white: Cell<u64>,
}

impl Bits {
    /// The slots that are not free.
    pub fn allocated(&self) -> u64 {
        self.taken.get() | self.white.get()
    }

    /// The slots that are taken and not white.
    pub fn marked(&self) -> u64 {
        self.taken.get() & !self.white.get()
    }

    /// The slots that are in use and not marked.
    #[inline(always)]
    pub fn unmarked(&self) -> u64 {
        self.taken.get() & self.white.get()
    }

    /// The slots of claimed buffers.
    #[inline(always)]
    pub fn claimed(&self) -> u64 {
        self.white.get() & !self.taken.get()
    }
}

/// All zero is a foreign block. Lists link spans by their addresses, and end in null.
#[repr(C, align(32))]
pub struct Span {
    inline_bits: Bits,
    pub start: Cell<Address>,
    pub bytes: Cell<usize>,
    pub slot_bytes: Cell<usize>,
    /// The address of the bitmaps if they follow the slots, or null.
    trailer: Cell<Address>,
    pub next: Cell<Address>,
    /// A pool's list needs no such link, so in a collected span it links the marker's overflow list.
    pub previous: Cell<Address>,
    /// The link of the [`SweepList`](super::SweepList), or 0.
    pub sweep_link: Cell<usize>,
    /// Zero for a large object, all of whose addresses give slot 0.
    reciprocal: Cell<u32>,
    /// In a `Malloc` span, its [`Contents`].
    pub layout: Cell<u32>,
    pub slots: Cell<u16>,
    /// Slots that are allocated, or claimed for allocation.
    pub used: Cell<u16>,
    /// Slots that are taken and white.
    pub unreached: Cell<u16>,
    pub kind: Cell<Kind>,
    /// Whether a store into it takes the barrier's slow path.
    pub guarded: Cell<bool>,
    /// Whether it is on its pool's list.
    pub listed: Cell<bool>,
    /// Whether a weak reference or a finalizer may name one of its objects, or it has white buffers.
    pub watched: Cell<bool>,
    /// No group before this one has a slot for allocation to find.
    pub first_free_group: Cell<u8>,
    groups: Cell<u8>,
}

#[cfg(target_pointer_width = "32")]
static_assertions::const_assert_eq!(size_of::<Span>(), 64);

impl Span {
    /// Divides a span that was just taken into free slots of a size class.
    pub fn format_slots(&self, slot_bytes: usize) {
        let bytes = self.bytes.get();
        let slot_bytes = slot_bytes.max(1);
        // Every address of the span has a bit, so that `slot_of` needs no check.
        let groups = bytes.div_ceil(slot_bytes).div_ceil(GROUP_SLOTS);
        let trailer_bytes = if groups > 1 { groups * size_of::<Bits>() } else { 0 };
        debug_assert!(groups == 1 || bytes == BLOCK_BYTES);
        self.format(slot_bytes, (bytes - trailer_bytes) / slot_bytes);
        self.reciprocal.set((1u64 << RECIPROCAL_BITS).div_ceil(slot_bytes as u64) as u32);
        if groups > 1 {
            self.groups.set(groups as u8);
            self.trailer.set(self.end() - trailer_bytes);
            // SAFETY: the trailer is in the span, past its last slot.
            unsafe { self.trailer.get().zero_slots(trailer_bytes) };
        }
    }

    /// Makes a span that was just taken hold one allocated object.
    pub fn format_large(&self, size: usize) {
        self.format(size, 1);
        self.inline_bits.taken.set(1);
        self.used.set(1);
    }

    fn format(&self, slot_bytes: usize, slots: usize) {
        self.inline_bits.taken.set(0);
        self.inline_bits.white.set(0);
        self.slot_bytes.set(slot_bytes);
        self.trailer.set(Address::NULL);
        self.next.set(Address::NULL);
        self.previous.set(Address::NULL);
        self.sweep_link.set(0);
        self.unreached.set(0);
        self.guarded.set(false);
        self.listed.set(false);
        self.watched.set(false);
        self.reciprocal.set(0);
        self.slots.set(slots as u16);
        self.used.set(0);
        self.first_free_group.set(0);
        self.groups.set(1);
    }

    pub fn end(&self) -> Address {
        self.start.get() + self.bytes.get()
    }

    /// What the blocks of a `Malloc` span are.
    #[inline(always)]
    pub fn contents(&self) -> Contents {
        match self.layout.get() {
            0 => Contents::Roots,
            1 => Contents::Words,
            _ => Contents::Bytes,
        }
    }

    #[inline(always)]
    pub fn has_buffers(&self) -> bool {
        self.kind.get() == Kind::Malloc && self.contents() != Contents::Roots
    }

    /// In a span of buffers, which is never swept: the [bit](Self::claimer_bit) of each span whose owners have claimed any.
    #[inline(always)]
    pub fn claimers(&self) -> &Cell<usize> {
        &self.sweep_link
    }

    /// Many spans share each bit.
    #[inline(always)]
    pub fn claimer_bit(start: Address) -> usize {
        1 << (start.0 / BLOCK_BYTES % usize::BITS as usize)
    }

    pub fn is_large(&self) -> bool {
        self.reciprocal.get() == 0
    }

    pub fn is_full(&self) -> bool {
        self.used.get() == self.slots.get()
    }

    /// The slot that a word falls in, if it points into the span. It may be past the last.
    #[inline(always)]
    pub fn slot_of(&self, word: impl Into<Word>) -> usize {
        let offset = (word.into().0 - self.start.get().0) as u64;
        ((offset * u64::from(self.reciprocal.get())) >> RECIPROCAL_BITS) as usize
    }

    #[inline(always)]
    pub fn slot_address(&self, slot: usize) -> Address {
        self.start.get() + slot * self.slot_bytes.get()
    }

    /// The object that a word points into, for a caller that knows its slot to be in use.
    #[inline(always)]
    pub fn object_of(&self, word: impl Into<Word>) -> Object {
        Object(self.slot_address(self.slot_of(word)))
    }

    #[inline(always)]
    pub fn geometry(&self) -> Geometry<'_> {
        let (start, slot_bytes) = (self.start.get(), self.slot_bytes.get());
        Geometry {
            start,
            slot_bytes,
            reciprocal: self.reciprocal.get().into(),
            groups: self.groups(),
        }
    }

    /// The bitmaps of a span whose kind [has slots](Kind::has_slots).
    #[inline(always)]
    pub fn groups(&self) -> &[Bits] {
        let first = match self.trailer.get() {
            Address::NULL => &raw const self.inline_bits,
            trailer => trailer.pointer(),
        };
        // SAFETY: formatting set the count to match the place, which no slot overlaps.
        unsafe { core::slice::from_raw_parts(first, self.groups.get().into()) }
    }

    /// The group and the mask of a result of [`slot_of`](Self::slot_of).
    #[inline(always)]
    pub fn bit(&self, slot: usize) -> (&Bits, u64) {
        let groups = self.groups();
        debug_assert!(slot / GROUP_SLOTS < groups.len());
        // SAFETY: `format_slots` gives every address of the span a bit.
        (unsafe { groups.get_unchecked(slot / GROUP_SLOTS) }, 1 << (slot % GROUP_SLOTS))
    }

    /// The bits of a group that stand for slots.
    pub fn slot_mask(&self, group: usize) -> u64 {
        match usize::from(self.slots.get()).saturating_sub(group * GROUP_SLOTS) {
            slots @ ..GROUP_SLOTS => (1 << slots) - 1,
            _ => u64::MAX,
        }
    }

    /// The object that a word points into, if it points into the span and its slot is in use.
    pub fn object_at(&self, word: Word) -> Option<Object> {
        let slot = self.slot_of(word);
        let (bits, mask) = self.bit(slot);
        (bits.allocated() & mask != 0).then(|| Object(self.slot_address(slot)))
    }

    /// Whether a word that points into the span points into an object that is not marked.
    #[inline(always)]
    pub fn is_white(&self, word: impl Into<Word>) -> bool {
        let (bits, mask) = self.bit(self.slot_of(word));
        bits.unmarked() & mask != 0
    }

    /// Frees the slots of `mask`, which are in use, in the group that holds `slot`.
    pub fn free_slots(&self, slot: usize, mask: u64) {
        let bits = self.bit(slot).0;
        self.unreached.update(|count| count - (bits.unmarked() & mask).count_ones() as u16);
        self.used.update(|used| used - mask.count_ones() as u16);
        self.first_free_group.update(|first| first.min((slot / GROUP_SLOTS) as u8));
        bits.taken.update(|taken| taken & !mask);
        bits.white.update(|white| white & !mask);
    }

    /// Calls `visit(start, end)` for each stretch of slots whose bits `select` picks.
    pub fn for_each_stretch(
        &self,
        select: impl Fn(&Bits) -> u64,
        mut visit: impl FnMut(Address, Address),
    ) {
        for (group, bits) in self.groups().iter().enumerate() {
            let mut mask = select(bits);
            while mask != 0 {
                let (first, count) = pop_stretch(&mut mask);
                let slot = group * GROUP_SLOTS + first;
                visit(self.slot_address(slot), self.slot_address(slot + count));
            }
        }
    }

    /// As [`for_each_stretch`](Self::for_each_stretch), for their parts within one block.
    pub fn for_each_stretch_in(
        &self,
        block: Address,
        select: impl Fn(&Bits) -> u64,
        mut visit: impl FnMut(Address, Address),
    ) {
        self.for_each_stretch(select, |start, end| {
            if start < block + BLOCK_BYTES && end > block {
                visit(start.max(block), end.min(block + BLOCK_BYTES));
            }
        });
    }
}

/// A copy of what finds the slots of a span, which stores to its bitmaps cannot change.
#[derive(Clone, Copy)]
pub struct Geometry<'a> {
    pub start: Address,
    pub slot_bytes: usize,
    reciprocal: u64,
    groups: &'a [Bits],
}

impl Geometry<'_> {
    /// Marks the white object that a word points into, if there is one, and returns it. The caller
    /// counts it.
    ///
    /// # Safety
    ///
    /// The word points into the span.
    #[inline(always)]
    pub unsafe fn mark(&self, word: Word) -> Option<Object> {
        let slot = (((word.0 - self.start.0) as u64 * self.reciprocal) >> RECIPROCAL_BITS) as usize;
        // SAFETY: `format_slots` gives every address of the span a bit.
        let bits = unsafe { self.groups.get_unchecked(slot / GROUP_SLOTS) };
        let mask = bits.unmarked() & 1 << (slot % GROUP_SLOTS);
        (mask != 0).then(|| {
            bits.white.update(|white| white ^ mask);
            Object(self.start + slot * self.slot_bytes)
        })
    }
}

/// Clears the lowest stretch of ones in a non-zero mask, and returns its position and length.
#[inline(always)]
pub fn pop_stretch(mask: &mut u64) -> (usize, usize) {
    let first = mask.trailing_zeros();
    let carried = mask.wrapping_add(*mask & mask.wrapping_neg());
    *mask &= carried;
    (first as usize, (carried.trailing_zeros() - first) as usize)
}
