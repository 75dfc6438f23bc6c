//! Roots: how the embedder reports its own, and the registry of pins and ranges.
#![allow(unsafe_code)]

use cowrt_abi::roots::{RootFrame, RootMap};

use crate::map::Map;
use crate::raw::{self, WORD};
use crate::space::{Bits, Kind, Table};
use crate::{Error, Heap, Marker, Memory};

/// Is told of roots. Any word may be given: null, interior, stale, or outside the heap.
pub trait Tracer {
    /// Keeps the object that `word` points into, if there is one.
    fn word(&mut self, word: usize);

    /// As [`word`](Self::word), for one from a stack or a saved frame, which may be stale.
    #[inline(always)]
    fn stack_word(&mut self, word: usize) {
        self.word(word);
    }

    /// Whether the roots so far, with pins, ranges and `malloc`, lead to the object that `word`
    /// points into. Only [`Heap::collect`] can say no, and only of a collected object.
    fn reaches(&mut self, _word: usize) -> bool {
        true
    }

    /// Calls `user` if this is the marker, and not a check of its work. Code that cannot be
    /// generic reports through that.
    fn as_marker(&mut self, _user: impl FnOnce(&mut Marker)) {}

    /// Takes every aligned word within `start..end` as a root.
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn range(&mut self, start: usize, end: usize) {
        for address in aligned_words(start, end).step_by(WORD) {
            // SAFETY: aligned, and within the caller's range.
            self.word(unsafe { raw::load(address) });
        }
    }

    /// As [`range`](Self::range), for a stack or saved frames. A loop may hold only a pointer to
    /// an object's end, so a word there also keeps the object that ends at that address.
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn stack(&mut self, start: usize, end: usize) {
        for address in aligned_words(start, end).step_by(WORD) {
            // SAFETY: aligned, and within the caller's range.
            let word = unsafe { raw::load(address) };
            self.stack_word(word);
            // Slots end on multiples of 8: anywhere else, the byte before is in the same slot.
            if word != 0 && word.is_multiple_of(8) {
                self.stack_word(word - 1);
            }
        }
    }

    /// Takes the roots of every frame of a root chain.
    ///
    /// # Safety
    ///
    /// `head` is 0, or the address of a chain of valid frames as in [`cowrt_abi::roots`].
    unsafe fn chain(&mut self, head: usize) {
        let mut address = head;
        while address != 0 {
            // SAFETY: the caller promises a frame, its map, and as many roots as the map says.
            unsafe {
                let frame = raw::pointer::<RootFrame>(address).read();
                let count = (*raw::pointer::<RootMap>(frame.map)).root_count as usize;
                for index in 0..count {
                    self.word(raw::load(address + size_of::<RootFrame>() + index * WORD));
                }
                address = frame.next;
            }
        }
    }
}

/// The embedder's roots. The heap adds pins, registered ranges and scanned memory from `malloc`.
///
/// With barriers, an embedder that has many roots can divide them into *units*, such as goroutines.
/// A unit is *dirty* from when it is made or changed until it is reported by
/// [`trace_slice`](Self::trace_slice) or [`trace_changed`](Self::trace_changed). The defaults treat
/// all roots as one unit that is always dirty.
pub trait Roots {
    /// Reports every root, and cleans no unit. [`Heap::verify`] calls it twice, and must be told
    /// the same.
    fn trace(&mut self, tracer: &mut impl Tracer);

    /// Makes every unit dirty, because all marks were dropped. It should take constant time.
    fn restart(&mut self) {}

    /// Marking has ended, and the sweep is about to begin.
    fn marked(&mut self) {}

    /// Reports dirty units of about `bytes` in all. Says whether no dirty unit is left.
    fn trace_slice(&mut self, _tracer: &mut impl Tracer, _bytes: usize) -> bool {
        true
    }

    /// Reports every dirty unit, and every root that is in no unit.
    fn trace_changed(&mut self, tracer: &mut impl Tracer) {
        self.trace(tracer);
    }

    /// Reports adjacent blocks of scanned memory from `malloc`. Claimed ones are left out.
    ///
    /// # Safety
    ///
    /// The range is readable.
    #[inline(always)]
    unsafe fn trace_malloc(&mut self, tracer: &mut impl Tracer, start: usize, end: usize) {
        // SAFETY: the caller's promise.
        unsafe { tracer.range(start, end) }
    }

    /// Ends the marking of [`Heap::collect`], after weak references are cleared. What is reported
    /// here is spared, though it is dead. Says whether anything was.
    #[inline(always)]
    fn spare(&mut self, _tracer: &mut impl Tracer) -> bool {
        false
    }
}

/// The part of `start..end` that aligned words fill.
pub fn aligned_words(start: usize, end: usize) -> core::ops::Range<usize> {
    start.saturating_add(WORD - 1) & !(WORD - 1)..end & !(WORD - 1)
}

pub struct Registry {
    /// From an object's start to its count of pins.
    pins: Map,
    /// From a range's start to its end.
    ranges: Map,
    /// Pairs of an object and an owner that it is [retained](crate::retained) for.
    pub retained: Map,
}

