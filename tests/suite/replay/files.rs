//! Recordings that are cut or damaged.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use super::Host::Wasmtime;
use super::{HOSTS, SETTINGS, Tape, cases, hold, stops};
use crate::harness::Guest;

#[test]
fn a_recording_that_was_killed_replays_up_to_there() {
    let tape = Tape::new(cases().path());
    for recorder in HOSTS {
        for (case, line) in [("sleeps", "asleep\n"), ("spins", "spinning\n")] {
            let mut child =
                tape.recorder(recorder, "", &[case]).stdout(Stdio::piped()).spawn().unwrap();
            let mut first = String::new();
            BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut first).unwrap();
            // A write's event follows the write, and then no more is needed to bring it to the file.
            // A replay of the file itself would follow it for as long as it grows.
            let copy = Tape::new(cases().path());
            let is_recorded = |_| {
                fs::copy(tape.path(), copy.path()).unwrap();
                copy.replay(Wasmtime, "").stdout == line
            };
            let is_there = first == line && (0..50).any(is_recorded);
            child.kill().unwrap();
            child.wait().unwrap();
            assert!(is_there, "{first:?} was printed, and not recorded");
            for host in HOSTS {
                stops(&tape.replay(host, ""), line, &["cut short"]);
            }
        }
    }
}

#[test]
fn a_cut_anywhere_gives_the_start_of_the_output_and_damage_anywhere_none() {
    let tape = Tape::new(Guest::build(&["replay/racy.c", "-O2"]).path());
    let output = tape.record(Wasmtime, "", &[]).output();
    let whole = fs::read(tape.path()).unwrap();
    let mut random = fastrand::Rng::with_seed(8);
    let places = [12, 13, 15, 17, 20, whole.len() - 1];
    let places = places.into_iter().chain(std::iter::repeat_with(|| random.usize(12..whole.len())));
    for (index, place) in places.take(24).enumerate() {
        let (host, settings) = (HOSTS[index % 2], SETTINGS[index / 2 % 2]);
        fs::write(tape.path(), &whole[..place]).unwrap();
        let replayed = tape.replay(host, settings);
        hold(replayed.was_fatal(&["cut short"]));
        hold(replayed.expect(output.starts_with(&replayed.stdout), "the start of the output"));
        hold(replayed.expect(place < whole.len() - 1 || replayed.stdout == output, "all of it"));

        let mut damaged = whole.clone();
        damaged[place] ^= 1 << (index % 8);
        refuses(&tape, &damaged, "damaged");
    }
    refuses(&tape, &[&whole[..], b"\n"].concat(), "damaged");
    refuses(&tape, &[&whole[..8], &[2], &whole[9..]].concat(), "version 2");
    refuses(&tape, b"", "not a recording");
    refuses(&tape, &fs::read(&tape.module).unwrap(), "not a recording");
}

#[track_caller]
fn refuses(tape: &Tape, contents: &[u8], cause: &str) {
    fs::write(tape.path(), contents).unwrap();
    for host in HOSTS {
        let replayed = tape.replay(host, "");
        let is_refused = replayed.status == Some(1) && replayed.stdout.is_empty();
        hold(replayed.expect(is_refused && replayed.stderr.contains(cause), cause));
    }
}

#[test]
fn a_recording_that_cannot_be_written_stops_the_run() {
    let tape = Tape::new(cases().path());
    fs::create_dir(tape.path()).unwrap();
    for host in HOSTS {
        let recorded = tape.record(host, "", &["addresses"]);
        let has_stopped = recorded.status != Some(0) && recorded.stdout.is_empty();
        hold(recorded.expect(has_stopped && recorded.stderr.contains("cannot write"), "an error"));
    }
}
