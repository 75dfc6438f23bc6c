//! A guest's log, on a virtual clock.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process::Command;

use cowrt_observe::{Log, Names, Profile, heap, timeline};
use cowrt_wasmtime::wasmtime::Module;
use cowrt_wasmtime::{Guest, Observe, ObserveError, Observing};
use serde_json::Value;

use crate::rig::{ENGINE, Rig, ms};

/// A command in `tests/guests/observing/`, and its bytes.
fn build(directory: &Path, source: &str, flags: &[&str]) -> (Rig, Vec<u8>) {
    let (guests, output) = (
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/guests"),
        directory.join("app.wasm"),
    );
    let mut cc = Command::new(env!("CARGO_BIN_EXE_cowrt"));
    cc.arg("cc").arg(guests.join("observing").join(source)).args(flags).arg("-o").arg(&output);
    assert!(cc.status().unwrap().success());
    let wasm = fs::read(output).unwrap();
    (Rig::new(Module::new(&ENGINE, &wasm).unwrap()), wasm)
}

#[test]
fn time_is_split_as_the_program_splits_it() {
    for flags in [["-O2", "-g"], ["-O0", "-g0"]] {
        let directory = tempfile::tempdir().unwrap();
        let [log, pprof] = ["log", "cpu"].map(|name| directory.path().join(name));
        let (rig, wasm) = build(directory.path(), "split.c", &flags);
        let mut app = rig.start();
        let what = Observe { cpu_period: Some(ms(1)), ..Observe::default() };
        app.start_log(what, File::create(&log).unwrap()).unwrap();
        assert_eq!(app.run_main().unwrap(), 0);
        app.end_log().unwrap();

        let names = &mut Names::of(&wasm).unwrap();
        let profile =
            Profile::cpu(&mut Log::open(File::open(log).unwrap()).unwrap(), names).unwrap();
        profile.write_pprof(names, File::create(&pprof).unwrap()).unwrap();
        // The milliseconds of the samples whose stacks, from the innermost call, match.
        let time = |stack: &str| {
            let mut go = Command::new("go");
            let output =
                go.args(["tool", "pprof", "-traces", "-unit=ms"]).arg(&pprof).output().unwrap();
            let text = String::from_utf8(output.stdout).unwrap();
            let blocks = text.split("-----------+").skip(1).map(|block| {
                Vec::from_iter(block.split_whitespace().skip(1).filter(|&word| word != "spend"))
            });
            let matching =
                blocks.filter(|words| words.len() > 1 && words[1..].join(" ").starts_with(stack));
            matching
                .map(|words| words[0].trim_end_matches("ms").parse::<f64>().unwrap())
                .sum::<f64>()
        };
        // A reading takes 10 µs. The second of sleep is no part of it.
        for (function, expected) in [("three", 600.0), ("one", 200.0)] {
            let found = time(&format!("{function} descend descend descend wakes outer main"));
            assert!((found / expected - 1.0).abs() < 0.1, "{found} ms: {}", profile.summary(names));
        }
        assert!(time("") < 900.0, "{}", profile.summary(names));
    }
}

#[test]
fn a_guest_that_has_trapped_gives_its_timeline_and_its_heap() {
    let directory = tempfile::tempdir().unwrap();
    let (rig, wasm) = build(directory.path(), "story.c", &["-O2"]);
    let mut app = rig
        .try_start(cowrt_wasmtime::wasmtime_wasi::WasiCtxBuilder::new().args(&["story", "trap"]))
        .unwrap();
    let path = directory.path().join("log");
    app.start_log(Observe { timeline: true, ..Observe::default() }, File::create(&path).unwrap())
        .unwrap();
    app.run_main().unwrap_err();
    app.log_heap_snapshot().unwrap();
    app.end_log().unwrap();

    let (log, names) =
        (&mut Log::open(File::open(path).unwrap()).unwrap(), &mut Names::of(&wasm).unwrap());
    assert!(log.contents().unwrap().is_whole);
    let (mut trace, mut snapshot) = (Vec::new(), Vec::new());
    timeline::write_trace(log, names, &mut trace).unwrap();
    let trace: Value = serde_json::from_slice(&trace).unwrap();
    let waits =
        trace["traceEvents"].as_array().unwrap().iter().filter(|it| it["name"] == "between calls");
    let waited: f64 = waits.map(|event| event["dur"].as_f64().unwrap()).sum();
    assert!((19_000.0..21_000.0).contains(&waited), "{trace:#}");

    heap::find_snapshots(log).unwrap()[0].write(log, names, &mut snapshot).unwrap();
    let answer =
        heap::Graph::read(&snapshot[..]).unwrap().explain(heap::Target::Commonest).unwrap();
    assert!(answer.contains("-> object of 1048576 bytes"), "{answer}");
}

#[test]
fn an_output_that_fails_does_not_stop_the_guest() {
    struct Full;
    impl Write for Full {
        fn write(&mut self, _: &[u8]) -> io::Result<usize> {
            Err(io::ErrorKind::StorageFull.into())
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let directory = tempfile::tempdir().unwrap();
    let mut app = build(directory.path(), "split.c", &["-O2"]).0.start();
    let what = Observe { timeline: true, ..Observe::default() };
    assert!(matches!(app.end_log(), Err(ObserveError::Usage(_))));
    app.start_log(what, Full).unwrap();
    assert!(matches!(app.start_log(what, io::sink()), Err(ObserveError::Usage(_))));
    assert_eq!(app.run_main().unwrap(), 0);
    assert!(matches!(app.end_log(), Err(ObserveError::Output(_))));
    assert!(matches!(
        Rig::of_text("(module)").start().start_log(what, io::sink()),
        Err(ObserveError::NotLinked)
    ));
}
