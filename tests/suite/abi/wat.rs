//! The WAT in the specification and the guide, assembled and run against the runtime.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use cowrt_abi::object::{PROMISES_BARRIERS, PROMISES_ROOTS, SECTION};

use super::{planted, read};
use crate::harness::{DEFAULT, ENGINES, Engine, Guest, Verdict, all_hold, cowrt, execute, scratch};

const LIMIT: Duration = Duration::from_secs(60);

/// The blocks of WAT in both pages: whole modules, or else functions.
fn blocks(modules: bool) -> String {
    let pages = read("docs/reference/abi.md") + &read("docs/manual/compilers.md");
    let blocks = pages.split("```wat\n").skip(1).map(|rest| rest.split("```").next().unwrap());
    blocks.filter(|block| block.starts_with("(module") == modules).collect()
}

fn assemble(name: &str, text: &str) -> PathBuf {
    let [source, object] = ["wat", "o"].map(|suffix| scratch(&format!("{name}.{suffix}")));
    fs::write(&source, text).unwrap();
    let mut command = Command::new("wat2wasm");
    execute(command.arg("--relocatable").arg(source).arg("-o").arg(&object), LIMIT).output();
    object
}

#[test]
fn the_guides_first_program_runs_and_collects() {
    let (object, module) = (assemble("list", &blocks(true)), scratch("list.wasm"));
    execute(cowrt().arg("link").arg(object).arg("-o").arg(&module), LIMIT).output();
    let guest = Guest::at(module);
    all_hold(ENGINES.map(|engine| {
        let outcome = guest.run(engine, "tracegc=1", &[]);
        let collected = outcome.stderr.contains("Mark-sweep");
        outcome.expect(outcome.status == Some(42) && collected, "42, after a collection")
    }));
}

/// Links the functions with `tests/guests/abi/`, and runs them.
fn run(name: &str, functions: &str, options: &[&str], engines: &[Engine]) -> Vec<Verdict> {
    let object = assemble(name, &(read("tests/guests/abi/imports.wat") + functions));
    let words = format!("{PROMISES_ROOTS} {PROMISES_BARRIERS} ");
    let sizes = [1 + SECTION.len() + words.len(), SECTION.len()].map(|it| it as u8);
    let section = [&[0], &sizes[..], SECTION.as_bytes(), words.as_bytes()].concat();
    fs::write(&object, [fs::read(&object).unwrap(), section].concat()).unwrap();

    let guest = Guest::build(&[&["abi/main.c", "-O2", object.to_str().unwrap()], options].concat());
    let both = |&engine| {
        let stressed = guest.run(engine, "gcstress=1,verify=1", &["stressed"]);
        [guest.run(engine, DEFAULT, &[]).passed(), stressed.passed()]
    };
    engines.iter().flat_map(both).collect()
}

#[test]
fn the_functions_work_with_the_pass_and_without() {
    for options in [&[][..], &["--no-pass"]] {
        all_hold(run("documented", &blocks(false), options, &ENGINES));
    }
}

#[test]
fn a_wrong_number_in_any_fast_path_is_caught() {
    let faults = [
        ("i32.load offset=12 (global", "i32.load offset=4 (global"),
        ("offset=2120", "offset=2124"),
        ("offset=4164", "offset=4156"),
        ("(i32.const 13)", "(i32.const 14)"),
        ("offset=8 (local.get $frame)", "offset=12 (local.get $frame)"),
        (
            "(i32.le_s (local.get $left) (i32.const 0))",
            "(i32.le_s (local.get $left) (i32.const 999))",
        ),
    ];
    for (right, wrong) in faults {
        let functions = planted(&blocks(false), right, wrong);
        let verdicts = run("planted", &functions, &["--no-pass"], &[Engine::Wasmtime]);
        assert!(verdicts.iter().any(Result::is_err), "{wrong} went unseen");
    }
}
