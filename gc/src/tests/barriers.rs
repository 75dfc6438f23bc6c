//! Minor and incremental collections: what they keep, and how much one pause does.

use cowrt_abi::barrier::{BLOCK_SHIFT, GUARDS_OFFSET_WORDS, Guards};

use super::rig::*;
use crate::address::WORD;
use crate::collect::Phase;
use crate::{Address, Attempt, Error, Fault, Holder, Pressure, STEP_WORK, Work};

/// A heap with one old object of `count` words.
fn with_old(count: usize) -> (Rig, usize) {
    let mut rig = Rig::with_barriers(64 * MIB);
    let old = rig.alloc_rooted(scan(count * WORD));
    rig.heap.collect(&mut rig.roots);
    (rig, old)
}

#[test]
fn a_minor_collection_scans_only_the_young_and_keeps_only_a_slots_last_value() {
    let (mut rig, old) = with_old(100_000);
    let young = [(); 3].map(|()| rig.alloc(scan(32)));
    young.into_iter().for_each(|it| rig.write(old, 77_777, it));
    assert_eq!(rig.heap.work_verified(&mut rig.roots), Ok(Work::Minor));
    assert_eq!(young.map(|it| rig.is_live(it)), [false, false, true]);
    assert_eq!(rig.heap.stats().scanned_bytes, 32);
}

#[test]
fn more_stores_than_the_log_holds_lose_nothing_in_full_memory() {
    let (mut rig, old) = with_old(30_000);
    rig.heap.mark_buffers.stack_limit = 2;
    let young: std::vec::Vec<_> = (0..30_000).map(|_| rig.alloc(scan(16))).collect();
    rig.heap.set_hard_limit(rig.heap.stats().heap_bytes);
    young.iter().enumerate().for_each(|(index, &it)| rig.write(old, index, it));
    rig.run_cycle();
    assert_eq!(rig.heap.stats().minor_collections, 1);
    assert!(young.into_iter().all(|it| rig.is_live(it)));
}

#[test]
fn the_published_fast_path_finds_the_guards() {
    let (mut rig, old) = with_old(4);
    let (young, block) = (rig.alloc(scan(4000)), rig.malloc(16));
    let runs = (&raw const *rig.heap).expose_provenance();
    // SAFETY: the ABI's promise.
    let guards = unsafe { *Address(runs + GUARDS_OFFSET_WORDS * WORD).pointer::<Guards>() };
    let is_guarded = |slot: usize| {
        let block = slot.wrapping_sub(guards.base) >> BLOCK_SHIFT;
        block < guards.blocks && bytes(guards.bytes + block, 1)[0] != 0
    };
    assert_eq!([old, young, block, 8, runs].map(is_guarded), [true, false, false, false, false]);
}

#[test]
fn a_missed_barrier_is_named() {
    let (mut rig, old) = with_old(4);
    let young = rig.alloc(no_scan(32));
    words(old, 4)[3] = young + 5;
    let holder = Some(Holder { object: Address(old), offset: 3 * WORD });
    let fault = Fault { message: "a write barrier was missed", address: Address(young), holder };
    assert_eq!(rig.heap.work_verified(&mut rig.roots), Err(fault));
}

#[test]
fn a_barrier_missed_between_steps_is_named() {
    let (mut rig, old) = with_old(MIB / WORD);
    let hidden = rig.alloc(no_scan(32));
    rig.write(old, MIB / WORD - 1, hidden);
    rig.heap.notify_pressure(Pressure::Moderate);
    while rig.heap.mark_buffers.progress.scanned_bytes == 0 {
        assert_eq!(rig.heap.work_verified(&mut rig.roots), Ok(Work::Step));
    }
    words(old, MIB / WORD).swap(0, MIB / WORD - 1);
    let fault = (0..9).find_map(|_| rig.heap.work_verified(&mut rig.roots).err()).unwrap();
    assert_eq!(
        (fault.address.0, fault.holder),
        (hidden, Some(Holder { object: Address(old), offset: 0 }))
    );
}

#[test]
fn a_root_that_changed_unannounced_is_named() {
    let (mut rig, _) = with_old(4);
    let young = rig.alloc(no_scan(32));
    rig.roots.units.push((young, false));
    let fault = rig.heap.work_verified(&mut rig.roots).unwrap_err();
    assert_eq!(
        (fault.message, fault.address.0),
        ("a root that changed was not scanned again", young)
    );
}

