//! The timer heap against a sorted list.

use crate::fakes::FakeMemory;
use cowrt_sched::Timers;

#[test]
fn timers_fire_as_a_sorted_list_says() {
    for seed in 0..50 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut memory, mut timers) = (FakeMemory::default(), Timers::new());
        let (mut pending, mut ids, mut now) = (std::collections::BTreeSet::new(), Vec::new(), 0);
        for _ in 0..1_000 {
            match random.u8(0..8) {
                0..=4 => {
                    let entry = (now + random.u64(0..200), ids.len());
                    ids.push((timers.start(&mut memory, entry.0, entry.1).unwrap(), entry));
                    pending.insert(entry);
                }
                5 | 6 => {
                    let Some(&(id, entry)) = random.choice(&ids) else { continue };
                    assert_eq!(timers.stop(id), pending.remove(&entry).then_some(entry.1));
                }
                _ => {
                    now += random.u64(0..8);
                    while let Some(fired) = timers.pop_due(now) {
                        let (deadline, expected) = pending.pop_first().unwrap();
                        assert!(deadline <= now && fired == expected, "seed {seed}");
                    }
                    assert!(pending.first().is_none_or(|&(deadline, _)| deadline > now));
                }
            }
            assert_eq!(timers.first_deadline(), pending.first().map(|entry| entry.0));
        }
    }
}

#[test]
fn a_round_leaves_out_timers_started_during_it() {
    let (mut memory, mut timers) = (FakeMemory::default(), Timers::new());
    timers.start(&mut memory, 5, 'a').unwrap();
    let epoch = timers.epoch();
    timers.start(&mut memory, 5, 'b').unwrap();
    assert_eq!([(); 2].map(|()| timers.pop_due_from(5, epoch)), [Some('a'), None]);
    assert_eq!(timers.pop_due_from(5, timers.epoch()), Some('b'));
}
