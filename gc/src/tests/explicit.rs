//! System memory, the `malloc` family in both modes, and the reserve.

use core::alloc::Layout;
use core::ptr::NonNull;
use std::vec::Vec;

use cowrt_collections::Allocator;

use super::rig::*;
use crate::address::WORD;
use crate::{Address, Attempt, Error, MallocMode};

fn in_both_modes(cap_bytes: usize, test: impl Fn(&mut Rig)) {
    for mode in [MallocMode::Scanned, MallocMode::Unscanned] {
        let mut rig = Rig::new(cap_bytes);
        rig.heap.malloc().set_mode(mode);
        test(&mut rig);
        rig.heap.check_structure().unwrap();
    }
}

fn random_size(random: &mut fastrand::Rng) -> usize {
    let log = random.u32(3..=18);
    random.usize(..1 << log)
}

#[test]
fn random_calls_keep_contents_and_alignment() {
    in_both_modes(32 * MIB, |rig| {
        let mut random = fastrand::Rng::with_seed(3);
        let mut held = [(0, 0, 0); 200];
        for _ in 0..20_000 {
            let (address, len, value) = &mut held[random.usize(..200)];
            assert!(*address == 0 || is_filled(*address, *len, *value));
            let size = random_size(&mut random);
            let call = random.usize(..4);
            if call != 0 {
                rig.free(*address).unwrap();
            }
            let align = if call == 3 { 1 << random.u32(..16) } else { 1 };
            *address = match call {
                0 => rig.realloc(*address, size).unwrap(),
                1 => rig.heap.malloc().alloc_zeroed(1, size).addr(),
                2 => rig.malloc(size),
                _ => rig.heap.malloc().alloc_aligned(align, size).unwrap().addr().get(),
            };
            assert!(*address != 0 && address.is_multiple_of(align.max(16)));
            assert!(call != 0 || is_filled(*address, size.min(*len), *value));
            assert!(call != 1 || is_filled(*address, size, 0));
            (*len, *value) = (rig.usable_size(*address).unwrap(), random.u8(1..));
            assert!(*len >= size);
            bytes(*address, *len).fill(*value);
        }
        held.iter().for_each(|&(address, ..)| rig.free(address).unwrap());
        assert!(!rig.heap.wants_collection(), "there is nothing to collect");
        assert_eq!(rig.survivors(), 0);
        assert!(rig.heap.allocator.space.explicit_bytes <= 256 * KIB);
    });
}

#[test]
fn impossible_requests_fail_and_change_nothing() {
    in_both_modes(4 * MIB, |rig| {
        let block = rig.malloc(100);
        bytes(block, 100).fill(7);
        for size in [usize::MAX, usize::MAX - 20, usize::MAX / 2, 5 * MIB] {
            assert_eq!((rig.malloc(size), rig.realloc(block, size)), (0, Ok(0)));
            assert!(rig.heap.malloc().alloc_aligned(64, size).is_err());
        }
        assert!(rig.heap.malloc().alloc_zeroed(usize::MAX / 2 + 2, 2).is_null());
        assert_eq!(rig.heap.malloc().alloc_aligned(48, 8), Err(Error::BadAlignment));
        assert!(is_filled(block, 100, 7));
        assert_ne!(rig.malloc(0), rig.malloc(0));
    });
}

#[test]
fn growing_by_small_steps_copies_a_linear_amount() {
    in_both_modes(32 * MIB, |rig| {
        let (mut blocks, mut copied) = ([0; 2], 0);
        for size in (1..2 * MIB).step_by(50) {
            for block in &mut blocks {
                let old = core::mem::replace(block, rig.realloc(*block, size).unwrap());
                copied += if *block == old { 0 } else { size };
            }
        }
        assert!(copied < 16 * MIB);
        assert_eq!(rig.realloc(blocks[0], 100_000), Ok(blocks[0]));
        assert!(rig.heap.allocator.space.explicit_bytes < 5 * MIB, "shrinking gives blocks back");
    });
}

#[test]
fn freed_memory_serves_other_sizes_without_a_collection() {
    in_both_modes(8 * MIB, |rig| {
        for size in [100, 3000, 200_000, 40_000] {
            let blocks: Vec<_> = (0..5 * MIB / size).map(|_| rig.malloc(size)).collect();
            assert!(!blocks.contains(&0), "blocks of {size}");
            blocks.iter().for_each(|&block| rig.free(block).unwrap());
        }
    });
}

