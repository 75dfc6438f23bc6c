//! The safe Rust API, in modules that rustc links.

mod diagnosis;
mod refused;
mod streams;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::harness::{
    DEFAULT, ENGINES, Engine, Guest, STRESS, Verdict, all_hold, cargo, cargo_command, cowrt,
    execute, repository, scratch,
};

const P1: &str = "wasm32-wasip1";
const LIMIT: Duration = Duration::from_secs(1800);

/// Cargo in a crate that is apart from the workspace, and takes the same versions.
fn cargo_in(directory: &Path, args: &[&str]) -> Command {
    let lock = directory.join("Cargo.lock");
    if !lock.exists() {
        fs::copy(repository().join("Cargo.lock"), lock).unwrap();
    }
    let mut command = cargo_command();
    command.current_dir(directory).env("CARGO_TARGET_DIR", scratch("rust")).args(args);
    command
}

/// A crate with nothing but the dependency, in a directory that has nothing of cowrt's above it.
fn users_crate(name: &str) -> tempfile::TempDir {
    let directory = tempfile::tempdir().unwrap();
    let manifest = format!(
        "[package]\nname = {name:?}\nedition = \"2024\"\n\n[dependencies]\ncowrt = {{ path = {:?} }}\n",
        repository()
    );
    fs::write(directory.path().join("Cargo.toml"), manifest).unwrap();
    for part in ["src/bin", ".cargo"] {
        fs::create_dir_all(directory.path().join(part)).unwrap();
    }
    directory
}

fn built(target: &str, profile: &str, name: &str) -> PathBuf {
    scratch("rust").join(target).join(profile).join(name).with_extension("wasm")
}

/// Tests run at once, so each gives a `name` of its own.
fn instrumented(module: &Path, name: &str) -> Guest {
    let path = scratch(&format!("rust-{name}.wasm"));
    execute(cowrt().arg("instrument").arg(module).arg("-o").arg(&path), LIMIT).output();
    Guest::at(path).long_running()
}

#[test]
fn a_crate_needs_only_the_dependency_and_two_lines_for_cargo() {
    const OUTPUT: &str = "courier 0 is home\ncourier 1 is home\nBirch had 1\nCedar had 2\ndeserted rings are freed: true\n";
    let directory = users_crate("town");
    for file in ["src/main.rs", ".cargo/config.toml"] {
        fs::copy(repository().join("examples/rust").join(file), directory.path().join(file))
            .unwrap();
    }
    let installed = Path::new(cowrt().get_program()).parent().unwrap().to_owned();
    let path = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths([installed].into_iter().chain(std::env::split_paths(&path))).unwrap();
    let mut outcomes = Vec::new();
    // Another linker makes cargo build everything anew.
    let target = scratch("rust-linked");
    for (profile, output) in [("dev", "debug"), ("release", "release")] {
        for settings in [DEFAULT, STRESS] {
            let mut run =
                cargo_in(directory.path(), &["run", "--target", P1, "--profile", profile]);
            run.env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_RELEASE_STRIP", "true");
            outcomes.push(execute(run.env("PATH", &path).env("COWRT", settings), LIMIT));
        }
        let guest = Guest::at(target.join(P1).join(output).join("town.wasm")).long_running();
        outcomes.extend([DEFAULT, STRESS].map(|settings| guest.run(Engine::Node, settings, &[])));
    }
    let mut component = cargo_in(directory.path(), &["run", "--target", "wasm32-wasip2"]);
    component.env("CARGO_TARGET_DIR", &target).env("PATH", &path).env("COWRT", STRESS);
    outcomes.push(execute(&mut component, LIMIT));
    all_hold(outcomes.iter().map(|it| it.succeeded().and(it.expect(it.stdout == OUTPUT, OUTPUT))));
}

#[test]
fn a_crate_builds_natively_and_says_why_it_does_not_run() {
    let directory = users_crate("native");
    let example = repository().join("examples/rust/src/main.rs");
    fs::copy(example, directory.path().join("src/main.rs")).unwrap();
    let outcome = execute(&mut cargo_in(directory.path(), &["run"]), LIMIT);
    let holds =
        outcome.stderr.contains("runs only in WebAssembly") && !outcome.stderr.contains("warning");
    all_hold([outcome.expect(holds, "a panic that names the cause")]);
}

/// The tests in `tests/rust/`, optimised.
fn api_tests() -> PathBuf {
    let build =
        ["test", "--no-run", "--release", "--target", P1, "-p", "cowrt", "--features=std,serde"];
    let messages = cargo(
        &[&build[..], &["--test", "api", "--message-format=json-render-diagnostics"]].concat(),
    );
    messages.iter().find_map(|message| message["executable"].as_str()).unwrap().into()
}

