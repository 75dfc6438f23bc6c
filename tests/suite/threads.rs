//! POSIX and C11 threads, which are goroutines.

use crate::harness::{
    DEFAULT, Engine, Guest, STRESS, all_hold, every_case_at_both_levels, natively,
};

#[test]
fn locks() {
    every_case_at_both_levels(&["threads/locks.c", "-pthread"]);
}

#[test]
fn creation_keys_cancellation_and_exit() {
    every_case_at_both_levels(&["threads/lifetime.c", "-pthread"]);
}

#[test]
fn the_machines_own_threads_pass_the_same_cases() {
    all_hold(
        ["threads/locks.c", "threads/lifetime.c"]
            .into_iter()
            .flat_map(|guest| natively(guest, "-latomic")),
    );
}

#[test]
fn beside_goroutines() {
    every_case_at_both_levels(&["threads/goroutines.c"]);
}

#[test]
fn stacks() {
    every_case_at_both_levels(&["threads/stacks.c"]);
}

#[test]
fn a_socket_blocks_only_its_caller() {
    let guest = Guest::build(&["threads/sockets.c", "-O2"]);
    all_hold([DEFAULT, STRESS].map(|settings| guest.run(Engine::Sockets, settings, &[]).passed()));
}
