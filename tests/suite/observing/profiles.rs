//! Profiles, as `go tool pprof` reads them.

use std::process::Command;

use super::{Desk, LIMIT};
use crate::harness::{Guest, execute};

/// Each sample's last value, and its stack from the outermost call.
fn traces(desk: &Desk, name: &str, unit: &str) -> Vec<(f64, String)> {
    let mut go = Command::new("go");
    go.args(["tool", "pprof", "-traces", "-unit", unit]).arg(desk.path(name));
    let output = execute(&mut go, LIMIT).output();
    let trace = |block: &str| {
        let mut words = block.split_once('\n')?.1.split_whitespace();
        let amount = words.next()?.trim_end_matches(char::is_alphabetic).parse().unwrap();
        Some((amount, Vec::from_iter(words.rev()).join(" ")))
    };
    output.split("-----------+").skip(1).filter_map(trace).collect()
}

#[test]
fn allocations_are_split_as_the_program_splits_them() {
    for flags in [["-O2", "-g"], ["-O0", "-g0"]] {
        let desk = Desk::new();
        let guest = Guest::build(&[&["observing/allocates.c"][..], &flags].concat());
        let outcome = desk.run(&guest, "--alloc-profile @alloc", &[]);
        assert!(
            outcome.stderr.lines().nth(2).is_some_and(|top| top.ends_with(" three")),
            "{}",
            outcome.stderr
        );
        let traces = traces(&desk, "alloc", "MB");
        let mut total = 0.0;
        for (function, expected) in [("three", 72.0), ("one", 24.0), ("large", 24.0)] {
            let ends = format!("main outer {function}");
            let found: f64 = traces
                .iter()
                .filter(|it| it.1.starts_with("_start") && it.1.ends_with(&ends))
                .map(|it| it.0)
                .sum();
            assert!((found - expected).abs() < 3.0, "{function} in {traces:#?}");
            total += found;
        }
        assert!((total - traces.iter().map(|it| it.0).sum::<f64>()).abs() < 0.1, "{traces:#?}");
    }
}

#[test]
fn malloc_is_charged_to_its_callers_under_a_root_of_its_own() {
    for (flag, collected) in [("-DCOLLECTS", 24.0), ("--polls=all", 0.0)] {
        let desk = Desk::new();
        let guest = Guest::build(&["observing/mallocs.c", "-O2", flag]);
        desk.run(&guest, "--alloc-profile @alloc", &[]).output();
        let traces = traces(&desk, "alloc", "MB");
        let explicit =
            ["plain", "zeroed", "aligned", "moved"].map(|it| ("(malloc) _start", it, 24.0));
        for (root, function, expected) in
            explicit.into_iter().chain([("_start", "collected", collected)])
        {
            let own = traces.iter().filter(|it| it.1.starts_with(root) && it.1.ends_with(function));
            let found: f64 = own.map(|it| it.0).sum();
            assert!((found - expected).abs() < 3.0, "{function} in {traces:#?}");
        }
    }
}

#[test]
fn the_collectors_time_is_apart_and_every_stack_is_whole() {
    let desk = Desk::new();
    let guest = Guest::build(&["observing/allocates.c", "-O2"]);
    let outcome = desk.run(&guest, "--cpu-profile @cpu --cpu-period 0.01ms", &[]);
    assert!(
        outcome.stderr.starts_with("CPU: ") && outcome.stderr.contains(", collector "),
        "{}",
        outcome.stderr
    );
    let traces = traces(&desk, "cpu", "ns");
    for expected in ["(collector) (mark)", "(collector) (sweep)", "_start main outer"] {
        assert!(traces.iter().any(|it| it.1.starts_with(expected)), "{expected} in {traces:#?}");
    }
    assert!(
        traces.iter().all(|it| it.1.contains('(') || it.1.starts_with("_start main")),
        "{traces:#?}"
    );
}
