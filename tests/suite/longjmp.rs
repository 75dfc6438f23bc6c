//! `setjmp` and `longjmp`, with the runtime and without it.

use crate::harness::{DEFAULT, ENGINES, Guest, STRESS, all_hold};
use crate::harness::{every_case, every_case_at_both_levels};

#[test]
fn jumps_among_suspensions_and_collections() {
    every_case_at_both_levels(&["longjmp.c"]);
}

#[test]
fn jumps_with_lto() {
    all_hold(every_case(&["longjmp.c", "-O2", "-flto"], &ENGINES[..1]));
}

#[track_caller]
fn are_fatal(flags: &[&str], cases: &[(&str, &str)]) {
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&[&["bad_longjmp.c", level], flags].concat());
        for (case, cause) in cases {
            for settings in [DEFAULT, STRESS] {
                let outcomes = ENGINES.map(|engine| guest.run(engine, settings, &[case]));
                verdicts.extend(outcomes.map(|outcome| outcome.was_fatal(&[cause])));
            }
        }
    }
    all_hold(verdicts);
}

const RETURNED: &str = "longjmp to a function that has returned";
const NEVER_SET: (&str, &str) = ("never_set", "longjmp without a setjmp");

#[test]
fn forbidden_jumps_are_named() {
    let another = ("another_goroutine", "longjmp to another goroutine");
    // Its frame is intact, so only the search for a handler can tell.
    let returned = ("returned", "uncaught exception");
    are_fatal(&[], &[NEVER_SET, another, returned, ("overwritten", RETURNED)]);
}

#[test]
fn forbidden_jumps_are_named_without_the_runtime() {
    are_fatal(&["-DPLAIN"], &[NEVER_SET, ("returned", RETURNED), ("overwritten", RETURNED)]);
}
