//! Runs a guest that is made of cases (`guests/cases.h`) under every setting that suits each.

use std::process::Command;
use std::time::Duration;

use super::{ENGINES, Engine, Guest, Verdict, execute, repository, scratch};

pub const DEFAULT: &str = "";

/// Every poll switches, and every safepoint collects and poisons what it frees.
pub const STRESS: &str = "gcstress=1,quantum=1";

/// The same, but collections are minor or go in steps, and each is checked for a missed barrier.
pub const VERIFIED: &str = "gcstress=1,quantum=1,verify=1";

/// The last falls out of step with the program, and verifies the heap at each collection.
const FOR_SMALL_CASES: &[&str] = &[DEFAULT, STRESS, "gcstress=61,quantum=3,verify=1"];
const FOR_LARGE_CASES: &[&str] = &[DEFAULT, "gcstress=200003,quantum=1"];

/// Fails with every report, so that one fault does not hide the next.
#[track_caller]
pub fn all_hold(verdicts: impl IntoIterator<Item = Verdict>) {
    let verdicts: Vec<_> = verdicts.into_iter().collect();
    assert!(!verdicts.is_empty(), "nothing was checked");
    let reports: Vec<_> = verdicts.iter().filter_map(|verdict| verdict.clone().err()).collect();
    let (failed, total) = (reports.len(), verdicts.len());
    assert!(failed == 0, "{failed} of {total} failed\n\n{}", reports.join("\n\n"));
}

/// Builds a guest and runs each of its cases on each engine.
pub fn every_case(build: &[&str], engines: &[Engine]) -> Vec<Verdict> {
    each_case_of(&Guest::build(build), engines)
}

pub fn each_case_of(guest: &Guest, engines: &[Engine]) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for line in guest.run(Engine::Wasmtime, DEFAULT, &[]).output().lines() {
        let (case, size) = line.split_once(' ').unwrap();
        for settings in if size == "large" { FOR_LARGE_CASES } else { FOR_SMALL_CASES } {
            let outcomes = engines.iter().map(|&engine| guest.run(engine, settings, &[case]));
            verdicts.extend(outcomes.map(|outcome| outcome.passed()));
        }
    }
    verdicts
}

/// Requires every case to pass on both engines: unoptimised on the runtime that has its assertions, and
/// optimised on the usual one.
#[track_caller]
pub fn every_case_at_both_levels(build: &[&str]) {
    let checked: &[_] =
        if build.contains(&"--no-pass") { &["-O0"] } else { &["-O0", "--runtime-assertions"] };
    all_hold(
        [checked, &["-O2"]].iter().flat_map(|level| every_case(&[build, level].concat(), &ENGINES)),
    );
}

/// Builds the same source with the machine's own compiler, and runs each case. That shows the cases to be right.
pub fn natively(guest: &str, library: &str) -> Vec<Verdict> {
    let run = |command: &mut Command| execute(command, Duration::from_secs(120));
    let (source, program) =
        (repository().join("tests/guests").join(guest), scratch(&guest.replace(['/', '.'], "-")));
    run(Command::new("cc").arg("-O2").arg(source).args(["-pthread", library, "-o"]).arg(&program))
        .output();
    let cases = run(&mut Command::new(&program)).output();
    cases
        .lines()
        .map(|line| run(Command::new(&program).args(line.split(' ').take(1))).passed())
        .collect()
}
