//! The demo, and the benchmarks' workloads in C: their checks, and the memory that they may take.

use crate::harness::{DEFAULT, ENGINES, Guest, all_hold};

/// The start of each line that a workload prints, in any language.
pub fn checks(workload: &str) -> &'static [&'static str] {
    match workload {
        "loop" => &["loop check 190829569"],
        "calls" => &["calls check 39088169"],
        "trees" => &["trees check 34847678"],
        "churn" => &["churn check 3185620894"],
        "pingpong" => &["pingpong check 1000000", "pingpong-deep check 1000072"],
        "sieve" => &["sieve check 27449"],
        "spawn" => &["spawn check 704982704"],
        "fairness" => &["fairness check 4"],
        _ => panic!("no workload is called {workload}"),
    }
}

/// Requires the workload's checks on both engines, in no more than `megabytes` of memory.
#[track_caller]
pub fn gives_checks_within(guest: &Guest, workload: &str, megabytes: u64) {
    all_hold(ENGINES.map(|engine| {
        let outcome = guest.run_with_stats(engine);
        outcome.printed_checks(checks(workload))?;
        let fits = outcome.figure("memory") <= megabytes * 1_000_000;
        outcome.expect(fits, &format!("at most {megabytes} MB"))
    }));
}

#[test]
fn workloads_in_c() {
    for (workload, megabytes) in [
        ("loop", 8),
        ("calls", 8),
        ("trees", 48),
        ("pingpong", 8),
        ("sieve", 8),
        ("spawn", 100),
        ("fairness", 8),
    ] {
        let source = format!("../../bench/workloads/cowrt/{workload}.c");
        gives_checks_within(&Guest::build(&[&source, "-O3", "--polls=all"]), workload, megabytes);
    }
}

#[test]
fn demo() {
    let guest = Guest::build(&["../../examples/demo/demo.c", "-O2"]);
    all_hold(ENGINES.map(|engine| {
        let outcome = guest.run(engine, DEFAULT, &[]);
        outcome.succeeded()?;
        outcome.expect(outcome.stdout.ends_with("sums to 50005000 now.\n"), "the list's sum")
    }));
}
