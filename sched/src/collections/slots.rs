//! A dense array whose items have ids that stay safe to use after removal.
//!
//! An id names a slot and a generation. The slot holds the item's position, and the item its
//! slot, so adding, finding, swapping and removing take constant time, and a walk costs only what
//! is there now. A slot's generation is odd while it is in use.

use super::Vector;
use crate::{Memory, NoRoom};

/// Names a goroutine or a timer. Any number is accepted; no id is zero, and none is given twice.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Id(pub u64);

impl Id {
    fn new(slot: u32, generation: u32) -> Self {
        Self(u64::from(generation) << 32 | u64::from(slot))
    }

    /// A small number, from 1, that nothing else alive has.
    pub fn number(self) -> u32 {
        (self.0 as u32).wrapping_add(1)
    }
}

#[derive(Clone, Copy)]
struct Slot {
    generation: u32,
    /// The item's position if the slot is in use, and otherwise the next value of `free`.
    link: u32,
}

pub struct Slots<T> {
    items: Vector<(T, u32)>,
    slots: Vector<Slot>,
    /// One more than the first free slot, or 0.
    free: u32,
}

impl<T: Copy> Slots<T> {
    pub const fn new() -> Self {
        Self { items: Vector::new(), slots: Vector::new(), free: 0 }
    }

    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn get(&self, position: usize) -> Option<&T> {
        self.items.get(position).map(|(item, _)| item)
    }

    pub fn get_mut(&mut self, position: usize) -> Option<&mut T> {
        self.items.get_mut(position).map(|(item, _)| item)
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.items.iter().map(|(item, _)| item)
    }

    /// Ensures that the next push finds memory.
    pub fn make_room(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        if self.free == 0 {
            self.slots.make_room(memory)?;
        }
        self.items.make_room(memory)
    }

    /// Adds `item` in the last position.
    #[inline(always)]
    pub fn push(&mut self, memory: &mut impl Memory, item: T) -> Result<Id, NoRoom> {
        if self.free == 0 {
            let count = u32::try_from(self.slots.len() + 1).map_err(|_| NoRoom)?;
            self.slots.push(memory, Slot { generation: 0, link: 0 })?;
            self.free = count;
        }
        let (index, position) = (self.free - 1, self.items.len() as u32);
        self.items.push(memory, (item, index))?;
        let slot = &mut self.slots[index as usize];
        self.free = slot.link;
        *slot = Slot { generation: slot.generation + 1, link: position };
        Ok(Id::new(index, slot.generation))
    }

    /// The item whose id has this [number](Id::number).
    pub fn by_number(&self, number: u32) -> Option<&T> {
        let slot = self.slots.get(number.wrapping_sub(1) as usize)?;
        self.get(slot.link as usize).filter(|_| slot.generation % 2 == 1)
    }

    /// Every item, in the order of their numbers, which no swap changes.
    pub fn by_numbers(&self) -> impl Iterator<Item = &T> {
        (1..=self.slots.len() as u32).filter_map(|number| self.by_number(number))
    }

    pub fn position(&self, id: Id) -> Option<usize> {
        let slot = self.slots.get(id.0 as u32 as usize)?;
        let in_use = slot.generation % 2 == 1;
        (in_use && u64::from(slot.generation) == id.0 >> 32).then_some(slot.link as usize)
    }

    pub fn swap(&mut self, a: usize, b: usize) {
        self.items.swap(a, b);
        self.slots[self.items[a].1 as usize].link = a as u32;
        self.slots[self.items[b].1 as usize].link = b as u32;
    }

    /// Removes the item at `position`, and moves the last one there.
    pub fn swap_remove(&mut self, position: usize) -> Option<T> {
        let last = self.len().checked_sub(1)?;
        if position != last {
            self.swap(position, last);
        }
        let (item, index) = self.items.pop()?;
        let slot = &mut self.slots[index as usize];
        slot.generation = slot.generation.wrapping_add(1);
        // A slot that has used up its generations is retired.
        if slot.generation != 0 {
            slot.link = core::mem::replace(&mut self.free, index + 1);
        }
        Some(item)
    }
}
