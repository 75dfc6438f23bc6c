//! Weak references, ephemerons, links and finalizers, by full and by minor collections.

use std::vec::Vec;

use super::rig::*;
use crate::address::WORD;
use crate::{Address, Error, Finalizer, Object, STEP_WORK, Word};

fn due(rig: &mut Rig) -> Vec<Finalizer> {
    core::iter::from_fn(|| rig.heap.weak().next_finalizer(false)).collect()
}

#[test]
fn a_weak_reference_is_cleared_when_its_object_dies() {
    for mut rig in Rig::both(8 * MIB) {
        let (kept, lost) = (rig.alloc_rooted(scan(16)) + 3, rig.alloc(scan(16)));
        let ids = [kept, lost, 64]
            .map(|key| rig.heap.weak().add(Word::NULL, Word(key), Word::NULL).unwrap());
        rig.run_cycle();
        assert_eq!(ids.map(|id| rig.read_weak(id).unwrap().0), [kept, 0, 64]);
        assert_eq!(
            rig.heap.weak().add(Word::NULL, Word(lost), Word::NULL),
            Err(Error::NotCollected)
        );
        rig.roots.words.clear();
        assert_eq!(rig.survivors(), 0);
        assert_eq!(rig.read_weak(ids[0]), Ok((0, 0)));
        assert_eq!(
            [(); 2].map(|()| rig.heap.weak().free(ids[0])),
            [Ok(()), Err(Error::UnknownWeak)]
        );
    }
}

#[test]
fn an_ephemerons_value_needs_its_key_and_its_owner() {
    for mut rig in Rig::both(8 * MIB) {
        for (key_lives, owner_lives) in [(true, true), (true, false), (false, true)] {
            let [key, owner, value] = [(); 3].map(|()| rig.alloc(scan(16)));
            words(value, 2).copy_from_slice(&[key, owner]);
            let id = rig.heap.weak().add(Word(owner), Word(key), Word(value)).unwrap();
            rig.roots.words =
                std::vec![key * usize::from(key_lives), owner * usize::from(owner_lives)];
            rig.run_cycle();
            assert_eq!(rig.is_live(value), key_lives && owner_lives);
            assert_eq!(rig.read_weak(id).is_ok(), owner_lives);
        }
    }
}

#[test]
fn a_young_value_of_an_old_ephemeron_is_kept() {
    let mut rig = Rig::with_barriers(8 * MIB);
    let key = rig.alloc_rooted(scan(16));
    let id = rig.heap.weak().add(Word::NULL, Word(key), Word::NULL).unwrap();
    rig.run_cycle();
    let value = rig.alloc(scan(16));
    rig.heap.weak().set_value(id, Word(value)).unwrap();
    rig.run_cycle();
    assert!(rig.is_live(value));
}

/// A fixpoint would take 10^9 steps.
#[test]
fn a_long_chain_of_ephemerons_in_any_order_is_followed() {
    const LENGTH: usize = if cfg!(miri) { 50 } else { 60_000 };
    for mut rig in Rig::both(32 * MIB) {
        let keys: Vec<_> = (0..=LENGTH).map(|_| rig.alloc_rooted(no_scan(8))).collect();
        let mut order: Vec<_> = (0..LENGTH).collect();
        fastrand::Rng::with_seed(1).shuffle(&mut order);
        for index in order {
            rig.heap.weak().add(Word::NULL, Word(keys[index]), Word(keys[index + 1])).unwrap();
        }
        rig.roots.words = std::vec![keys[10]];
        rig.run_cycle();
        assert!(keys.iter().enumerate().all(|(index, &key)| rig.is_live(key) == (index >= 10)));
    }
}

#[test]
fn a_link_is_cleared_unless_it_was_removed_or_its_holder_died() {
    for mut rig in Rig::both(8 * MIB) {
        let (holder, doomed) = (rig.alloc_rooted(no_scan(2 * WORD)), rig.alloc(no_scan(2 * WORD)));
        let target = rig.alloc_rooted(scan(64));
        words(holder, 2).fill(target);
        for link in [holder, holder + WORD, doomed] {
            // SAFETY: the links are in collected objects.
            unsafe { rig.heap.weak().add_link(Address(link), Word(target)) }.unwrap();
        }
        assert!(rig.heap.weak().remove_link(Address(holder + WORD)));
        rig.run_cycle();
        assert_eq!(rig.alloc_rooted(no_scan(2 * WORD)), doomed);
        words(doomed, 1)[0] = 7;
        rig.roots.words[1] = 0;
        assert_eq!(rig.survivors(), 2);
        assert_eq!((&*words(holder, 2), words(doomed, 1)[0]), (&[0, target][..], 7));
        assert!(!rig.heap.weak().remove_link(Address(holder)));
    }
}

