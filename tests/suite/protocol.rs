//! The guest's side of the host protocol, under the least host that follows its page.

use std::process::Command;
use std::time::Duration;

use crate::harness::Engine::Attached;
use crate::harness::{DEFAULT, Guest, STRESS, all_hold, every_case, execute, repository};

#[test]
fn cancellation_imports_and_nested_calls() {
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["embedding/protocol.c", level, "-mexec-model=reactor"]);
        for settings in [DEFAULT, STRESS] {
            let mut node = Command::new("node");
            node.arg(repository().join("tests/hosts/protocol.test.mjs")).arg(guest.path());
            let outcome = execute(node.env("COWRT", settings), Duration::from_secs(300));
            verdicts.push(outcome.succeeded());
        }
    }
    all_hold(verdicts);
}

#[test]
fn a_generated_program_that_is_cancelled_at_any_point_leaves_nothing_behind() {
    all_hold(["-O0", "-O2"].map(|level| {
        let guest = Guest::build(&["embedding/cancelled.c", level, "-mexec-model=reactor"]);
        let mut node = Command::new("node");
        node.arg(repository().join("tests/hosts/cancelling.mjs")).arg(guest.path());
        execute(node.env("COWRT", "quantum=1"), Duration::from_secs(300)).passed()
    }));
}

#[test]
fn commands_run_the_same_in_slices() {
    let sources = ["channels.c", "select.c", "sync.c", "coroutines.c", "panics.c", "weak.c"];
    all_hold(sources.into_iter().flat_map(|source| every_case(&[source, "-O2"], &[Attached])));
}

#[test]
fn a_command_that_is_idle_has_deadlocked() {
    let outcome = Guest::build(&["diagnosis.c", "-O2"]).run(Attached, DEFAULT, &["deadlock"]);
    all_hold([outcome.was_fatal(&["deadlock", "goroutine 1: selecting"])]);
}
