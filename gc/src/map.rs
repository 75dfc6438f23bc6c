//! A hash map from non-zero words to words, in system memory.
//!
//! It probes linearly and closes the hole that a removal leaves, so it has no tombstones. It is
//! at most half full, and shrinks, so that a walk costs in proportion to what it holds.

use cowrt_collections::{Allocator, NoRoom, Vector};

const MIN_CELLS: usize = 16;

/// 2^64 divided by the golden ratio.
const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;

pub fn hash(key: usize) -> u32 {
    let mixed = (key as u64).wrapping_mul(MULTIPLIER);
    ((mixed ^ (mixed >> 32)).wrapping_mul(MULTIPLIER) >> 32) as u32
}

pub struct Map {
    /// Their number is 0 or a power of two. An empty cell has the key 0.
    cells: Vector<(usize, usize)>,
    len: usize,
}

impl Map {
    pub const fn new() -> Self {
        Self { cells: Vector::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn wrap(&self, index: usize) -> usize {
        index & self.cells.len().wrapping_sub(1)
    }

    fn home(&self, key: usize) -> usize {
        self.wrap(hash(key) as usize)
    }

    /// The first cell for `key` that is empty or has a wanted entry.
    fn search(&self, key: usize, is_wanted: impl Fn((usize, usize)) -> bool) -> usize {
        let mut index = self.home(key);
        while self.cells.get(index).is_some_and(|&cell| cell.0 != 0 && !is_wanted(cell)) {
            index = self.wrap(index + 1);
        }
        index
    }

    /// The cell that holds `key`, or the empty one where it would go.
    fn probe(&self, key: usize) -> usize {
        self.search(key, |cell| cell.0 == key)
    }

    fn put(&mut self, index: usize, entry: (usize, usize)) {
        if let Some(cell) = self.cells.get_mut(index) {
            *cell = entry;
        }
    }

    pub fn get(&self, key: usize) -> Option<usize> {
        self.cells.get(self.probe(key)).filter(|cell| cell.0 != 0).map(|cell| cell.1)
    }

    /// Adds an entry or replaces its value. Replacing cannot fail.
    pub fn insert(
        &mut self,
        key: usize,
        value: usize,
        memory: &mut impl Allocator,
    ) -> Result<(), NoRoom> {
        if self.get(key).is_none() {
            return self.add_pair(key, value, memory);
        }
        self.put(self.probe(key), (key, value));
        Ok(())
    }

    /// Adds an entry unless it is there, whatever other values its key has.
    pub fn add_pair(
        &mut self,
        key: usize,
        value: usize,
        memory: &mut impl Allocator,
    ) -> Result<(), NoRoom> {
        if 2 * self.len >= self.cells.len() {
            self.resize(MIN_CELLS.max(2 * self.cells.len()), memory)?;
        }
        let index = self.search(key, |cell| cell == (key, value));
        self.len += usize::from(self.cells.get(index).is_some_and(|cell| cell.0 == 0));
        self.put(index, (key, value));
        Ok(())
    }

    /// Removes an entry, and says whether it was there.
    pub fn remove(&mut self, key: usize, memory: &mut impl Allocator) -> bool {
        if self.get(key).is_none() {
            return false;
        }
        self.remove_at(self.probe(key));
        if self.len == self.cells.len() / 16 {
            self.shrink(memory);
        }
        true
    }

    /// Replaces each value, or removes its entry.
    pub fn filter_map(
        &mut self,
        change: impl Fn(usize) -> Option<usize>,
        memory: &mut impl Allocator,
    ) {
        // From an empty cell on, a removal moves only entries that have not been seen yet.
        let start = self.search(0, |_| false);
        for step in 0..self.cells.len() {
            let index = self.wrap(start + step);
            while let Some(&(key @ 1.., value)) = self.cells.get(index) {
                let Some(value) = change(value) else {
                    self.remove_at(index);
                    continue;
                };
                self.put(index, (key, value));
                break;
            }
        }
        if self.len <= self.cells.len() / 16 {
            self.shrink(memory);
        }
    }

    fn remove_at(&mut self, mut hole: usize) {
        let mut index = self.wrap(hole + 1);
        while let Some(&entry) = self.cells.get(index).filter(|cell| cell.0 != 0) {
            let distance = |from: usize| self.wrap(index.wrapping_sub(from));
            if distance(self.home(entry.0)) >= distance(hole) {
                self.put(hole, entry);
                hole = index;
            }
            index = self.wrap(index + 1);
        }
        self.put(hole, (0, 0));
        self.len -= 1;
    }

    /// If memory is short the map just stays large.
    fn shrink(&mut self, memory: &mut impl Allocator) {
        if self.cells.len() > MIN_CELLS {
            _ = self.resize(MIN_CELLS.max((4 * self.len).next_power_of_two()), memory);
        }
    }

    fn resize(&mut self, cells: usize, memory: &mut impl Allocator) -> Result<(), NoRoom> {
        let new = Vector::filled(memory, (0, 0), cells)?;
        let mut old = core::mem::replace(&mut self.cells, new);
        for &entry in old.iter().filter(|cell| cell.0 != 0) {
            self.put(self.search(entry.0, |_| false), entry);
        }
        old.release(memory);
        Ok(())
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, usize)> {
        self.cells.iter().copied().filter(|cell| cell.0 != 0)
    }
}
