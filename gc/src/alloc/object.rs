//! What can be done to one collected object: find its start, free it, and change its size.

use cowrt_abi::alloc::{GRANULE_BYTES, InlineKind};

use super::{LayoutId, Request};
use crate::raw::{self, WORD};
use crate::space::{BLOCK_BYTES, Kind};
use crate::{Error, Heap, Memory};

/// The answer of [`Heap::resize`].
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

impl<M: Memory> Heap<M> {
    /// The start and the usable size of the collected object that `address` is in.
    pub fn object_extent(&mut self, address: usize) -> Option<(usize, usize)> {
        self.lift_tripwire();
        let object = self.collected_object(address).ok()??;
        let table = self.space.table;
        let span = table.span(object);
        let idle = self.pool_of(span).is_some_and(|(pool, run)| pool.is_idle(run, span, object));
        let tag_bytes = if span.kind.get() == Kind::Tagged { WORD } else { 0 };
        (!idle).then_some((object, span.slot_bytes.get() - tag_bytes))
    }

    fn usable_bytes(&mut self, object: usize) -> Result<usize, Error> {
        let extent = self.object_extent(object).filter(|&(start, _)| start == object);
        extent.map(|(_, bytes)| bytes).ok_or(Error::NotCollected)
    }

    /// Frees a collected object now. Null is ignored. An object that is pinned, or shares its span
    /// with one that a weak reference or a finalizer has named, is left to the collector.
    ///
    /// # Safety
    ///
    /// The object is not used again.
    pub unsafe fn free_object(&mut self, object: usize) -> Result<(), Error> {
        if object == 0 {
            return Ok(());
        }
        let bytes = self.usable_bytes(object)?;
        let table = self.space.table;
        let span = table.span(object);
        if span.watched.get() || self.registry.is_pinned(object) {
            return Ok(());
        }
        if self.pacer.stressed() {
            // SAFETY: the caller's promise.
            unsafe { raw::fill(object, bytes, raw::POISON) };
        }
        let slot = span.slot_of(object);
        span.free_slots(slot, span.bit(slot).1);
        if self.space.suspects.is_unswept(span) {
            return Ok(());
        }
        let slot_bytes = span.slot_bytes.get();
        match self.pool_of(span) {
            Some((pool, _)) => pool.list(span),
            // The mark stack may hold a part of it, so the sweep frees the span.
            None if span.suspect.get() != 0 => return Ok(()),
            None => self.space.release_collected(object),
        }
        self.pacer.discount(slot_bytes);
        Ok(())
    }

    /// The first half of `realloc` for a collected object. Bytes that it gains are zero. Room
    /// grows geometrically, so growing by small steps takes linear time.
    ///
    /// # Safety
    ///
    /// No byte of the object past `size` is used again.
    pub unsafe fn resize(&mut self, object: usize, size: usize) -> Result<Resize, Error> {
        let bytes = self.usable_bytes(object)?;
        // SAFETY: the caller's promise.
        if unsafe { self.fit(object, bytes, size) } {
            return Ok(Resize::InPlace);
        }
        let (span, copy_bytes) = (self.space.table.span(object), size.min(bytes));
        let size = if span.is_large() && size > bytes { size.max(bytes + bytes / 8) } else { size };
        let id = match span.kind.get() {
            // SAFETY: the tag follows the usable bytes.
            Kind::Tagged => (unsafe { raw::load(object + bytes) }) as u32,
            Kind::Precise => span.layout.get(),
            kind => {
                let kind = if kind == Kind::Scan { InlineKind::Scan } else { InlineKind::NoScan };
                let request = Request::Bytes { kind, size, align: 1 };
                return Ok(Resize::Move { request, copy_bytes });
            }
        };
        let count =
            size.div_ceil(self.layouts.get_mut(id).ok_or(Error::UnknownLayout)?.size.max(1));
        let request = Request::Array { layout: LayoutId(id), count };
        Ok(Resize::Move { request, copy_bytes })
    }

    /// Gives an object of `bytes` a new size where it is, unless that is more than its room or
    /// under about half of it. Says whether it did.
    ///
    /// # Safety
    ///
    /// As [`resize`](Self::resize).
    unsafe fn fit(&mut self, object: usize, bytes: usize, size: usize) -> bool {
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
        // SAFETY: within the object's room, and the caller's promise.
        unsafe { raw::fill(object + kept, end - kept, 0) };
        true
    }
}
