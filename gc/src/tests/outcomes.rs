//! A heap whose records the embedder clears follows the outcomes of one that collects at other times.

use std::vec::Vec;

use super::rig::*;
use crate::address::WORD;
use crate::{Address, ClearingMode, Request, Resize, WeakId, Word};

/// A heap, and a program that knows its objects by number.
struct Run {
    rig: Rig,
    objects: Vec<usize>,
    weaks: Vec<WeakId>,
    links: Vec<usize>,
    /// All that the program has been told.
    seen: Vec<usize>,
}

impl Run {
    fn new(rig: Rig) -> Self {
        Self { rig, objects: Vec::new(), weaks: Vec::new(), links: Vec::new(), seen: Vec::new() }
    }

    /// Makes an object, which holds its number, and drops or names some of the rooted ones.
    fn step(&mut self, random: &mut fastrand::Rng) {
        self.rig.heap.disable();
        let object = self.rig.alloc_rooted(no_scan(2 * WORD));
        self.rig.heap.enable().unwrap();
        self.objects.push(object);
        words(object, 2)[0] = self.objects.len();
        let (heap, roots) = (&mut self.rig.heap, &mut self.rig.roots.words);
        let other = roots[random.usize(..roots.len())];
        match random.u8(..6) {
            0 => self.weaks.push(heap.weak().add(Word::NULL, Word(other), Word(object)).unwrap()),
            1 => self
                .seen
                .push(heap.weak().add(Word(object), Word(other), Word::NULL).unwrap().0 as usize),
            2 => heap.weak().set_finalizer(Word(other), None, 1, Word::NULL).unwrap(),
            3 => self.seen.push(heap.weak().identity_hash(Word(other)).unwrap() as usize),
            4 => {
                heap.registry().pin(Word(object)).unwrap();
                words(object, 2)[1] = other;
                // SAFETY: the link is in a collected object.
                unsafe { heap.weak().add_link(Address(object + WORD), Word(other)) }.unwrap();
                self.links.push(object + WORD);
            }
            _ => roots.truncate(random.usize(..roots.len())),
        }
    }

    fn look(&mut self) {
        let number = |object| if object == 0 { 0 } else { words(object, 1)[0] };
        for &weak in &self.weaks {
            let (key, value) = self.rig.read_weak(weak).unwrap();
            self.seen.extend([number(key), number(value)]);
        }
        self.seen.extend(self.links.iter().map(|&link| number(words(link, 1)[0])));
        while let Some(due) = self.rig.heap.weak().next_finalizer(false) {
            self.seen.push(number(due.object.start().0));
        }
    }
}

#[test]
fn a_heap_that_collects_at_other_times_shows_the_same() {
    for (seed, rig) in Rig::both(8 * MIB).enumerate() {
        let (mut leader, mut follower) = (Run::new(rig), Run::new(Rig::with_barriers(8 * MIB)));
        leader.rig.heap.weak().set_clearing_mode(ClearingMode::Listed);
        follower.rig.heap.weak().set_clearing_mode(ClearingMode::Embedder);
        follower.rig.heap.allocator.set_stress(1);
        let mut random = fastrand::Rng::with_seed(seed as u64);
        let mut outcomes = 0;
        for _ in 0..if cfg!(miri) { 40 } else { 1_500 } {
            follower.step(&mut random.clone());
            leader.step(&mut random);
            if random.u8(..3) == 0 {
                follower.rig.run_cycle();
            }
            if random.u8(..12) == 0 {
                leader.rig.run_cycle();
                while let Some(outcome) = leader.rig.heap.weak().take_outcome() {
                    follower.rig.heap.weak().apply_outcome(outcome);
                    outcomes += 1;
                }
            }
            leader.look();
            follower.look();
            assert_eq!(core::mem::take(&mut leader.seen), core::mem::take(&mut follower.seen));
        }
        assert!(outcomes > 0);
        follower.rig.survivors();
    }
}

#[test]
fn an_identity_hash_lasts_as_long_as_its_object() {
    for mut rig in Rig::both(8 * MIB) {
        let (kept, lost) = (rig.alloc_rooted(scan(16)), rig.alloc(scan(16)));
        let hashes =
            [kept, lost].map(|object| rig.heap.weak().identity_hash(Word(object)).unwrap());
        assert_ne!(hashes[0], hashes[1]);
        assert_eq!(rig.survivors(), 1);
        assert_eq!(rig.heap.weak().identity_hash(Word(kept + 9)), Ok(hashes[0]));
        assert_eq!(rig.alloc(scan(16)), lost);
        assert!(!hashes.contains(&rig.heap.weak().identity_hash(Word(lost)).unwrap()));
        assert_eq!(rig.heap.weak().identity_hash(Word::NULL), Ok(0));
    }
}

/// The count of allocations, the usable sizes and whether `realloc` moves are all that a program can
/// learn of allocation without looking at addresses.
#[test]
fn counts_and_sizes_do_not_depend_on_collections() {
    let run = |mut rig: Rig, stress| {
        rig.heap.allocator.set_stress(stress);
        let layout = rig.layout(6, 0b101);
        let mut random = fastrand::Rng::with_seed(1);
        let mut told = Vec::new();
        for count in 1..=if cfg!(miri) { 50 } else { 4_000 } {
            let object = rig.alloc(match random.u8(..3) {
                0 => Request::Array { layout, count: 1 },
                1 => scan(24),
                _ => no_scan(random.usize(1..20_000)),
            });
            let size = rig.extent(object).unwrap().1;
            // SAFETY: the object is not used again.
            let plan = unsafe { rig.heap.allocator.resize(Address(object), size & !15) };
            told.push((size, matches!(plan, Ok(Resize::InPlace))));
            if random.u8(..50) == 0 {
                assert_eq!(rig.heap.allocator.allocations(), count);
            }
        }
        told
    };
    let plain = run(Rig::new(MIB), 0);
    assert!(plain == run(Rig::new(32 * MIB), 7) && plain == run(Rig::with_barriers(32 * MIB), 0));
}
