//! `cowrt cc` has the frames of C++ coroutines laid out before they are optimised, and is still
//! clang in every other way.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::harness::{
    CLANGS, CXX, Clang, Engine, Guest, Outcome, STRESS, Verdict, all_hold, execute, repository,
    scratch,
};

const MAIN: &str = "coroutine_frames/main.cpp";
const NOISY: &str = "coroutine_frames/noisy.cpp";
const KEPT: &str = "in_pieces kept\nout_of_range kept\n";
const LIMIT: Duration = Duration::from_secs(600);

fn cc(clang: Clang, args: &[&str]) -> Outcome {
    execute(clang.cc().args(CXX).args(args), LIMIT)
}

/// A path for this clang's file, which does not exist yet.
fn new_file(clang: Clang, name: &str) -> String {
    let path = scratch(&format!("frames-{clang:?}-{name}"));
    _ = fs::remove_file(&path);
    path.to_str().unwrap().into()
}

fn prints(clang: Clang, args: &[&str], expected: &str) -> Verdict {
    let guest = Guest::build_with(clang, &[args, &CXX].concat());
    let outcome = guest.run(Engine::Wasmtime, STRESS, &[]);
    outcome.expect(outcome.stdout == expected, &format!("{expected:?} with {clang:?} {args:?}"))
}

#[test]
fn objects_are_kept_at_every_level() {
    let builds: [&[&str]; 8] = [
        &["-O0"],
        &["-O1"],
        &["-O2", "-g"],
        &["-O3", "-msimd128"],
        &["-Os"],
        &["-Oz"],
        &["-O2", "-flto"],
        &["-O2", "-flto=thin"],
    ];
    all_hold(
        CLANGS
            .iter()
            .flat_map(|&clang| builds.map(|flags| prints(clang, &[&[MAIN], flags].concat(), KEPT))),
    );
}

#[test]
fn objects_are_kept_when_the_input_is_ir() {
    let mut verdicts = Vec::new();
    for clang in CLANGS {
        let [text, bitcode, piped] = ["a.ll", "a.bc", "piped.o"].map(|name| new_file(clang, name));
        for (action, ir) in [("-S", &text), ("-c", &bitcode)] {
            let unoptimised = ["-O2", "-emit-llvm", "-Xclang", "-disable-llvm-passes"];
            cc(clang, &[&unoptimised[..], &[action, MAIN, "-o", ir]].concat()).output();
            verdicts.push(prints(clang, &[ir, "-O2", "-Qunused-arguments"], KEPT));
        }
        assert!(fs::read_to_string(&text).unwrap().contains("presplitcoroutine"));
        let mut filter = clang.cc();
        filter.args(["-O2", "-c", "-x", "ir", "-", "-o", "-"]);
        filter.stdin(File::open(&bitcode).unwrap()).stdout(File::create(&piped).unwrap());
        assert!(filter.status().unwrap().success());
        verdicts.push(prints(clang, &[&piped], KEPT));
    }
    all_hold(verdicts);
}

/// Without this, the guest might be one that no order of passes can harm.
#[test]
fn objects_are_lost_in_the_order_that_clang_has() {
    all_hold(CLANGS.map(|clang| {
        let object = new_file(clang, "plain.o");
        let jobs = cc(clang, &["-###", "-O2", "-c", MAIN, "-o", &object]).stderr;
        let mut job = Command::new("sh");
        job.current_dir(repository().join("tests/guests"));
        execute(job.args(["-c", jobs.lines().last().unwrap()]), LIMIT).output();
        prints(clang, &[&object], &KEPT.replace("kept", "lost"))
    }));
}

#[test]
fn only_a_file_with_a_coroutine_is_optimised_twice() {
    let mut verdicts = Vec::new();
    for clang in CLANGS {
        for (variant, runs) in [("-DPLAIN", 1), ("-UPLAIN", 2)] {
            for format in [&["-S"][..], &["-S", "-emit-llvm"]] {
                let trace = "-Xclang=-fdebug-pass-manager";
                let args = [&[NOISY, variant, trace, "-O2", "-o", "-"], format].concat();
                let outcome = cc(clang, &args);
                let starts = outcome.stderr.matches("Running pass: Annotation2Metadata").count();
                let marks = outcome.stdout.matches(".custom_section.cowrt.object").count();
                verdicts.extend([
                    outcome.expect(starts == runs, &format!("{runs} runs of the optimiser")),
                    outcome.expect(marks == 1, "the marks once"),
                    outcome.expect(outcome.stdout.contains("discouraged"), "the function"),
                ]);
            }
        }
    }
    all_hold(verdicts);
}

#[test]
fn diagnostics_and_dependencies_are_those_of_the_source() {
    for clang in CLANGS {
        let [object, rules, saved] = ["n.o", "n.d", "n.dia"].map(|name| new_file(clang, name));
        let args = [NOISY, "-O2", "-c", "-MD", "--serialize-diagnostics", &saved, "-o", &object];
        let outcome = cc(clang, &args);
        outcome.succeeded().unwrap();
        let warnings: Vec<_> =
            outcome.stderr.lines().filter(|it| it.contains("warning:")).collect();
        let [front, back] = warnings[..] else { panic!("{}", outcome.stderr) };
        assert!(front.starts_with(NOISY) && front.contains("from the front end"), "{front}");
        assert!(back.starts_with(NOISY) && back.contains("from the back end"), "{back}");
        assert!(String::from_utf8_lossy(&fs::read(&saved).unwrap()).contains("from the front end"));
        let rules = fs::read_to_string(rules).unwrap();
        assert!(rules.starts_with(&object) && rules.contains("task.h"), "{rules}");

        fs::remove_file(&object).unwrap();
        assert_eq!(cc(clang, &[&args[..], &["-Werror"]].concat()).status, Some(1));
        assert!(!Path::new(&object).exists());
    }
}

#[test]
fn the_output_has_debug_information_and_handlers() {
    for clang in CLANGS {
        let output = |flags: &[&str]| {
            cc(clang, &[&[NOISY, "-O2", "-S", "-o", "-"], flags].concat()).output()
        };
        let ir = output(&["-g", "-emit-llvm"]);
        assert!(ir.contains(&format!("source_filename = \"{NOISY}\"")), "{ir}");
        assert!(ir.contains("!DILocalVariable(name: \"named_parameter\""), "{ir}");
        assert!(ir.contains(".resume(") && !ir.contains("presplitcoroutine"), "{ir}");
        let assembly = output(&["-fexceptions", "-fwasm-exceptions"]);
        assert!(
            assembly.contains("\tcatch") && assembly.contains("__cxa_begin_catch"),
            "{assembly}"
        );
    }
}

#[test]
fn llvm_still_prints_the_ir_that_the_user_asks_for() {
    all_hold(CLANGS.map(|clang| {
        let object = new_file(clang, "printed.o");
        let print = ["-mllvm", "-print-after=globaldce", "-mllvm", "-filter-print-funcs=main"];
        let outcome = cc(clang, &[&print[..], &[MAIN, "-O2", "-c", "-o", &object]].concat());
        outcome.expect(outcome.stderr.contains("IR Dump After GlobalDCEPass"), "a dump")?;
        prints(clang, &[&object], KEPT)
    }));
}
