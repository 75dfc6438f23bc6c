//! The calls of a Rust guest's global allocator, whose blocks are [buffers](crate::collect::Owners).

use cowrt_abi::alloc::GRANULE_BYTES;

use super::{Malloc, or_null};
use crate::address::POISON;
use crate::class::{MAX_SMALL_BYTES, aligned_size, is_small};
use crate::space::{Bits, Contents, Span};
use crate::{Address, Memory};

impl<M: Memory> Malloc<'_, M> {
    /// As [`alloc_buffer`](Self::alloc_buffer), if a [run](super::runs) has one.
    #[inline(always)]
    pub fn take_buffer(self, size: usize, align: usize, contents: Contents) -> Option<Address> {
        (align <= GRANULE_BYTES).then(|| self.small.runs.take(size, contents))?
    }

    /// As [`alloc_buffer`](Self::alloc_buffer), if that needs no new span. A heap that has never been used says no.
    #[inline(always)]
    pub fn alloc_buffer_quickly(
        mut self,
        size: usize,
        align: usize,
        contents: Contents,
    ) -> Option<Address> {
        let is_small = size.wrapping_sub(1) < MAX_SMALL_BYTES && align <= GRANULE_BYTES;
        let taken = self.reborrow().take_buffer(size, align, contents);
        taken.or_else(|| is_small.then(|| self.refill_run(size, contents))?)
    }

    /// As [`realloc`](Self::realloc) of a small buffer that has `old_size` bytes in use, to no fewer, if that is quick.
    ///
    /// # Safety
    ///
    /// As that method.
    #[inline(always)]
    pub unsafe fn grow_buffer_quickly(
        mut self,
        old: Address,
        old_size: usize,
        align: usize,
        size: usize,
    ) -> Option<Address> {
        let table = self.space.table;
        let span = Some(table.span(old)).filter(|span| !span.is_large() && !self.space.poisons)?;
        self.small.resized.room = 0;
        if size <= span.slot_bytes.get() {
            return Some(old);
        }
        // A vector doubles, so there is no need to leave room.
        let new = self.reborrow().alloc_buffer_quickly(size, align, span.contents())?;
        if self.space.may_hold_pointers(old, old + old_size) {
            self.space.note_write(new, new + old_size);
        }
        for offset in (0..old_size).step_by(GRANULE_BYTES) {
            // SAFETY: both slots are whole granules, and the new one is the longer.
            unsafe {
                (new + offset)
                    .pointer::<u64>()
                    .write_volatile((old + offset).pointer::<u64>().read())
            };
        }
        self.small.slots.free(span, old, self.space).ok()?;
        Some(new)
    }

    /// A buffer at a multiple of `align`, which is a power of two. It is null if memory is short.
    /// [`free`](Self::free) takes it, and so does [`realloc`](Self::realloc) unless `align` is over 16.
    pub fn alloc_buffer(
        self,
        size: usize,
        align: usize,
        contents: Contents,
        zero: bool,
    ) -> *mut u8 {
        let Ok(rounded) = aligned_size(size, align) else { return or_null(None) };
        if !is_small(rounded, align) {
            return or_null(self.alloc_large(rounded, align, 0, zero, contents));
        }
        let block = self.alloc_small(rounded, align, contents);
        if let Some(block) = block.filter(|_| zero) {
            // SAFETY: the block is that long.
            unsafe { block.fill(size, 0) };
        }
        or_null(block)
    }

    /// Frees the claimed buffers of a span.
    ///
    /// # Safety
    ///
    /// They are not used again.
    pub(crate) unsafe fn free_claimed(self, span: &Span) {
        self.small.resized.room = 0;
        if self.space.poisons {
            // SAFETY: nothing reads those buffers again.
            span.for_each_stretch(Bits::claimed, |start, end| unsafe {
                start.fill(end - start, POISON)
            });
        } else if span.contents() == Contents::Words && !span.is_large() {
            // SAFETY: as above, and the slots are in a `Malloc` span.
            span.for_each_stretch(Bits::claimed, |start: Address, end| unsafe {
                self.space.erase_slot(start, end - start)
            });
        }
        let mut count = 0;
        for bits in span.groups() {
            count += bits.claimed().count_ones() as u16;
            bits.white.set(bits.unmarked());
        }
        self.space.table.set_filter(span, span.watched.get().into());
        match count {
            0 => {}
            _ if span.is_large() => self.space.release_span(span.start.get()),
            _ => {
                span.first_free_group.set(0);
                self.small.slots.count_freed(span, count, self.space);
            }
        }
    }
}
