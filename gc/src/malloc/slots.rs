//! Small scanned blocks from `malloc`: slots of `Malloc` spans, whose bitmaps tell the collector
//! what to scan and `free` what is allocated.
//!
//! Each class lists exactly its spans that have a free slot. A span that empties goes back unless
//! it is the only one listed, which a loop of `malloc` and `free` would take again at once.
//!
//! A free slot holds no pointer, since it is erased as it is freed.

use crate::class::{CLASSES, SizeClass};
use crate::space::{GROUP_SLOTS, Kind, Space, Span, Table};
use crate::{Address, Error, Memory};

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

    /// Allocates a slot, unless that needs a new span.
    #[inline(always)]
    pub fn alloc_listed(&mut self, class: SizeClass, table: &Table) -> Option<Address> {
        let list = Some(self.list(class)).filter(|list| !list.is_null())?;
        let span = table.block(*list);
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
            table.unlink(list, span);
        }
        Some(span.slot_address(group * GROUP_SLOTS + taken.trailing_ones() as usize))
    }

    #[inline(never)]
    pub fn alloc<M: Memory>(&mut self, class: SizeClass, space: &mut Space<M>) -> Option<Address> {
        if self.list(class).is_null() {
            let taken = space.take_explicit(class.span_bytes(), 1, Kind::Malloc)?;
            space.blank(taken, false);
            let span = space.table.block(taken.start);
            span.format_slots(class.slot_bytes);
            space.table.link(self.list(class), span);
        }
        self.alloc_listed(class, &space.table)
    }

    /// Frees the slot at `address` in a small `Malloc` span.
    #[inline(always)]
    pub fn free<M: Memory>(
        &mut self,
        span: &Span,
        address: Address,
        space: &mut Space<M>,
    ) -> Result<(), Error> {
        let slot = span.slot_of(address);
        let (bits, mask) = span.bit(slot);
        if bits.taken.get() & mask == 0 || span.slot_address(slot) != address {
            return Err(Error::BadFree);
        }
        bits.taken.update(|taken| taken & !mask);
        span.first_free_group.update(|first| first.min((slot / GROUP_SLOTS) as u8));
        // SAFETY: the slot is free now.
        unsafe { space.erase_slot(address, span.slot_bytes.get()) };
        let was_full = span.is_full();
        span.used.update(|used| used - 1);
        if was_full || span.used.get() == 0 && (span.previous.get().0 | span.next.get().0) != 0 {
            self.relist(span.start.get(), was_full, space);
        }
        Ok(())
    }

    /// Lists a span that `was_full`, and releases one that is empty.
    #[inline(never)]
    fn relist<M: Memory>(&mut self, start: Address, was_full: bool, space: &mut Space<M>) {
        let table = space.table;
        let span = table.block(start);
        if was_full {
            table.link(self.list(SizeClass::of(span.slot_bytes.get())), span);
        }
        if span.used.get() == 0 && (span.previous.get().0 | span.next.get().0) != 0 {
            self.forget(&table, span);
            space.note_blank(span);
            space.release_span(start);
        }
    }

    /// Removes an empty span from its list, so that it can be released.
    pub fn forget(&mut self, table: &Table, span: &Span) {
        table.unlink(self.list(SizeClass::of(span.slot_bytes.get())), span);
    }
}
