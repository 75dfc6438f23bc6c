//! Barriers, weak references, finalizers and memory control.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::Duration;

use wait_timeout::ChildExt;
use wasmparser::{KnownCustom, Name, Parser, Payload};

use crate::harness::{
    DEFAULT, ENGINES, Engine, Guest, VERIFIED, all_hold, every_case, every_case_at_both_levels,
    execute, repository,
};

const BARRIERS: &str = "--promise=barriers";

fn mutator(options: &[&str]) {
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&[&["mutator.c", level], options].concat());
        for settings in [DEFAULT, VERIFIED, "gcstress=7,quantum=3,verify=1"] {
            for (engine, seed) in ENGINES.into_iter().zip(["first_seed", "second_seed"]) {
                all_hold([guest.run(engine, settings, &[seed]).passed()]);
            }
        }
    }
}

#[test]
fn a_random_mutator_agrees_with_its_model() {
    mutator(&["-DMINORS=1"]);
}

#[test]
fn a_random_mutator_with_barriers_agrees_with_its_model() {
    mutator(&["-DMINORS=1", BARRIERS]);
}

#[test]
fn every_kind_of_store_has_an_inserted_barrier() {
    every_case_at_both_levels(&["stores.c"]);
}

#[test]
fn barriers_can_be_turned_off() {
    for promise in [&[][..], &[BARRIERS]] {
        let guest = Guest::build(&[&["mutator.c", "-DMINORS=0"], promise].concat());
        all_hold([guest.run(Engine::Wasmtime, "barriers=0", &["first_seed"]).passed()]);
    }
}

#[test]
fn barriers_are_inserted_unless_every_file_promises_them() {
    let other = crate::harness::scratch("unpromised.c");
    std::fs::write(&other, "int unpromised;").unwrap();
    let mixed = Guest::build(&["missed_barrier.c", other.to_str().unwrap()]);
    all_hold([mixed.run(Engine::Wasmtime, VERIFIED, &[]).succeeded()]);
}

/// Makes a function that has no result do nothing.
fn empty_function(wasm: &mut [u8], name: &str) {
    let (mut imported, mut bodies, mut found) = (0, Vec::new(), None);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload.unwrap() {
            Payload::ImportSection(imports) => imported = imports.into_imports().count(),
            Payload::CodeSectionEntry(body) => bodies.push(body.range()),
            Payload::CustomSection(section)
                if let KnownCustom::Name(names) = section.as_known() =>
            {
                for names in names {
                    let Name::Function(map) = names.unwrap() else { continue };
                    found = map
                        .into_iter()
                        .flatten()
                        .find(|it| it.name.contains(name))
                        .map(|it| it.index);
                }
            }
            _ => {}
        }
    }
    const NOP: u8 = 1;
    let body = bodies[found.unwrap() as usize - imported].clone();
    wasm[body.start] = 0;
    wasm[body.start + 1..body.end - 1].fill(NOP);
}

#[test]
fn an_inserted_barrier_that_is_removed_is_missed() {
    let mut wasm = std::fs::read(Guest::build(&["stores.c", "-O2"]).path()).unwrap();
    empty_function(&mut wasm, "barrier::stored_word");
    let path = crate::harness::scratch("without_barrier.wasm");
    std::fs::write(&path, wasm).unwrap();
    let guest = Guest::at(path);
    let faults = [
        ("into_a_small_object", "a write barrier was missed"),
        ("into_a_large_block", "a root that changed was not scanned again"),
        ("into_a_large_variable", "a root that changed was not scanned again"),
    ];
    all_hold(faults.map(|(case, fault)| {
        guest.run(Engine::Wasmtime, "gcstress=61,verify=1", &[case]).was_fatal(&[fault])
    }));
}

#[test]
fn a_missed_barrier_is_named() {
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["missed_barrier.c", level]);
        all_hold(ENGINES.map(|engine| {
            let outcome = guest.run(engine, "verify=1", &[]);
            let (target, object) = outcome.stdout.trim().split_once('\n').unwrap();
            let [target, object] = [target, object].map(|address| address.trim_start_matches("0x"));
            outcome.was_fatal(&[
                &format!("{target}: a write barrier was missed"),
                &format!("{object} points at it from offset 12"),
            ])
        }));
    }
}

