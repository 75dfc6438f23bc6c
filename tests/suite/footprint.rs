//! A guest carries only the parts of the runtime that it uses.

use wasmparser::{KnownCustom, Name, Parser, Payload};

use crate::harness::{DEFAULT, Engine, Guest};

/// A part of a function's name for each part of the runtime, and a guest that uses that part.
const PARTS: [(&str, &str); 10] = [
    ("channel", "select.c"),
    ("cowrt_select", "select.c"),
    ("mutex", "sync.c"),
    ("poller::round", "pipes.c"),
    ("scope::", "panics.c"),
    ("alarm", "alarms.c"),
    ("wait_until", "alarms.c"),
    ("collect::resolve", "weak.c"),
    ("gather_precise", "objects.c"),
    ("finding_leaks", "diagnosis.c"),
];

fn has(guest: &Guest, part: &str) -> bool {
    let wasm = std::fs::read(guest.path()).unwrap();
    Parser::new(0).parse_all(&wasm).any(|payload| {
        let Payload::CustomSection(section) = payload.unwrap() else { return false };
        let KnownCustom::Name(mut names) = section.as_known() else { return false };
        names.any(|names| match names.unwrap() {
            Name::Function(map) => map.into_iter().any(|each| each.unwrap().name.contains(part)),
            _ => false,
        })
    })
}

#[test]
fn a_guest_that_only_allocates_has_no_other_part() {
    let guest = Guest::build(&["allocates.c", "-O2"]);
    guest.run(Engine::Wasmtime, DEFAULT, &[]).passed().unwrap();
    for (part, user) in PARTS {
        assert!(has(&Guest::build(&[user, "-O0"]), part), "{user} has nothing called {part}");
        assert!(!has(&guest, part), "it carries {part}");
    }
}

#[test]
fn a_guest_that_can_only_panic_has_no_unwinding() {
    assert!(!has(&Guest::build(&["fatal.c", "-O2"]), "scope::"));
}

#[test]
fn a_guest_without_collected_objects_has_no_collector() {
    let source = crate::harness::scratch("only_polls.c");
    std::fs::write(&source, "int main(void) { for (volatile int i = 0; i < 99999; i++) {} }")
        .unwrap();
    let guest = Guest::build(&[source.to_str().unwrap(), "-O2", "--polls=all"]);
    guest.run(Engine::Wasmtime, "gcstress=1,quantum=1", &[]).succeeded().unwrap();
    assert!(has(&Guest::build(&["allocates.c", "-O2"]), "Marker") && !has(&guest, "Marker"));
}

#[test]
fn variables_that_are_all_zero_take_no_room() {
    let wasm = std::fs::read(Guest::build(&["stores.c", "-O2"]).path()).unwrap();
    let data = Parser::new(0).parse_all(&wasm).find_map(|payload| match payload.unwrap() {
        Payload::DataSection(section) => Some(section.range().len()),
        _ => None,
    });
    assert!(data.unwrap() < 64 << 10, "{data:?}");
}
