extern crate std;

use super::*;
use std::vec::Vec;

/// The numbers of the first three polls that end a quantum.
fn slow_polls(quantum: u32, first_limit: u32) -> Vec<u64> {
    let mut budget = Budget::new(NonZeroU32::new(quantum).unwrap());
    let mut polls = u64::from(budget.start(first_limit));
    let mut slow = Vec::new();
    while slow.len() < 3 {
        let refill = budget.run_out();
        assert!((1..=MAX_POLLS).contains(&refill.polls));
        if refill.ends_quantum {
            slow.push(polls);
        }
        polls += u64::from(refill.polls);
    }
    slow
}

#[test]
fn every_quantum_th_poll_is_slow() {
    let near_a_part = [MAX_POLLS - 1, MAX_POLLS, MAX_POLLS + 1, 2 * MAX_POLLS];
    for quantum in [1, 2, DEFAULT_QUANTUM, u32::MAX].into_iter().chain(near_a_part) {
        let expected = [1, 2, 3].map(|n| n * u64::from(quantum));
        for first_limit in [0, 1, MAX_POLLS, u32::MAX] {
            assert_eq!(slow_polls(quantum, first_limit), expected, "{quantum} {first_limit}");
        }
    }
}

#[derive(Default)]
struct Fake {
    pending: bool,
    due: bool,
    runnable: bool,
    calls: Vec<&'static str>,
}

impl Preemptible for Fake {
    fn has_pending_events(&self) -> bool {
        self.pending
    }
    fn dispatch_due_events(&mut self) {
        self.calls.push("dispatch");
        self.runnable |= self.due;
    }
    fn has_other_runnable(&self) -> bool {
        self.runnable
    }
    fn preempt(&mut self) -> bool {
        self.calls.push("preempt");
        true
    }
}

#[test]
fn slow_path_dispatches_then_yields_only_to_another() {
    let cases: [(_, _, _, &[&str]); 4] = [
        (false, false, false, &[]),
        (false, false, true, &["preempt"]),
        (true, false, false, &["dispatch"]),
        (true, true, false, &["dispatch", "preempt"]),
    ];
    for (pending, due, runnable, calls) in cases {
        let mut fake = Fake { pending, due, runnable, ..Fake::default() };
        assert_eq!(slow_path(&mut fake), calls.contains(&"preempt"));
        assert_eq!(fake.calls, calls);
    }
}