#[test]
fn weak_references_and_finalizers() {
    every_case_at_both_levels(&["weak.c"]);
}

#[test]
fn weak_references_and_finalizers_with_barriers() {
    every_case_at_both_levels(&["weak.c", BARRIERS]);
}

#[test]
fn finalizers_and_barriers_without_the_pass() {
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["no_pass_finalizers.c", "--no-pass", level]);
        for settings in [DEFAULT, VERIFIED] {
            all_hold(ENGINES.map(|engine| guest.run(engine, settings, &[]).passed()));
        }
    }
}

#[test]
fn a_wait_for_input_is_idle_time() {
    for promise in [&[][..], &[BARRIERS]] {
        let guest = Guest::build(&[&["idle_input.c", "-O2"], promise].concat());
        for (engine, args) in ENGINES.iter().flat_map(|&it| [(it, &[][..]), (it, &["busy"])]) {
            let mut command = guest.command(engine, &[], "verify=1", args);
            let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
            std::thread::spawn(move || {
                for _ in BufReader::new(output).lines() {
                    input.write_all(b"x").unwrap();
                }
            });
            let status = child.wait_timeout(Duration::from_secs(60)).unwrap();
            child.kill().unwrap();
            assert!(child.wait().unwrap().success() && status.is_some(), "{command:?}");
        }
    }
}

#[test]
fn root_callbacks() {
    every_case_at_both_levels(&["root_callbacks.c"]);
}

#[test]
fn root_callbacks_with_barriers_and_without_the_pass() {
    for options in [&[BARRIERS][..], &["--no-pass", "--promise=roots"]] {
        all_hold(every_case(&[&["root_callbacks.c", "-O2"], options].concat(), &ENGINES));
    }
}

#[test]
fn a_root_callback_that_breaks_the_rules_is_named() {
    let guest = Guest::build(&["bad_root_callback.c", "-O2"]);
    let causes = [
        ("alloc", "a root callback used the heap"),
        ("malloc", "a root callback used the heap"),
        ("collect", "a root callback blocked"),
        ("recurse", "recursed too deeply"),
        ("stack", "more than 64 KiB of stack"),
        ("range", "wraps around"),
    ];
    all_hold(
        causes.map(|(how, cause)| guest.run(Engine::Wasmtime, DEFAULT, &[how]).was_fatal(&[cause])),
    );
}

#[test]
fn memory_control() {
    every_case_at_both_levels(&["control.c"]);
}

#[test]
fn memory_control_with_barriers() {
    every_case_at_both_levels(&["control.c", BARRIERS]);
}

#[test]
fn a_limit_on_memory_can_be_used_nearly_in_full() {
    let fixed = "-Wl,--initial-memory=33554432,--max-memory=33554432";
    for promise in [&[][..], &[BARRIERS]] {
        let build =
            |options: &[&str]| Guest::build(&[&["capped.c", "-O2"], promise, options].concat());
        let (free, fixed) = (build(&[]), build(&[fixed]));
        let wasmtime = free.command(Engine::Wasmtime, &["--max-memory", "128M"], DEFAULT, &[]);
        let mut node = Command::new("node");
        node.arg("--wasm-max-mem-pages=2048").arg(repository().join("scripts/run-node.mjs"));
        node.arg(free.path()).env_remove("COWRT");
        let capped =
            [wasmtime, node].map(|mut it| (execute(&mut it, Duration::from_secs(60)), 115));
        let mut runs = Vec::from(capped);
        for engine in ENGINES {
            runs.push((fixed.run(engine, DEFAULT, &[]), 24));
            runs.push((fixed.run(engine, DEFAULT, &["list"]), 8));
            runs.push((free.run(engine, "hardlimit=64M,softlimit=8M,frugal=1", &[]), 58));
        }
        all_hold(runs.iter().map(|(outcome, least)| {
            outcome.was_fatal(&["out of memory"])?;
            outcome.expect(outcome.figure("held") >= *least, &format!("{least} MiB held"))
        }));
    }
}
