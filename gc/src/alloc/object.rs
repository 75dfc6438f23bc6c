//! What can be done to one collected object: find its start, free it, and change its size.

use cowrt_abi::alloc::{GRANULE_BYTES, InlineKind};

use super::{Allocator, Attempt, LayoutId, Request};
use crate::address::{POISON, WORD};
use crate::space::{BLOCK_BYTES, Kind};
use crate::{Address, Error, Memory, Object, Word};

/// An object up to this size grows by at least half, since a move costs more than its copy.
const MOST_ROOMY_BYTES: usize = 1 << 10;

/// The answer of [`Allocator::resize`].
#[derive(Clone, Copy, Debug)]
pub enum Resize {
    /// The object has the new size where it is.
    InPlace,
    /// The caller keeps the object alive while it allocates `request`, and then copies.
    Move {
        /// An object of the same kind or layout, perhaps with room to grow.
        request: Request,
        /// The bytes to copy. With no safepoint after the allocation, they need no barrier.
        copy_bytes: usize,
    },
}

impl<M: Memory> Allocator<M> {
    /// The collected object that a word points into, and its usable size.
    pub fn object_extent(&mut self, word: Word) -> Option<(Object, usize)> {
        self.lift_tripwire();
        let object = self.space.collected_object(word).ok()??;
        let table = self.space.table;
        let span = table.span(object);
        let idle = self.pool_of(span).is_some_and(|(pool, run)| pool.is_idle(run, span, object));
        let tag_bytes = if span.kind.get() == Kind::Tagged { WORD } else { 0 };
        (!idle).then_some((object, span.slot_bytes.get() - tag_bytes))
    }

    /// As [`object_extent`](Self::object_extent), for an address that must be an object's start.
    pub(crate) fn object_starting_at(&mut self, start: Address) -> Result<(Object, usize), Error> {
        let extent = self.object_extent(start.into());
        extent.filter(|(object, _)| object.start() == start).ok_or(Error::NotCollected)
    }

    /// Makes garbage of the slot that the next object like this small one would get, which is usually the one after it.
    /// No count of allocations includes that.
    pub fn leave_gap_after(&mut self, word: Word) {
        let Some((object, bytes)) = self.object_extent(word) else { return };
        let table = self.space.table;
        let span = table.span(object);
        // Zeros are no valid value of a Rust type.
        if span.is_large() || self.space.has_handles() && span.layout.get() != 0 {
            return;
        }
        let request = self.request_like(object, bytes, bytes).map(|request| match request {
            Request::Array { layout, .. } => Request::Array { layout, count: 1 },
            request => request,
        });
        if let Ok(gap) = request.and_then(|request| self.alloc(request, Attempt::Last)) {
            self.take_sample();
            self.pacer.claimed_bytes -=
                table.span(Address::from(gap.as_ptr())).slot_bytes.get() as i64;
            self.pacer.claimed_slots -= 1;
        }
    }

    /// Frees an object of `bytes` now, unless a weak reference or a finalizer has named an object of
    /// its span.
    ///
    /// # Safety
    ///
    /// Both arguments are from [`object_extent`](Self::object_extent). The object is not used again.
    pub(crate) unsafe fn free(&mut self, object: Object, bytes: usize) {
        let table = self.space.table;
        let span = table.span(object);
        if span.watched.get() {
            return;
        }
        if self.space.poisons {
            // SAFETY: these are the object's bytes, which nothing reads again.
            unsafe { object.start().fill(bytes, POISON) };
        }
        self.space.numbers.forget(object.start(), object.start() + bytes);
        let slot = span.slot_of(object);
        let was_white = span.is_white(object);
        span.free_slots(slot, span.bit(slot).1);
        if self.space.sweep_list.is_unswept(span) {
            return;
        }
        let slot_bytes = span.slot_bytes.get();
        match self.pool_of(span) {
            Some((pool, _)) => pool.list(span),
            None => {
                // The mark stack may hold a part of a marked object, so the sweep frees that span.
                let is_unlisted = span.sweep_link.get() == 0
                    || was_white && self.space.sweep_list.remove_recent(&table, span);
                if !is_unlisted {
                    return;
                }
                self.space.release_span(object.start());
            }
        }
        self.pacer.discount(slot_bytes);
    }

    /// The first half of `realloc` for a collected object. Bytes that it gains are zero. Room
    /// grows geometrically, so growing by small steps takes linear time.
    ///
    /// # Safety
    ///
    /// No byte of the object past `size` is used again.
    pub unsafe fn resize(&mut self, start: Address, size: usize) -> Result<Resize, Error> {
        let (object, bytes) = self.object_starting_at(start)?;
        // SAFETY: the object has `bytes`, and those past `size` are not used again.
        if unsafe { self.fit(object, bytes, size) } {
            return Ok(Resize::InPlace);
        }
        let (span, copy_bytes) = (self.space.table.span(object), size.min(bytes));
        let ample = match bytes {
            ..=MOST_ROOMY_BYTES => (bytes + bytes / 2).next_multiple_of(16),
            _ if span.is_large() => bytes + bytes / 8,
            // The size classes are that far apart.
            _ => size,
        };
        let size = if size > bytes { size.max(ample) } else { size };
        Ok(Resize::Move { request: self.request_like(object, bytes, size)?, copy_bytes })
    }

    /// The request for `size` bytes with the kind or layout of an object, whose usable size is `bytes`.
    fn request_like(
        &mut self,
        object: Object,
        bytes: usize,
        size: usize,
    ) -> Result<Request, Error> {
        let span = self.space.table.span(object);
        let id = match span.kind.get() {
            // SAFETY: the tag follows the usable bytes.
            Kind::Tagged => unsafe { (object.start() + bytes).load() }.0 as u32,
            Kind::Precise => span.layout.get(),
            kind => {
                let kind = if kind == Kind::Scan { InlineKind::Scan } else { InlineKind::NoScan };
                return Ok(Request::Bytes { kind, size, align: 1 });
            }
        };
        let count =
            size.div_ceil(self.layouts.get_mut(id).ok_or(Error::UnknownLayout)?.size.max(1));
        Ok(Request::Array { layout: LayoutId(id), count })
    }

    /// Gives an object of `bytes` a new size where it is, unless that is more than its room or
    /// under about half of it. Says whether it did.
    ///
    /// # Safety
    ///
    /// As [`resize`](Self::resize).
    unsafe fn fit(&mut self, object: Object, bytes: usize, size: usize) -> bool {
        let span = self.space.table.span(object);
        let mut end = bytes;
        if span.is_large() {
            let room = span.bytes.get();
            if !((room / 2).saturating_sub(BLOCK_BYTES)..=room).contains(&size) {
                return false;
            }
            end = size.max(1).next_multiple_of(GRANULE_BYTES);
            span.slot_bytes.set(end);
            self.pacer.claimed_bytes += end.saturating_sub(bytes) as i64;
            self.pacer.discount(bytes.saturating_sub(end));
        } else if !(bytes / 2..=bytes).contains(&size)
            || (size.is_multiple_of(16) && !span.slot_bytes.get().is_multiple_of(16))
        {
            return false;
        }
        let kept = size.min(bytes);
        self.space.numbers.forget(object.start() + end, object.start() + bytes);
        // SAFETY: the bytes are within the object's room, and past those that it keeps.
        unsafe { (object.start() + kept).fill(end - kept, 0) };
        true
    }
}
