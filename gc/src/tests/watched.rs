//! A heap whose barrier sees every store: cards, watched stacks and notes of numbers.
// On wasm, the pass leaves those parts out of a module whose barriers it has not inserted.
#![cfg(not(target_family = "wasm"))]

use std::collections::BTreeMap;
use std::vec::Vec;

use cowrt_collections::Allocator as _;
use fastrand::Rng;

use super::rig::*;
use crate::address::WORD;
use crate::collect::Phase;
use crate::space::BLOCK_BYTES;
use crate::{Address, HANDLE_TAG, PAGE_BYTES};

/// A heap, and a static variable of `bytes` below it, which starts in the middle of a block.
fn with_variable(bytes: usize) -> (Rig, usize) {
    let mut rig = Rig::with_barriers(64 * MIB);
    let start = rig.memory().take(bytes / PAGE_BYTES + 1).unwrap() + 5 * WORD;
    rig.heap.note_no_promise(true);
    rig.heap.watch_stores(Address(start), Address(start + bytes));
    // SAFETY: the memory lives as long as the heap.
    unsafe { rig.heap.watch_static(Address(start), Address(start + bytes)) }.unwrap();
    rig.roots.variable = start..start + bytes;
    (rig, start)
}

/// Stores words as inserted code does, which tests only the block in which they start.
fn store(rig: &mut Rig, start: usize, values: &[usize]) {
    words(start, values.len()).copy_from_slice(values);
    if rig.heap.allocator.space.guards.may_guard(Address(start)) {
        // SAFETY: the words have just been written, and lie in one object.
        unsafe {
            match values {
                [_] => rig.heap.remember(Address(start)),
                _ => rig.heap.write_range(Address(start), size_of_val(values)),
            }
        }
    }
}

#[test]
fn a_rust_guests_barrier_is_checked_against_handles_that_are_not_stale() {
    /// What happens to the word that comes to point at a young object.
    #[derive(Clone, Copy, PartialEq)]
    enum History {
        StoredUnseen,
        ScannedEarlier,
        StoredEarlier,
    }
    let verify = |offset, history| {
        let (mut rig, _) = with_variable(0);
        rig.heap.serve_rust();
        rig.heap.allocator.pacer.set_stress(1000);
        let (old, neighbour) = (rig.alloc_rooted(scan(16)), rig.alloc_rooted(no_scan(16)));
        let word = neighbour + 16 + offset;
        words(old, 1)[0] = if history == History::ScannedEarlier { word } else { 0 };
        rig.survivors();
        if history == History::StoredEarlier {
            store(&mut rig, old, &[word]);
        }
        assert_eq!(rig.alloc(no_scan(16)), neighbour + 16);
        words(old, 1)[0] = word;
        (0..9).find_map(|_| rig.heap.work_verified(&mut rig.roots).err()).map(|it| it.message)
    };
    assert_eq!(verify(HANDLE_TAG, History::StoredUnseen), Some("a write barrier was missed"));
    assert_eq!(verify(HANDLE_TAG, History::ScannedEarlier), None);
    assert_eq!(verify(HANDLE_TAG, History::StoredEarlier), None);
    assert_eq!(verify(0, History::StoredUnseen), None);
}

#[test]
fn a_minor_collection_reads_only_the_blocks_that_were_written() {
    let (mut rig, variable) = with_variable(4 * MIB);
    let (block, old) = (rig.malloc(4 * MIB), rig.alloc_rooted(no_scan(8)));
    (0..4 * MIB).step_by(BLOCK_BYTES).for_each(|at| store(&mut rig, block + at, &[old]));
    rig.survivors();
    for home in [variable, block] {
        let young = rig.alloc(no_scan(8));
        store(&mut rig, home + MIB, &[young]);
        assert_eq!(rig.run_cycle(), 1);
        assert!(rig.is_live(young));
        assert!(rig.heap.stats().root_bytes <= 4 * BLOCK_BYTES);
    }
    assert_eq!(rig.heap.stats().minor_collections, 2);
}