#[test]
fn many_units_are_scanned_in_steps_and_then_only_if_dirty() {
    let mut rig = Rig::with_barriers(16 * MIB);
    for _ in 0..100_000 {
        let object = rig.alloc(no_scan(8));
        rig.roots.units.push((object, true));
    }
    rig.heap.notify_pressure(Pressure::Moderate);
    assert!(rig.run_cycle() > 10);
    assert_eq!(rig.heap.stats().live_objects, 100_000);
    rig.roots.units[5] = (rig.alloc(no_scan(8)), true);
    assert_eq!(rig.run_cycle(), 1);
    assert!(rig.is_live(rig.roots.units[5].0));
}

/// Entries die old and in random order, so minor collections gain nothing.
#[test]
fn pauses_are_bounded_and_useless_minor_collections_stop() {
    const SLOTS: usize = 60_000;
    let (mut rig, table) = with_old(SLOTS);
    let mut random = fastrand::Rng::with_seed(5);
    let mut marks = std::vec![];
    for round in 0..12 * SLOTS {
        let request = no_scan(random.usize(32..480));
        let object = rig.attempt(request, Attempt::First).unwrap_or_else(|error| {
            assert_eq!(error, Error::NeedsCollection);
            let before = rig.heap.mark_buffers.progress.work;
            assert!(matches!(rig.heap.work(&mut rig.roots), Work::Minor | Work::Step));
            assert!(rig.heap.mark_buffers.progress.work < before + 2 * STEP_WORK);
            rig.attempt(request, Attempt::Last).unwrap()
        });
        rig.write(table, if round < SLOTS { round } else { random.usize(..SLOTS) }, object);
        if round % (6 * SLOTS) == 6 * SLOTS - 1 {
            marks.push(rig.heap.stats());
        }
    }
    let fulls = marks[1].collections - marks[0].collections;
    assert!(fulls >= 3 && marks[1].minor_collections - marks[0].minor_collections <= fulls + 1);
    assert_eq!(rig.survivors(), SLOTS + 1);
}

/// Each step closes the pools, and with many sizes they claim much again at once.
#[test]
fn steps_do_not_come_in_bursts() {
    const SLOTS: usize = 100_000;
    let (mut rig, table) = with_old(SLOTS);
    let mut random = fastrand::Rng::with_seed(5);
    let (mut bytes, mut steps, mut early) = (0, 0, 0);
    for round in 0..6 * SLOTS {
        let size = random.usize(32..480);
        let object = rig.attempt(no_scan(size), Attempt::First).unwrap_or_else(|_| {
            let counts = round > 2 * SLOTS && rig.heap.cycle.phase() == Phase::Marking;
            steps += usize::from(counts);
            early += usize::from(core::mem::take(&mut bytes) < 8 * KIB && counts);
            rig.heap.work(&mut rig.roots);
            rig.attempt(no_scan(size), Attempt::Last).unwrap()
        });
        bytes += size;
        rig.write(table, if round < SLOTS { round } else { random.usize(..SLOTS) }, object);
    }
    assert!(steps > 50 && early < steps / 5, "{early} of {steps}");
}

#[test]
fn young_garbage_beside_an_old_heap_needs_no_full_collection() {
    let (mut rig, old) = with_old(4000);
    for index in 0..4000 {
        let object = rig.alloc(scan(4000));
        rig.write(old, index, object);
    }
    rig.heap.collect(&mut rig.roots);
    let before = rig.heap.stats();
    (0..50_000).for_each(|_| _ = rig.alloc(scan(4000)));
    let after = rig.heap.stats();
    assert_eq!(after.collections, before.collections);
    assert!(after.heap_bytes <= before.heap_bytes + 5 * MIB);
}

#[test]
fn idle_time_ends_a_collection_in_budgeted_parts() {
    let (mut rig, _) = with_old(4 * MIB / WORD);
    assert!(!rig.heap.wants_idle_work(STEP_WORK));
    let before = rig.heap.stats().collections;
    rig.heap.notify_pressure(Pressure::Moderate);
    let parts = (1..).find(|_| !rig.idle_work(STEP_WORK)).unwrap();
    assert!((32..36).contains(&parts), "{parts}");
    assert_eq!((rig.heap.stats().collections, rig.heap.cycle.phase()), (before + 1, Phase::Idle));
}

#[test]
fn barriers_cannot_start_once_there_are_objects() {
    let mut rig = Rig::new(8 * MIB);
    rig.alloc(scan(8));
    assert_eq!(rig.heap.enable_barriers(), Err(Error::TooLateForBarriers));
}
