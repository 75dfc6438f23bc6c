//! Objects survive loops in which the optimiser leaves only a pointer outside them.
//!
//! `guests/hidden/main.c` prints a digest of what each loop read. The right digests are those of an
//! unoptimised build that never collects.

use std::process::Command;
use std::sync::LazyLock;

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, STRESS, all_hold};
use crate::harness::{every_case, every_case_at_both_levels, scratch};

const SOURCE: &str = "hidden/main.c";

static DIGESTS: LazyLock<String> = LazyLock::new(|| {
    let guest = Guest::build(&[SOURCE, "-O0", "--polls=explicit"]);
    let digests = guest.run(Engine::Wasmtime, DEFAULT, &[]).output();
    assert!(digests.lines().count() >= 40);
    digests
});

#[track_caller]
fn digests_hold(builds: &[&[&str]]) {
    let mut verdicts = Vec::new();
    for flags in builds {
        let guest = Guest::build(&[&[SOURCE], *flags].concat());
        verdicts.extend(ENGINES.map(|engine| {
            let outcome = guest.run(engine, STRESS, &[]);
            let printed = |line: &&str| outcome.stdout.lines().any(|other| other == *line);
            let missing: Vec<_> = DIGESTS.lines().filter(|line| !printed(line)).collect();
            outcome.expect(missing.is_empty(), &format!("{missing:?} with {flags:?}"))
        }));
    }
    all_hold(verdicts);
}

#[test]
fn at_inserted_polls() {
    digests_hold(&[&["-O0"], &["-O1"], &["-O2"], &["-O3"], &["-Os"], &["-Oz"], &["-O3", "-flto"]]);
}

#[test]
fn in_vectorised_loops() {
    digests_hold(&[&["-O2", "-msimd128"], &["-O3", "-msimd128", "-mbulk-memory"]]);
}

#[test]
fn at_explicit_safepoints() {
    digests_hold(&[
        &["-O2", "--polls=explicit", "-DSTEP=cowrt_poll()"],
        &["-O2", "--polls=explicit", "-DSTEP=cowrt_alloc(8)"],
        &["-Os", "--polls=explicit", "-DSTEP=cowrt_collect()"],
    ]);
}

#[test]
fn in_values_that_are_moved_in_pieces() {
    let builds: [&[&str]; 4] =
        [&["-O1"], &["-O2"], &["-Oz"], &["-O3", "-msimd128", "-mbulk-memory"]];
    let run =
        |flags: &[&str]| every_case(&[&["hidden/pieces.c"], flags].concat(), &[Engine::Wasmtime]);
    all_hold(builds.into_iter().flat_map(run));
}

#[test]
fn in_pointers_that_are_torn() {
    every_case_at_both_levels(&["hidden/torn.c", "hidden/swap_byte.c"]);
}

#[test]
fn in_pointers_that_are_torn_by_a_leaf_with_a_red_zone() {
    let object = scratch("swap_byte.o");
    let mut clang = Command::new("clang-22");
    clang.args(["--target=wasm32", "-O0", "-c", "guests/hidden/swap_byte.c", "-o"]).arg(&object);
    assert!(clang.status().unwrap().success());
    all_hold(every_case(&["hidden/torn.c", "-O2", object.to_str().unwrap()], &[Engine::Wasmtime]));
}

#[test]
fn in_wasm_globals() {
    every_case_at_both_levels(&["hidden/globals.c"]);
}

/// With a false promise nothing keeps the objects, so a digest that still holds proves nothing.
#[test]
fn every_loop_notices_a_freed_object() {
    let guest = Guest::build(&[SOURCE, "-O2", "--promise=roots", "-DSTEP=cowrt_poll()"]);
    all_hold(DIGESTS.lines().map(|line| {
        let right: Vec<_> = line.split(' ').collect();
        let outcome = guest.run(Engine::Wasmtime, STRESS, &right[..1]);
        let digests = outcome.stdout.split_whitespace().zip(&right).skip(1);
        let wrong = digests.filter(|(digest, right)| digest != *right).count();
        let trapped = outcome.stderr.contains("out of bounds");
        outcome.expect(wrong == 3 || trapped, &format!("three digests unlike {line:?}"))
    }));
}
