//! The recordings in `tests/recordings/`. Those files never change: users keep their like.

use std::fs;
use std::path::PathBuf;

use super::{HOSTS, SETTINGS, Tape, hold};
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