impl Registry {
    pub const fn new() -> Self {
        Self { pins: Map::new(), ranges: Map::new(), retained: Map::new() }
    }

    pub fn is_pinned(&self, object: usize) -> bool {
        self.pins.get(object).is_some()
    }

    /// Reports the pins, the retained objects and the ranges.
    #[inline(always)]
    pub fn trace_registered(&self, tracer: &mut impl Tracer) {
        for objects in [&self.pins, &self.retained] {
            objects.iter().for_each(|(object, _)| tracer.word(object));
        }
        for (start, end) in self.ranges.iter() {
            // SAFETY: the caller of `add_roots` keeps the range readable until it is removed.
            unsafe { tracer.range(start, end) };
        }
    }

    /// Reports the roots that the heap itself knows of. Its spans end at `top`.
    pub fn trace(
        &self,
        table: &Table,
        top: usize,
        roots: &mut impl Roots,
        tracer: &mut impl Tracer,
    ) {
        self.trace_registered(tracer);
        for span in table.malloc_spans(top) {
            // SAFETY: slots of one of the heap's spans.
            span.for_each_stretch(Bits::marked, |start, end| unsafe {
                roots.trace_malloc(tracer, start, end)
            });
        }
    }
}

impl<M: Memory> Heap<M> {
    /// The collected object that `address` is in, or `None` if it is not collected memory at all.
    pub(crate) fn collected_object(&self, address: usize) -> Result<Option<usize>, Error> {
        match self.space.table.find(address) {
            Some(span) if span.kind.get().is_collected() => {
                let dead = self.space.suspects.is_unswept(span) && span.is_white(address);
                span.object_at(address).filter(|_| !dead).map(Some).ok_or(Error::NotAnObject)
            }
            Some(span) if span.kind.get() == Kind::Free => Err(Error::NotAnObject),
            _ => Ok(None),
        }
    }

    /// Makes the object that `address` is in a root, until as many unpins as pins. Does nothing
    /// for null and other addresses that no collection frees. Never collects.
    pub fn pin(&mut self, address: usize) -> Result<(), Error> {
        let Some(object) = self.collected_object(address)? else { return Ok(()) };
        let pins = &mut self.registry.pins;
        let count = pins.get(object).unwrap_or(0).saturating_add(1);
        pins.insert(object, count, &mut self.system, &mut self.space)
    }

    /// Whether the object that starts at `object` has a pin.
    pub fn is_pinned(&self, object: usize) -> bool {
        self.registry.is_pinned(object)
    }

    /// Removes one pin from the object that `address` is in.
    pub fn unpin(&mut self, address: usize) -> Result<(), Error> {
        let Some(object) = self.collected_object(address).or(Err(Error::NotPinned))? else {
            return Ok(());
        };
        let Self { registry: Registry { pins, .. }, system, space, .. } = self;
        match pins.get(object).ok_or(Error::NotPinned)? {
            1 => _ = pins.remove(object, system, space),
            // The count was lost, so the object stays pinned for good.
            usize::MAX => {}
            count => pins.insert(object, count - 1, system, space)?,
        }
        Ok(())
    }

    /// Makes every aligned word of a range a root. An empty range at null is ignored.
    ///
    /// # Safety
    ///
    /// The range stays readable until it is removed.
    pub unsafe fn add_roots(&mut self, start: usize, size: usize) -> Result<(), Error> {
        let end = start.checked_add(size).ok_or(Error::BadRange)?;
        if start == 0 {
            return if size == 0 { Ok(()) } else { Err(Error::BadRange) };
        }
        if self.registry.ranges.get(start).is_some() {
            return Err(Error::RangeExists);
        }
        self.registry.ranges.insert(start, end, &mut self.system, &mut self.space)
    }

    /// Makes `start..end` a root. Of two ranges with one start, the longer stays.
    ///
    /// # Safety
    ///
    /// As [`add_roots`](Self::add_roots).
    pub unsafe fn merge_roots(&mut self, start: usize, end: usize) -> Result<(), Error> {
        if end < start || start == 0 && end != 0 {
            return Err(Error::BadRange);
        }
        if end <= self.registry.ranges.get(start).unwrap_or(start) {
            return Ok(());
        }
        self.registry.ranges.insert(start, end, &mut self.system, &mut self.space)
    }

    /// Removes each range that lies wholly in `start..end`.
    pub fn remove_roots_within(&mut self, start: usize, end: usize) {
        let within = |&(from, to): &(usize, usize)| start <= from && to <= end;
        let Self { registry: Registry { ranges, .. }, system, space, .. } = self;
        while let Some((from, _)) = { ranges.iter().find(within) } {
            ranges.remove(from, system, space);
        }
    }

    /// Removes the range that starts at `start`. Null is ignored.
    pub fn remove_roots(&mut self, start: usize) -> Result<(), Error> {
        if start == 0 || self.registry.ranges.remove(start, &mut self.system, &mut self.space) {
            Ok(())
        } else {
            Err(Error::UnknownRange)
        }
    }
}
