//! `cowrt emcc`, beside `emcc -sASYNCIFY`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::harness::{Outcome, cowrt, execute, repository, scratch};

/// The first use of one of Emscripten's libraries builds it.
const BUILD_LIMIT: Duration = Duration::from_secs(1200);
const RUN_LIMIT: Duration = Duration::from_secs(120);

const WAITS: &str = "waits.c --js-library waits-library.js -sEXIT_RUNTIME -sALLOW_MEMORY_GROWTH";
const LIBRARY: &str = "library.c -sALLOW_TABLE_GROWTH -sEXPORTED_FUNCTIONS=_raise \
    -sEXPORTED_RUNTIME_METHODS=ccall,cwrap,addFunction,Asyncify,wasmMemory";

fn sources() -> PathBuf {
    repository().join("tests/guests/emscripten")
}

/// Runs a command line that starts with `emcc`, `em++` or `cowrt`.
fn attempt(line: &str, output: &Path) -> Outcome {
    let mut words = line.split_whitespace();
    let mut command =
        words.next().map(|it| if it == "cowrt" { cowrt() } else { Command::new(it) }).unwrap();
    execute(command.current_dir(sources()).args(words).arg("-o").arg(output), BUILD_LIMIT)
}

/// A module of JavaScript's if `script` is to call it, and otherwise a program.
fn build(line: &str, script: Option<&str>) -> PathBuf {
    let name: String = line.chars().filter(char::is_ascii_alphanumeric).collect();
    let output = scratch(&format!("{name}.{}", if script.is_some() { "mjs" } else { "cjs" }));
    attempt(line, &output).output();
    output
}

fn run(output: &Path, script: Option<&str>, settings: &str) -> Outcome {
    let mut node = Command::new(std::env::var("NODE_WITH_MEMORY64").unwrap_or("node".into()));
    execute(node.current_dir(sources()).args(script).arg(output).env("COWRT", settings), RUN_LIMIT)
}

#[track_caller]
fn assert_prints(outcome: &Outcome, stdout: &str, status: i32) {
    let holds = outcome.stdout == stdout && outcome.status == Some(status);
    outcome
        .expect(holds, &format!("status {status} and\n{stdout}"))
        .unwrap_or_else(|it| panic!("{it}"));
}

/// With only `cowrt` put before it, a command line gives a program that does the same. That prints `last` last.
#[track_caller]
fn assert_unchanged(args: &str, script: Option<&str>, last: &str) {
    for level in ["-O0", "-O2"] {
        let line = format!("emcc -sASYNCIFY {level} {args}");
        let expected = run(&build(&line, script), script, "");
        expected.expect(expected.stdout.ends_with(last), last).unwrap();
        let own = build(&format!("cowrt {line}"), script);
        for settings in ["", "quantum=1"] {
            assert_prints(&run(&own, script, settings), &expected.stdout, expected.status.unwrap());
        }
    }
}

#[test]
fn waits_are_as_under_asyncify() {
    assert_unchanged(WAITS, None, "QUIET\n");
}

#[test]
fn fibers_and_scans_are_as_under_asyncify() {
    assert_unchanged("fibers.c", None, "has not grown\n8\nfound 1\n");
}

#[test]
fn a_main_loop_is_as_under_asyncify() {
    assert_unchanged("main_loop.c -sEXIT_RUNTIME", None, "frame 4\nat exit\n");
}

#[test]
fn calls_and_callbacks_are_as_under_asyncify() {
    assert_unchanged(LIBRARY, Some("library.mjs"), "still 23\n");
}

#[test]
fn calls_wait_at_once_and_their_stretches_never_overlap() {
    let script = Some("overlap.mjs");
    run(&build(&format!("cowrt emcc -O3 {LIBRARY}"), script), script, "").passed().unwrap();
}

#[test]
fn embind_and_exceptions_cross_waits() {
    let script = Some("bindings.mjs");
    let own = build(
        "cowrt em++ -O2 bindings.cpp -lembind -fexceptions -s ASYNCIFY=1 -sEXPORT_EXCEPTION_HANDLING_HELPERS",
        script,
    );
    assert_prints(
        &run(&own, script, ""),
        "42 the answer is 42\n8 51\ncaught: refused\nSyntaxError 50\nstd::runtime_error: at once 50\nstd::runtime_error: refused 50\n",
        0,
    );
}

/// These leave out the libraries that the programs do not need, which would take minutes to build.
const WIDE: &str = "-O2 -sMEMORY64 -sDEFAULT_TO_CXX=0 -sAUTO_NATIVE_LIBRARIES=0";

#[test]
fn threads_goroutines_and_the_collector() {
    for flags in ["-O0", "-Oz", WIDE] {
        let own =
            build(&format!("cowrt emcc -pthread -sPTHREAD_POOL_SIZE=4 concurrent.c {flags}"), None);
        for settings in ["", "gcstress=1,quantum=1,verify=1"] {
            let printed = "1 2 3 4 1998000\nthe event loop ran\ntimed out 1\n";
            assert_prints(&run(&own, None, settings), printed, 5);
        }
    }
}

#[test]
fn what_cannot_return_a_promise_waits_for_its_threads() {
    let own = build(
        "cowrt emcc -O2 -pthread -sEXIT_RUNTIME -sASSERTIONS=2 --emit-symbol-map joins.c",
        None,
    );
    let printed = "constructor\nmain 1\ncallback\ncallback\nat exit";
    assert_prints(&run(&own, None, ""), &format!("{printed}\n"), 6);
}

#[test]
fn waits_with_64_bit_addresses() {
    let outcome = run(&build(&format!("cowrt emcc {WAITS} {WIDE}"), None), None, "");
    let holds = outcome
        .stdout
        .ends_with("jumped with 7\nkept, and No such file or directory\nafter growth 9\n");
    outcome.expect(holds && outcome.status == Some(3), "all of its lines").unwrap();
}

#[test]
fn a_coroutines_frame_keeps_its_objects() {
    let own = build("cowrt emcc -O2 -std=c++20 -fno-exceptions ../coroutine_frames/main.cpp", None);
    assert_prints(&run(&own, None, "gcstress=1"), "in_pieces kept\nout_of_range kept\n", 0);
}

#[test]
fn what_cannot_work_is_refused_by_name() {
    let foreign = scratch("jumps-in-javascript.o");
    attempt("emcc -c waits.c", &foreign).output();
    for (args, words) in [
        ("fibers.c -sMAIN_MODULE=2", "-sMAIN_MODULE=2 cannot go with cowrt"),
        ("fibers.c -s WASM=0", "-sWASM=0 cannot go with cowrt"),
        ("fibers.c -sEMULATE_FUNCTION_POINTER_CASTS", "--fpcast-emu"),
        (&foreign.display().to_string(), "compile it with `cowrt emcc` too"),
    ] {
        let outcome = attempt(&format!("cowrt emcc {args}"), &scratch("refused.js"));
        outcome.expect(outcome.status == Some(1) && outcome.stderr.contains(words), words).unwrap();
    }
}