#[test]
fn a_finalizer_is_due_once_with_its_object_whole_and_weak_references_cleared() {
    for mut rig in Rig::both(8 * MIB) {
        let [object, child, data, value] = [(); 4].map(|()| rig.alloc(scan(16)));
        words(object, 1)[0] = child;
        let weak = rig.heap.weak().add(Word::NULL, Word(child), Word::NULL).unwrap();
        rig.heap.weak().add(Word(object), Word(data), Word(value)).unwrap();
        rig.heap.weak().set_finalizer(Word(object), None, 1, Word::NULL).unwrap();
        rig.heap.weak().set_finalizer(Word(object + 8), None, 2, Word(data)).unwrap();
        rig.run_cycle();
        assert_eq!((rig.survivors(), rig.read_weak(weak)), (4, Ok((0, 0))));
        assert_eq!(
            due(&mut rig),
            [Finalizer { object: Object(Address(object)), function: 2, data: Word(data) }]
        );
        rig.roots.words.push(object);
        assert_eq!(rig.survivors(), 2);
        rig.roots.words.clear();
        assert_eq!((rig.survivors(), rig.heap.weak().has_due_finalizer(false)), (0, false));
    }
}

#[test]
fn a_cycle_is_finalized_and_a_removed_finalizer_is_not() {
    for mut rig in Rig::both(8 * MIB) {
        let objects = [(); 3].map(|()| rig.alloc(scan(16)));
        (words(objects[0], 1)[0], words(objects[1], 1)[0]) = (objects[1], objects[0]);
        objects
            .into_iter()
            .for_each(|it| rig.heap.weak().set_finalizer(Word(it), None, 9, Word::NULL).unwrap());
        assert_eq!(
            rig.heap.weak().remove_finalizer(Word(objects[2])).map(|it| it.function),
            Some(9)
        );
        rig.run_cycle();
        assert_eq!((due(&mut rig).len(), rig.is_live(objects[2])), (2, false));
    }
}

#[test]
#[cfg_attr(miri, ignore = "long")]
fn tiny_wrappers_in_a_roomy_heap_are_finalized_unasked() {
    for mut rig in Rig::both(32 * MIB) {
        let mut finalized = 0;
        for made in 1..=100_000 {
            let wrapper = rig.alloc(no_scan(8));
            rig.heap.weak().set_finalizer(Word(wrapper), None, 1, Word::NULL).unwrap();
            finalized += due(&mut rig).len();
            assert!(made - finalized < 6000);
        }
        while rig.idle_work(4 * STEP_WORK) {}
        assert_eq!(finalized + due(&mut rig).len(), 100_000);
    }
}

#[test]
#[cfg_attr(miri, ignore)]
fn a_mass_death_is_spread_over_steps_and_seen_at_once() {
    const COUNT: usize = 20_000;
    let mut rig = Rig::with_barriers(64 * MIB);
    let weaks = [(); COUNT].map(|()| {
        let (object, child) = (rig.alloc_rooted(scan(8)), rig.alloc(no_scan(8)));
        rig.write(object, 0, child);
        rig.heap.weak().set_finalizer(Word(object), None, 1, Word::NULL).unwrap();
        rig.heap.weak().add(Word::NULL, Word(object), Word::NULL).unwrap()
    });
    rig.survivors();
    rig.roots.words.clear();
    rig.heap.notify_pressure(crate::Pressure::Moderate);
    let (mut due, mut most_at_once) = (std::vec::Vec::new(), 0);
    while rig.heap.stats().collections < 2 || due.is_empty() || rig.heap.is_collecting() {
        rig.work();
        let are_cleared = [0, COUNT - 1].map(|at| rig.read_weak(weaks[at]) == Ok((0, 0)));
        let before = due.len();
        due.extend(core::iter::from_fn(|| rig.heap.weak().next_finalizer(false)));
        assert!(are_cleared[0] == are_cleared[1] && (are_cleared[0] || due.is_empty()));
        most_at_once = most_at_once.max(due.len() - before);
    }
    assert_eq!(due.len(), COUNT);
    assert!(most_at_once <= 512 + 6144, "{most_at_once}");
    assert!(due.iter().all(|it| rig.is_live(words(it.object.start().0, 1)[0])));
}
