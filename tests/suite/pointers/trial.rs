//! Runs a generated program with a collection at every safepoint, against itself with nothing freed.
//!
//! Under `gcstress` an object is poisoned as soon as it is freed. So a function that has lost one
//! prints another digest, or traps.

use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use super::builds::Program;
use super::compile::compile;
use super::writer::{Function, entry};
use crate::harness::{DEFAULT, Guest, Outcome, STRESS, VERIFIED, execute, scratch};

const LIMIT: Duration = Duration::from_secs(120);

/// A program that has been built, and run with nothing freed.
pub struct Trial<'a> {
    program: &'a Program,
    pub directory: PathBuf,
    guest: Guest,
    pub functions: Vec<Function>,
    /// The line that each function printed.
    pub digests: Vec<String>,
}

impl<'a> Trial<'a> {
    /// Tests run at once, so each gives a `name` of its own.
    pub fn new(name: &str, program: &'a Program) -> Result<Self, String> {
        let Program { build, seeds } = program;
        let directory = scratch(&format!("pointers/{name}-{}-{}", seeds[0], seeds.len()));
        fs::create_dir_all(&directory).unwrap();
        let functions: Vec<_> = seeds.iter().map(|&seed| build.compiler.function(seed)).collect();
        let guest = compile(build, &build.compiler.source(&functions), &directory)?;
        let mut trial = Self { program, directory, guest, functions, digests: Vec::new() };

        let outcome = trial.run(DEFAULT, "keep", 0);
        outcome.succeeded()?;
        trial.digests = outcome.stdout.lines().map(String::from).collect();
        let names = trial.digests.iter().map(|line| line.split(' ').next().unwrap());
        outcome.expect(names.eq(seeds.iter().map(|&seed| entry(seed))), "a line for each seed")?;
        Ok(trial)
    }

    /// The index of each function that goes wrong when objects are freed, and how it does.
    pub fn losses(&self) -> Vec<(usize, String)> {
        let losses = self.losses_under(STRESS);
        if losses.is_empty() { self.losses_under(VERIFIED) } else { losses }
    }

    fn losses_under(&self, settings: &str) -> Vec<(usize, String)> {
        let (mut losses, mut next) = (Vec::new(), 0);
        while next < self.digests.len() {
            let outcome = self.run(settings, "free", next);
            for line in outcome.stdout.lines() {
                if line != self.digests[next] {
                    losses.push((next, "read other bytes".into()));
                }
                next += 1;
            }
            if next < self.digests.len() || outcome.status != Some(0) {
                let cause = outcome.stderr.lines().find(|line| !line.is_empty());
                let cause = cause.unwrap_or("no message");
                losses.push((next.min(self.digests.len() - 1), format!("did not end: {cause}")));
                next += 1;
            }
        }
        losses
    }

    /// Deletes the program's files, which a long run has many of.
    pub fn discard(self) {
        fs::remove_dir_all(self.directory).unwrap();
    }

    fn run(&self, settings: &str, mode: &str, first: usize) -> Outcome {
        let engine = self.program.build.engine;
        let mut command = self.guest.command(engine, &[], settings, &[mode, &first.to_string()]);
        // Wasmtime's compiled code is of use only to this trial.
        execute(command.env("XDG_CACHE_HOME", &self.directory), LIMIT)
    }
}
