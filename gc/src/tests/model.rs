//! Seeded lists of actions against a plain model of reachability.
//!
//! The model keeps a copy of every object. After each collection the heap must hold exactly the
//! objects that the model reaches, with their words unchanged. After any other pause it must hold at
//! least those.

use std::collections::{BTreeMap, BTreeSet};
use std::vec;
use std::vec::Vec;

use cowrt_abi::alloc::InlineKind;

use super::rig::*;
use crate::address::{POISON, WORD};
use crate::{Address, Attempt, Error, Pressure, Request, Resize, WeakId, Word, Work};

const ROOTS: usize = 48;

/// Miri plays one short game of each kind.
const SCALE: usize = if cfg!(miri) { 80 } else { 1 };

struct Object {
    words: Vec<usize>,
    /// Word `i` is a pointer if bit `i % period` of `pointers` is set.
    period: usize,
    pointers: u64,
    from_malloc: bool,
    /// Whether anything but a root has ever pointed at it.
    shared: bool,
}

struct Model {
    rig: Rig,
    random: fastrand::Rng,
    objects: BTreeMap<usize, Object>,
    /// The keys of `objects`, to choose from.
    addresses: Vec<usize>,
    pins: Vec<usize>,
    /// With their keys and values.
    ephemerons: Vec<(WeakId, usize, usize)>,
    /// Those whose keys the model has lost.
    doomed: Vec<WeakId>,
    refusals: usize,
}

impl Model {
    fn new(seed: u64, mut rig: Rig) -> Self {
        rig.roots.words = vec![0; ROOTS];
        rig.roots.units = vec![(0, false); ROOTS];
        let random = fastrand::Rng::with_seed(seed);
        let (objects, addresses, pins, ephemerons, doomed) = Default::default();
        Self { rig, random, objects, addresses, pins, ephemerons, doomed, refusals: 0 }
    }

    fn any_object(&mut self) -> Option<usize> {
        self.random.choice(&self.addresses).copied()
    }

    /// Null, or an address inside an object.
    fn any_pointer(&mut self) -> usize {
        let Some(address) = self.any_object() else { return 0 };
        let object = self.objects.get_mut(&address).unwrap();
        // A word left pointing at a freed block would come to name an object without a barrier.
        if self.random.usize(..8) == 0
            || (object.from_malloc && self.rig.heap.allocator.pacer.barriers)
        {
            return 0;
        }
        object.shared = true;
        address + self.random.usize(..object.words.len() * WORD)
    }

    fn set_any_root(&mut self, word: usize) {
        let index = self.random.usize(..ROOTS);
        match self.random.bool() {
            true => self.rig.roots.words[index] = word,
            false => self.rig.roots.units[index] = (word, true),
        }
    }

    fn length(&mut self) -> usize {
        match self.random.usize(..100) {
            0 => self.random.usize(1..=100_000 / WORD / SCALE),
            1..10 => self.random.usize(1..=600),
            _ => self.random.usize(1..=12),
        }
    }

