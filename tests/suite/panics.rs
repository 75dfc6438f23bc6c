//! Panics, deferred calls, no-preempt regions and stack traces.

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, STRESS, Verdict};
use crate::harness::{all_hold, every_case_at_both_levels};

#[test]
fn defer_recover_and_regions() {
    every_case_at_both_levels(&["panics.c"]);
}

#[test]
fn records_in_frames() {
    every_case_at_both_levels(&["records.c"]);
}

#[test]
fn a_stack_overflow_is_a_panic() {
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["overflow.c", level]);
        for (engine, settings) in
            ENGINES.into_iter().zip(["maxstack=2M", "maxstack=1M,quantum=1,gcstress=20011"])
        {
            let run = |case| guest.run(engine, settings, &[case]);
            let recovered = [
                "of_locals",
                "of_small_frames",
                "of_large_frames",
                "that_yields",
                "that_blocks",
                "of_mixed_frames",
                "with_locks",
                "in_several_goroutines",
                "that_is_over",
            ];
            verdicts.extend(recovered.map(|case| run(case).passed()));
            let [once, twice] = ["unrecovered", "in_a_deferred_call"].map(run);
            verdicts.extend(
                [&once, &twice].map(|it| it.was_fatal(&["stack overflow: goroutine 1", "_down"])),
            );
            verdicts.push(once.expect(once.stdout == "deferred", "the deferred call"));
        }
    }
    all_hold(verdicts);
}

#[test]
fn a_longjmp_leaves_scopes_and_the_root_chain_consistent() {
    every_case_at_both_levels(&["jumps.c"]);
}

/// `traces.c:N` for the line that has this comment.
fn place(comment: &str) -> String {
    let mut lines = include_str!("../guests/traces.c").lines();
    let index = lines.position(|line| line.ends_with(&format!("/* {comment} */"))).unwrap();
    format!("traces.c:{}", index + 1)
}

/// The report has these lines in a row, with a `*` for any text.
fn reports(guest: &Guest, settings: &str, case: &str, expected: &[String]) -> [Verdict; 2] {
    let matches = |(line, pattern): (&&str, &String)| match pattern.split_once('*') {
        Some((start, end)) => line.starts_with(start) && line.ends_with(end),
        None => line == pattern,
    };
    ENGINES.map(|engine| {
        let outcome = guest.run(engine, settings, &[case]);
        outcome.was_fatal(&[])?;
        let lines: Vec<_> = outcome.stderr.lines().map(str::trim).collect();
        let found = lines.windows(expected.len()).any(|run| run.iter().zip(expected).all(matches));
        outcome.expect(found && lines.len() < 100, &expected.join("\n"))
    })
}

#[test]
fn a_panic_prints_the_stack_as_it_was() {
    let frame = |function, comment| format!("{function} at *{}", place(comment));
    let (heading, goroutine) = ("cowrt: panic: it broke".to_owned(), "goroutine 1:".to_owned());
    let stack = [
        heading,
        goroutine,
        frame("innermost", "the panic"),
        frame("recursive", "the last call"),
        frame("recursive", "the recursion"),
        "... the last call, 999 more times".into(),
        frame("body", "the first call"),
    ];
    let twice = ["cowrt: panic: value 0xbad", "during an earlier panic: it broke"].map(Into::into);
    let described = ["cowrt: panic: number 2", "during an earlier panic: number 1"].map(Into::into);
    let close = [stack[1].clone(), frame("closes_null", "the close")];
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["traces.c", "-g", level]);
        for settings in [DEFAULT, STRESS] {
            verdicts.extend(reports(&guest, settings, "unrecovered", &stack));
            verdicts.extend(reports(&guest, settings, "without_a_scope", &stack[..4]));
            verdicts.extend(reports(&guest, settings, "twice", &twice));
            verdicts.extend(reports(&guest, settings, "described", &described));
            verdicts.extend(reports(&guest, settings, "closes_null", &close));
        }
        let outcome = guest.run(Engine::Wasmtime, DEFAULT, &["unrecovered"]);
        verdicts.push(outcome.expect(outcome.stdout == "deferred", "the deferred call"));
    }
    all_hold(verdicts);
}

#[test]
fn a_trap_after_a_suspension_names_its_line() {
    all_hold(["-O0", "-O2"].into_iter().flat_map(|level| {
        let guest = Guest::build(&["traces.c", "-g", level]);
        let [wasmtime, node] = ENGINES.map(|engine| guest.run(engine, STRESS, &["traps"]));
        [wasmtime.was_fatal(&["traps", &place("the trap")]), node.was_fatal(&["traps"])]
    }));
}

#[test]
fn a_stack_overflow_prints_its_cycle() {
    let cycle = ["p*ng", "p*ng", "... the last 2 calls, * more times"].map(Into::into);
    let big = ["big_frames", "... the last call, * more times"].map(Into::into);
    all_hold(["-O0", "-O2"].into_iter().flat_map(|level| {
        let guest = Guest::build(&["traces.c", level]);
        let neighbour = reports(&guest, "maxstack=4M", "overflows_beside_a_neighbour", &big);
        reports(&guest, "maxstack=1M", "ping", &cycle).into_iter().chain(neighbour)
    }));
}
