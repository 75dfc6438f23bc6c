//! The examples in other languages, built by their own scripts with the real compilers.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs};

use wait_timeout::ChildExt;

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, STRESS, VERIFIED, Verdict};
use crate::harness::{all_hold, cowrt, execute, installed, repository, scratch};

const LIMIT: Duration = Duration::from_secs(600);
const MEGABYTE: u64 = 1 << 20;

/// Runs `examples/LANGUAGE/build` on a program, whose path starts from the repository.
fn build(language: &str, program: &str, options: &[&str]) -> Guest {
    let name = Path::new(program).file_name().unwrap().display();
    let output = scratch(&format!("{name}{}.wasm", options.concat()));
    let own = Path::new(cowrt().get_program()).with_file_name("");
    // `scripts/setup.sh` puts Zig there if the machine has none.
    let first = [own, repository().join("target/zig/ziglang")];
    let path = env::var_os("PATH").unwrap();
    let mut command = Command::new(repository().join("examples").join(language).join("build"));
    command.env("PATH", env::join_paths(first.into_iter().chain(env::split_paths(&path))).unwrap());
    command.envs((language == "zig").then(|| ("WASI_SDK_PATH", installed("sdk"))));
    execute(command.current_dir(repository()).arg(program).arg(&output).args(options), LIMIT)
        .output();
    Guest::at(output).long_running()
}

fn prints(guest: &Guest, settings: &str, args: &[&str], expected: &str) -> [Verdict; 2] {
    ENGINES.map(|engine| {
        let outcome = guest.run(engine, settings, args);
        outcome.succeeded().and_then(|()| outcome.expect(outcome.stdout == expected, expected))
    })
}

/// With the default size of work and default settings, all of its memory stays under 32 MB.
fn prints_in_a_small_heap(guest: &Guest, expected: &str) -> [Verdict; 2] {
    ENGINES.map(|engine| {
        let outcome = guest.run_with_stats(engine);
        outcome.succeeded()?;
        outcome.expect(outcome.stdout == expected, expected)?;
        outcome.expect(outcome.figure("memory") <= 32 * MEGABYTE, "at most 32 MB")
    })
}

#[test]
fn nim_allocates_a_gigabyte_in_32_megabytes() {
    let expected = |rounds: u64| {
        let customers = rounds.min(1000);
        let total: u64 = (0..rounds).map(|id| id % 100 * 10 + 45).sum();
        let ids: u64 = (rounds - customers..rounds).sum();
        format!("customers {customers} total {total} ids {ids}\n")
    };
    let guest = build("nim", "examples/nim/tables_and_json.nim", &[]);
    let real = ENGINES.map(|engine| {
        let outcome = guest.run_with_stats(engine);
        outcome.expect(outcome.stdout == expected(64_000), &expected(64_000))?;
        outcome.expect(outcome.figure("allocated_mb") >= 1024, "1 GB allocated")?;
        outcome.expect(outcome.figure("memory") <= 32 * MEGABYTE, "at most 32 MB")
    });
    let stressed = [STRESS, VERIFIED].map(|it| prints(&guest, it, &["20"], &expected(20)));
    all_hold(real.into_iter().chain(stressed.concat()));
}

#[test]
fn nims_goroutines_keep_their_own_exceptions() {
    let expected = "20 goroutines caught their own exceptions: sum 190\n";
    for polls in [&[][..], &["--polls=all"]] {
        let guest = build("nim", "examples/nim/goroutines.nim", polls);
        all_hold([DEFAULT, STRESS, VERIFIED].map(|it| prints(&guest, it, &[], expected)).concat());
    }
}

#[test]
fn an_exception_that_leaves_a_nim_goroutine_ends_the_program() {
    let guest = build("nim", "tests/guests/nim_raises.nim", &[]);
    let outcome = guest.run(Engine::Wasmtime, DEFAULT, &[]);
    let reported = outcome.stdout.is_empty() && outcome.stderr.contains("in a goroutine");
    outcome.expect(outcome.status == Some(1) && reported, "a report and status 1").unwrap();
}