    fn add(&mut self, address: usize, object: Object) {
        let size = object.words.len() * WORD;
        if object.from_malloc {
            bytes(address, size)
                .iter_mut()
                .filter(|byte| **byte == POISON)
                .for_each(|byte| *byte = 0);
        }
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
            let work = self.work();
            result = self.rig.attempt(request, Attempt::Last);
            if result == Err(Error::OutOfMemory) && work != Work::Full {
                self.collect();
                result = self.rig.attempt(request, Attempt::Last);
            }
        }
        match result {
            Ok(address) => {
                let words = vec![0; count];
                self.add(
                    address,
                    Object { words, period, pointers, from_malloc: false, shared: false },
                );
                self.set_any_root(address);
            }
            Err(error) => self.refused(error),
        }
    }

    /// A layout, or one that the heap will refuse if there was no memory for it.
    fn layout(&mut self, period: usize, pointers: u64) -> crate::LayoutId {
        let layout = self.rig.heap.allocator.new_layout(period * WORD, &pointers.to_le_bytes());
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
        self.rig.write(address, index, value);
    }

    fn copy_into(&mut self, address: usize) {
        let values: Vec<_> = (0..self.random.usize(1..20)).map(|_| self.any_pointer()).collect();
        let object = self.objects.get_mut(&address).unwrap();
        let first = self.random.usize(..object.words.len());
        let count = values.len().min(object.words.len() - first);
        object.words[first..first + count].copy_from_slice(&values[..count]);
        words(address + first * WORD, count).copy_from_slice(&values[..count]);
        // SAFETY: the range is within the object.
        unsafe { self.rig.heap.write_range(Address(address + first * WORD), count * WORD) };
    }

    /// Only a change in place is of interest: a move is an allocation and a copy.
    fn resize(&mut self, address: usize) {
        let words = &mut self.objects.get_mut(&address).unwrap().words;
        let count = self.random.usize(words.len().div_ceil(2)..=words.len() + words.len() / 8 + 1);
        // SAFETY: the model forgets the words that are cut off.
        let plan = unsafe { self.rig.heap.allocator.resize(Address(address), count * WORD) };
        if let Resize::InPlace = plan.unwrap() {
            words.resize(count, 0);
        }
    }

    fn free_object(&mut self, address: usize) {
        let units = self.rig.roots.units.iter_mut().map(|(word, _)| word);
        for word in self.rig.roots.words.iter_mut().chain(units).filter(|it| **it == address) {
            *word = 0;
        }
        self.objects.remove(&address);
        self.addresses.retain(|&it| it != address);
        // SAFETY: nothing points at it.
        unsafe { self.rig.heap.free_object(Address(address)) }.unwrap();
    }

    fn add_ephemeron(&mut self, key: usize) {
        self.objects.get_mut(&key).unwrap().shared = true;
        let value = self.any_pointer();
        match self.rig.heap.weak().add(Word::NULL, Word(key), Word(value)) {
            Ok(id) => self.ephemerons.push((id, key, value)),
            Err(error) => self.refused(error),
        }
    }

    fn malloc(&mut self) {
        let words = vec![0; self.length()];
        match self.rig.malloc(words.len() * WORD) {
            0 => self.refused(Error::OutOfMemory),
            block => self.add(
                block,
                Object { words, period: 1, pointers: 1, from_malloc: true, shared: true },
            ),
        }
    }

    fn step(&mut self) {
        let (action, object) = (self.random.usize(..1000), self.any_object());
        match (action, object) {
            (0..2, _) => self.collect(),
            (2..20, _) => self.malloc(),
            (20..40, _) => {
                let blocks = self.objects.iter().filter(|(_, object)| object.from_malloc);
                if let Some(block) = blocks.map(|(&block, _)| block).next() {
                    self.rig.free(block).unwrap();
                    self.objects.remove(&block);
                    self.addresses.retain(|&it| it != block);
                }
            }
            (40..60, Some(object)) if !self.objects[&object].from_malloc => {
                match self.rig.heap.registry().pin(Word(object + 1)) {
                    Ok(()) => self.pins.push(object),
                    Err(error) => self.refused(error),
                }
            }
            (60..80, _) if !self.pins.is_empty() => {
                let object = self.pins.swap_remove(self.random.usize(..self.pins.len()));
                self.rig.heap.registry().unpin(Word(object)).unwrap();
            }
            (80..300, Some(object)) => self.store_into(object),
            (300..330, Some(object)) => self.copy_into(object),
            (330..360, Some(object))
                if !self.objects[&object].shared && !self.pins.contains(&object) =>
            {
                self.free_object(object);
            }
            (360..365, Some(key)) if !self.objects[&key].from_malloc => self.add_ephemeron(key),
            (365..400, _) => {
                let word = self.any_pointer();
                self.set_any_root(word);
            }
            (400..410, _) if self.rig.heap.allocator.pacer.barriers => _ = self.work(),
            (410..412, _) => self.rig.heap.notify_pressure(Pressure::Moderate),
            (412..440, _) if self.rig.heap.allocator.pacer.barriers => {
                self.forget_unreachable();
                self.rig.idle_work(self.random.u64(1..20_000));
                self.assert_intact();
            }
            (440..470, Some(object)) if !self.objects[&object].from_malloc => self.resize(object),
            _ => self.allocate(),
        }
    }

    /// The object whose slot a word is in. A stale word may be in a slot's padding, so this asks
    /// the heap for the slot's size, and for nothing else.
    fn target(&self, word: usize) -> Option<usize> {
        let (&start, _) = self.objects.range(..=word).next_back()?;
        let span = self.rig.heap.allocator.space.table.span(Word(start));
        let room = if span.is_large() { span.bytes.get() } else { span.slot_bytes.get() };
        (word < start + room).then_some(start)
    }

    /// Returns how many collected objects are left.
    fn forget_unreachable(&mut self) -> usize {
        let blocks = self.objects.iter().filter(|(_, it)| it.from_malloc).map(|(&block, _)| block);
        let mut pending: Vec<_> = blocks.collect();
        let block_count = pending.len();
        pending.extend(self.rig.roots.words.iter().chain(&self.pins));
        pending.extend(self.rig.roots.units.iter().map(|&(word, _)| word));
        let mut reached = BTreeSet::new();
        while let Some(word) = pending.pop() {
            if let Some(address) = self.target(word).filter(|&address| reached.insert(address)) {
                pending.extend(self.ephemerons.iter().filter(|it| it.1 == address).map(|it| it.2));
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
        let lost = self.ephemerons.extract_if(.., |(_, key, _)| !reached.contains(key));
        self.doomed.extend(lost.map(|(id, ..)| id));
        reached.len() - block_count
    }

    fn work(&mut self) -> Work {
        self.forget_unreachable();
        let work = self.rig.work();
        self.assert_intact();
        work
    }

    fn collect(&mut self) {
        assert_eq!(self.forget_unreachable(), self.rig.survivors());
        self.assert_intact();
        for id in self.doomed.drain(..) {
            assert_eq!(self.rig.read_weak(id), Ok((0, 0)));
            self.rig.heap.weak().free(id).unwrap();
        }
    }

    fn assert_intact(&mut self) {
        for &(id, key, value) in &self.ephemerons {
            assert_eq!(self.rig.read_weak(id), Ok((key, value)));
        }
        for (&address, object) in &self.objects {
            assert_eq!(
                self.rig
                    .heap
                    .allocator
                    .space
                    .table
                    .span(Word(address))
                    .object_at(Word(address))
                    .map(|it| it.start().0),
                Some(address)
            );
            assert!(object.from_malloc || self.rig.is_live(address));
            assert!(words(address, object.words.len()) == object.words, "an object changed");
        }
    }
}

/// Plays several seeds, the odd ones with barriers, and returns how many requests were refused for want of memory.
fn play(seeds: core::ops::Range<u64>, steps: usize, cap: usize, set_up: fn(&mut Rig)) -> usize {
    let play_one = |seed| {
        let new = if seed % 2 == 0 { Rig::new } else { Rig::with_barriers };
        let mut model = Model::new(seed, new(cap));
        set_up(&mut model.rig);
        (0..steps / SCALE).for_each(|_| model.step());
        model.collect();
        model.rig.memory().assert_foreign_pages_intact();
        let minors = model.rig.heap.stats().minor_collections;
        assert!(cfg!(miri) || (minors != 0) == (seed % 2 == 1));
        model.refusals
    };
    seeds.take(if cfg!(miri) { 2 } else { usize::MAX }).map(play_one).sum()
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
    assert!(play(20..24, 4000, 768 * KIB, |_| {}) != 0 || cfg!(miri));
}

#[test]
fn beside_another_allocator() {
    assert_eq!(play(30..34, 5000, 16 * MIB, |rig| rig.memory().shared = true), 0);
}

#[test]
fn under_stress() {
    assert_eq!(play(40..44, 1500, 16 * MIB, |rig| rig.heap.allocator.set_stress(10)), 0);
}

#[test]
fn under_stress_with_a_two_entry_mark_stack_at_the_memory_cap() {
    let refusals = play(50..54, 1500, 512 * KIB, |rig| {
        rig.heap.allocator.set_stress(10);
        rig.heap.mark_buffers.stack_limit = 2;
    });
    assert!(refusals != 0 || cfg!(miri));
}
