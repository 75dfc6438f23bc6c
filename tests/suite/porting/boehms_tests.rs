//! Boehm's own test programs, from Debian's source package.

use std::path::PathBuf;
use std::time::Duration;

use crate::harness::{
    Clang, DEFAULT, Engine, Guest, Outcome, all_hold, execute, installed, scratch,
};

const LIMIT: Duration = Duration::from_secs(300);

/// The tests of threads need the first two. Boehm's own build sets them.
const FLAGS: [&str; 5] = ["-DGC_BUILTIN_ATOMIC", "-DPARALLEL_MARK", "-w", "-idirafter", "include"];

fn compile(clang: Clang, name: &str, args: &str) -> (Outcome, PathBuf) {
    let output = scratch(&format!("libgc-{clang:?}-{name}"));
    let mut cc = clang.cc();
    cc.current_dir(installed("sources/libgc")).args(args.split(' ')).args(FLAGS);
    (execute(cc.arg("-o").arg(&output), LIMIT), output)
}

/// Each program aborts if it finds a fault.
#[track_caller]
fn passes(clang: Clang, name: &str, args: &str) {
    for level in ["-O0", "-O2"] {
        let (outcome, module) = compile(clang, name, &format!("{level} {args}"));
        outcome.output();
        let (guest, directory) = (Guest::at(module), tempfile::tempdir().unwrap());
        let given = format!("--dir={}::.", directory.path().display());
        all_hold([DEFAULT, "gcstress=200003,quantum=1"].map(|settings| {
            execute(&mut guest.command(Engine::Wasmtime, &[&given], settings, &[]), LIMIT)
                .succeeded()
        }));
    }
}

#[test]
fn of_allocation() {
    for name in ["middle", "realloc_test", "huge_test", "smash_test"] {
        passes(Clang::Usual, name, &format!("tests/{name}.c"));
    }
}

#[test]
fn of_threads() {
    for name in ["initsecondarythread", "threadkey_test", "subthread_create", "test_atomic_ops"] {
        passes(Clang::Usual, name, &format!("-DGC_THREADS tests/{name}.c"));
    }
}

#[test]
fn staticroots() {
    let (outcome, first) = compile(Clang::Usual, "staticrootslib.o", "-c tests/staticrootslib.c");
    outcome.output();
    let args = format!(
        "-DSTATICROOTSLIB2 tests/staticrootstest.c tests/staticrootslib.c {}",
        first.display()
    );
    passes(Clang::Usual, "staticroots", &args);
}

#[test]
fn cordtest() {
    passes(
        Clang::Usual,
        "cordtest",
        "cord/tests/cordtest.c cord/cordbscs.c cord/cordprnt.c cord/cordxtra.c",
    );
}

#[test]
fn test_cpp() {
    passes(Clang::Sdk, "test_cpp", "--driver-mode=g++ tests/test_cpp.cc -lgccpp");
}

#[test]
fn what_has_no_meaning_here_is_refused_by_name() {
    let refusals = [
        ("leak_test", "leak detector"),
        ("thread_leak_test", "leak detector"),
        ("disclaim_test", "disclaim procedures"),
        ("trace_test", "GC_generate_random_backtrace"),
    ];
    all_hold(refusals.map(|(name, words)| {
        let (outcome, _) = compile(Clang::Usual, name, &format!("tests/{name}.c"));
        outcome.expect(outcome.status == Some(1) && outcome.stderr.contains(words), words)
    }));
}
