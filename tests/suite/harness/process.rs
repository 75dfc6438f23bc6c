//! Subprocesses that cannot hang a test.

use std::fs::File;
use std::io::{Read, Seek};
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;

/// What an expectation gives: nothing, or a report of how it was not met.
pub type Verdict = Result<(), String>;

/// How a process ended.
pub struct Outcome {
    command: String,
    /// `None` if it was killed, by a signal or by its time-out.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command to its end, or until `limit` has passed.
pub fn execute(command: &mut Command, limit: Duration) -> Outcome {
    // Files, since a full pipe would block the child while we wait for it.
    let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let mut child = command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap())
        .spawn()
        .unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
    let mut command = format!("{command:?}");
    if child.wait_timeout(limit).unwrap().is_none() {
        child.kill().unwrap();
        command += &format!("\nwas killed after {limit:?}");
    }
    let status = child.wait().unwrap().code();
    Outcome { command, status, stdout: contents(stdout), stderr: contents(stderr) }
}

fn contents(mut file: File) -> String {
    let mut bytes = Vec::new();
    file.rewind().unwrap();
    file.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}

impl Outcome {
    /// Unless `holds`, reports what was `expected` beside all that happened.
    pub fn expect(&self, holds: bool, expected: &str) -> Verdict {
        let Self { command, status, stdout, stderr } = self;
        holds.then_some(()).ok_or_else(|| {
            format!(
                "expected {expected} from\n{command}\nstatus: {status:?}\n\
                 stdout: {stdout:.4000}\nstderr: {stderr:.4000}"
            )
        })
    }

    pub fn succeeded(&self) -> Verdict {
        self.expect(self.status == Some(0), "status 0")
    }

    /// The standard output of a step that the rest of a test depends on.
    #[track_caller]
    pub fn output(self) -> String {
        self.succeeded().unwrap_or_else(|report| panic!("{report}"));
        self.stdout
    }

    /// A guest that checks itself got to its last line, and did not merely exit with 0.
    pub fn passed(&self) -> Verdict {
        self.succeeded()?;
        self.expect(self.stdout == "ok\n", "\"ok\"")
    }

    /// A workload printed each of these starts of a line, on either stream.
    pub fn printed_checks(&self, checks: &[&str]) -> Verdict {
        self.succeeded()?;
        checks.iter().try_for_each(|check| {
            let mut lines = self.stdout.lines().chain(self.stderr.lines());
            self.expect(lines.any(|line| line.starts_with(&format!("{check} us "))), check)
        })
    }

    /// The guest ended as a fatal condition does, in one report that has all these words.
    pub fn was_fatal(&self, words: &[&str]) -> Verdict {
        self.expect(self.status == Some(2), "status 2")?;
        let report = self.stderr.strip_prefix("cowrt: ").unwrap_or_default();
        self.expect(!report.is_empty() && !report.contains("cowrt: "), "one report")?;
        words.iter().try_for_each(|word| self.expect(report.contains(word), &format!("{word:?}")))
    }

    /// The number that follows `label`, on either stream.
    #[track_caller]
    pub fn figure(&self, label: &str) -> u64 {
        let mut words = self.stdout.split_whitespace().chain(self.stderr.split_whitespace());
        let figure = words.find(|word| *word == label).and_then(|_| words.next()?.parse().ok());
        figure.unwrap_or_else(|| panic!("{}", self.expect(false, label).unwrap_err()))
    }
}
