//! Seeded lists of actions against a plain model of reachability.
//!
//! The model keeps a copy of every object. After each collection the heap must hold exactly the
//! objects that the model reaches, with their words unchanged.

use std::collections::{BTreeMap, BTreeSet};
use std::vec;
use std::vec::Vec;

use cowrt_abi::alloc::InlineKind;

use super::rig::*;
use crate::raw::WORD;
use crate::{Attempt, Error, Request};

const ROOTS: usize = 48;

struct Object {
    words: Vec<usize>,
    /// Word `i` is a pointer if bit `i % period` of `pointers` is set.
    period: usize,
    pointers: u64,
    from_malloc: bool,
}

struct Model {
    rig: Rig,
    random: fastrand::Rng,
    objects: BTreeMap<usize, Object>,
    /// The keys of `objects`, to choose from.
    addresses: Vec<usize>,
    pins: Vec<usize>,
    refusals: usize,
}

impl Model {
    fn new(seed: u64, mut rig: Rig) -> Self {
        rig.roots.words = vec![0; ROOTS];
        let random = fastrand::Rng::with_seed(seed);
        Self { rig, random, objects: BTreeMap::new(), addresses: vec![], pins: vec![], refusals: 0 }
    }

    fn any_object(&mut self) -> Option<usize> {
        self.random.choice(&self.addresses).copied()
    }

    /// Null, or an address inside an object.
    fn any_pointer(&mut self) -> usize {
        match self.any_object() {
            Some(address) if self.random.usize(..8) != 0 => {
                address + self.random.usize(..self.objects[&address].words.len() * WORD)
            }
            _ => 0,
        }
    }

    fn length(&mut self) -> usize {
        match self.random.usize(..100) {
            0 => self.random.usize(1..=100_000 / WORD),
            1..10 => self.random.usize(1..=600),
            _ => self.random.usize(1..=12),
        }
    }

    fn add(&mut self, address: usize, object: Object) {
        let size = object.words.len() * WORD;
        assert!(is_filled(address, size, 0));
        assert!(address.is_multiple_of(if size.is_multiple_of(16) { 16 } else { 8 }));
        if let Some((start, before)) = self.objects.range(..address + size).next_back() {
            assert!(start + before.words.len() * WORD <= address, "objects overlap");
        }
        self.objects.insert(address, object);
        self.addresses.push(address);
        for _ in 0..3 {
            self.store_into(address);
        }
    }

    fn allocate(&mut self) {
        let (mut count, align) = (self.length(), 1 << self.random.u32(..15));
        let bytes = |kind, align| Request::Bytes { kind, size: count * WORD, align };
        let (request, period, pointers) = match self.random.usize(..20) {
            0 => (bytes(InlineKind::Scan, align), 1, 1),
            1..7 => (bytes(InlineKind::Scan, 1), 1, 1),
            7..10 => (bytes(InlineKind::NoScan, 1), 1, 0),
            choice => {
                // One layout is common enough to get its own spans.
                let (period, pointers) = match choice {
                    10..15 => (30, 0x2aaa_5555),
                    _ => (self.random.usize(1..=9), self.random.u64(..)),
                };
                count = if choice < 17 { 1 } else { count.div_ceil(period) };
                let request = Request::Array { layout: self.layout(period, pointers), count };
                count *= period;
                (request, period, pointers)
            }
        };
        let mut result = self.rig.attempt(request, Attempt::First);
        if result == Err(Error::NeedsCollection) {
            self.collect();
            result = self.rig.attempt(request, Attempt::Last);
        }
        match result {
            Ok(address) => {
                let words = vec![0; count];
                self.add(address, Object { words, period, pointers, from_malloc: false });
                self.rig.roots.words[self.random.usize(..ROOTS)] = address;
            }
            Err(error) => self.refused(error),
        }
    }

    /// A layout, or one that the heap will refuse if there was no memory for it.
    fn layout(&mut self, period: usize, pointers: u64) -> crate::LayoutId {
        let layout = self.rig.heap.new_layout(period * WORD, &pointers.to_le_bytes());
        layout.unwrap_or(crate::LayoutId(0))
    }

    fn refused(&mut self, error: Error) {
        assert!(matches!(error, Error::OutOfMemory | Error::UnknownLayout), "{error:?}");
        self.refusals += 1;
        self.rig.roots.words[..ROOTS / 2].fill(0);
    }

