//! Allocation: a run is one stretch of free slots, taken from its pool's first span.

use core::ptr::NonNull;

use cowrt_abi::alloc::Run;

use crate::alloc::{bump, pool_index, span_kind};
use crate::class::{SizeClass, aligned_size, is_small};
use crate::pacer::MIN_HEADROOM_BYTES;
use crate::space::{GROUP_SLOTS, Kind, Taken, pop_stretch};
use crate::{Attempt, Error, Heap, Memory, Request, raw};

impl<M: Memory> Heap<M> {
    /// As [`alloc`](Self::alloc).
    pub(crate) fn alloc_lean(
        &mut self,
        request: Request,
        attempt: Attempt,
    ) -> Result<NonNull<u8>, Error> {
        let Request::Bytes { kind, size, align } = request else {
            return Err(Error::UnknownLayout);
        };
        let (kind, size) = (span_kind(kind), aligned_size(size, align)?);
        let may_collect = attempt == Attempt::First && !self.pacer.is_disabled();
        if may_collect && (self.pacer.stress_due() || self.is_due_before(size)) {
            return Err(Error::NeedsCollection);
        }
        let object = match is_small(size, align) {
            true => self.take_slot(kind, SizeClass::of(size)),
            false => self.take_large(kind, size, align),
        };
        object.ok_or(if may_collect { Error::NeedsCollection } else { Error::OutOfMemory })
    }

    /// The heap grows by as much as the last collection had to visit.
    fn is_due_before(&self, bytes: usize) -> bool {
        let visited = self.stats.live_bytes.saturating_add(self.stats.root_bytes);
        let claimed = (self.pacer.claimed_bytes as usize).saturating_add(bytes);
        self.space.starved || claimed > visited.max(MIN_HEADROOM_BYTES)
    }

    fn take_span(&mut self, kind: Kind, bytes: usize, align: usize) -> Option<Taken> {
        self.space.seek_reserve();
        self.space.take(bytes, align, kind, Some(0))
    }

    fn take_large(&mut self, kind: Kind, size: usize, align: usize) -> Option<NonNull<u8>> {
        let Taken { start, dirty_bytes } = self.take_span(kind, size, align)?;
        self.space.table.block(start).format_large(size);
        self.pacer.claimed_bytes += size as i64;
        // SAFETY: the span was just taken.
        unsafe { raw::fill(start, dirty_bytes.min(size), 0) };
        NonNull::new(raw::pointer(start))
    }

    fn take_slot(&mut self, kind: Kind, class: SizeClass) -> Option<NonNull<u8>> {
        let index = pool_index(kind, class);
        loop {
            if let Some(object) = bump(&mut self.runs[index], class.slot_bytes) {
                return Some(object);
            }
            if self.pools[index].first_span == 0 {
                let start = self.take_span(kind, class.span_bytes(), 1)?.start;
                self.space.table.block(start).format_slots(class.slot_bytes);
                self.pools[index].first_span = start;
            }
            let span = self.space.table.block(self.pools[index].first_span);
            let group = usize::from(span.first_free_group.get());
            let Some(bits) = span.groups().get(group) else {
                self.pools[index].first_span = span.next.get();
                continue;
            };
            let mut free = !bits.taken.get() & span.slot_mask(group);
            if free == 0 {
                span.first_free_group.update(|group| group + 1);
                continue;
            }
            if self.pacer.stressed() {
                free &= free.wrapping_neg();
            }
            let mut left = free;
            let (first, count) = pop_stretch(&mut left);
            bits.taken.update(|taken| taken | free ^ left);
            let start = span.slot_address(group * GROUP_SLOTS + first);
            let bytes = count * class.slot_bytes;
            self.runs[index] = Run { cursor: start, limit: start + bytes };
            self.pacer.claimed_bytes += bytes as i64;
            // SAFETY: the slots were free.
            unsafe { raw::fill(start, bytes, 0) };
        }
    }

    /// The bytes that are in runs, and so claimed but not handed out.
    pub(crate) fn bytes_in_runs(&self) -> usize {
        self.runs.iter().map(|run| run.limit - run.cursor).sum()
    }
}
