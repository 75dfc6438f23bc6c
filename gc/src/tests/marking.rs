//! What keeps an object alive, and how much work finding it takes.

use std::vec::Vec;

use cowrt_abi::roots::RootMap;

use super::rig::*;
use crate::address::WORD;
use crate::{Address, Attempt, Request, Word};

/// Leaves the heap with no free block and no way to grow.
fn exhaust(rig: &mut Rig) {
    while rig.malloc(8 * KIB) != 0 {}
}

#[test]
fn a_long_list_and_a_wide_array_are_scanned_once_in_full_memory() {
    const NODES: usize = 1_000_000;
    let mut rig = Rig::new(NODES * 5 * WORD + 4 * MIB);
    let node = |rig: &mut Rig| rig.attempt(scan(2 * WORD), Attempt::Last).unwrap();
    let array = rig.alloc_rooted(scan(NODES * WORD));
    let mut head = 0;
    for element in words(array, NODES) {
        let next = core::mem::replace(&mut head, node(&mut rig));
        words(head, 1)[0] = next;
        *element = node(&mut rig);
    }
    rig.roots.words.push(head);
    exhaust(&mut rig);
    rig.heap.collect(&mut rig.roots);
    let stats = rig.heap.stats();
    assert_eq!((stats.live_objects, stats.scanned_bytes), (2 * NODES + 1, NODES * 5 * WORD));
}

#[test]
fn a_two_entry_stack_still_scans_each_object_once() {
    const NODES: usize = 20_000;
    let mut rig = Rig::new(8 * MIB);
    rig.heap.mark_buffers.stack_limit = 2;
    let mut random = fastrand::Rng::with_seed(1);
    let array = rig.alloc_rooted(scan(NODES * WORD));
    for index in 0..NODES {
        words(array, NODES)[index] = rig.alloc(scan(4 * WORD));
    }
    for index in 0..NODES {
        let node = words(array, NODES)[index];
        words(node, 4).fill_with(|| words(array, NODES)[random.usize(..NODES)]);
    }
    assert_eq!(rig.survivors(), NODES + 1);
    assert_eq!(rig.heap.stats().scanned_bytes, NODES * 5 * WORD);
}

#[test]
fn the_last_byte_of_a_huge_object_is_one_step_from_its_descriptor() {
    let mut rig = Rig::new(20 * MIB);
    let object = rig.alloc(no_scan(16 * MIB));
    let last = object + 16 * MIB - 1;
    assert_eq!(rig.heap.allocator.space.table.block(Word(last)).start.get(), Address(object));
    rig.roots.words.extend((0..100_000).map(|index| last - index % 64));
    assert_eq!(rig.survivors(), 1);
    assert_eq!(rig.heap.stats().scanned_bytes, 0);
}

#[test]
fn a_word_that_hits_a_free_slot_marks_nothing() {
    let mut rig = Rig::new(8 * MIB);
    let kept = rig.alloc_rooted(scan(16));
    let dead = rig.alloc(scan(16));
    // The rest of the open run, then the span's bitmaps.
    rig.roots.words.extend((dead + 16..kept + 8 * KIB).step_by(8));
    assert_eq!(rig.survivors(), 1);
    // A dead object that was not swept yet must not come back, nor what it points to.
    words(dead, 1)[0] = rig.alloc(scan(64));
    rig.roots.words.push(dead);
    assert_eq!(rig.survivors(), 1);
}

#[test]
fn only_a_stack_word_keeps_the_object_that_ends_at_it() {
    for size in [8, 4 * KIB, 128 * KIB] {
        let mut rig = Rig::new(8 * MIB);
        let end = rig.alloc(no_scan(size)) + size;
        rig.roots.stack.push(end);
        assert_eq!(rig.survivors(), 1);
        rig.roots.stack.clear();
        rig.roots.words.push(end);
        assert_eq!(rig.survivors(), 0);
    }
}

#[test]
fn a_root_chain_is_walked_to_its_end() {
    let mut rig = Rig::new(8 * MIB);
    let [first, second, beyond] = [(); 3].map(|()| rig.alloc(scan(40)));
    let maps = [0, 1, 3].map(|root_count| RootMap { root_count, meta_count: 0 });
    let map = |index: usize| (&raw const maps[index]).expose_provenance();
    let outer = [0, map(1), first, beyond];
    let middle = [outer.as_ptr().expose_provenance(), map(0), beyond];
    let inner = [middle.as_ptr().expose_provenance(), map(2), 0, usize::MAX, second + 39];
    rig.roots.chain = inner.as_ptr().expose_provenance();
    assert_eq!(rig.survivors(), 2);
    assert_eq!(
        [first, second, beyond].map(|it| rig.heap.registry().pin(Word(it)).is_ok()),
        [true, true, false]
    );
}

#[test]
fn a_layout_hides_the_words_that_are_not_pointers() {
    for count in [1, 2, 100, 10_000] {
        let mut rig = Rig::new(8 * MIB);
        let layout = rig.layout(3, 0b100);
        let array = rig.alloc_rooted(Request::Array { layout, count });
        words(array, 3 * count).fill_with(|| rig.alloc(no_scan(8)));
        assert_eq!(rig.survivors(), 1 + count);
    }
}

/// Every slot size and kind of map that is traced within its block, with pointers that stay there,
/// leave it, are interior, and hide in words that are not pointers.
#[test]
fn neighbours_in_a_block_are_each_scanned_once_by_their_layout() {
    const NODES: usize = if cfg!(miri) { 16 } else { 6000 };
    let mut random = fastrand::Rng::with_seed(3);
    for count in (1..=18).step_by(if cfg!(miri) { 18 } else { 1 }) {
        for pointers in [u64::MAX, random.u64(..) | 1 << (count - 1)] {
            let mut rig = Rig::new(4 * MIB);
            let request = Request::Array { layout: rig.layout(count, pointers), count: 1 };
            let nodes: Vec<_> = (0..NODES).map(|_| rig.alloc(request)).collect();
            let mut reached = std::vec![false; NODES];
            (reached[NODES - 1], rig.roots.words) = (true, std::vec![nodes[NODES - 1]]);
            for index in (1..NODES).rev() {
                for (place, word) in words(nodes[index], count).iter_mut().enumerate() {
                    let reach = if random.usize(..50) == 0 { 300 } else { 5 };
                    let target = index.saturating_sub(random.usize(1..reach));
                    *word = nodes[target] + random.usize(..count * WORD);
                    reached[target] |= reached[index] && pointers >> place & 1 != 0;
                }
            }
            assert_eq!(rig.survivors(), reached.iter().filter(|&&it| it).count());
            assert!(nodes.iter().zip(reached).all(|(&node, lives)| rig.is_live(node) == lives));
            assert_eq!(rig.heap.stats().scanned_bytes, rig.heap.stats().live_bytes);
        }
    }
}

#[test]
fn one_pointer_among_zeros_is_found_wherever_it_is() {
    const COUNT: usize = 70;
    let mut rig = Rig::new(2 * MIB);
    for place in (0..COUNT).step_by(if cfg!(miri) { 23 } else { 1 }) {
        rig.roots.words = std::vec![0; COUNT];
        let array = rig.alloc(scan(COUNT * WORD));
        (rig.roots.words[place], words(array, COUNT)[place]) = (array, rig.alloc(no_scan(8)));
        assert_eq!(rig.survivors(), 2);
    }
}
