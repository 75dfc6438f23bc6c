//! A third engine, with a WASI of its own.

use crate::harness::{DEFAULT, Engine, Guest, all_hold, every_case};
use crate::pipes::{FILTER, slowly};

#[test]
fn threads_timers_and_the_collector() {
    let guests = ["threads/locks.c", "threads/goroutines.c"];
    all_hold(guests.into_iter().flat_map(|guest| every_case(&[guest, "-O2"], &[Engine::Wasmer])));
}

/// Wasmer takes a timeout of 0 to mean for ever.
#[test]
fn a_read_of_standard_input_blocks_only_its_reader() {
    assert_eq!(
        slowly(&Guest::build(FILTER), Engine::Wasmer, DEFAULT, "", "tick", "a line\n"),
        "A LINE\n"
    );
}
