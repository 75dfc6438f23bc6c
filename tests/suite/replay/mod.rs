//! Record and replay, by the command and by the npm package, each of what the other has recorded.

mod bare;
mod files;
mod inputs;
mod stored;
mod timing;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::harness::{Guest, Outcome, Verdict, cowrt, execute, repository};

/// Far less than the sleeps that a replay is to skip.
const LIMIT: Duration = Duration::from_secs(300);

#[derive(Clone, Copy)]
enum Host {
    Wasmtime,
    Node,
}

const HOSTS: [Host; 2] = [Host::Wasmtime, Host::Node];

/// The recorded settings, and others under which every address and every collection moves.
const SETTINGS: [&str; 2] = ["", "gcstress=1"];

fn cases() -> Guest {
    Guest::build(&["replay/cases.c", "-O2"])
}

/// A recording's place, in a directory of its own.
struct Tape {
    directory: TempDir,
    module: PathBuf,
    node: OsString,
}

impl Tape {
    fn new(module: &Path) -> Self {
        Self { directory: tempfile::tempdir().unwrap(), module: module.into(), node: "node".into() }
    }

    fn path(&self) -> PathBuf {
        self.directory.path().join("recording")
    }

    /// `words` come before the recording.
    fn command(&self, host: Host, words: &[&str], settings: &str) -> Command {
        let mut command = match host {
            Host::Wasmtime => cowrt(),
            Host::Node => Command::new(&self.node),
        };
        command.args(matches!(host, Host::Node).then_some("tests/hosts/recording.mjs"));
        command.current_dir(repository()).args(words).arg(self.path()).arg(&self.module);
        command.env("COWRT", settings).env_remove("NODE_EXTRA_CA_CERTS");
        command
    }

    fn recorder(&self, host: Host, settings: &str, args: &[&str]) -> Command {
        let words: &[&str] = match host {
            Host::Wasmtime => &["run", "--record"],
            Host::Node => &["record"],
        };
        let mut command = self.command(host, words, settings);
        command.args(args);
        command
    }

    fn record(&self, host: Host, settings: &str, args: &[&str]) -> Outcome {
        execute(&mut self.recorder(host, settings, args), LIMIT)
    }

    fn replay(&self, host: Host, settings: &str) -> Outcome {
        execute(&mut self.command(host, &["replay"], settings), LIMIT)
    }

    /// On both hosts, and under each of the settings, a replay does just what the recording did.
    #[track_caller]
    fn repeats(&self, recorded: &Outcome, all_settings: &[&str]) {
        for host in HOSTS {
            for settings in all_settings {
                hold(is_same(&self.replay(host, settings), recorded));
            }
        }
    }
}

fn is_same(replayed: &Outcome, recorded: &Outcome) -> Verdict {
    let Outcome { status, stdout, stderr, .. } = recorded;
    replayed.expect(
        (&replayed.status, &replayed.stdout, &replayed.stderr) == (status, stdout, stderr),
        &format!("{status:?}, and\n{stdout:.4000}{stderr}"),
    )
}

#[track_caller]
fn hold(verdict: Verdict) {
    verdict.unwrap_or_else(|report| panic!("{report}"));
}

/// A replay printed this, and then stopped with a report that has all these words.
#[track_caller]
fn stops(replayed: &Outcome, stdout: &str, words: &[&str]) {
    hold(replayed.expect(replayed.stdout == stdout, stdout));
    hold(replayed.was_fatal(words));
}
