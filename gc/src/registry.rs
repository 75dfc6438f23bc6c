//! The registry of roots that outlast a call: pins, retained objects and ranges. Nothing here
//! collects.
#![allow(unsafe_code)]

use crate::map::Map;
use crate::space::Space;
use crate::{Address, Error, Memory, Object, Word};

/// What has been registered.
pub struct Registered {
    /// From an object's start to its count of pins.
    pins: Map,
    /// Pairs of an object and an owner that it is retained for.
    retained: Map,
    /// From a range's start to its end.
    ranges: Map,
}

impl Registered {
    pub const fn new() -> Self {
        Self { pins: Map::new(), retained: Map::new(), ranges: Map::new() }
    }

    pub fn is_pinned(&self, object: Object) -> bool {
        self.pins.get(object.start().0).is_some()
    }

    /// Visits each object that is pinned or retained.
    #[inline(always)]
    pub fn for_each_object(&self, mut visit: impl FnMut(Word)) {
        for objects in [&self.pins, &self.retained] {
            objects.iter().for_each(|(object, _)| visit(Word(object)));
        }
    }

    /// The start and the end of each range. They are readable while they are registered.
    pub fn ranges(&self) -> impl Iterator<Item = (Address, Address)> {
        self.ranges.iter().map(|(start, end)| (Address(start), Address(end)))
    }
}

/// The root registry of a heap.
pub struct Registry<'a, M> {
    pub(crate) roots: &'a mut Registered,
    pub(crate) space: &'a mut Space<M>,
}

impl<M: Memory> Registry<'_, M> {
    /// Makes the object that a word points into a root, until it has as many unpins as pins. It
    /// does nothing for null, and for other addresses that no collection frees.
    pub fn pin(self, word: Word) -> Result<(), Error> {
        let Some(Object(Address(key))) = self.space.collected_object(word)? else { return Ok(()) };
        let count = self.roots.pins.get(key).unwrap_or(0).saturating_add(1);
        Ok(self.roots.pins.insert(key, count, self.space)?)
    }

    /// Removes one pin from the object that a word points into.
    pub fn unpin(self, word: Word) -> Result<(), Error> {
        let object = self.space.collected_object(word).or(Err(Error::NotPinned))?;
        let Some(Object(Address(key))) = object else { return Ok(()) };
        let pins = &mut self.roots.pins;
        match pins.get(key).ok_or(Error::NotPinned)? {
            1 => _ = pins.remove(key, self.space),
            // The count has saturated, so the object stays pinned for good.
            usize::MAX => {}
            count => pins.insert(key, count - 1, self.space)?,
        }
        Ok(())
    }

    /// Whether a pinned object starts at this address.
    pub fn is_pinned(self, start: Address) -> bool {
        self.roots.is_pinned(Object(start))
    }

    /// Keeps the object that a word points into for an owner, such as a goroutine, that may have
    /// torn the only pointer to it. A word that points into no object is ignored.
    pub fn retain(self, word: Word, owner: usize) -> Result<(), Error> {
        let Ok(Some(object)) = self.space.collected_object(word) else { return Ok(()) };
        Ok(self.roots.retained.add_pair(object.start().0, owner, self.space)?)
    }

    /// Whether any object is retained.
    pub fn retains(self) -> bool {
        self.roots.retained.len() != 0
    }

    /// Gives each retained object the owner that `next` returns for its own, or releases it.
    pub fn review_retained(self, next: impl Fn(usize) -> Option<usize>) {
        self.roots.retained.filter_map(next, self.space);
    }

    /// Makes every aligned word of a range a root. An empty range at null is ignored.
    ///
    /// # Safety
    ///
    /// The range stays readable until it is removed.
    pub unsafe fn add_range(self, Address(start): Address, size: usize) -> Result<(), Error> {
        let end = start.checked_add(size).ok_or(Error::BadRange)?;
        if start == 0 {
            return if size == 0 { Ok(()) } else { Err(Error::BadRange) };
        }
        if self.roots.ranges.get(start).is_some() {
            return Err(Error::RangeExists);
        }
        Ok(self.roots.ranges.insert(start, end, self.space)?)
    }

    /// Makes `start..end` a root. Of two ranges with one start, the longer stays.
    ///
    /// # Safety
    ///
    /// The range stays readable until it is removed.
    pub unsafe fn merge_range(self, start: Address, end: Address) -> Result<(), Error> {
        if end < start || start.is_null() && !end.is_null() {
            return Err(Error::BadRange);
        }
        if end.0 <= self.roots.ranges.get(start.0).unwrap_or(start.0) {
            return Ok(());
        }
        Ok(self.roots.ranges.insert(start.0, end.0, self.space)?)
    }

    /// Removes the range that starts at `start`. Null is ignored.
    pub fn remove_range(self, start: Address) -> Result<(), Error> {
        let is_removed = start.is_null() || self.roots.ranges.remove(start.0, self.space);
        if is_removed { Ok(()) } else { Err(Error::UnknownRange) }
    }

    /// Removes each range that lies wholly in `start..end`.
    pub fn remove_ranges_within(self, start: Address, end: Address) {
        let within = |&(from, to): &(Address, Address)| start <= from && to <= end;
        while let Some((from, _)) = { self.roots.ranges().find(within) } {
            self.roots.ranges.remove(from.0, self.space);
        }
    }
}
