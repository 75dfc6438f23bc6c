//! Generated programs of channel and select operations, against a model and against Go.

mod model;
mod program;

use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

use crate::harness::{DEFAULT, ENGINES, Guest, STRESS, all_hold, execute, repository};
use program::Program;

/// A program's text, and the lines that it may print.
type Expectation = (String, BTreeMap<String, bool>);

fn expectation(program: Program) -> Expectation {
    (program.to_string(), model::results(&program))
}

fn print_an_allowed_line(programs: &[Expectation]) {
    let texts: Vec<_> = programs.iter().map(|(text, _)| text.as_str()).collect();
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["generated/run.c", level]);
        for settings in
            [DEFAULT, STRESS, "quantum=2,seed=1", "quantum=7,seed=2,gcstress=61,verify=1"]
        {
            for engine in ENGINES {
                let output = guest.run(engine, settings, &texts).output();
                assert_eq!(output.lines().count(), programs.len());
                verdicts.extend(output.lines().zip(programs).map(|(line, (text, allowed))| {
                    let report = || {
                        format!("{text} at {level} {settings} gave {line}, not one of {allowed:?}")
                    };
                    allowed.contains_key(line).then_some(()).ok_or_else(report)
                }));
            }
        }
    }
    all_hold(verdicts);
}

#[test]
fn every_result_is_one_that_the_model_allows() {
    print_an_allowed_line(&(0..200).map(Program::random).map(expectation).collect::<Vec<_>>());
}

#[test]
fn a_program_with_one_result_prints_what_go_does() {
    // Go's select draws the order in which it queues, so it may pick either of two equal cases.
    let distinct = |program: &Program| {
        let mut all = program.goroutines.iter().flatten().map(program::Operation::cases);
        all.all(|cases| (1..cases.len()).all(|index| !cases[..index].contains(&cases[index])))
    };
    let small = (0..).map(Program::random).filter(|program| program.goroutines.len() < 4);
    let programs: Vec<_> = small
        .filter(distinct)
        .map(expectation)
        .filter(|(_, results)| results.len() == 1)
        .filter(|(_, results)| {
            results.iter().all(|(line, &ends)| ends && line.contains(char::is_alphabetic))
        })
        .take(150)
        .collect();
    let mut go = Command::new("go");
    go.current_dir(repository().join("tests/guests/generated")).args(["run", "run.go"]);
    go.args(programs.iter().map(|(text, _)| text));
    let output = execute(&mut go, Duration::from_secs(300)).output();
    let expected: Vec<_> = programs.iter().flat_map(|(_, results)| results.keys()).collect();
    assert_eq!(output.lines().collect::<Vec<_>>(), expected);
    print_an_allowed_line(&programs);
}
