//! The objects of a snapshot: numbered in order of address, and found from any address in them.

use anyhow::{Result, ensure};
use cowrt_abi::alloc::HANDLE_TAG;
use cowrt_abi::observe::shape;

use crate::log::DAMAGED;

/// An object's number.
pub type Object = u32;

/// Up to 64 slots of one size and shape.
#[derive(Clone, Copy)]
pub struct Group {
    pub start: u64,
    pub slot_bytes: u64,
    /// A bit for each slot that holds an object.
    pub used: u64,
    pub shape: u64,
    /// In a Rust guest, the number of their type, or what kind of buffer they are. Otherwise 0.
    pub detail: u32,
    pub first: Object,
}

impl Group {
    fn end(&self) -> u64 {
        self.start + self.slot_bytes * u64::from(u64::BITS - self.used.leading_zeros())
    }

    pub fn has_buffers(&self) -> bool {
        self.shape == shape::MALLOC && self.detail != 0
    }

    pub fn object(&self, slot: u64) -> Option<Object> {
        let rest = self.used.checked_shr(slot.try_into().ok()?)?;
        (rest & 1 != 0).then(|| self.first + self.used.count_ones() - rest.count_ones())
    }

    /// Each object, with its address.
    pub fn objects(&self) -> impl Iterator<Item = (Object, u64)> {
        let slots = (0..u64::BITS.into()).filter(|slot| self.used >> slot & 1 != 0);
        (self.first..).zip(slots.map(|slot| self.start + slot * self.slot_bytes))
    }
}

#[derive(Default)]
pub struct Objects {
    pub groups: Vec<Group>,
    pub count: u32,
    /// For each `1 << shift` bytes from the first group's start, the first group that ends after
    /// their start.
    index: Vec<u32>,
    shift: u32,
}

impl Objects {
    /// Takes the fields of a record of slots.
    pub fn add(&mut self, [start, slot_bytes, used, shape]: [u64; 4]) -> Result<()> {
        const MOST_BYTES: u64 = 1 << 48;
        let is_sound = (self.groups.last().map_or(0, Group::end)..MOST_BYTES).contains(&start)
            && (8..MOST_BYTES).contains(&slot_bytes)
            && used != 0;
        ensure!(is_sound && self.count < u32::MAX / 4, DAMAGED);
        let (shape, detail) = (shape & u64::from(u32::MAX), (shape >> shape::DETAIL_SHIFT) as u32);
        self.groups.push(Group { start, slot_bytes, used, shape, detail, first: self.count });
        self.count += used.count_ones();
        Ok(())
    }

    /// Readies [`find`](Self::find), once all are added.
    pub fn build_index(&mut self) {
        let (Some(first), Some(last)) = (self.groups.first(), self.groups.last()) else { return };
        let mean_bytes = (last.end() - first.start) / self.groups.len() as u64;
        self.shift = mean_bytes.ilog2();
        for (number, group) in (0..).zip(&self.groups) {
            self.index.resize(((group.end() - 1 - first.start) >> self.shift) as usize + 1, number);
        }
    }

    /// The object that `address` is in.
    pub fn find(&self, address: u64) -> Option<Object> {
        let group = self.group_at(address)?;
        group.object((address - group.start) / group.slot_bytes)
    }

    /// The collected object that `word` is a Rust guest's handle of.
    pub fn find_by_handle(&self, word: u64) -> Option<Object> {
        let group = self.group_at(word).filter(|group| group.shape != shape::MALLOC)?;
        self.find(word).filter(|_| (word - group.start) % group.slot_bytes == HANDLE_TAG as u64)
    }

    fn group_at(&self, address: u64) -> Option<&Group> {
        let stretch = (address.checked_sub(self.groups.first()?.start)? >> self.shift) as usize;
        let first = *self.index.get(stretch)? as usize;
        let end = self.index.get(stretch + 1).map_or(self.groups.len(), |&last| last as usize + 1);
        let near = &self.groups[first..end];
        near[..near.partition_point(|group| group.start <= address)].last()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_finds_what_a_plain_search_does() {
        let (mut objects, mut start, mut all) = (Objects::default(), 64, Vec::new());
        for (slot_bytes, used, gap) in
            [(8, !0, 0), (16, 0b1010, 8), (5000, 1, 3000), (24, 1 << 63, 0), (8, 1, 0)]
        {
            objects.add([start, slot_bytes, used, 0]).unwrap();
            let group = objects.groups.last().unwrap();
            all.extend(group.objects().map(|(_, address)| address..address + slot_bytes));
            start = group.end() + gap;
        }
        objects.build_index();
        for address in 0..start + 100 {
            let expected = all.iter().position(|extent| extent.contains(&address));
            assert_eq!(objects.find(address).map(|it| it as usize), expected, "{address}");
        }
        assert!(objects.add([start - 1, 8, 1, 0]).is_err(), "groups may not overlap");
    }
}
