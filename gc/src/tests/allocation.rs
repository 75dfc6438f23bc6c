//! Size classes, alignment, bad requests, the inline ABI, layouts and `gcstress`.

use std::collections::BTreeSet;
use std::vec::Vec;

use cowrt_abi::alloc::{InlineKind, MAX_INLINE_BYTES, Run, run_index, slot_bytes};

use super::rig::*;
use crate::address::{POISON, WORD};
use crate::class::{MAX_SMALL_BYTES, SizeClass};
use crate::space::Kind;
use crate::{Attempt, Error, LayoutId, Request, Word};

#[test]
fn classes_waste_at_most_an_eighth_and_keep_alignment() {
    for size in 1..=MAX_SMALL_BYTES {
        let slot = SizeClass::of(size).slot_bytes;
        assert!(slot >= size && slot - size <= (size / 8).max(7), "{size} takes {slot}");
        assert!(slot.trailing_zeros() >= size.trailing_zeros(), "{size} takes {slot}");
    }
}

#[test]
fn the_first_and_last_byte_of_every_slot_resolve_to_it() {
    let mut rig = Rig::new(16 * MIB);
    let sizes: BTreeSet<_> = (1..=MAX_SMALL_BYTES).map(|it| SizeClass::of(it).slot_bytes).collect();
    for size in sizes {
        let object = rig.alloc(scan(size));
        let span = rig.heap.allocator.space.table.span(Word(object));
        for slot in 0..span.slots.get().into() {
            assert_eq!(span.slot_of(span.slot_address(slot)), slot);
            assert_eq!(span.slot_of(span.slot_address(slot + 1) - 1), slot);
        }
        assert!(span.slot_of(span.end() - 1) < 64 * span.groups().len());
    }
}

#[test]
fn inlined_code_can_bump_the_runs_at_the_start_of_the_heap() {
    let mut rig = Rig::new(8 * MIB);
    for (kind, span_kind) in [(InlineKind::Scan, Kind::Scan), (InlineKind::NoScan, Kind::NoScan)] {
        for size in 1..=MAX_INLINE_BYTES {
            let previous = rig.alloc_rooted(Request::Bytes { kind, size, align: 1 });
            // SAFETY: the ABI puts a table of runs at the heap's address.
            let run =
                unsafe { &mut *(&raw mut *rig.heap).cast::<Run>().add(run_index(kind, size)) };
            let object = run.cursor;
            run.cursor += slot_bytes(size);
            assert!(run.cursor <= run.limit);
            assert_eq!(object, previous + slot_bytes(size));
            assert_eq!(rig.heap.allocator.space.table.span(Word(object)).kind.get(), span_kind);
            rig.roots.words.push(object);
        }
    }
    assert_eq!(rig.survivors(), 4 * MAX_INLINE_BYTES);
}

#[test]
fn a_new_heap_has_no_memory_and_can_be_collected() {
    let mut rig = Rig::new(MIB);
    rig.roots.words.push(12345);
    assert_eq!(rig.survivors(), 0);
    assert_eq!(
        (rig.heap.registry().pin(Word(12345)), rig.free(12345)),
        (Ok(()), Err(Error::BadFree))
    );
    assert_eq!(rig.memory().bytes(), 0);
}

#[test]
fn bad_sizes_and_alignments_are_errors() {
    let mut rig = Rig::new(8 * MIB);
    let aligned = |align, size| Request::Bytes { kind: InlineKind::Scan, size, align };
    let layout = rig.layout(3, 0b010);
    let all_pointers = rig.layout(2, 0b11);
    for (request, error) in [
        (scan(usize::MAX), Error::TooLarge),
        (no_scan(usize::MAX - 6), Error::TooLarge),
        (scan(usize::MAX - 8 * KIB), Error::TooLarge),
        (scan(usize::MAX / 4), Error::OutOfMemory),
        (aligned(0, 8), Error::BadAlignment),
        (aligned(24, 8), Error::BadAlignment),
        (aligned(1 << (usize::BITS - 1), 8), Error::TooLarge),
        (aligned(1 << (usize::BITS - 2), usize::MAX / 4), Error::OutOfMemory),
        (Request::Array { layout, count: usize::MAX / (3 * WORD) + 1 }, Error::TooLarge),
        (Request::Array { layout: all_pointers, count: usize::MAX / 2 + 2 }, Error::TooLarge),
        (Request::Array { layout: LayoutId(0), count: 1 }, Error::UnknownLayout),
        (Request::Array { layout: LayoutId(3), count: 1 }, Error::UnknownLayout),
    ] {
        assert_eq!(rig.try_alloc(request), Err(error), "{request:?}");
    }
    assert_eq!(rig.heap.allocator.new_layout(WORD + 1, &[1]), Err(Error::BadLayout));
    assert_eq!(rig.heap.allocator.new_layout(usize::MAX, &[]), Err(Error::TooLarge));
    assert_eq!(rig.survivors(), 0);
}

