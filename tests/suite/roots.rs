//! Whatever holds an object keeps it, with automatic roots and with published ones.

use crate::harness::{DEFAULT, ENGINES, Guest, STRESS};
use crate::harness::{all_hold, every_case, every_case_at_both_levels};

const LEVELS: [&[&str]; 3] = [&["-O0"], &["-O3"], &["-O3", "-flto"]];

#[track_caller]
fn passes(guests: impl IntoIterator<Item = Guest>) {
    let mut verdicts = Vec::new();
    for guest in guests {
        for settings in [DEFAULT, STRESS, "verify=1"] {
            verdicts.extend(ENGINES.map(|engine| guest.run(engine, settings, &[]).passed()));
        }
    }
    all_hold(verdicts);
}

#[track_caller]
fn passes_at_every_level(build: &[&str]) {
    passes(LEVELS.map(|level| Guest::build(&[build, level].concat())));
}

#[test]
fn fixture_with_automatic_roots() {
    passes_at_every_level(&["fixture.c"]);
}

#[test]
fn fixture_with_published_roots() {
    passes_at_every_level(&["fixture.c", "-DPUBLISHED"]);
}

#[test]
fn published_roots_without_the_pass() {
    passes_at_every_level(&["no_pass.c", "--no-pass"]);
}

const SHADOW_STACK: [&str; 3] = ["shadow_stack/lists.ll", "shadow_stack/main.c", "--promise=roots"];

#[test]
fn llvm_shadow_stack() {
    passes_at_every_level(&SHADOW_STACK);
}

#[test]
fn llvm_shadow_stack_without_the_pass() {
    passes_at_every_level(&[&SHADOW_STACK[..], &["--no-pass"]].concat());
}

#[test]
fn caller_that_never_allocates() {
    passes_at_every_level(&["caller/helper.c", "caller/main.c"]);
}

#[test]
fn caller_that_never_allocates_after_lto_and_wasm_opt() {
    passes([Guest::build(&["caller/helper.c", "caller/main.c", "-O2", "-flto"]).optimised()]);
}

#[test]
fn locals() {
    every_case_at_both_levels(&["locals.c"]);
}

#[test]
fn locals_with_simd_and_lto() {
    all_hold(every_case(&["locals.c", "-O3", "-msimd128", "-flto"], &ENGINES));
}

#[test]
fn holders() {
    every_case_at_both_levels(&["holders.c"]);
}
