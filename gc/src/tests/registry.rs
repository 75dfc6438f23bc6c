//! Pins, retained objects, registered ranges, and the map behind them.

use std::collections::{BTreeMap, BTreeSet};
use std::vec::Vec;

use super::rig::*;
use crate::address::WORD;
use crate::map::Map;
use crate::{Address, Error, Word};

#[test]
fn pins_are_counted_by_object() {
    let mut rig = Rig::new(8 * MIB);
    let parent = rig.alloc(scan(100_000));
    words(parent, 1)[0] = rig.alloc(scan(8));
    assert_eq!(rig.heap.registry().unpin(Word(parent)), Err(Error::NotPinned));
    rig.heap.registry().pin(Word(parent + 99_999)).unwrap();
    rig.heap.registry().pin(Word(parent)).unwrap();
    rig.heap.registry().unpin(Word(parent + 5)).unwrap();
    assert_eq!(rig.survivors(), 2);
    rig.heap.registry().unpin(Word(parent + 50_000)).unwrap();
    assert_eq!(rig.survivors(), 0);
    assert_eq!(rig.heap.registry().pin(Word(parent)), Err(Error::NotAnObject));
    assert_eq!(rig.heap.registry().unpin(Word(parent)), Err(Error::NotPinned));
}

#[test]
fn pins_of_memory_that_is_not_collected_do_nothing() {
    let mut rig = Rig::new(8 * MIB);
    rig.alloc(scan(8));
    for address in [0, 1, usize::MAX, (&raw const rig).addr(), rig.malloc(10)] {
        assert_eq!(
            (rig.heap.registry().pin(Word(address)), rig.heap.registry().unpin(Word(address))),
            (Ok(()), Ok(()))
        );
    }
    assert_eq!(rig.survivors(), 0);
}

#[test]
fn many_pins_give_their_memory_back() {
    let mut rig = Rig::new(16 * MIB);
    let objects: Vec<_> = (0..50_000).map(|_| rig.alloc(no_scan(8))).collect();
    objects.iter().for_each(|&object| rig.heap.registry().pin(Word(object)).unwrap());
    assert_eq!(rig.survivors(), 50_000);
    objects.iter().for_each(|&object| rig.heap.registry().unpin(Word(object)).unwrap());
    assert_eq!(rig.survivors(), 0);
    assert!(rig.heap.stats().used_bytes < 512 * KIB);
}

#[test]
fn a_range_holds_its_whole_aligned_words_until_removed() {
    let mut rig = Rig::new(8 * MIB);
    let held = [(); 4].map(|()| rig.alloc(scan(8)));
    let start = held.as_ptr().expose_provenance() + 1;
    rig.add_roots(start, 4 * WORD - 2).unwrap();
    assert_eq!(rig.add_roots(start, 1), Err(Error::RangeExists));
    assert_eq!(rig.survivors(), 2);
    rig.heap.registry().remove_range(Address(start)).unwrap();
    assert_eq!(rig.heap.registry().remove_range(Address(start)), Err(Error::UnknownRange));
    assert_eq!(rig.survivors(), 0);
    assert_eq!(rig.add_roots(start, usize::MAX), Err(Error::BadRange));
    assert_eq!(rig.add_roots(0, 8), Err(Error::BadRange));
    assert_eq!(
        (rig.add_roots(0, 0), rig.heap.registry().remove_range(Address::NULL)),
        (Ok(()), Ok(()))
    );
}

#[test]
fn the_map_agrees_with_a_plain_one() {
    let mut rig = Rig::new(MIB);
    let heap = &mut *rig.heap;
    let (mut map, mut model) = (Map::new(), BTreeMap::new());
    let mut random = fastrand::Rng::with_seed(2);
    for step in 0..20_000 {
        let key = 8 * random.usize(1..300);
        let filling = step / 2000 % 2 == 0;
        if random.usize(..100) < if filling { 80 } else { 2 } {
            map.insert(key, step, heap.system()).unwrap();
            model.insert(key, step);
        } else {
            let removed = map.remove(key, heap.system());
            assert_eq!(removed, model.remove(&key).is_some());
        }
        if step % 100 == 0 {
            assert_eq!(map.iter().collect::<BTreeMap<_, _>>(), model);
            assert!(model.iter().all(|(&key, &value)| map.get(key) == Some(value)));
        }
    }
}

#[test]
fn an_object_is_retained_until_its_last_owner_lets_go() {
    let mut rig = Rig::new(8 * MIB);
    let (shared, own, plain) = (rig.alloc(scan(64)), rig.alloc(scan(64)), rig.malloc(10));
    for (word, owner) in [(shared, 1), (shared + 9, 1), (shared, 2), (own, 1), (plain, 1), (7, 1)] {
        rig.heap.registry().retain(Word(word), owner).unwrap();
    }
    assert_eq!(rig.survivors(), 2);
    rig.heap.registry().review_retained(|owner| (owner == 2).then_some(3));
    assert_eq!(rig.survivors(), 1);
    rig.heap.registry().review_retained(|owner| (owner != 3).then_some(owner));
    assert_eq!((rig.survivors(), rig.heap.registry().retains()), (0, false));
}

#[test]
fn a_map_of_pairs_agrees_with_a_plain_set() {
    let mut rig = Rig::new(MIB);
    let heap = &mut *rig.heap;
    let (mut map, mut model) = (Map::new(), BTreeSet::new());
    let mut random = fastrand::Rng::with_seed(3);
    for _ in 0..200 {
        for _ in 0..random.usize(..400) {
            let (key, value) = (8 * random.usize(1..200), random.usize(..8));
            map.add_pair(key, value, heap.system()).unwrap();
            model.insert((key, value));
        }
        let dropped = random.usize(..9);
        let change = |value: usize| (value >= dropped).then_some((value + 3) % 8);
        map.filter_map(change, heap.system());
        model = model.into_iter().filter_map(|(key, value)| Some((key, change(value)?))).collect();
        assert_eq!((map.len(), map.iter().collect::<BTreeSet<_>>()), (model.len(), model.clone()));
    }
}
