//! The tools name a Rust guest's types, fields and functions.

use super::{LIMIT, P1, build_guest};
use crate::harness::{DEFAULT, Engine, cowrt, execute};

#[test]
fn a_leak_is_explained_and_a_goroutine_is_named() {
    let guest = build_guest(P1, &["--bin", "leak"], "leak");
    let directory = tempfile::tempdir().unwrap();
    let [heap, trace] =
        ["heap", "trace"].map(|name| directory.path().join(name).display().to_string());
    let options = ["--heap-snapshot", &heap, "--trace", &trace];
    execute(&mut guest.command(Engine::Wasmtime, &options, DEFAULT, &[]), LIMIT).output();

    let why = execute(cowrt().args(["why", &heap]), LIMIT).output();
    for part in [
        "2000 × Session",
        "2000 × str",
        "2000 × [(u32, Gc<str>)]",
        "-> App at",
        "App.listeners -> buffer",
        "Session.transcript -> buffer",
    ] {
        assert!(why.contains(part), "no {part:?} in\n{why}");
    }
    // Many are dead but not yet freed, and a stale word may keep a few.
    let mut drafts =
        why.lines().filter(|line| line.contains("× Draft") || line.contains("× buffer of 3"));
    let count = |line: &str| line.split(" ×").next()?.split(' ').next_back()?.parse::<u32>().ok();
    assert!(drafts.all(|line| count(line).unwrap() < 10), "{why}");

    let trace = std::fs::read_to_string(trace).unwrap();
    assert!(trace.contains("\"leak::start_worker\"") && !trace.contains("closure"));
}
