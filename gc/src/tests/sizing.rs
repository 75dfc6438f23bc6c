//! How much memory the heap takes, and how much of a capped memory it can use.

use super::rig::*;
use crate::address::WORD;
use crate::class::{MAX_SMALL_BYTES, SizeClass};
use crate::pacer::headroom;
use crate::{Address, Error, PAGE_BYTES};

/// Keeps objects until memory is out, and returns their bytes.
fn fill(rig: &mut Rig, size: usize) -> usize {
    let before = rig.roots.words.len();
    loop {
        match rig.try_alloc(no_scan(size)) {
            Ok(object) => rig.roots.words.push(object),
            Err(error) => {
                assert_eq!(error, Error::OutOfMemory);
                return (rig.roots.words.len() - before) * size;
            }
        }
    }
}

#[test]
fn headroom_follows_the_square_root_between_its_bounds() {
    let in_mib = [0, 1, 2, 15, 60, 240, 1000].map(|live| headroom(live * MIB, 1) / MIB);
    assert_eq!(in_mib, [4, 4, 6, 30, 60, 120, 500]);
    assert_eq!(headroom(2 * MIB, 2 * MIB / 8), 8 * MIB);
}

#[test]
fn objects_of_one_size_take_at_most_a_third_more() {
    // A byte over a class is the worst for it. Of those, the classes whose spans waste the most.
    let waste = |&size: &usize| {
        let class = SizeClass::of(size);
        class.span_bytes() * 1000 / (class.span_bytes() / class.slot_bytes * size)
    };
    let worst = (128..=MAX_SMALL_BYTES).max_by_key(waste).unwrap();
    for size in [129, worst, MAX_SMALL_BYTES + 1, MIB + 1] {
        for mut rig in Rig::both(160 * MIB) {
            let count = 100_000_000 / size;
            let array = rig.alloc_rooted(scan(count * 4));
            for index in 0..count {
                let object = rig.alloc(no_scan(size));
                match index < count * 4 / WORD {
                    true => rig.write(array, index, object),
                    false => rig.roots.words.push(object),
                }
            }
            assert!(rig.memory().bytes() <= 135_000_000, "{size}: {}", rig.memory().bytes());
        }
    }
}

#[test]
fn sizes_that_shift_from_phase_to_phase_share_memory() {
    const LIVE: usize = 8 * MIB;
    for mut rig in Rig::both(64 * MIB) {
        rig.heap.set_frugal(true);
        let mut random = fastrand::Rng::with_seed(3);
        let mut stragglers = std::vec![];
        for size in [100, 700, 5000, 40_000, 200_000, 250, 2000, 20_000, 90_000, 400] {
            rig.roots.words = stragglers.clone();
            for _ in 0..LIVE / size {
                let object = rig.alloc_rooted(no_scan(size));
                if random.usize(..1000) == 0 {
                    stragglers.push(object);
                }
            }
        }
        assert!(rig.memory().bytes() < 5 * LIVE / 2, "{}", rig.memory().bytes());
    }
}

#[test]
fn dropped_megabytes_are_reused() {
    let mut rig = Rig::new(32 * MIB);
    rig.roots.words = std::vec![0; 2];
    for round in 0..300 {
        rig.roots.words[round % 2] = rig.alloc(no_scan(MIB));
    }
    assert!(rig.memory().bytes() < 12 * MIB);
}

#[test]
fn two_large_sizes_do_not_creep() {
    let mut rig = Rig::new(16 * MIB);
    rig.roots.words = std::vec![0; 2];
    let mut after_ten = 0;
    for round in 1..=10_000 {
        rig.roots.words[0] = rig.alloc(no_scan(90_000));
        rig.roots.words[1] = rig.alloc(no_scan(70_000));
        if round == 10 {
            after_ten = rig.memory().bytes();
        }
    }
    assert_eq!(rig.memory().bytes(), after_ten);
}

#[test]
fn a_cap_that_the_heap_is_not_told_is_used_nearly_in_full() {
    let mut rig = Rig::new(128 * MIB);
    assert!(fill(&mut rig, 64 * KIB) >= 124 * MIB);
    assert!(rig.memory().growths < 50 && rig.heap.stats().collections < 12);
}

#[test]
fn a_donated_range_serves_a_memory_that_cannot_grow() {
    let mut rig = Rig::new(32 * MIB);
    let start = rig.memory().take(32 * MIB / PAGE_BYTES).unwrap();
    bytes(start, 32 * MIB).fill(0xff);
    // SAFETY: the pages were taken from the memory for this.
    unsafe { rig.heap.donate(Address(start + 1001), Address(start + 32 * MIB - 1)) };
    let object = rig.alloc_rooted(scan(24 * MIB));
    assert!(is_filled(object, 24 * MIB, 0));
    assert!(fill(&mut rig, 1000) > 6 * MIB);
    assert!(is_filled(start, 1001, 0xff) && is_filled(start + 32 * MIB - 1, 1, 0xff));
}

#[test]
fn freed_blocks_merge_and_serve_any_size() {
    let mut rig = Rig::new(16 * MIB);
    for size in [200, 5000, 100_000, 14 * MIB, 1000] {
        assert!(fill(&mut rig, size) > 13 * MIB, "objects of {size}");
        rig.roots.words.clear();
    }
}

#[test]
fn growth_extends_the_free_span_at_the_top() {
    let mut rig = Rig::new(64 * MIB);
    for size in [10, 25, 40, 60] {
        assert!(rig.try_alloc(no_scan(size * MIB)).is_ok(), "{size} MiB");
    }
}

#[test]
fn pages_of_another_allocator_are_left_alone() {
    let mut rig = Rig::new(48 * MIB);
    rig.memory().take_foreign_page();
    rig.memory().shared = true;
    rig.heap.allocator.set_stress(u32::MAX);
    assert!(fill(&mut rig, 20_000) > 42 * MIB);
    rig.roots.words.clear();
    assert_eq!(rig.survivors(), 0);
    assert!(rig.memory().assert_foreign_pages_intact() > 10);
}

#[test]
#[ignore = "allocates 100 GB; run it with --release"]
fn a_soak_ends_with_flat_memory() {
    const SLOTS: usize = 2000;
    let mut rig = Rig::with_barriers(64 * MIB);
    let mut random = fastrand::Rng::with_seed(9);
    let table = rig.alloc_rooted(scan(SLOTS * WORD));
    let memory = [50, 100].map(|gigabytes| {
        while rig.heap.allocator.total_claimed() < gigabytes * 1_000_000_000 {
            let most = 16 << random.usize(..14);
            let object = rig.alloc(no_scan(random.usize(..most)));
            if random.usize(..20) == 0 {
                rig.write(table, random.usize(..SLOTS), object);
            }
        }
        rig.memory().bytes()
    });
    assert!(memory[1] == memory[0] && memory[1] < 60 * MIB, "{memory:?}");
    assert_eq!(rig.survivors(), SLOTS + 1);
}
