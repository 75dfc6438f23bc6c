//! Limits and other settings, calls on single objects, and the observer.

use cowrt_abi::alloc::{STRUCT_RUNS, STRUCT_RUNS_OFFSET_WORDS};

use super::rig::*;
use crate::address::WORD;
use crate::{Address, Error, Pressure, Request, Resize, Work};

/// Passes 100 MB through 16 MB of live objects, and returns the memory taken.
fn churn(rig: &mut Rig) -> usize {
    let mut random = fastrand::Rng::with_seed(2);
    (0..4000).for_each(|_| _ = rig.alloc_rooted(no_scan(4096)));
    for _ in 0..25_000 {
        rig.roots.words[random.usize(..4000)] = rig.alloc(no_scan(4096));
    }
    rig.memory().bytes()
}

#[test]
fn limits_and_frugality_trade_collections_for_memory() {
    type Setting = fn(&mut Rig);
    let settings: [(Setting, _); 5] = [
        (|_| {}, 36..52),
        (|rig| rig.heap.set_frugal(true), 18..27),
        (|rig| rig.heap.set_soft_limit(24 * MIB), 18..25),
        (|rig| rig.heap.set_soft_limit(MIB), 16..21),
        (|rig| rig.heap.set_hard_limit(17 * MIB), 16..18),
    ];
    for (set, expected) in settings {
        for mut rig in Rig::both(64 * MIB) {
            set(&mut rig);
            let taken = churn(&mut rig) / MIB;
            assert!(expected.contains(&taken), "{taken} is not in {expected:?}");
        }
    }
}

#[test]
fn a_hard_limit_is_used_nearly_in_full_and_a_refusal_does_no_harm() {
    for mut rig in Rig::both(64 * MIB) {
        rig.heap.set_hard_limit(32 * MIB);
        while let Ok(object) = rig.try_alloc(no_scan(64 * KIB)) {
            rig.roots.words.push(object);
        }
        assert!(rig.memory().bytes() <= 32 * MIB && rig.survivors() * 64 * KIB > 30 * MIB);
        rig.roots.words.truncate(100);
        assert!(rig.try_alloc(no_scan(MIB)).is_ok());
    }
}

#[test]
fn external_memory_and_pressure_make_work_due() {
    for mut rig in Rig::both(8 * MIB) {
        rig.alloc_rooted(scan(8));
        rig.heap.adjust_external(i64::MAX);
        assert!(rig.heap.wants_collection());
        rig.heap.adjust_external(i64::MIN);
        assert!(!rig.heap.wants_collection());
        for pressure in [Pressure::Moderate, Pressure::Critical] {
            rig.heap.notify_pressure(pressure);
            assert!(rig.heap.wants_collection());
            assert!(pressure == Pressure::Moderate || rig.heap.next_work() == Work::Full);
            rig.run_cycle();
            assert!(!rig.heap.wants_collection());
        }
        assert_eq!(rig.heap.stats().collections, 2);
    }
}

#[test]
fn disabling_is_counted() {
    for mut rig in Rig::both(16 * MIB) {
        let first = rig.alloc(scan(8));
        (0..2).for_each(|_| rig.heap.disable());
        rig.heap.enable().unwrap();
        while rig.try_alloc(no_scan(MIB)).is_ok() {}
        rig.heap.collect(&mut rig.roots);
        assert!(rig.is_live(first) && !rig.heap.wants_collection());
        assert_eq!([(); 2].map(|()| rig.heap.enable()), [Ok(()), Err(Error::NotDisabled)]);
        assert!(rig.try_alloc(no_scan(MIB)).is_ok());
    }
}

#[test]
fn freed_objects_are_used_again_without_a_collection() {
    for size in [24, 5000, MIB] {
        let mut rig = Rig::new(8 * MIB);
        for _ in 0..(20 * MIB / size).min(20_000) {
            let object = rig.alloc(no_scan(size));
            assert_eq!(rig.extent(object + size - 1).map(|it| it.0), Some(object));
            // SAFETY: the object is not used again.
            let results =
                [8, 0, 0].map(|offset| unsafe { rig.heap.free_object(Address(object + offset)) });
            assert_eq!(results, [Err(Error::NotCollected), Ok(()), Err(Error::NotCollected)]);
        }
        assert_eq!((rig.heap.stats().collections, rig.survivors()), (0, 0));
    }
}

#[test]
fn every_busy_layout_gets_a_fast_path_and_the_first_a_fixed_run() {
    for mut rig in Rig::both(64 * MIB) {
        for count in 1..STRUCT_RUNS + 10 {
            let layout = rig.layout(count, [0, 1, u64::MAX][count % 3]);
            let request = Request::Array { layout, count: 1 };
            (0..40_000 / (count * WORD)).for_each(|_| _ = rig.alloc_rooted(request));
            let runs = (&raw const *rig.heap).expose_provenance();
            let entry =
                runs + STRUCT_RUNS_OFFSET_WORDS * WORD + 4 * WORD * count.min(STRUCT_RUNS - 1);
            // SAFETY: an entry of the table.
            let [cursor, limit] =
                [0, WORD].map(|offset| unsafe { Address(entry + offset).load() }.0);
            if count < STRUCT_RUNS && cursor != limit {
                assert_eq!(rig.alloc_rooted(request), cursor);
            }
            let fast = |rig: &mut Rig| rig.heap.allocator.alloc_fast_struct(layout).is_some();
            assert!((0..3).any(|_| (rig.alloc(request), fast(&mut rig)).1), "{count}");
        }
        assert_eq!(rig.survivors(), rig.roots.words.len());
    }
}

#[test]
fn only_objects_have_an_extent() {
    let mut rig = Rig::new(8 * MIB);
    let (object, block) = (rig.alloc(scan(20)), rig.malloc(8));
    let extents = [object + 23, object + 24, block, 0].map(|it| rig.extent(it));
    assert_eq!(extents, [Some((object, 24)), None, None, None]);
}

#[test]
fn resizing_keeps_the_layout_and_clears_what_is_cut_off() {
    let mut rig = Rig::new(8 * MIB);
    let layout = rig.layout(3, 0b100);
    let array = rig.alloc(Request::Array { layout, count: 9 });
    words(array, 27).fill(1);
    // SAFETY: the test uses no more than it asks for.
    let answers = [21, 27, 90]
        .map(|count| unsafe { rig.heap.allocator.resize(Address(array), count * WORD) }.unwrap());
    let [Resize::InPlace, Resize::InPlace, Resize::Move { request, copy_bytes }] = answers else {
        panic!("{answers:?}")
    };
    assert!(matches!(request, Request::Array { layout: it, count: 30 } if it == layout));
    assert!(copy_bytes >= 27 * WORD && words(array, 27)[20..] == [1, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn the_sampler_sees_every_object_or_a_fair_sample() {
    for (period, expected) in
        [(0, 0..1), (1, 40_000..40_001), (1000, 6000..8000), (65_536, 100..130)]
    {
        let mut rig = Rig::new(8 * MIB);
        rig.heap.allocator.set_sample_period(period);
        let (mut samples, mut weight) = (0, 0);
        for size in [16, 48, 200, 512].into_iter().cycle().take(40_000) {
            rig.alloc(no_scan(size));
            if let Some(sample) = rig.heap.allocator.take_sample() {
                assert_eq!(sample.size, size);
                (samples, weight) = (samples + 1, weight + sample.weight);
            }
        }
        assert!(expected.contains(&samples), "{period}: {samples}");
        assert!(period == 0 || weight.abs_diff(rig.heap.stats().allocated_bytes) < 100_000);
    }
}
