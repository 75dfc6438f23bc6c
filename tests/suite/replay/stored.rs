//! The recordings in `tests/recordings/`. Those files never change: users keep their like.

use std::fs;
use std::path::PathBuf;

use super::{HOSTS, SETTINGS, Tape, hold, stops};
use crate::harness::repository;

fn file(name: &str, extension: &str) -> PathBuf {
    repository().join("tests/recordings/v1").join(name).with_extension(extension)
}

fn stored(recording: &str, module: &str) -> Tape {
    let tape = Tape::new(&file(module, "wasm"));
    fs::copy(file(recording, "rec"), tape.path()).unwrap();
    tape
}

/// On both hosts, and with nothing to say about the module.
#[track_caller]
fn replays(recording: &str, module: &str, status: i32, all_settings: &[&str]) {
    let tape = stored(recording, module);
    let output = fs::read_to_string(file(recording, "txt")).unwrap();
    for host in HOSTS {
        for settings in all_settings {
            let replayed = tape.replay(host, settings);
            let is_same = replayed.status == Some(status) && replayed.stdout == output;
            hold(replayed.expect(is_same && !replayed.stderr.contains("module"), &output));
        }
    }
}

#[test]
fn recordings_of_the_first_version_replay() {
    for (name, status) in [("racy", 0), ("inputs", 7), ("reactor", 0), ("rust", 0)] {
        replays(name, name, status, &SETTINGS);
    }
    replays("lean", "lean", 0, &[""]);
}

#[test]
fn a_recording_that_holds_its_module_replays_with_that_or_with_the_input() {
    for module in ["linked", "rust"] {
        replays("linked", module, 0, &SETTINGS);
    }
}

#[test]
fn a_cut_in_the_module_that_a_recording_holds_is_only_a_cut() {
    let tape = stored("linked", "rust");
    fs::write(tape.path(), &fs::read(tape.path()).unwrap()[..100_000]).unwrap();
    for host in HOSTS {
        stops(&tape.replay(host, ""), "", &["cut short after event 0"]);
    }
}

#[test]
fn a_module_that_the_pass_does_not_turn_into_the_recorded_one_gets_advice() {
    // With one more custom section, no pass makes the module of either recording.
    let other = [&fs::read(file("linked", "wasm")).unwrap()[..], b"\0\x07\x05other\0"].concat();
    for (recording, advice) in [
        (
            "rust",
            "`cowrt instrument app.wasm -o recorded.wasm` with the release of cowrt that made",
        ),
        ("linked", "the very file that `cowrt run` was given"),
    ] {
        let mut tape = stored(recording, "linked");
        tape.module = tape.directory.path().join("other.wasm");
        fs::write(&tape.module, &other).unwrap();
        for host in HOSTS {
            let replayed = tape.replay(host, "");
            hold(replayed.expect(replayed.stderr.contains(advice), advice));
        }
    }
}