#[test]
fn scanned_memory_is_a_root_until_freed_and_unscanned_never() {
    for (mode, survivors) in [(MallocMode::Scanned, 1), (MallocMode::Unscanned, 0)] {
        for size in [16, 100_000] {
            let mut rig = Rig::new(8 * MIB);
            rig.heap.malloc().set_mode(mode);
            let block = rig.malloc(size);
            words(block + size - WORD, 1)[0] = rig.alloc(scan(8));
            assert_eq!(rig.survivors(), survivors);
            rig.free(block).unwrap();
            assert_eq!(rig.survivors(), 0);
        }
    }
}

#[test]
fn stale_bytes_keep_nothing_alive() {
    let mut rig = Rig::new(8 * MIB);
    for size in [1024, 128 * KIB] {
        let plant = |rig: &mut Rig| {
            let block = rig.malloc(size);
            words(block + size - WORD, 1)[0] = rig.alloc(scan(8));
            block
        };
        let block = plant(&mut rig);
        rig.free(block).unwrap();
        assert_eq!(rig.malloc(size), block);
        let block = plant(&mut rig);
        assert_eq!(rig.realloc(block, size - 32), Ok(block));
        assert_eq!(rig.realloc(block, size), Ok(block));
        assert_eq!(rig.survivors(), 0);
    }
}

#[test]
fn double_and_wild_frees_are_errors() {
    let mut rig = Rig::new(8 * MIB);
    let (small, large) = (rig.malloc(32), rig.malloc(100_000));
    let object = rig.alloc(scan(32));
    for wild in [1, usize::MAX, small + 16, small + 32, large + 16, large + 8 * KIB, object] {
        assert_eq!(rig.free(wild), Err(Error::BadFree));
        assert_eq!(rig.realloc(wild, 8), Err(Error::BadFree));
    }
    for block in [small, large] {
        assert_eq!((rig.free(block), rig.free(block)), (Ok(()), Err(Error::BadFree)));
    }
    assert_eq!((rig.free(0), rig.usable_size(0)), (Ok(()), Ok(0)));
    assert_eq!(rig.survivors(), 0);
}

#[test]
fn system_memory_keeps_its_contents_and_gives_chunks_back() {
    let mut rig = Rig::new(32 * MIB);
    let mut random = fastrand::Rng::with_seed(4);
    for _ in 0..3 {
        let mut held: Vec<_> = (0..600)
            .map(|_| {
                let (size, align) = (random_size(&mut random), 1 << random.u32(..15));
                let layout = Layout::from_size_align(size, align).unwrap();
                let (address, value) =
                    (rig.heap.system().allocate(layout).unwrap().addr().get(), random.u8(..));
                assert!(address != 0 && address.is_multiple_of(align));
                bytes(address, size).fill(value);
                (address, layout, value)
            })
            .collect();
        random.shuffle(&mut held);
        for (address, layout, value) in held {
            assert!(is_filled(address, layout.size(), value));
            // SAFETY: allocated above with this layout.
            unsafe {
                rig.heap.system().release(NonNull::new(Address(address).pointer()).unwrap(), layout)
            };
        }
        rig.heap.check_structure().unwrap();
        assert!(rig.heap.allocator.space.explicit_bytes <= 256 * KIB);
    }
}

#[test]
fn the_reserve_serves_a_heap_that_is_full_of_garbage() {
    in_both_modes(3 * MIB, |rig| {
        let segment = Layout::from_size_align(20_000, 16).unwrap();
        for _ in 0..3 {
            while rig.attempt(no_scan(KIB), Attempt::First).is_ok() {}
            assert!(!rig.heap.wants_collection());
            assert!(rig.malloc(100_000) != 0 && rig.heap.system().allocate(segment).is_ok());
            assert!(rig.heap.wants_collection());
            assert_eq!(rig.survivors(), 0);
            assert!(!rig.heap.wants_collection());
        }
    });
}

#[test]
fn growth_of_explicit_memory_brings_a_collection_nearer() {
    let mut rig = Rig::new(32 * MIB);
    rig.alloc_rooted(no_scan(4 * MIB));
    assert_eq!(rig.survivors(), 1);
    for _ in 0..100 {
        let block = rig.malloc(MIB);
        rig.free(block).unwrap();
    }
    assert!(!rig.heap.wants_collection());
    rig.malloc(16 * MIB);
    assert!(rig.heap.wants_collection());
}
