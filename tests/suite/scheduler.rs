//! Goroutines, channels and time.

use crate::harness::Engine::VirtualClock;
use crate::harness::{DEFAULT, ENGINES, Guest, STRESS};
use crate::harness::{all_hold, every_case, every_case_at_both_levels};

#[track_caller]
fn every_case_on_the_virtual_clock(source: &str) {
    all_hold(
        ["-O0", "-O2"]
            .iter()
            .flat_map(|level| every_case(&[source, level, "-DVIRTUAL_CLOCK"], &[VirtualClock])),
    );
}

#[test]
fn channels() {
    every_case_at_both_levels(&["channels.c"]);
}

#[test]
fn goroutines() {
    every_case_at_both_levels(&["goroutines.c"]);
}

#[test]
fn goroutines_on_the_virtual_clock() {
    every_case_on_the_virtual_clock("goroutines.c");
}

#[test]
fn timers_on_the_virtual_clock() {
    every_case_on_the_virtual_clock("timers.c");
}

#[test]
fn a_lone_sleep_is_at_most_two_host_waits() {
    let case = &["one_sleep_of_a_second"];
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["timers.c", level]);
        for settings in [DEFAULT, STRESS] {
            let outcome = guest.run(VirtualClock, settings, case);
            let waits = outcome.figure("host_waits");
            verdicts.push(outcome.expect((1..=2).contains(&waits), "one or two waits"));
        }
        verdicts.extend(ENGINES.map(|engine| guest.run(engine, STRESS, case).passed()));
    }
    all_hold(verdicts);
}