fn crystal_output(rounds: u64) -> String {
    let total: u64 = (0..rounds).map(|round| round + 20).sum();
    format!(
        "primes: [61, 67, 71]\ntotal: {total}\nselect: timeout\nselect: message\n\
         most finalized: true\nmost cleared: true, kept: true\n"
    )
}

#[test]
fn crystals_fibers_channels_and_heap() {
    for options in [&[][..], &["--release"]] {
        let guest = build("crystal", "examples/crystal/main.cr", options);
        let real = prints_in_a_small_heap(&guest, &crystal_output(5000));
        let stressed =
            [STRESS, VERIFIED].map(|it| prints(&guest, it, &["10"], &crystal_output(10)));
        all_hold(real.into_iter().chain(stressed.concat()));
    }
}

#[test]
fn a_crystal_fiber_runs_while_another_waits_for_input() {
    let guest = build("crystal", "tests/guests/crystal/input.cr", &[]);
    let mut command = guest.command(Engine::Wasmtime, &[], STRESS, &[]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let (mut input, output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
    std::thread::spawn(move || {
        assert_eq!(BufReader::new(output).lines().next().unwrap().unwrap(), "waiting");
        input.write_all(b"the input\n").unwrap();
    });
    if child.wait_timeout(LIMIT).unwrap().is_none() {
        child.kill().unwrap();
    }
    let outcome = child.wait_with_output().unwrap();
    let report = String::from_utf8_lossy(&outcome.stderr);
    assert_eq!(report, "Unhandled exception: the input (Exception)\n");
    assert_eq!(outcome.status.code(), Some(1));
}

#[test]
fn zigs_goroutines_channels_and_allocator() {
    let expected = |count: u64| {
        let total: u64 = (0..count).map(|id| id % 100 * 50 + 1225).sum();
        format!("customers 10 total {total}\n")
    };
    for mode in ["-ODebug", "-OReleaseFast"] {
        let guest = build("zig", "examples/zig/main.zig", &[mode]);
        let real = prints_in_a_small_heap(&guest, &expected(30_000));
        let stressed = [STRESS, VERIFIED].map(|it| prints(&guest, it, &["50"], &expected(50)));
        all_hold(real.into_iter().chain(stressed.concat()));
    }
}

#[test]
fn zigs_allocator_passes_the_checks_of_zigs_library() {
    let guest = build("zig", "examples/zig/check_allocators.zig", &["-OReleaseSafe"]);
    all_hold([DEFAULT, STRESS, VERIFIED].map(|it| prints(&guest, it, &[], "")).concat());
}

const TABLE: &str = "../../examples/shadow-stack/table.ll";

#[test]
fn shadow_stack_with_and_without_the_pass() {
    let expected = |rounds: u32| {
        let sum = (rounds.saturating_sub(2048)..rounds).fold(0, u32::wrapping_add);
        format!("sum {sum}\n")
    };
    for options in [&["-O0"][..], &["-O2"], &["-O0", "--no-pass"], &["-O2", "--no-pass"]] {
        let guest = Guest::build(&[&[TABLE, "-Wno-override-module"], options].concat());
        let real = prints_in_a_small_heap(&guest, &expected(2_000_000));
        let stressed = prints(&guest, VERIFIED, &["1100"], &expected(1100));
        let traced = guest.run(Engine::Wasmtime, "tracegc=1", &[]);
        let minor = traced.expect(traced.stderr.contains("Scavenge"), "minor collections");
        all_hold(real.into_iter().chain(stressed).chain([minor]));
    }
}

#[test]
fn the_shadow_stack_example_needs_its_barrier() {
    let text = fs::read_to_string(repository().join("tests/guests").join(TABLE)).unwrap();
    let barrier = "call void @cowrt_write(ptr %bucket, ptr %entry)";
    let source = scratch("table_without_barrier.ll");
    fs::write(&source, text.replace(barrier, "store ptr %entry, ptr %bucket")).unwrap();
    let guest = Guest::build(&[source.to_str().unwrap(), "-O2", "-Wno-override-module"]);
    let outcome = guest.run(Engine::Wasmtime, "gcstress=1,verify=1", &["1100"]);
    outcome.was_fatal(&["barrier was missed"]).unwrap();
}
