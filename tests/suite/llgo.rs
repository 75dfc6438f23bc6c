//! A real Go compiler's output, through the adapter in `examples/llgo/`.

use std::io::Write;

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, Outcome, STRESS, all_hold, repository};
use crate::programs::{checks, gives_checks_within};

fn with_adapter(source: &str, flags: &[&str]) -> Guest {
    let adapter = ["../../examples/llgo/adapter.c", "../../examples/llgo/results.ll"];
    Guest::build(&[&[source, "--promise=roots"], &adapter[..], flags].concat())
}

/// Runs a program as the adapter's README builds it, then without LTO under each of `stresses`.
#[track_caller]
fn program(name: &str, megabytes: u64, stresses: &[&str]) {
    let path = repository().join(format!("../shared/workloads/llgo/{name}.ll"));
    let source = path.to_str().unwrap();
    if !path.exists() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI needs {source}");
        // Straight to the stream, since the test runner hides what a passing test prints.
        let message = format!("skipped: there is no {source}\n");
        return std::io::stderr().write_all(message.as_bytes()).unwrap();
    }
    gives_checks_within(&with_adapter(source, &["-O3", "-flto"]).long_running(), name, megabytes);
    for settings in stresses {
        let guest = with_adapter(source, &["-O2"]).long_running();
        all_hold(ENGINES.map(|e| guest.run(e, settings, &[]).printed_checks(checks(name))));
    }
}

#[test]
fn r#loop() {
    program("loop", 8, &[]);
}

#[test]
fn calls() {
    program("calls", 8, &[]);
}

#[test]
fn trees() {
    program("trees", 48, &["gcstress=1000003"]);
}

#[test]
fn churn() {
    program("churn", 700, &[]);
}

#[test]
fn pingpong() {
    program("pingpong", 8, &["gcstress=1009,quantum=1"]);
}

#[test]
fn sieve() {
    program("sieve", 8, &["gcstress=101,quantum=97"]);
}

#[test]
fn spawn() {
    program("spawn", 100, &["gcstress=20011,quantum=1"]);
}

#[test]
fn fairness() {
    program("fairness", 8, &[STRESS]);
}

fn run_as_go_main(body: &str) -> Outcome {
    with_adapter("go_main.c", &["-O1", &format!("-DBODY={body}")]).run(
        Engine::Wasmtime,
        DEFAULT,
        &[],
    )
}

#[test]
fn adapter_panics_as_go_does() {
    let rows = [
        ("check_index(1, 5, 1, 3)", "index out of range [5] with length 3"),
        ("check_index(1, -1, 1, 3)", "index out of range [-1]"),
        ("check_index(1, -1, 0, 3)", "index out of range [18446744073709551615] with length 3"),
        ("reslice(0, 4, 3, 0, 5, 1, 1, 0)", "slice bounds out of range [:5] with capacity 3"),
        ("reslice(0, 4, 3, 0, 5, 1, 1, 1)", "slice bounds out of range [:5] with length 3"),
        ("reslice(0, 4, 3, 2, 1, 1, 1, 0)", "slice bounds out of range [2:1]"),
        ("reslice(0, 4, 3, -1, 1, 1, 1, 0)", "slice bounds out of range [-1:]"),
        ("make_slice(-1, 1, 1)", "makeslice: len out of range"),
        ("make_slice(1 << 30, 1 << 30, 8)", "makeslice: len out of range"),
        ("make_slice(2, 1, 4)", "makeslice: cap out of range"),
        ("make_slice(1, 1 << 30, 8)", "makeslice: cap out of range"),
        ("new_chan(4, -1)", "makechan: size out of range"),
        ("assert_divisor(1)", "integer divide by zero"),
    ];
    all_hold(rows.map(|(body, message)| {
        run_as_go_main(body).was_fatal(&[&format!("panic: runtime error: {message}\n")])
    }));
}

#[test]
fn adapter_slices_and_prints_as_go_does() {
    let rows = [
        ("print_slice(reslice((char *)100, 4, 10, 2, 5, 1, 1, 0))", "108 3 8"),
        ("print_slice(reslice((char *)100, 4, 10, 10, 10, 1, 1, 0))", "100 0 0"),
        ("print_int(INT64_MIN), print_int(0)", "-92233720368547758080"),
    ];
    all_hold(rows.map(|(body, expected)| {
        let outcome = run_as_go_main(body);
        outcome.expect(format!("{}{}", outcome.stdout, outcome.stderr) == expected, expected)
    }));
}
