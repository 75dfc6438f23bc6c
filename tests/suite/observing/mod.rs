//! Traces, timelines, profiles and heap snapshots from `cowrt run`, read by tools that are not ours.
//! The CPU profile's split needs a virtual clock, so the libraries' tests have that.

mod files;
mod profiles;
mod snapshots;
mod timelines;
mod tracegc;

use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::TempDir;

use crate::harness::{Engine, Guest, Outcome, all_hold, cowrt, execute};

const LIMIT: Duration = Duration::from_secs(600);

const EVERYTHING: &str = "--trace @t.json --timeline @t.svg --cpu-profile @cpu --cpu-period 0.05ms \
    --alloc-profile @alloc --heap-snapshot @heap --snapshot-above 1M";

/// A directory for a test's files. In a line of options, `@name` is a file in it.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn names(&self) -> Vec<String> {
        let name = |entry: std::io::Result<std::fs::DirEntry>| {
            entry.unwrap().file_name().into_string().unwrap()
        };
        let mut names: Vec<_> = std::fs::read_dir(&self.0).unwrap().map(name).collect();
        names.sort();
        names
    }

    fn words(&self, line: &str) -> Vec<String> {
        let word = |word: &str| {
            word.strip_prefix('@').map_or(word.into(), |name| self.path(name).display().to_string())
        };
        line.split_whitespace().map(word).collect()
    }

    fn command(
        &self,
        guest: &Guest,
        options: &str,
        settings: &str,
        args: &[&str],
    ) -> std::process::Command {
        let options = self.words(options);
        guest.command(
            Engine::Wasmtime,
            &Vec::from_iter(options.iter().map(String::as_str)),
            settings,
            args,
        )
    }

    fn run(&self, guest: &Guest, options: &str, args: &[&str]) -> Outcome {
        execute(&mut self.command(guest, options, "", args), LIMIT)
    }

    fn view(&self, log: &str, module: &Path, options: &str) -> Outcome {
        execute(
            cowrt().arg("view").arg(self.path(log)).arg(module).args(self.words(options)),
            LIMIT,
        )
    }
}

/// The command failed with an error that has these words.
#[track_caller]
fn refused(outcome: Outcome, words: &str) {
    all_hold([outcome.expect(outcome.status == Some(1) && outcome.stderr.contains(words), words)]);
}

fn story() -> Guest {
    Guest::build(&["observing/story.c", "-O2"])
}

#[test]
fn observing_changes_neither_the_order_nor_the_addresses() {
    let builds: [(&[&str], &[&str]); 3] = [
        (&["-O2", "-DROUNDS=150"], &["", "quantum=7"]),
        (&["-O2", "-DROUNDS=150", "--promise=barriers"], &[""]),
        (&["-O0", "-DROUNDS=8"], &["quantum=1", "gcstress=50,verify=1"]),
    ];
    for (flags, all_settings) in builds {
        let guest = Guest::build(&[&["observing/undisturbed.c"], flags].concat());
        for settings in all_settings {
            // The environment is copied to the heap, so both have one of the same length.
            let plain = guest.run(Engine::Wasmtime, &format!("{settings},tracegc=0"), &[]).output();
            let desk = Desk::new();
            let observed =
                &mut desk.command(&guest, EVERYTHING, &format!("{settings},tracegc=1"), &[]);
            assert_eq!(execute(observed, LIMIT).output(), plain, "{flags:?} {settings}");
        }
    }
}

#[test]
fn a_recording_and_its_replay_can_each_be_observed() {
    let (desk, guest) = (Desk::new(), Guest::build(&["observing/timers.c", "-O2"]));
    for (recorded_with, replayed_with) in [("", EVERYTHING), (EVERYTHING, "")] {
        let recorded = desk.run(&guest, &format!("--record @run {recorded_with}"), &[]).output();
        let mut replay = cowrt();
        replay
            .arg("replay")
            .args(desk.words(replayed_with))
            .arg(desk.path("run"))
            .arg(guest.path());
        assert_eq!(execute(replay.env("COWRT", "tracegc=1"), LIMIT).output(), recorded);
        assert!(desk.text("t.svg").contains("2 worker"));
    }
}

#[test]
fn a_guest_can_leave_it_all_out() {
    let (with, without) = (story(), Guest::build(&["observing/story.c", "-O2", "--no-observe"]));
    let mentions = |guest: &Guest| {
        let wasm = std::fs::read(guest.path()).unwrap();
        ["platform::log::", "tracegc::Tracing::print", "cowrt.statics"]
            .map(|name| wasm.windows(name.len()).any(|it| it == name.as_bytes()))
    };
    assert_eq!((mentions(&with), mentions(&without)), ([true; 3], [false; 3]));
    let desk = Desk::new();
    all_hold([
        without.run(Engine::Node, "", &[]).succeeded(),
        without.run(Engine::Wasmtime, "tracegc=1", &[]).was_fatal(&["--no-observe"]),
    ]);
    refused(desk.run(&without, "--trace @t.json", &[]), "--no-observe");
    assert_eq!(desk.names(), [""; 0]);
}