    fn store_into(&mut self, address: usize) {
        let value = self.any_pointer();
        let object = self.objects.get_mut(&address).unwrap();
        let index = self.random.usize(..object.words.len());
        object.words[index] = value;
        words(address, object.words.len())[index] = value;
    }

    fn malloc(&mut self) {
        let words = vec![0; self.length()];
        match self.rig.malloc(words.len() * WORD) {
            0 => self.refused(Error::OutOfMemory),
            block => self.add(block, Object { words, period: 1, pointers: 1, from_malloc: true }),
        }
    }

    fn step(&mut self) {
        let (action, object) = (self.random.usize(..1000), self.any_object());
        match (action, object) {
            (0..3, _) => self.collect(),
            (3..20, _) => self.malloc(),
            (20..40, _) => {
                let blocks = self.objects.iter().filter(|(_, object)| object.from_malloc);
                if let Some(block) = blocks.map(|(&block, _)| block).next() {
                    self.rig.free(block).unwrap();
                    self.objects.remove(&block);
                    self.addresses.retain(|&it| it != block);
                }
            }
            (40..60, Some(object)) if !self.objects[&object].from_malloc => {
                match self.rig.heap.pin(object + 1) {
                    Ok(()) => self.pins.push(object),
                    Err(error) => self.refused(error),
                }
            }
            (60..80, _) if !self.pins.is_empty() => {
                let object = self.pins.swap_remove(self.random.usize(..self.pins.len()));
                self.rig.heap.unpin(object).unwrap();
            }
            (80..300, Some(object)) => self.store_into(object),
            _ => self.allocate(),
        }
    }

    /// The object whose slot a word is in. A stale word may be in a slot's padding, so this asks
    /// the heap for the slot's size, and for nothing else.
    fn target(&self, word: usize) -> Option<usize> {
        let (&start, _) = self.objects.range(..=word).next_back()?;
        let span = self.rig.heap.space.table.span(start);
        let room = if span.is_large() { span.bytes.get() } else { span.slot_bytes.get() };
        (word < start + room).then_some(start)
    }

    fn collect(&mut self) {
        let blocks = self.objects.iter().filter(|(_, it)| it.from_malloc).map(|(&block, _)| block);
        let mut pending: Vec<_> = blocks.collect();
        let block_count = pending.len();
        pending.extend(self.rig.roots.words.iter().chain(&self.pins));
        let mut reached = BTreeSet::new();
        while let Some(word) = pending.pop() {
            if let Some(address) = self.target(word).filter(|&address| reached.insert(address)) {
                let Object { words, period, pointers, .. } = &self.objects[&address];
                for (index, &word) in words.iter().enumerate() {
                    if word != 0 && pointers >> (index % period) & 1 != 0 {
                        pending.push(word);
                    }
                }
            }
        }
        self.objects.retain(|address, _| reached.contains(address));
        self.addresses.retain(|address| reached.contains(address));
        assert_eq!(self.rig.survivors(), reached.len() - block_count);
        for (&address, object) in &self.objects {
            assert_eq!(self.rig.heap.space.table.span(address).object_at(address), Some(address));
            assert!(words(address, object.words.len()) == object.words, "an object changed");
        }
    }
}

/// Plays several seeds, and returns how many requests were refused for want of memory.
fn play(seeds: core::ops::Range<u64>, steps: usize, cap: usize, set_up: fn(&mut Rig)) -> usize {
    let play_one = |seed| {
        let mut model = Model::new(seed, Rig::new(cap));
        set_up(&mut model.rig);
        (0..steps).for_each(|_| model.step());
        model.collect();
        model.rig.memory().assert_foreign_pages_intact();
        model.refusals
    };
    seeds.map(play_one).sum()
}

#[test]
fn with_room_to_spare() {
    assert_eq!(play(0..4, 5000, 16 * MIB, |_| {}), 0);
}

#[test]
fn with_a_two_entry_mark_stack() {
    assert_eq!(play(10..14, 5000, 16 * MIB, |rig| rig.heap.mark_buffers.stack_limit = 2), 0);
}

#[test]
fn at_the_memory_cap() {
    assert_ne!(play(20..24, 4000, 768 * KIB, |_| {}), 0);
}

#[test]
fn beside_another_allocator() {
    assert_eq!(play(30..34, 5000, 16 * MIB, |rig| rig.memory().shared = true), 0);
}

#[test]
fn under_stress() {
    assert_eq!(play(40..43, 1500, 16 * MIB, |rig| rig.heap.set_stress(20)), 0);
}
