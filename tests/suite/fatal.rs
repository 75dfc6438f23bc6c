//! A fatal condition prints one report that names its cause, and exits with status 2.

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, STRESS, all_hold};

const OUT_OF_MEMORY: &[&str] = &["out of memory"];
const STACK_OVERFLOW: &[&str] = &["stack overflow"];

/// Runs each case of `guests/fatal.c`, which must report the words given with it.
#[track_caller]
fn are_fatal(flags: &[&str], all_settings: &[&str], cases: &[(&str, &[&str])]) {
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&[&["fatal.c", level], flags].concat());
        for (case, words) in cases {
            for settings in all_settings {
                let outcomes = ENGINES.map(|engine| guest.run(engine, settings, &[case]));
                verdicts.extend(outcomes.map(|outcome| outcome.was_fatal(words)));
            }
        }
    }
    all_hold(verdicts);
}

#[test]
fn requests_that_cannot_be_met() {
    let cases: &[(&str, &[&str])] = &[
        ("size_max", OUT_OF_MEMORY),
        ("size_that_wraps_at_a_granule", OUT_OF_MEMORY),
        ("size_that_wraps_at_a_block", OUT_OF_MEMORY),
        ("size_that_wraps_at_a_page", OUT_OF_MEMORY),
        ("size_that_wraps_when_aligned", OUT_OF_MEMORY),
        ("array_that_wraps", OUT_OF_MEMORY),
        ("buffer_that_wraps", &["panic: the channel is too large"]),
        ("alignment_of_24", &["power of two"]),
        ("alignment_of_zero", &["power of two"]),
        ("unknown_layout", &["layout"]),
        ("unpin_without_a_pin", &["pin"]),
    ];
    are_fatal(&[], &[DEFAULT, STRESS], cases);
}

#[test]
fn memory_runs_out() {
    let cases = [("keep_everything", OUT_OF_MEMORY), ("spawn_for_ever", OUT_OF_MEMORY)];
    are_fatal(&["-Wl,--max-memory=16777216"], &[DEFAULT], &cases);
}

#[test]
fn stack_overflows() {
    let cases = ["endless_recursion", "endless_recursion_with_big_frames", "alloca_of_all_memory"];
    are_fatal(&[], &[DEFAULT, "maxstack=1000000"], &cases.map(|case| (case, STACK_OVERFLOW)));
}

#[test]
fn stack_overflow_in_a_function_that_never_suspends() {
    are_fatal(&[], &[DEFAULT], &[("alloca_of_all_memory_in_a_leaf", STACK_OVERFLOW)]);
}

#[test]
fn misused_channels() {
    let cases: &[(&str, &[&str])] = &[
        ("send_on_a_closed_channel", &["send", "closed channel"]),
        ("close_under_a_sender", &["send", "closed channel"]),
        ("close_twice", &["close of", "closed channel"]),
        ("close_null", &["close of", "null channel"]),
    ];
    are_fatal(&[], &[DEFAULT, STRESS], cases);
}

#[test]
fn a_deadlock_names_what_each_goroutine_waits_for() {
    let cases: &[(&str, &[&str])] = &[
        ("deadlock", &["deadlock", "send", "receiv", "park"]),
        ("deadlock_once_the_timer_is_stopped", &["deadlock", "receiv"]),
    ];
    are_fatal(&[], &[DEFAULT, STRESS], cases);
}

#[test]
fn a_deadlock_is_found_without_waiting() {
    let guest = Guest::build(&["fatal.c", "-O2"]);
    all_hold(["deadlock", "deadlock_once_the_timer_is_stopped"].map(|case| {
        let outcome = guest.run(Engine::VirtualClock, DEFAULT, &[case]);
        outcome.expect(outcome.status == Some(2), "status 2")?;
        outcome.expect(outcome.figure("host_waits") == 0, "no host wait")
    }));
}

#[test]
fn exit_in_a_goroutine_flushes_and_keeps_its_status() {
    let guest = Guest::build(&["fatal.c", "-O2"]);
    all_hold(ENGINES.map(|engine| {
        let outcome = guest.run(engine, DEFAULT, &["exit_in_a_goroutine"]);
        outcome.expect(outcome.status == Some(7) && outcome.stdout == "unflushed", "status 7")
    }));
}
