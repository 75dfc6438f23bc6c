//! J32 and J64: the same guests without WASI or libc, under the npm package.

use std::collections::HashMap;
use std::fs;

use wasmparser::types::EntityType;
use wasmparser::{FuncType, Validator};

use crate::harness::{DEFAULT, Engine, Guest, STRESS, all_hold, cc, scratch};

const J32: &str = "--target=wasm32-unknown-unknown";
const J64: &str = "--target=wasm64-unknown-unknown";

const BUILDS: [[&str; 2]; 5] =
    [[J32, "-O0"], [J32, "-O3"], [J32, "-Oz"], [J64, "-O0"], [J64, "-O3"]];

const LIBC: [&str; 3] = ["-Ifreestanding", "freestanding/libc.c", "-Wl,--wrap=__main_argc_argv"];

#[track_caller]
fn passes(build: &[&str], builds: &[[&str; 2]], stress: &str) {
    all_hold(builds.iter().flat_map(|flags| {
        let guest = Guest::build(&[build, flags, &LIBC].concat());
        [DEFAULT, stress].map(|settings| guest.run(Engine::Package, settings, &[]).passed())
    }));
}

/// Large cases, which take most of the time, run only in optimised builds, and without stress.
#[track_caller]
fn every_case_passes(build: &[&str], engine: Engine) {
    let mut verdicts = Vec::new();
    for flags in &BUILDS {
        let guest = Guest::build(&[build, flags, &LIBC].concat());
        for line in guest.run(engine, DEFAULT, &[]).output().lines() {
            let (case, settings): (_, &[_]) = match line.split_once(' ').unwrap() {
                (_, "large") if flags[1] == "-O0" => continue,
                (case, "large") => (case, &[DEFAULT]),
                (case, _) => (case, &[DEFAULT, STRESS]),
            };
            verdicts.extend(settings.iter().map(|it| guest.run(engine, it, &[case]).passed()));
        }
    }
    all_hold(verdicts);
}

#[test]
fn fixture_with_automatic_roots() {
    passes(&["fixture.c"], &BUILDS, STRESS);
}

#[test]
fn fixture_with_published_roots() {
    passes(&["fixture.c", "-DPUBLISHED"], &BUILDS, STRESS);
}

#[test]
fn objects_live_above_four_gibibytes() {
    // Each collection steps over the gap's half a million blocks.
    passes(&["freestanding/high.c"], &BUILDS[3..], "gcstress=97,quantum=1");
}

#[test]
fn channels() {
    every_case_passes(&["channels.c"], Engine::Package);
}

#[test]
fn goroutines() {
    every_case_passes(&["goroutines.c"], Engine::Package);
}

#[test]
fn timers() {
    every_case_passes(&["timers.c", "-DVIRTUAL_CLOCK"], Engine::PackageOnVirtualClock);
}

#[test]
fn alarms() {
    every_case_passes(&["alarms.c"], Engine::PackageOnVirtualClock);
}

#[test]
fn select() {
    every_case_passes(&["select.c"], Engine::Package);
}

#[test]
fn locks() {
    every_case_passes(&["sync.c"], Engine::Package);
}

#[test]
fn coroutines() {
    every_case_passes(&["coroutines.c"], Engine::Package);
}

#[test]
fn panics_and_regions() {
    every_case_passes(&["panics.c"], Engine::Package);
}

#[test]
fn a_program_has_memory_functions_constructors_builtins_and_output() {
    all_hold(BUILDS.iter().flat_map(|flags| {
        ["-fno-lto", "-flto"].map(|kind| {
            let guest =
                Guest::build(&[&["freestanding/basics.c", "-lm", kind], &flags[..]].concat());
            let outcome = guest.run(Engine::Package, DEFAULT, &[]);
            let printed = outcome.stdout == "1 0 -9223372036854775808 100000 0 0 1 12 3 ";
            outcome.expect(printed && outcome.stderr == "error" && outcome.status == Some(3), "all")
        })
    }));
}

/// A signature in Rust may match its declaration only where a word has 32 bits.
#[test]
fn the_runtime_has_the_signatures_of_the_headers_on_j64() {
    const INCLUDES: &str = "#include <cowrt.h>\n#include <gc.h>\n";
    let [source, expanded, object] =
        ["c", "i", "o"].map(|kind| scratch(&format!("declared.{kind}")));
    let source_name = source.to_str().unwrap();
    fs::write(&source, INCLUDES).unwrap();
    cc(&[J64, "-E", source_name], &expanded);
    let expanded = fs::read_to_string(expanded).unwrap();
    let words = expanded.split_inclusive(|c: char| !c.is_alphanumeric() && c != '_');
    let names: Vec<_> = words
        .filter_map(|word| word.strip_suffix('('))
        .filter(|name| name.starts_with("cowrt_") || name.starts_with("GC_"))
        .collect();
    fs::write(&source, format!("{INCLUDES}void *all[] = {{{}}};", names.join(", "))).unwrap();
    cc(&[J64, "-c", source_name], &object);

    fs::write(&source, "int unused;").unwrap();
    let exports = format!("-Wl,--export-if-defined={}", names.join(",--export-if-defined="));
    let runtime = Guest::build(&[source_name, J64, &exports]);
    let declared = signatures(&fs::read(object).unwrap());
    let mut defined = signatures(&fs::read(runtime.path()).unwrap());
    defined.retain(|name, _| declared.contains_key(name));
    assert!(defined.len() > 100, "{defined:?}");
    defined.retain(|name, ty| declared[name] != *ty);
    assert!(defined.is_empty(), "the headers declare other types for {defined:#?}");
}

/// Those of the functions that a module imports or exports.
fn signatures(wasm: &[u8]) -> HashMap<String, FuncType> {
    let types = Validator::new().validate_all(wasm).unwrap();
    let view = types.as_ref();
    let imports = view.core_imports().unwrap().map(|(_, name, entity)| (name, entity));
    let functions = imports.chain(view.core_exports().unwrap()).filter_map(|(name, entity)| {
        let EntityType::Func(id) = entity else { return None };
        Some((name.into(), types[id].unwrap_func().clone()))
    });
    functions.collect()
}

#[test]
fn boehms_interface() {
    every_case_passes(&["boehm/inline.c"], Engine::Package);
}
