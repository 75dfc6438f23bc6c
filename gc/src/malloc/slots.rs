//! Small scanned blocks from `malloc`: slots of `Malloc` spans, whose bitmaps tell the collector
//! what to scan and `free` what is allocated.
//!
//! For each kind of contents, each class lists exactly its spans that have a free slot. A span that empties goes back unless
//! it is the only one listed, which a loop of `malloc` and `free` would take again at once.
//!
//! A free slot holds no pointer, since it is erased as it is freed. A new buffer is white.

use crate::class::{CLASSES, SizeClass};
use crate::space::{Bits, Contents, GROUP_SLOTS, Kind, Space, Span, Table};
use crate::{Address, Error, Memory};

pub struct Slots {
    pub(crate) lists: [[Address; CLASSES]; Contents::Bytes as usize + 1],
}

impl Slots {
    pub const fn new() -> Self {
        Self { lists: [[Address::NULL; _]; _] }
    }

    #[inline(always)]
    fn list(&mut self, class: SizeClass, contents: Contents) -> &mut Address {
        &mut self.lists[contents as usize][class.index.min(CLASSES - 1)]
    }

    fn list_of(&mut self, span: &Span) -> &mut Address {
        self.list(SizeClass::of(span.slot_bytes.get()), span.contents())
    }

    /// Allocates a slot, unless that needs a new span.
    #[inline(always)]
    pub fn alloc_listed(
        &mut self,
        class: SizeClass,
        contents: Contents,
        table: &Table,
    ) -> Option<Address> {
        self.take_listed::<false>(class, contents, table).map(|(slot, _)| slot)
    }

    /// Allocates the first free slot of a listed span, and returns its address. With `ALL`, it allocates all that are free
    /// in that slot's group, and returns the address of the group and a bit for each.
    #[inline(always)]
    pub fn take_listed<const ALL: bool>(
        &mut self,
        class: SizeClass,
        contents: Contents,
        table: &Table,
    ) -> Option<(Address, u64)> {
        let used_of = |bits: &Bits| {
            if contents == Contents::Roots { bits.taken.get() } else { bits.allocated() }
        };
        let list = Some(self.list(class, contents)).filter(|list| !list.is_null())?;
        let span = table.block(*list);
        let mut group = usize::from(span.first_free_group.get());
        // The span is not full, so its lowest clear bit is a slot.
        let bits = loop {
            let bits = span.bit(group * GROUP_SLOTS).0;
            if used_of(bits) != u64::MAX {
                break bits;
            }
            group += 1;
            span.first_free_group.set(group as u8);
        };
        let used = used_of(bits);
        let mask = !used & if ALL { span.slot_mask(group) } else { used + 1 };
        bits.taken.update(|taken| taken | mask);
        if contents != Contents::Roots {
            bits.white.update(|white| white | mask);
            if !span.watched.get() {
                table.note_white_buffers(span);
            }
        }
        span.used.update(|used| used + if ALL { mask.count_ones() as u16 } else { 1 });
        if span.is_full() {
            table.unlink(list, span);
        }
        let first = if ALL { 0 } else { used.trailing_ones() as usize };
        Some((span.slot_address(group * GROUP_SLOTS + first), mask))
    }

    #[inline(never)]
    pub fn alloc<M: Memory>(
        &mut self,
        class: SizeClass,
        contents: Contents,
        space: &mut Space<M>,
    ) -> Option<Address> {
        if self.list(class, contents).is_null() {
            let taken = space.take_explicit(class.span_bytes(), 1, Kind::Malloc)?;
            space.blank(taken, false);
            let span = space.table.block(taken.start);
            span.format_slots(class.slot_bytes);
            span.layout.set(contents as u32);
            space.table.link(self.list(class, contents), span);
        }
        self.alloc_listed(class, contents, &space.table)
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
        if bits.allocated() & mask == 0 || span.slot_address(slot) != address {
            return Err(Error::BadFree);
        }
        bits.taken.update(|taken| taken & !mask);
        bits.white.update(|white| white & !mask);
        span.first_free_group.update(|first| first.min((slot / GROUP_SLOTS) as u8));
        // SAFETY: the slot is free now.
        unsafe { space.erase_slot(address, span.slot_bytes.get()) };
        self.count_freed(span, 1, space);
        Ok(())
    }

    /// Takes note of slots whose bits have been cleared.
    #[inline(always)]
    pub fn count_freed<M: Memory>(&mut self, span: &Span, slots: u16, space: &mut Space<M>) {
        let was_full = span.is_full();
        span.used.update(|used| used - slots);
        if was_full || span.used.get() == 0 && (span.previous.get().0 | span.next.get().0) != 0 {
            self.relist(span.start.get(), was_full, space);
        }
    }

    /// Lists a span that `was_full`, and releases one that is empty.
    #[inline(never)]
    fn relist<M: Memory>(&mut self, start: Address, was_full: bool, space: &mut Space<M>) {
        let table = space.table;
        let span = table.block(start);
        if was_full {
            table.link(self.list_of(span), span);
        }
        if span.used.get() == 0 && (span.previous.get().0 | span.next.get().0) != 0 {
            self.forget(&table, span);
            space.note_blank(span);
            space.release_span(start);
        }
    }

    /// Removes an empty span from its list, so that it can be released.
    pub fn forget(&mut self, table: &Table, span: &Span) {
        table.unlink(self.list_of(span), span);
    }
}
