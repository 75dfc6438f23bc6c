//! How much garbage random words keep.

use super::rig::*;
use crate::address::WORD;

/// Roots `count` words that are spread evenly over the `extent` above the heap's base.
fn add_noise(rig: &mut Rig, count: usize, extent: usize) {
    let data = rig.alloc_rooted(scan(count * WORD));
    let (mut random, base) = (fastrand::Rng::with_seed(7), rig.heap.allocator.space.table.base());
    words(data, count).fill_with(|| base.0 + random.usize(..extent));
    rig.heap.collect(&mut rig.roots);
}

/// Drops 100 MB in objects of a size, and returns how much of it is kept.
fn retained(rig: &mut Rig, size: usize) -> usize {
    let before = rig.heap.stats().live_bytes;
    (0..100 * MIB / size).for_each(|_| _ = rig.alloc(no_scan(size)));
    rig.survivors();
    rig.heap.stats().live_bytes - before
}

/// Placed blindly, an object would be hit two times in three, and the 32 MiB nearly all kept.
#[test]
fn large_objects_go_between_sparse_false_pointers() {
    for mut rig in Rig::both(64 * MIB) {
        add_noise(&mut rig, 128, 32 * MIB);
        let kept = retained(&mut rig, 256 * KIB);
        assert!(kept <= MIB, "{kept}");
    }
}

#[test]
fn small_objects_stay_out_of_dense_false_pointers() {
    let kept = [false, true].map(|frugal| {
        let mut rig = Rig::new(128 * MIB);
        rig.heap.set_frugal(frugal);
        add_noise(&mut rig, 400_000, 24 * MIB);
        retained(&mut rig, 1000)
    });
    assert!(kept[0] < 4 * MIB && kept[1] > 18 * MIB, "{kept:?}");
}

#[test]
fn blacklisted_blocks_come_back_when_memory_is_short_or_the_words_are_gone() {
    for short in [true, false] {
        let mut rig = Rig::new(48 * MIB);
        add_noise(&mut rig, 400_000, 24 * MIB);
        retained(&mut rig, 50_000);
        assert!(rig.heap.allocator.space.blacklist.bytes > 12 * MIB);
        match short {
            true => (0..30).for_each(|_| _ = rig.alloc_rooted(no_scan(MIB))),
            false => rig.roots.words.clear(),
        }
        (0..2).for_each(|_| _ = rig.survivors());
        assert_eq!(rig.heap.allocator.space.blacklist.bytes, 0);
    }
}