#[test]
fn a_store_without_its_barrier_is_caught_in_each_kind_of_memory() {
    for kind in 0..2 {
        let (mut rig, variable) = with_variable(MIB);
        let home = [variable, rig.malloc(MIB)][kind];
        rig.alloc_rooted(no_scan(8));
        rig.survivors();
        words(home + MIB / 2, 1)[0] = rig.alloc(no_scan(8));
        rig.heap.allocator.set_stress(u32::MAX);
        let fault = rig.heap.work_verified(&mut rig.roots).unwrap_err();
        assert_eq!(fault.message, "a root that changed was not scanned again");
    }
}

#[test]
fn text_that_looks_like_an_address_is_no_fault() {
    let (mut rig, _) = with_variable(MIB);
    let block = rig.malloc(64);
    words(block, 1)[0] = rig.alloc(no_scan(8));
    assert_eq!(rig.heap.work_verified(&mut rig.roots).err(), None);
    words(block, 1)[0] = rig.alloc(no_scan(8));
    assert_eq!(rig.survivors(), 0);
}

#[test]
fn a_noted_word_keeps_nothing_until_it_is_written_again() {
    let (mut rig, variable) = with_variable(MIB);
    for home in [variable, rig.malloc(64), rig.alloc_rooted(scan(64))] {
        for is_overwritten in [false, true] {
            let object = rig.alloc(no_scan(8));
            words(home, 1)[0] = object;
            rig.heap.note_number(Address(home), home == variable);
            if is_overwritten {
                store(&mut rig, home, &[object]);
            }
            rig.survivors();
            assert_eq!(rig.is_live(object), is_overwritten);
        }
        store(&mut rig, home, &[0]);
    }
}

/// The model is the last object that was stored in each word.
#[test]
fn no_sequence_of_stores_and_steps_loses_an_object() {
    const BYTES: usize = 8 * BLOCK_BYTES;
    for seed in 0..if cfg!(miri) { 1 } else { 20 } {
        let (mut rng, (mut rig, variable)) = (Rng::with_seed(seed), with_variable(BYTES));
        let layout = core::alloc::Layout::from_size_align(BYTES, 16).unwrap();
        let stack = rig.heap.system().allocate(layout).unwrap().as_ptr().expose_provenance();
        rig.roots.parked = (stack..stack + BYTES, true);
        let mut homes = [rig.malloc(2 * BYTES), rig.alloc_rooted(scan(BYTES)), variable, stack];
        rig.heap.allocator.set_stress(u32::MAX);
        let mut model = BTreeMap::new();
        for _ in 0..if cfg!(miri) { 30 } else { 1000 } {
            match rng.u32(1..40) {
                1 => {
                    let (old, new) =
                        (homes[0], rig.realloc(homes[0], rng.usize(2..9) * BYTES).unwrap());
                    let moved = Vec::from_iter(model.extract_if(old..old + BYTES, |_, _| true));
                    model
                        .extend(moved.into_iter().map(|(slot, object)| (slot - old + new, object)));
                    homes[0] = new;
                }
                2 => _ = rig.survivors(),
                // This is how minor collections stop when too much survives them.
                3 if rig.heap.cycle.phase() == Phase::Idle => rig.heap.remembered.is_active = false,
                3..20 => _ = rig.work(),
                _ => {
                    // Stores start about the ends of blocks, and some run on into the next.
                    let home = homes[rng.usize(..homes.len())];
                    let edge = (home + rng.usize(1..8) * BLOCK_BYTES) / BLOCK_BYTES * BLOCK_BYTES;
                    let start = edge - rng.usize(..3) * WORD;
                    let known = rng.choice(model.values().copied()).filter(|_| rng.bool());
                    let object = known.unwrap_or_else(|| rig.alloc(no_scan(8)));
                    let values = &[0, 0, object][rng.usize(..3)..];
                    store(&mut rig, start, values);
                    model.extend((start..).step_by(WORD).zip(values.iter().copied()));
                    model.retain(|_, object| *object != 0);
                }
            }
            assert!(model.values().all(|&object| rig.is_live(object)), "seed {seed}");
        }
        assert!(cfg!(miri) || rig.heap.stats().collections > 0);
    }
}
