//! Tries many programs on all cores, and reports what they lost.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::thread;

use super::builds::Program;
use super::trial::Trial;

/// More than these would bury the totals.
const MOST_REPORTS: usize = 1000;

/// What is printed when clang or wasm-ld crashes.
const LLVM_CRASHES: [&str; 2] = ["PLEASE submit a bug report", "the link failed (signal"];

#[derive(Default)]
pub struct Survey {
    /// For each kind of function, how many lost an object and how many ran.
    kinds: BTreeMap<String, (usize, usize)>,
    losses: Vec<String>,
    /// The programs that did not build, or failed with nothing freed.
    pub broken: Vec<String>,
}

impl Survey {
    pub fn of(name: &str, programs: &[Program]) -> Self {
        let (survey, queue) = (Mutex::new(Self::default()), Mutex::new(programs.iter()));
        let next = || queue.lock().unwrap().next();
        let work = || {
            while let Some(program) = next() {
                Self::try_program(&survey, name, program);
            }
        };
        let cores = thread::available_parallelism().map_or(1, usize::from);
        thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
        survey.into_inner().unwrap()
    }

    /// If LLVM itself crashes on a program, its halves are tried apart, down to single functions.
    fn try_program(survey: &Mutex<Self>, name: &str, program: &Program) {
        match Trial::new(name, program).map(|trial| (trial.losses(), trial)) {
            Ok((losses, trial)) => survey.lock().unwrap().add(program, trial, &losses),
            Err(report)
                if LLVM_CRASHES.iter().any(|it| report.contains(it)) && program.seeds.len() > 1 =>
            {
                for seeds in program.seeds.chunks(program.seeds.len().div_ceil(2)) {
                    let half = Program { build: program.build.clone(), seeds: seeds.into() };
                    Self::try_program(survey, name, &half);
                }
            }
            Err(report) => survey.lock().unwrap().broken.push(report),
        }
    }

    fn add(&mut self, program: &Program, trial: Trial, losses: &[(usize, String)]) {
        for function in &trial.functions {
            self.kinds.entry(function.kind.clone()).or_default().1 += 1;
        }
        for (index, how) in losses {
            let function = &trial.functions[*index];
            self.kinds.get_mut(&function.kind).unwrap().0 += 1;
            self.losses.push(format!(
                "SEEDS={}..{} {how}\n  {}: {:?}\n  {}, in {}",
                function.seed,
                function.seed + 1,
                function.kind,
                function.parts,
                program.build,
                trial.directory.display()
            ));
        }
        if losses.is_empty() {
            trial.discard();
        }
    }

    pub fn lost(&self) -> usize {
        self.losses.len()
    }

    pub fn ran(&self) -> usize {
        self.kinds.values().map(|(_, ran)| ran).sum()
    }

    pub fn report(&self) -> String {
        let details = self.broken.iter().chain(&self.losses).take(MOST_REPORTS).cloned();
        let kinds =
            self.kinds.iter().map(|(kind, (lost, ran))| format!("{lost:6} of {ran:6}  {kind}"));
        let total = format!(
            "{} of {} functions lost an object, and {} programs are broken",
            self.lost(),
            self.ran(),
            self.broken.len()
        );
        details.chain(kinds).chain([total]).collect::<Vec<_>>().join("\n")
    }
}
