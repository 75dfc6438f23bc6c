//! Boehm's interface: the same guests on cowrt and, natively, on Boehm's own collector.

use std::fs;
use std::time::Duration;

use crate::harness::{ENGINES, Guest, all_hold, cowrt, every_case, every_case_at_both_levels};
use crate::harness::{execute, natively, scratch};

const GUESTS: [&str; 3] = ["boehm/allocation.c", "boehm/finalizers.c", "boehm/kinds.c"];
const LIMIT: Duration = Duration::from_secs(120);

#[test]
fn allocation() {
    every_case_at_both_levels(&[GUESTS[0]]);
}

#[test]
fn finalizers_links_and_roots() {
    every_case_at_both_levels(&[GUESTS[1], "-lgc"]);
}

#[test]
fn types_kinds_and_threads() {
    every_case_at_both_levels(&[GUESTS[2]]);
}

#[test]
fn a_debug_build_behaves_the_same() {
    all_hold(
        GUESTS
            .into_iter()
            .flat_map(|guest| every_case(&[guest, "-O1", "-DGC_DEBUG"], &ENGINES[..1])),
    );
}

#[test]
fn with_lto_and_no_inserted_polls() {
    let build = |guest| every_case(&[guest, "-O3", "-flto", "--polls=explicit"], &ENGINES[..1]);
    all_hold(GUESTS.into_iter().flat_map(build));
}

#[test]
fn boehms_own_collector_passes_the_same_cases() {
    all_hold(GUESTS.into_iter().flat_map(|guest| natively(guest, "-lgc")));
}

#[test]
fn what_is_not_supported_fails_to_link() {
    let source = scratch("boehm_unsupported.c");
    let text = "int GC_register_long_link(void **, void *);
        int main(void) { return GC_register_long_link(0, 0); }";
    fs::write(&source, text).unwrap();
    let outcome = execute(cowrt().arg("cc").arg(&source).args(["-lgc", "-o", "/dev/null"]), LIMIT);
    let named = outcome.stderr.contains("GC_register_long_link");
    outcome.expect(outcome.status == Some(1) && named, "a link error").unwrap();
}

#[test]
fn a_guest_that_uses_none_of_it_carries_none() {
    // A function that the pass has dropped keeps no name.
    let names = |guest| fs::read(Guest::build(&[guest, "-O2"]).path()).unwrap();
    let (user, other) = (names(GUESTS[1]), names("weak.c"));
    for part in ["GC_malloc", "boehm::", "ordered::decide"] {
        let has = |wasm: &[u8]| wasm.windows(part.len()).any(|bytes| bytes == part.as_bytes());
        assert!(has(&user) && !has(&other), "{part}");
    }
}

#[test]
fn a_programs_own_definitions_win_and_the_runtime_calls_none_of_them() {
    for options in [&["-O0"][..], &["-O2", "-DOWN_COLLECTOR"]] {
        let guest = Guest::build(&[&["boehm/own_symbols.c"], options].concat());
        all_hold(ENGINES.map(|engine| guest.run(engine, "maxstack=1M", &[]).passed()));
    }
}

#[test]
fn constant_sizes_are_inlined_with_padding_and_without() {
    every_case_at_both_levels(&["boehm/inline.c"]);
    // Two programs that differ only in a constant of two bytes, and so by one inline path.
    let [small, large] = [64, 4096].map(|size| {
        let source = scratch(&format!("boehm_{size:04}.c"));
        fs::write(&source, format!("#include <gc.h>\nint main() {{ return !GC_malloc({size}); }}"))
            .unwrap();
        fs::read(Guest::build(&[source.to_str().unwrap(), "-O2"]).path()).unwrap().len()
    });
    assert!(small > large + 20, "{small} and {large} bytes");
}
