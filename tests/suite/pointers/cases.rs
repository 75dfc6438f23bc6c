//! Programs that once lost an object, overflowed the engine's stack or could not be preempted.

use std::time::Duration;

use super::compile::rustc;
use crate::harness::{
    CLANGS, CXX, DEFAULT, ENGINES, Guest, Verdict, all_hold, cowrt, execute, repository, scratch,
};

/// They run under default settings, where they went wrong.
fn on_both_engines(guest: &Guest, expected: &str) -> [Verdict; 2] {
    ENGINES.map(|engine| {
        let outcome = guest.run(engine, DEFAULT, &[]);
        outcome.succeeded().and(outcome.expect(outcome.stdout.trim_end() == expected, expected))
    })
}

#[track_caller]
fn prints(name: &str, levels: &[&str], flags: &[&str], expected: &str) {
    let source = format!("pointers/cases/{name}");
    let mut verdicts = Vec::new();
    for clang in CLANGS {
        for level in levels {
            let guest = Guest::build_with(clang, &[&[&source, *level], flags].concat());
            verdicts.extend(on_both_engines(&guest, expected));
        }
    }
    all_hold(verdicts);
}

#[test]
fn an_interpreter_with_an_accumulator() {
    prints("accumulator_vm.c", &["-O2"], &[], "10000001");
}

#[test]
fn a_rotation_by_byte_lanes() {
    prints("byte_lanes.c", &["-O0", "-O1", "-O3"], &[], "ok");
}

#[test]
fn a_union_in_the_frame_of_a_coroutine() {
    prints("coroutine_frame.cpp", &["-O2"], &CXX, "7");
}

#[test]
fn deep_recursion_with_a_long_sum() {
    prints("deep_sum.c", &["-O2"], &[], "2430220240");
}

#[test]
fn an_index_into_a_nan_box() {
    prints("nan_box_index.c", &["-O1", "-O2", "-O3", "-Oz"], &[], "5");
}

#[test]
fn a_loop_that_copies_two_bytes_is_preempted() {
    prints("spin_bytes.c", &["-O2"], &[], "ok");
}

#[test]
fn an_enum_whose_pointer_is_split_on_the_stack() {
    const LIMIT: Duration = Duration::from_secs(600);
    let source = repository().join("tests/guests/pointers/cases/split_pointer.rs");
    let module = scratch("split_pointer.wasm");
    execute(rustc(&source, &module).arg("-Copt-level=3"), LIMIT).output();
    execute(cowrt().arg("instrument").arg(&module).arg("-o").arg(&module), LIMIT).output();
    all_hold(on_both_engines(&Guest::at(module), "7"));
}
