//! Lua and zlib, with polls everywhere, give the output of their plain builds.

use std::sync::LazyLock;

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, Library, all_hold};

/// With a quantum of 1 no function runs long between resumptions, so others find other faults.
const SETTINGS: [&str; 4] = ["quantum=1", "quantum=7", "quantum=1000", DEFAULT];

static LUA: LazyLock<Library> = LazyLock::new(|| {
    let wanted = |name: &str| !["linit", "liolib", "loadlib", "loslib"].contains(&name);
    Library::compile("lua-src", "lua-5.4", wanted, &["-Dl_signalT=int", "-Dl_randomizePivot()=0"])
});

/// What a program printed, less the time that a workload ends with.
fn untimed(output: &str) -> &str {
    output.split(" us ").next().unwrap()
}

/// Requires the same output from both guests on both engines, and gives it.
#[track_caller]
fn agree(plain: &Guest, polled: &Guest, all_settings: &[&str]) -> String {
    let output = plain.run(Engine::Wasmtime, DEFAULT, &[]).output();
    let expected = untimed(&output);
    let mut outcomes = vec![plain.run(Engine::Node, DEFAULT, &[])];
    for settings in all_settings {
        outcomes.extend(ENGINES.map(|engine| polled.run(engine, settings, &[])));
    }
    all_hold(outcomes.iter().map(|outcome| {
        outcome.succeeded()?;
        outcome.expect(untimed(&outcome.stdout) == expected, expected)
    }));
    expected.into()
}

#[test]
fn zlib() {
    let zlib = Library::compile(
        "libz-sys",
        "src/zlib",
        |name| !name.starts_with("gz") && !name.contains('/'),
        &[],
    );
    let build = ["../../bench/workloads/c/zlib.c", "-O2", "-DTEXT_BYTES=100000"];
    let polled = zlib.guest(&[&build[..], &["--polls=all"]].concat());
    assert!(agree(&zlib.guest(&build), &polled, &SETTINGS).starts_with("zlib check "));
}

#[test]
fn lua_states_in_goroutines() {
    let plain = LUA.guest(&["lua/states.c", "-O2", "-DPLAIN"]);
    let output = agree(&plain, &LUA.guest(&["lua/states.c", "-O2", "--polls=all"]), &SETTINGS);
    assert_eq!(output.matches("finished").count(), 3, "{output}");
    assert!(output.contains("stack overflow") && output.contains("C stack overflow"), "{output}");
}

#[test]
fn the_lua_workload() {
    let build = ["../../bench/workloads/c/lua.c", "-O2"];
    let polled = LUA.guest(&[&build[..], &["--polls=all"]].concat());
    assert_eq!(agree(&LUA.guest(&build), &polled, &["quantum=777"]), "lua check 513907084");
}

#[test]
fn in_the_lua_example_every_script_advances_in_every_interval() {
    let guest = LUA.guest(&["../../examples/lua/main.c", "-O2"]);
    let output = guest.run(Engine::VirtualClock, DEFAULT, &[]).output();
    let rows = output.lines().filter(|line| line.contains(" ms "));
    let counts: Vec<u64> =
        rows.flat_map(|row| row.split_whitespace().skip(2)).map(|n| n.parse().unwrap()).collect();
    assert!(counts.len() == 15 && !counts.contains(&0), "{output}");
}
