//! A replay does not depend on when the collector works.

use std::collections::HashSet;

use super::Host::{Node, Wasmtime};
use super::{HOSTS, LIMIT, SETTINGS, Tape, cases, hold, is_same, stops};
use crate::harness::{Guest, execute};

/// With those of the recording, which is frugal: one that collects far more often, one that stops
/// the world, and one that collects far less.
const COLLECTORS: [&str; 3] = ["gcstress=1,verify=1", "barriers=0", "frugal=0"];

#[test]
fn a_hundred_races_each_replay_under_three_collectors() {
    let tape = Tape::new(Guest::build(&["replay/racy.c", "-O2"]).path());
    let mut outputs = HashSet::new();
    for _ in 0..100 {
        let recorded = tape.record(Wasmtime, "frugal=1", &[]);
        hold(recorded.expect(recorded.stdout.contains("finalized"), "finalizers"));
        for settings in COLLECTORS {
            hold(is_same(&tape.replay(Wasmtime, settings), &recorded));
        }
        outputs.insert(recorded.output());
    }
    assert_eq!(outputs.len(), 100, "the recordings are not all different");
}

#[test]
fn a_race_replays_on_either_host_whichever_recorded_it() {
    for (level, settings) in [("-O0", "quantum=1,seed=5"), ("-O2", "gcstress=7")] {
        let tape = Tape::new(Guest::build(&["replay/racy.c", level]).path());
        for host in HOSTS {
            let recorded = tape.record(host, settings, &[]);
            hold(recorded.succeeded());
            tape.repeats(&recorded, &["", "gcstress=3,quantum=77,seed=1", "gcstress=0,barriers=0"]);
        }
    }
}

#[test]
fn under_the_recorded_settings_addresses_repeat_even_while_tracing() {
    let tape = Tape::new(Guest::build(&["replay/racy.c", "-O2"]).path());
    for host in HOSTS {
        let recorded = tape.record(host, "frugal=1", &["addresses"]);
        tape.repeats(&recorded, &["", "frugal=1"]);
        let traced = tape.replay(host, "tracegc=1");
        hold(traced.expect(traced.stderr.contains("[idle]"), "idle pauses"));
        assert_eq!(traced.output(), recorded.stdout);
        hold(tape.replay(host, "gcstress=1").was_fatal(&["diverged"]));
    }
}

#[test]
fn tools_disturb_neither_a_recording_nor_a_replay() {
    let tape = Tape::new(Guest::build(&["replay/racy.c", "-O2"]).path());
    let options = ["trace", "cpu-profile", "alloc-profile", "heap-snapshot"]
        .map(|tool| format!("--{tool}={}", tape.directory.path().join(tool).display()));
    let options = options.each_ref().map(String::as_str);
    for (recording, replaying) in [(&options[..], &[][..]), (&[], &options)] {
        let words = [&["run"], recording, &["--record"]].concat();
        let output = execute(tape.command(Wasmtime, &words, "").arg("addresses"), LIMIT).output();
        let mut replay = tape.command(Wasmtime, &[&["replay"], replaying].concat(), "");
        assert_eq!(execute(&mut replay, LIMIT).output(), output);
    }
}

#[test]
fn a_collection_spends_no_poll_and_moves_no_turn() {
    for level in ["-O0", "-O2"] {
        let tape = Tape::new(Guest::build(&["replay/cases.c", level]).path());
        for quantum in ["quantum=7", "quantum=1024"] {
            let recorded = tape.record(Wasmtime, quantum, &["competes"]);
            hold(recorded.succeeded());
            for settings in ["gcstress=1", "gcstress=13"] {
                hold(is_same(&tape.replay(Wasmtime, settings), &recorded));
            }
        }
    }
}

#[test]
fn memory_runs_out_where_it_did_however_much_there_is() {
    let tape = Tape::new(cases().path());
    for (words, settings) in [(&["run", "--max-memory=8M"][..], ""), (&["run"], "hardlimit=6M")] {
        let mut command = tape.command(Wasmtime, &[words, &["--record"]].concat(), settings);
        let recorded = execute(command.arg("exhausts"), LIMIT);
        hold(recorded.was_fatal(&["out of memory"]));
        hold(recorded.expect(recorded.stdout.contains("blocks"), "failures"));
        tape.repeats(&recorded, &["", "gcstress=1", "hardlimit=1M"]);
    }
}

#[test]
fn an_observer_is_told_of_the_same_objects() {
    let tape = Tape::new(cases().path());
    let recorded = tape.record(Node, "", &["observes"]);
    hold(recorded.expect(recorded.stdout.lines().count() > 3, "samples"));
    tape.repeats(&recorded, &SETTINGS);
}

#[test]
fn finalizers_without_a_goroutine_run_when_they_did() {
    for args in [&["replay/boehm.c", "-O2"][..], &["replay/no_pass.c", "-O2", "--no-pass"]] {
        let tape = Tape::new(Guest::build(args).path());
        let recorded = tape.record(Wasmtime, "", &[]);
        hold(recorded.expect(recorded.stdout.lines().count() > 10, "finalizers"));
        tape.repeats(&recorded, &["", "gcstress=1", "frugal=1"]);
    }
}

#[test]
fn an_event_from_inside_the_collector_is_refused() {
    let guest = cases();
    let unrecorded = guest.run(crate::harness::Engine::Wasmtime, "", &["plants"]);
    assert_eq!(unrecorded.output(), "collected\n");
    let tape = Tape::new(guest.path());
    for host in HOSTS {
        let words = ["clock_time_get was called from inside the collector"];
        stops(&tape.record(host, "", &["plants"]), "", &words);
        stops(&tape.replay(host, ""), "", &words);
    }
}