#[test]
fn empty_objects_are_distinct() {
    let mut rig = Rig::new(8 * MIB);
    let (layout, empty) = (rig.layout(2, 0b01), rig.layout(0, 0));
    for _ in 0..3 {
        rig.alloc_rooted(scan(0));
        rig.alloc_rooted(Request::Array { layout, count: 0 });
        rig.alloc_rooted(Request::Array { layout: empty, count: usize::MAX });
    }
    assert_eq!(rig.survivors(), 9);
}

#[test]
fn every_alignment_is_met_and_its_padding_is_not_kept() {
    let mut rig = Rig::new(16 * MIB);
    for align in (0..=20).map(|log| 1 << log) {
        for size in [0, 1, 200, 70_000] {
            let object = rig.alloc_rooted(Request::Bytes { kind: InlineKind::Scan, size, align });
            assert!(object.is_multiple_of(align) && is_filled(object, size, 0));
        }
    }
    assert_eq!(rig.survivors(), 84);
    assert!(rig.heap.stats().used_bytes < 3 * MIB);
}

#[test]
fn equal_descriptions_give_one_layout() {
    let mut rig = Rig::new(8 * MIB);
    let layout = rig.layout(12, 0b101);
    assert_eq!(rig.heap.allocator.new_layout(12 * WORD, &[0b101]), Ok(layout));
    assert_eq!(rig.heap.allocator.new_layout(12 * WORD, &[0b101, 0xf0, 0xff]), Ok(layout));
    assert_ne!(rig.layout(12, 0b110), layout);
    assert_ne!(rig.layout(13, 0b101), layout);
}

#[test]
fn thousands_of_layouts_share_blocks() {
    let mut rig = Rig::new(8 * MIB);
    let layouts: Vec<_> = (1..=4000).map(|pointers| rig.layout(13, pointers)).collect();
    for (&layout, pointers) in layouts.iter().zip(1..) {
        assert_eq!(rig.layout(13, pointers), layout);
        rig.alloc_rooted(Request::Array { layout, count: 1 });
    }
    assert_eq!(rig.survivors(), 4000);
    assert!(rig.heap.stats().used_bytes < 2 * MIB);
}

#[test]
fn a_busy_layout_stops_paying_for_a_tag() {
    let mut rig = Rig::new(8 * MIB);
    let request = Request::Array { layout: rig.layout(2, 0b01), count: 1 };
    let objects: Vec<_> = (0..5000).map(|_| rig.alloc(request)).collect();
    assert!(objects[1] - objects[0] > 2 * WORD);
    assert_eq!(objects[4999] - objects[4998], 2 * WORD);
}

#[test]
fn stress_asks_for_every_nth_collection_and_poisons_the_dead() {
    let mut rig = Rig::new(8 * MIB);
    rig.alloc_rooted(scan(24));
    rig.heap.allocator.set_stress(3);
    for round in 1..=30 {
        assert_eq!(rig.heap.allocator.alloc_fast(InlineKind::Scan, 24), None);
        let result = rig.attempt(scan(24), Attempt::First);
        assert_eq!(result == Err(Error::NeedsCollection), round % 3 == 0);
    }
    let dead = [24, 3000, 100_000].map(|size| (rig.attempt(scan(size), Attempt::Last), size));
    assert_eq!(rig.survivors(), 1);
    for (object, size) in dead {
        assert!(is_filled(object.unwrap(), size, POISON));
    }
}

#[test]
fn statistics_count_what_was_handed_out() {
    let mut rig = Rig::new(8 * MIB);
    rig.alloc_rooted(scan(24));
    rig.alloc(scan(24));
    rig.alloc_rooted(no_scan(100_000));
    assert_eq!(rig.heap.stats().allocated_bytes, 100_048);
    assert_eq!(rig.survivors(), 2);
    rig.alloc(scan(24));
    let stats = rig.heap.stats();
    assert_eq!((stats.collections, stats.allocated_bytes, stats.live_bytes), (1, 100_072, 100_024));
    assert_eq!(stats.heap_bytes, rig.memory().bytes());
}
