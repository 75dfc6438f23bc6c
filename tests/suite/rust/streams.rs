//! `std`'s sleeps, reads and writes block only their goroutine.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use super::{P1, build_guest};
use crate::harness::{DEFAULT, ENGINES};

/// The guest says "reading" while two goroutines wait for input, and "writing" while two wait for room in the pipe.
#[test]
fn goroutines_share_the_standard_streams() {
    let guest = build_guest(P1, &["--bin", "streams"], "streams");
    for engine in ENGINES {
        let mut command = guest.command(engine, &[], DEFAULT, &[]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let mut said = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        assert_eq!(said.next().unwrap(), "reading");
        child.stdin.take().unwrap().write_all(b"first\nsecond\n").unwrap();
        assert_eq!(said.next().unwrap(), "writing");
        let output = child.wait_with_output().unwrap();
        let text = String::from_utf8(output.stdout).unwrap();
        let counts =
            ["first", "second"].map(|word| text.lines().filter(|&line| line == word).count());
        assert_eq!((output.status.code(), counts), (Some(0), [100_000; 2]));
    }
}
