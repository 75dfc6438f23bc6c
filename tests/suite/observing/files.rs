//! Logs that are cut or damaged, and files that cannot be written.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use super::timelines::events;
use super::{Desk, EVERYTHING, refused, story};
use crate::harness::{Guest, all_hold};

const ALL_FILES: &str = "--trace @v.json --timeline @v.svg --cpu-profile @v.cpu --alloc-profile @v.alloc --heap-snapshot @v.heap";

#[test]
fn a_kept_log_gives_the_same_files_and_any_damage_to_it_an_answer() {
    let (desk, guest) = (Desk::new(), Guest::build(&["observing/holds.c", "-O2"]));
    desk.run(&guest, &format!("{EVERYTHING} --log @log"), &[]).output();
    desk.view("log", guest.path(), ALL_FILES).output();
    for (first, again) in
        [("t.json", "v.json"), ("t.svg", "v.svg"), ("cpu", "v.cpu"), ("heap", "v.heap")]
    {
        assert!(
            fs::read(desk.path(first)).unwrap() == fs::read(desk.path(again)).unwrap(),
            "{first}"
        );
    }
    refused(desk.view("log", story().path(), "--alloc-profile @other"), "not of this module");
    refused(desk.view("t.json", guest.path(), "--trace @other"), "not a log");
    assert!(!desk.path("other").exists());

    let log = fs::read(desk.path("log")).unwrap();
    fs::write(desk.path("bad"), &log[..log.len() - 20]).unwrap();
    let outcome = desk.view("bad", guest.path(), ALL_FILES);
    all_hold([
        outcome.succeeded(),
        outcome.expect(outcome.stderr.contains("cut short"), "a warning"),
    ]);

    // Most of a log is the heap's contents, so the damage aims at the starts of records.
    let (mut starts, mut at) = (Vec::new(), 16);
    while at < log.len() {
        starts.push(at);
        at += 16 + u32::from_le_bytes(*log[at + 4..].first_chunk().unwrap()) as usize;
    }
    let mut random = fastrand::Rng::with_seed(8);
    all_hold((0..40).map(|_| {
        let mut bad = log.clone();
        for _ in 0..4 {
            let at = starts[random.usize(..starts.len())] + random.usize(8..48);
            bad[at.min(log.len() - 1)] = random.u8(..);
        }
        fs::write(desk.path("bad"), bad).unwrap();
        let outcome = desk.view("bad", guest.path(), ALL_FILES);
        outcome.expect(matches!(outcome.status, Some(0 | 1)), "files or an error")
    }));
}

#[test]
fn what_cannot_be_written_is_refused_before_the_run() {
    let (desk, guest) = (Desk::new(), story());
    let module = guest.path().display().to_string();
    for (options, words) in [
        ("--trace @no/such", "cannot write"),
        ("--trace @", "directory"),
        ("--trace @a --timeline @a", "another output"),
        (&format!("--log {module}"), "also an input"),
    ] {
        refused(desk.run(&guest, options, &["trap"]), words);
    }
    assert_eq!(desk.names(), [""; 0]);
}

#[cfg(unix)]
#[test]
fn a_run_that_is_interrupted_still_gives_its_files() {
    let desk = Desk::new();
    let mut command = desk.command(&story(), "--trace @t.json", "", &["sleep"]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "asleep");
    assert!(Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
    assert!(lines.next().unwrap().contains("cut short"));
    assert_eq!(child.wait().unwrap().code(), None);
    assert_eq!(desk.names(), ["t.json"]);
    assert!(events(&desk, "t.json").iter().any(|event| event["name"] == "Mark-sweep"));
}
