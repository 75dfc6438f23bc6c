//! Slow pipes block only the goroutines that use them.
//!
//! A test holds a pipe still until it has seen the guest tick, so it needs no clock: a guest that
//! blocks as a whole never gets there, and is killed.

use std::io::{BufRead, BufReader, Read, Seek, Write};
use std::process::{ChildStderr, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

use crate::harness::{DEFAULT, ENGINES, Engine, Guest};

pub const FILTER: &[&str] = &["../../examples/filter/filter.c", "-O2"];

/// Several times what a pipe holds.
fn lines() -> String {
    (0..20_000).map(|number| format!("line {number} of many\n")).collect()
}

fn skip_lines(errors: &mut BufReader<ChildStderr>, start: &str, count: usize) {
    let seen = errors.lines().map(Result::unwrap).filter(|line| line.starts_with(start));
    assert_eq!(seen.take(count).count(), count, "the guest ended without saying {start}");
}

/// Starves the guest until it has said `first` and ticked, then feeds it; lets its output fill up
/// while it ticks, then drains it. The input stays open until then.
pub fn slowly(
    guest: &Guest,
    engine: Engine,
    settings: &str,
    case: &str,
    first: &str,
    input: &str,
) -> String {
    let mut command = guest.command(engine, &[], settings, &[case]);
    let mut child = command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut stdin, mut stdout) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    let mut errors = BufReader::new(child.stderr.take().unwrap());
    std::thread::scope(|threads| {
        let status = threads.spawn(move || {
            if child.wait_timeout(Duration::from_secs(60)).unwrap().is_none() {
                child.kill().unwrap();
            }
            child.wait().unwrap()
        });
        skip_lines(&mut errors, first, 1);
        skip_lines(&mut errors, "tick", 2);
        let feeder = threads.spawn(move || stdin.write_all(input.as_bytes()).map(|()| stdin));
        skip_lines(&mut errors, "tick", 5);
        threads.spawn(move || drop(feeder.join().unwrap().unwrap()));
        let rest = threads.spawn(move || std::io::read_to_string(errors).unwrap());
        let mut output = String::new();
        stdout.read_to_string(&mut output).unwrap();
        assert!(status.join().unwrap().success(), "{command:?}: {}", rest.join().unwrap());
        output
    })
}

#[test]
fn the_filter_ticks_between_slow_pipes() {
    let (guest, input) = (Guest::build(FILTER), lines());
    for engine in ENGINES {
        assert!(slowly(&guest, engine, DEFAULT, "", "tick", &input) == input.to_uppercase());
    }
}

/// Node cannot poll a file.
#[test]
fn data_arrives_whole_from_what_cannot_be_polled() {
    let (guest, input) = (Guest::build(FILTER), lines());
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    for engine in ENGINES {
        file.rewind().unwrap();
        let mut command = guest.command(engine, &[], DEFAULT, &[]);
        assert!(
            command.stdin(file.try_clone().unwrap()).output().unwrap().stdout
                == input.to_uppercase().as_bytes()
        );
        assert_eq!(guest.run(engine, DEFAULT, &[]).output(), "");
    }
}

#[test]
fn goroutines_share_a_stream_and_lose_nothing() {
    let (guest, input) = (Guest::build(&["pipes.c", "-O2"]), lines());
    let sum: u64 = input.bytes().map(u64::from).sum();
    for engine in ENGINES {
        for settings in [DEFAULT, "quantum=1,gcstress=1009"] {
            let run = |case, first, input| slowly(&guest, engine, settings, case, first, input);
            for case in ["buffered_writers", "unbuffered_writers"] {
                let output = run(case, "tick", "");
                let counts = ['A', 'B', 'C', 'D'].map(|letter| output.matches(letter).count());
                assert_eq!((counts, output.len()), ([60_000; 4], 240_003), "{case}");
            }
            for case in ["lines_in_blocks", "lines_one_by_one"] {
                let output = run(case, "tick", "");
                let is_whole = |line: &&str| line.len() == 18 && line.starts_with(&line[17..]);
                assert_eq!(output.lines().filter(is_whole).count(), 12_000, "{case}");
            }
            let mut runs = run("direct_writers", "tick", "").into_bytes();
            assert_eq!(runs.len(), 400_003);
            runs.dedup();
            assert_eq!(runs.len(), 7, "one write was cut by another");
            assert_eq!(run("buffered_readers", "tick", &input), format!("{sum} ok\n"));
            assert_eq!(run("line_readers", "tick", &input), format!("{sum} ok\n"));
            assert!(run("own_imports", "hungry", &input) == format!("{input}ok\n"));
            assert_eq!(run("direct_reader", "hungry", &input), format!("{sum} ok\n"));
        }
    }
}

#[test]
fn the_last_output_is_whole_and_lets_nothing_run() {
    let guest = Guest::build(&["last_output.c", "-O2"]);
    for engine in ENGINES {
        let mut child =
            guest.command(engine, &[], DEFAULT, &[]).stdout(Stdio::piped()).spawn().unwrap();
        // A byte at a time, so that the pipe is mostly full.
        let unbuffered = child.stdout.take().unwrap();
        let bytes = BufReader::with_capacity(1, unbuffered).bytes().count();
        assert_eq!((bytes, child.wait().unwrap().code()), (3 << 19, Some(0)));
    }
}
