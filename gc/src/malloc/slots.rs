//! Small scanned blocks from `malloc`: slots of `Malloc` spans, whose bitmaps tell the collector
//! what to scan and `free` what is allocated.
//!
//! Each class lists exactly its spans that have a free slot. A span that empties goes back unless
//! it is the only one listed, which a loop of `malloc` and `free` would take again at once.

use crate::class::{CLASSES, SizeClass};
use crate::space::{BLOCK_BYTES, GROUP_SLOTS, Kind, Space, Span, Table};
use crate::{Address, Error, Memory};

/// A slot up to this size is zeroed without a look at its card.
pub const MOST_ZEROED_BYTES: usize = 512;

pub struct Slots {
    pub(crate) lists: [Address; CLASSES],
}

impl Slots {
    pub const fn new() -> Self {
        Self { lists: [Address::NULL; CLASSES] }
    }

    #[inline(always)]
    fn list(&mut self, class: SizeClass) -> &mut Address {
        &mut self.lists[class.index.min(CLASSES - 1)]
    }

    /// Allocates a slot, erased so that what it held before keeps nothing alive.
    #[inline(never)]
    pub fn alloc<M: Memory>(&mut self, class: SizeClass, space: &mut Space<M>) -> Option<Address> {
        let list = self.list(class);
        if list.is_null() {
            add_span(list, class, space)?;
        }
        let span = space.table.block(*list);
        let mut group = usize::from(span.first_free_group.get());
        // The span is not full, so its lowest clear bit is a slot.
        let bits = loop {
            let bits = span.bit(group * GROUP_SLOTS).0;
            if bits.taken.get() != u64::MAX {
                break bits;
            }
            group += 1;
            span.first_free_group.set(group as u8);
        };
        let taken = bits.taken.get();
        bits.taken.set(taken | (taken + 1));
        span.used.update(|used| used + 1);
        if span.is_full() {
            space.table.unlink(list, span);
        }
        let address = span.slot_address(group * GROUP_SLOTS + taken.trailing_ones() as usize);
        // SAFETY: the slot was free.
        unsafe {
            match class.slot_bytes <= MOST_ZEROED_BYTES {
                true => address.zero_slots(class.slot_bytes),
                false => space.erase(address, address + class.slot_bytes),
            }
        }
        Some(address)
    }

    /// Frees the slot at `address` in a small `Malloc` span. Says whether to release the span.
    #[inline(always)]
    pub fn free(&mut self, table: &Table, span: &Span, address: Address) -> Result<bool, Error> {
        let slot = span.slot_of(address);
        let (bits, mask) = span.bit(slot);
        if bits.taken.get() & mask == 0 || span.slot_address(slot) != address {
            return Err(Error::BadFree);
        }
        bits.taken.update(|taken| taken & !mask);
        span.first_free_group.update(|first| first.min((slot / GROUP_SLOTS) as u8));
        if span.is_full() {
            table.link(self.list(SizeClass::of(span.slot_bytes.get())), span);
        }
        span.used.update(|used| used - 1);
        let release = span.used.get() == 0 && (span.previous.get().0 | span.next.get().0) != 0;
        if release {
            table.unlink(self.list(SizeClass::of(span.slot_bytes.get())), span);
        }
        Ok(release)
    }

    /// Removes an empty span from its list, so that it can be released.
    pub fn forget(&mut self, table: &Table, span: &Span) {
        table.unlink(self.list(SizeClass::of(span.slot_bytes.get())), span);
    }
}

#[cold]
#[inline(never)]
fn add_span<M: Memory>(list: &mut Address, class: SizeClass, space: &mut Space<M>) -> Option<()> {
    let taken = space.take_explicit(class.span_bytes(), 1, Kind::Malloc)?;
    // One block of slots that are zeroed anyway may stay as it is.
    let is_simple = class.slot_bytes <= MOST_ZEROED_BYTES && class.span_bytes() == BLOCK_BYTES;
    if !is_simple && space.cards().is_some() {
        space.blank(taken, false);
    }
    let span = space.table.block(taken.start);
    span.format_slots(class.slot_bytes);
    space.table.link(list, span);
    Some(())
}
