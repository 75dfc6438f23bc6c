//! What is dead gets freed: beside false pointers, in every kind of owner, and before memory is out.

use crate::harness::{ENGINES, Engine, Guest, all_hold, every_case, every_case_at_both_levels};

#[test]
fn numbers_keep_nothing_alive() {
    all_hold(every_case(&["false_pointers.c", "-O2"], &ENGINES));
}

#[test]
fn garbage_is_collected_wherever_it_arises() {
    every_case_at_both_levels(&["garbage.c"]);
}

#[test]
fn the_word_that_keeps_most_is_named() {
    let guest = Guest::build(&["retained.c", "-O2"]);
    let traced = guest.run(Engine::Wasmtime, "tracegc=1", &[]);
    let blame = format!("MB; {} keeps ", traced.stdout.trim());
    let words = ["false pointers may be keeping", &blame];
    all_hold([
        traced.succeeded(),
        traced.expect(words.iter().all(|it| traced.stderr.contains(it)), &blame),
        guest.run(Engine::Node, "hardlimit=32M", &[]).was_fatal(&["out of memory", &blame]),
    ]);
}