fn run_tests(guest: &Guest, engine: Engine, settings: &str, filters: &[&str]) -> Verdict {
    let outcome = guest.run(engine, settings, &[&["--nocapture"], filters].concat());
    outcome.succeeded()?;
    outcome.expect(outcome.stdout.contains("... ok\n"), "a test that passed")
}

#[test]
fn the_api_holds_when_optimised() {
    let guest = instrumented(&api_tests(), "api");
    let small = ["--skip", "large"];
    let mut verdicts = ENGINES.map(|engine| run_tests(&guest, engine, DEFAULT, &[])).to_vec();
    verdicts.push(run_tests(&guest, Engine::Wasmtime, STRESS, &small));
    verdicts.push(run_tests(&guest, Engine::Node, "gcstress=61,quantum=3", &small));
    verdicts.push(run_tests(&guest, Engine::Wasmtime, "gcstress=7,verify=1", &["graph::random"]));
    all_hold(verdicts);
}

fn build_guest(target: &str, selection: &[&str], name: &str) -> Guest {
    let args = [&["build", "--release", "--target", target], selection].concat();
    execute(&mut cargo_in(&repository().join("tests/guests/rust"), &args), LIMIT).output();
    instrumented(&built(target, "release", name), &format!("{}-{target}", name.replace('/', "-")))
}

#[test]
fn failures_name_their_cause() {
    let guest = build_guest(P1, &["--bin", "failures"], "failures");
    let run = |case| guest.run(Engine::Wasmtime, DEFAULT, &[case]);
    let panics = |case, message| {
        let outcome = run(case);
        outcome.expect(outcome.status == Some(2) && outcome.stderr.contains(message), message)
    };
    let panic = run("panic");
    let innermost = panic.stderr.lines().find(|line| line.contains(".wasm!"));
    all_hold([
        panics("panic", "it broke"),
        panic.expect(
            innermost.is_some_and(|it| it.contains("!failures::give_up")),
            "the user's frame first",
        ),
        panics("std-mutex", "cannot recursively acquire mutex"),
        run("deadlock").was_fatal(&["deadlock", "receiving from channel"]),
        run("closed").was_fatal(&["send on a closed channel"]),
        run("too-large").was_fatal(&["too large"]),
        run("free-weak").was_fatal(&["weak reference"]),
        run("set-weak").was_fatal(&["weak reference"]),
        run("unpin").was_fatal(&["not pinned"]),
        run("enable").was_fatal(&["while an allocation observer ran"]),
        run("room").passed(),
        run("chain").passed(),
    ]);
}

#[test]
fn a_poll_in_a_trace_frees_nothing() {
    let guest = build_guest(P1, &["--bin", "polled"], "polled");
    all_hold([DEFAULT, STRESS].map(|settings| guest.run(Engine::Wasmtime, settings, &[]).passed()));
}

#[test]
fn a_command_needs_no_std() {
    let guest = build_guest(P1, &["--bin", "bare"], "bare");
    all_hold(ENGINES.map(|engine| {
        let outcome = guest.run(engine, STRESS, &[]);
        outcome.expect(outcome.status == Some(42), "status 42")
    }));
}

#[test]
fn a_reactor_without_std_waits_takes_events_and_is_cancelled() {
    all_hold([P1, "wasm32-unknown-unknown"].into_iter().flat_map(|target| {
        let guest = build_guest(target, &["--lib"], "guests");
        [DEFAULT, STRESS].map(|settings| {
            let mut node = Command::new("node");
            node.arg(repository().join("tests/guests/rust/reactor.mjs")).arg(guest.path());
            execute(node.env("COWRT", settings), LIMIT).passed()
        })
    }));
}

#[test]
fn time_limits_and_panics_reach_javascript() {
    let guest = build_guest(P1, &["--example", "service"], "examples/service");
    let mut node = Command::new("node");
    node.arg(repository().join("tests/guests/rust/service.mjs")).arg(guest.path());
    all_hold([execute(&mut node, LIMIT).passed()]);
}

#[test]
fn destructors_run_in_a_replay_when_they_did() {
    let guest = build_guest(P1, &["--bin", "racy"], "racy");
    let recording = scratch("rust-racy.rec");
    let option = format!("--record={}", recording.display());
    let output =
        execute(&mut guest.command(Engine::Wasmtime, &[&option], DEFAULT, &[]), LIMIT).output();
    assert!(output.contains("dropped"), "{output}");
    all_hold([DEFAULT, "frugal=1", "gcstress=5,verify=1"].map(|settings| {
        let mut replay = cowrt();
        replay.arg("replay").arg(&recording).arg(guest.path()).env("COWRT", settings);
        let outcome = execute(&mut replay, LIMIT);
        outcome.succeeded().and(outcome.expect(outcome.stdout == output, &output))
    }));
}
