//! A recording holds all that a guest is told, and a replay stops where it does anything else.

use std::fs;

use super::Host::{Node, Wasmtime};
use super::{HOSTS, LIMIT, SETTINGS, Tape, cases, hold, stops};
use crate::harness::{Guest, execute, scratch};

#[test]
fn a_replay_needs_no_file_and_writes_none() {
    let tape = Tape::new(cases().path());
    let data = tape.directory.path().join("data");
    fs::create_dir(&data).unwrap();
    fs::write(data.join("input"), "0123456789".repeat(15_000)).unwrap();
    let dir = format!("--dir={}::/data", data.display());
    let mut command = tape.command(Wasmtime, &["run", &dir, "--env=NAME=you", "--record"], "");
    let recorded = execute(command.arg("inputs"), LIMIT);
    hold(recorded.expect(recorded.status == Some(7), "status 7"));
    hold(recorded.expect(recorded.stdout.starts_with("hello you "), "a greeting"));
    assert_eq!(fs::read(data.join("output")).unwrap(), b"to a file\n");
    fs::remove_dir_all(&data).unwrap();
    tape.repeats(&recorded, &SETTINGS);
    assert!(!data.exists());

    let recorded = tape.record(Node, "", &["inputs"]);
    hold(recorded.expect(recorded.stdout.contains("10 10 123456789"), "the file"));
    tape.repeats(&recorded, &SETTINGS);
}

#[test]
fn a_hosts_calls_buffers_handles_writes_and_events_replay_at_other_addresses() {
    let tape = Tape::new(Guest::build(&["replay/reactor.c", "-O2", "-mexec-model=reactor"]).path());
    for settings in SETTINGS {
        let recorded = execute(&mut tape.command(Node, &["host"], settings), LIMIT);
        for line in ["box 201: round 2, lens", "event 1: 202", "bb is BB, written, viewed, 0.5"] {
            hold(recorded.expect(recorded.stdout.contains(line), line));
        }
        tape.repeats(&recorded, &["gcstress=0", "gcstress=1", "gcstress=2"]);
    }
}

#[test]
fn a_module_without_the_runtime_replays() {
    let source = scratch("plain_clock.c");
    let text = "#include <stdio.h>\n#include <time.h>\nint main(void) { struct timespec now; \
        clock_gettime(CLOCK_REALTIME, &now); printf(\"%ld\\n\", now.tv_nsec); return 3; }";
    fs::write(&source, text).unwrap();
    let tape = Tape::new(Guest::build(&[source.to_str().unwrap()]).path());
    for host in HOSTS {
        let recorded = tape.record(host, "", &[]);
        assert_eq!(recorded.status, Some(3));
        tape.repeats(&recorded, &SETTINGS);
    }
}

#[test]
fn a_sleep_of_an_hour_is_not_waited_out() {
    let tape = Tape::new(cases().path());
    let recorded = execute(tape.command(Node, &["hurry"], "").arg("sleeps"), LIMIT);
    assert_eq!(recorded.stdout, "asleep\nawake\n");
    tape.repeats(&recorded, &SETTINGS);
}

#[test]
fn a_trap_repeats_and_a_time_limit_ends_the_replay() {
    let tape = Tape::new(cases().path());
    for recorder in HOSTS {
        stops(&tape.record(recorder, "", &["traps"]), "before the trap\n", &["unreachable"]);
        for host in HOSTS {
            let replayed = tape.replay(host, "");
            stops(&replayed, "before the trap\n", &["unreachable"]);
            hold(replayed.expect(!replayed.stderr.contains("diverged"), "the same trap"));
        }
    }
    let mut command = tape.command(Wasmtime, &["run", "--timeout=2s", "--record"], "");
    let recorded = execute(command.arg("spins"), LIMIT);
    for host in HOSTS {
        stops(&tape.replay(host, ""), &recorded.stdout, &["stopped the guest: timed out"]);
    }
}

#[test]
fn a_divergence_stops_at_the_first_event_that_differs() {
    let mut tape = Tape::new(cases().path());
    hold(tape.record(Wasmtime, "", &["addresses"]).succeeded());
    let reports = HOSTS.map(|host| {
        let replayed = tape.replay(host, "gcstress=1");
        let write = "a call of fd_write(1, ";
        stops(
            &replayed,
            "first\n",
            &[&format!("recorded: {write}"), &format!("replayed: {write}")],
        );
        replayed.stderr
    });
    assert_eq!(reports[0], reports[1]);

    tape.record(Node, "", &["inputs"]);
    tape.module = Guest::build(&["replay/cases.c", "-O2", "-DGREETING=\"hullo\""]).path().into();
    for host in HOSTS {
        stops(&tape.replay(host, ""), "", &["diverged at event", "not the module", "fd_write"]);
    }
}
