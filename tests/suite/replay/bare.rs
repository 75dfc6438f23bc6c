//! Guests without WASI. The npm package records them.

use super::Host::{Node, Wasmtime};
use super::{HOSTS, Tape, hold, is_same};
use crate::harness::{Guest, node_with_memory64};

const J32: &str = "--target=wasm32-unknown-unknown";
const J64: &str = "--target=wasm64-unknown-unknown";

#[test]
fn a_race_replays_under_other_collectors() {
    for (target, level) in [(J32, "-O0"), (J32, "-O2"), (J64, "-O2")] {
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

#[test]
fn a_lean_guest_replays_but_refuses_other_settings() {
    let tape = Tape::new(Guest::build(&["../../bench/size/guest.c", J32, "-Oz"]).path());
    let recorded = tape.record(Node, "quantum=100", &[]);
    hold(recorded.succeeded());
    for host in HOSTS {
        hold(is_same(&tape.replay(host, ""), &recorded));
        let refused = tape.replay(host, "gcstress=1");
        hold(
            refused
                .expect(refused.stderr.contains("only under its recorded settings"), "a refusal"),
        );
        assert_ne!(refused.status, recorded.status);
    }
}
