//! The lean collector, against a plain model of what is reachable.

use core::alloc::Layout;
use std::boxed::Box;
use std::collections::{BTreeMap, BTreeSet};
use std::vec::Vec;

use cowrt_abi::alloc::InlineKind::{self, NoScan, Scan};

use super::rig::{FakeMemory, KIB, MIB, TestRoots, bytes, is_filled, words};
use crate::lean::FreeLists;
use crate::raw::{POISON, WORD};
use crate::{Attempt, Error, Heap, Request};

struct Lean {
    heap: Box<Heap<FakeMemory>>,
    roots: TestRoots,
}

impl Lean {
    fn new(cap_bytes: usize) -> Self {
        Self { heap: Box::new(Heap::new(FakeMemory::new(cap_bytes))), roots: TestRoots::default() }
    }

    fn try_alloc(&mut self, kind: InlineKind, size: usize, align: usize) -> Result<usize, Error> {
        let request = Request::Bytes { kind, size, align };
        let object = self.heap.alloc_lean(request, Attempt::First).or_else(|_| {
            self.collect();
            self.heap.alloc_lean(request, Attempt::Last)
        });
        object.map(|object| object.as_ptr().expose_provenance())
    }

    fn alloc(&mut self, kind: InlineKind, size: usize) -> usize {
        self.try_alloc(kind, size, 1).unwrap()
    }

    fn collect(&mut self) {
        self.heap.collect_lean(&mut self.roots);
    }
}

/// Each object's kind and words, by its address.
type Model = BTreeMap<usize, (InlineKind, Vec<usize>)>;

fn drop_unreachable(model: &mut Model, roots: &[usize]) {
    let (mut pending, mut reached) = (roots.to_vec(), BTreeSet::new());
    while let Some(word) = pending.pop() {
        if let Some((&object, (kind, held))) = model.range(..=word).next_back()
            && word < object + held.len() * WORD
            && reached.insert(object)
            && *kind == Scan
        {
            pending.extend(held);
        }
    }
    model.retain(|object, _| reached.contains(object));
}

#[test]
fn exactly_what_is_reachable_survives() {
    for seed in 0..12 {
        let (mut random, mut lean) = (fastrand::Rng::with_seed(seed), Lean::new(256 * MIB));
        lean.heap.space.memory.shared = seed % 3 == 0;
        lean.heap.pacer.set_stress([0, 0, 0, 61][seed as usize % 4]);
        lean.roots.words.resize(24, 0);
        let mut model = Model::new();
        for step in 1..=3000 {
            let most = [3, 3, 20, 20, 300, 12_000][random.usize(..6)];
            let count = random.usize(1..=most);
            let kind = if random.u8(..4) == 0 { NoScan } else { Scan };
            let align = if random.u8(..20) == 0 { 1 << random.u8(..15) } else { 1 };
            let collections = lean.heap.stats.collections;
            let object = lean.try_alloc(kind, count * WORD, align).unwrap();
            if lean.heap.stats.collections != collections {
                drop_unreachable(&mut model, &lean.roots.words);
            }
            assert!(object.is_multiple_of(align) && is_filled(object, count * WORD, 0));
            for _ in 0..random.usize(..3) {
                words(object, count)[random.usize(..count)] = lean.roots.words[random.usize(..24)];
            }
            lean.roots.words[random.usize(..24)] = object + random.usize(..count * WORD);
            assert!(model.insert(object, (kind, words(object, count).to_vec())).is_none());
            if step % 250 == 0 {
                lean.collect();
                drop_unreachable(&mut model, &lean.roots.words);
                assert_eq!(lean.heap.stats.live_objects, model.len(), "seed {seed}");
                for (&object, (_, held)) in &model {
                    assert!(words(object, held.len()) == held, "seed {seed}");
                }
            }
        }
        lean.heap.space.memory.assert_foreign_pages_intact();
    }
}

#[test]
fn long_lists_and_wide_arrays_need_no_stack() {
    const COUNT: usize = 100_000;
    let mut lean = Lean::new(64 * MIB);
    let array = lean.alloc(Scan, COUNT * WORD);
    lean.roots.words.extend([array, 0]);
    for index in 0..COUNT {
        words(array, COUNT)[index] = lean.alloc(Scan, WORD);
        let node = lean.alloc(Scan, (1 + index % 5) * WORD);
        words(node, 1)[0] = core::mem::replace(&mut lean.roots.words[1], node);
    }
    lean.collect();
    assert_eq!(lean.heap.stats.live_objects, 2 * COUNT + 1);
}

#[test]
fn garbage_of_every_size_fits_in_a_small_memory() {
    let mut lean = Lean::new(2 * MIB);
    for size in (0..400).map(|step| 8 + step * step * 3) {
        (0..(200 * KIB / size).max(1)).for_each(|_| _ = lean.alloc(NoScan, size));
    }
    assert_eq!(lean.try_alloc(Scan, 2 * MIB, 1), Err(Error::OutOfMemory));
}

#[test]
fn the_heap_stays_within_about_twice_what_lives() {
    let mut lean = Lean::new(256 * MIB);
    lean.roots.words.resize(20 * MIB / KIB, 0);
    for index in 0..200 * MIB / KIB {
        let object = lean.alloc(NoScan, KIB);
        lean.roots.words[index % (20 * MIB / KIB)] = object;
    }
    assert!(lean.heap.space.owned_bytes < 46 * MIB, "{}", lean.heap.space.owned_bytes);
    assert!(lean.heap.stats.collections < 16, "{}", lean.heap.stats.collections);
}

#[test]
fn pins_keep_objects_and_stress_poisons_the_rest() {
    let mut lean = Lean::new(4 * MIB);
    lean.heap.pacer.set_stress(1000);
    let [pinned, dropped] = [(); 2].map(|()| lean.alloc(Scan, 48));
    lean.heap.pin(pinned + 9).unwrap();
    lean.collect();
    assert!(is_filled(pinned, 48, 0) && is_filled(dropped, 48, POISON));
    assert_eq!(lean.heap.pin(dropped), Err(Error::NotAnObject));
    lean.heap.unpin(pinned).unwrap();
    lean.collect();
    assert_eq!((lean.heap.stats.live_objects, lean.heap.stats.allocated_bytes), (0, 96));
}

#[test]
fn system_memory_is_aligned_apart_and_used_again() {
    let (mut random, mut lean) = (fastrand::Rng::with_seed(1), Lean::new(16 * MIB));
    let (mut lists, space) = (FreeLists::new(), &mut lean.heap.space);
    let mut held: Vec<(usize, Layout, u8)> = Vec::new();
    for _ in 0..20_000 {
        if held.len() == 200 {
            let (piece, layout, byte) = held.swap_remove(random.usize(..200));
            assert!(is_filled(piece, layout.size(), byte));
            // SAFETY: it was allocated below, with this layout.
            unsafe { lists.free(piece, layout, space) };
        }
        let most = [1, 64, 600, 5000, 40_000][random.usize(..5)];
        let size = random.usize(..most);
        let layout = Layout::from_size_align(size, 1 << random.u8(..8)).unwrap();
        let piece = lists.alloc(layout, space).unwrap().as_ptr().expose_provenance();
        assert!(piece.is_multiple_of(layout.align()));
        held.push((piece, layout, random.u8(..)));
        bytes(piece, size).fill(held[held.len() - 1].2);
    }
    assert!(space.owned_bytes < 4 * MIB, "{}", space.owned_bytes);
}
