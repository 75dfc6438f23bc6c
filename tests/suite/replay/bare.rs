//! Guests without WASI. The npm package records them.

use super::Host::{Node, Wasmtime};
use super::{Tape, hold};
use crate::harness::{Guest, node_with_memory64};

const J32: &str = "--target=wasm32-unknown-unknown";
const J64: &str = "--target=wasm64-unknown-unknown";

#[test]
fn a_race_replays_under_other_collectors() {
    for (target, level) in [(J32, "-O0"), (J32, "-Oz"), (J64, "-O2")] {
        let libc = ["-Ifreestanding", "freestanding/libc.c"];
        let guest = Guest::build(&[&["replay/racy.c", target, level], &libc[..]].concat());
        let tape = Tape { node: node_with_memory64(), ..Tape::new(guest.path()) };
        let recorded = tape.record(Node, "frugal=1", &[]);
        hold(recorded.expect(recorded.stdout.contains("finalized"), "finalizers"));
        tape.repeats(&recorded, &["", "gcstress=1,verify=1", "barriers=0", "frugal=0"]);
        let traced = tape.replay(Wasmtime, "gcstress=50,tracegc=1");
        hold(traced.expect(traced.stderr.contains("[stress]"), "the replay's own collections"));
    }
}
