//! Work that must grow no faster than the program's. Each test counts it.

use super::rig::*;
use crate::address::WORD;
use crate::{Address, Pressure, Resize, Word};

/// `realloc`, as an embedder does it. Also returns the bytes that it copied.
fn resize(rig: &mut Rig, object: usize, size: usize) -> (usize, usize) {
    // SAFETY: the tests use no more than they ask for.
    let Resize::Move { request, copy_bytes } =
        unsafe { rig.heap.allocator.resize(Address(object), size) }.unwrap()
    else {
        return (object, 0);
    };
    let new = rig.alloc(request);
    bytes(new, copy_bytes).copy_from_slice(bytes(object, copy_bytes));
    (new, copy_bytes)
}

#[test]
fn an_object_that_grows_by_small_steps_is_seldom_copied() {
    const STEP: usize = 40;
    for mut rig in Rig::both(32 * MIB) {
        let (mut object, mut copied) = (rig.alloc_rooted(no_scan(STEP)), 0);
        for size in (STEP..2 * MIB).step_by(STEP) {
            let (new, copy_bytes) = resize(&mut rig, object, size);
            (object, rig.roots.words[0], copied) = (new, new, copied + copy_bytes);
            assert!(copied <= 14 * size + 8 * KIB, "{copied} bytes were copied to reach {size}");
            assert!(is_filled(object + size - STEP, STEP, 0));
            bytes(object + size - STEP, STEP).fill(1);
        }
        assert!(is_filled(object, 2 * MIB - STEP, 1));
        assert_eq!(rig.survivors(), 1);
    }
}

#[test]
fn a_large_object_shrinks_and_grows_in_place_with_no_stale_word() {
    let mut rig = Rig::new(8 * MIB);
    let object = rig.alloc_rooted(scan(MIB));
    words(object, MIB / WORD).fill(rig.alloc(scan(8)));
    bytes(object, 600 * KIB).fill(0);
    assert_eq!(resize(&mut rig, object, 600 * KIB - 3), (object, 0));
    assert_eq!(rig.survivors(), 1);
    assert_eq!(resize(&mut rig, object, MIB), (object, 0));
    assert!(is_filled(object, MIB, 0));
    assert_ne!(resize(&mut rig, object, 400 * KIB).0, object);
}

#[test]
fn finalizers_of_live_objects_cause_few_collections() {
    const COUNT: usize = 400_000;
    let mut rig = Rig::new(160 * MIB);
    let array = rig.alloc_rooted(scan(COUNT * WORD));
    let mut visited = 0;
    for index in 0..COUNT {
        let before = rig.heap.collections();
        words(array, COUNT)[index] = rig.alloc(no_scan(8));
        rig.heap
            .weak()
            .set_finalizer(Word(words(array, COUNT)[index]), None, 1, Word::NULL)
            .unwrap();
        visited += if rig.heap.collections() == before { 0 } else { index };
    }
    assert!(visited < 3 * COUNT, "{visited}");
}

#[test]
fn weak_records_and_roots_in_slices_add_to_the_headroom() {
    const COUNT: usize = 500_000;
    let fills: [fn(&mut Rig, usize); 2] = [
        |rig, object| {
            (0..COUNT).for_each(|_| {
                _ = rig.heap.weak().add(Word::NULL, Word(object), Word::NULL).unwrap()
            })
        },
        |rig, object| rig.roots.units.resize(COUNT, (object, true)),
    ];
    for fill in fills {
        let mut rig = Rig::with_barriers(128 * MIB);
        let object = rig.alloc_rooted(scan(8));
        fill(&mut rig, object);
        rig.heap.notify_pressure(Pressure::Moderate);
        while rig.heap.collections().0 == 0 {
            rig.heap.work(&mut rig.roots);
        }
        assert!(rig.heap.allocator.pacer.headroom() > (2 * COUNT * WORD) as i64);
    }
}

#[test]
fn blocks_that_calls_have_emptied_soon_serve_another_size() {
    let mut rig = Rig::new(128 * MIB);
    (0..32 * KIB).for_each(|_| _ = rig.alloc_rooted(no_scan(KIB)));
    rig.heap.collect(&mut rig.roots);
    let before = rig.heap.stats().heap_bytes + rig.heap.allocator.pacer.headroom() as usize;
    for object in core::mem::take(&mut rig.roots.words) {
        // SAFETY: its only root is gone.
        unsafe { rig.heap.free_object(Address(object)) }.unwrap();
    }
    (0..32 * KIB).for_each(|_| _ = rig.alloc(no_scan(4 * KIB)));
    assert!(rig.heap.stats().heap_bytes < before + 4 * MIB);
}

#[test]
fn garbage_that_waits_for_its_finalizer_earns_no_headroom() {
    for mut rig in Rig::both(256 * MIB) {
        for _ in 0..20_000 {
            let object = rig.alloc(no_scan(16 * KIB));
            rig.heap.weak().set_finalizer(Word(object), None, 1, Word::NULL).unwrap();
            while rig.heap.weak().next_finalizer(false).is_some() {}
        }
        assert!(rig.memory().bytes() < 16 * MIB, "{}", rig.memory().bytes());
    }
}
