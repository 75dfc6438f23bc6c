//! Guests that take too long, or too much.

use std::thread;

use cowrt_wasmtime::wasmtime::Caller;
use cowrt_wasmtime::wasmtime_wasi::WasiCtxBuilder;
use cowrt_wasmtime::{Guest, Imports};

use crate::rig::{ByName, ENGINE, Rig, STOCK_ENGINE, State, build, each, fails, ms};

/// A stall is in real time. Only a guest that never returns comes twice to the host within this.
fn impatient(mut rig: Rig) -> Rig {
    rig.options.stall_limit = Some(ms(300));
    rig
}

fn without_epochs(source: &str) -> Rig {
    Rig::new(build(&STOCK_ENGINE, source, "-O2"))
}

/// Sleeps in `poll_oneoff` for 2^62 nanoseconds.
const SLEEPER: &str = r#"(module
    (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
    (memory (export "memory") 1)
    (func (export "sleep")
        (i32.store (i32.const 16) (i32.const 1))
        (i64.store (i32.const 24) (i64.const 0x4000000000000000))
        (drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))))"#;

#[test]
fn a_call_that_is_late_is_cancelled_and_the_guest_lives() {
    each("calls.c", |mut rig| {
        (rig.options.time_limit, rig.options.stall_limit) = (Some(ms(3)), Some(ms(600_000)));
        let app = &mut rig.start();
        fails!(app.run("sleep_guarded", 60_000), TimedOut);
        assert!((ms(3)..ms(5)).contains(&app.data().cowrt.now()));
        fails!(app.run("spin_guarded", ()), TimedOut);
        fails!(app.export::<(), ()>("spin_guarded").unwrap().try_call(&mut *app, ()), TimedOut);
        app.run_for(ms(10)).unwrap();
        assert_eq!(app.count("cleanups"), 3);
        assert!(app.call::<_, i64>("nap", 1).is_ok());
    });
}

#[test]
fn a_late_call_that_cannot_be_cancelled_ends_the_guest_only_if_it_runs_on() {
    let spinning = ["spin_with_shared_local", "spin_with_lock", "spin_in_deferred_call"];
    for level in ["-O0", "-O2"] {
        let mut rig = Rig::new(build(&ENGINE, "stubborn.c", level));
        (rig.options.time_limit, rig.settings) = (Some(ms(3)), "quantum=4");
        for export in spinning {
            let app = &mut rig.start();
            fails!(app.run(export, ()), TimedOut);
            app.run_for(ms(900)).unwrap();
            fails!(app.run_for(ms(2000)), Stalled { .. });
        }
        let app = &mut rig.start();
        fails!(app.run("sleep_with_lock", ()), TimedOut);
        app.run_for(ms(2000)).unwrap();
    }
}

#[test]
fn a_guest_that_will_not_be_preempted_is_ended_at_a_poll() {
    let app = &mut impatient(without_epochs("calls.c")).start();
    let error = app.run("spin_unpreempted", ()).unwrap_err();
    assert!(error.to_string().contains("stalled") && error.to_string().contains("spin"), "{error}");
    fails!(app.run("collect", ()), Poisoned(_));
}

#[test]
fn a_nested_call_that_spins_is_ended_at_a_poll() {
    let mut rig = impatient(without_epochs("imports.c"));
    let reenter = |caller: &mut Caller<State>, _: i32| Ok(caller.run("spin", ()).map(|()| 0)?);
    rig.linker.import("host", "reenter", reenter).unwrap();
    let app = &mut rig.start();
    fails!(app.export::<i32, i32>("call_back").unwrap().try_call(app, 0), Stalled { .. });
}

#[test]
fn a_guest_without_polls_is_ended_by_epochs() {
    fails!(impatient(Rig::of("calls.c")).start().run("spin_without_polls", ()), Stalled { .. });
    fails!(impatient(Rig::without_runtime(&ENGINE)).start().run("spin", ()), Stalled { .. });
    let rig = impatient(Rig::of_text("(module (func $spin (loop (br 0))) (start $spin))"));
    fails!(rig.try_start(&mut WasiCtxBuilder::new()), Stalled { .. });
}

#[test]
fn a_limit_on_calls_implies_one_on_stalls() {
    let mut rig = Rig::of_text(SLEEPER);
    rig.options.time_limit = Some(ms(1));
    fails!(rig.start().run("sleep", ()), Stalled { .. });
}

#[test]
fn a_limit_that_nothing_could_enforce_is_refused() {
    let rig = impatient(Rig::without_runtime(&STOCK_ENGINE));
    fails!(rig.try_start(&mut WasiCtxBuilder::new()), Usage(text) if text.contains("epochs"));
}

#[test]
fn another_thread_stops_a_guest_wherever_it_is() {
    let cases = [
        (without_epochs("calls.c"), "spin"),
        (without_epochs("calls.c"), "spin_unpreempted"),
        (Rig::of("calls.c"), "spin_without_polls"),
        (Rig::of_text(SLEEPER), "sleep"),
    ];
    for (rig, export) in cases {
        let app = &mut rig.start();
        let remote = app.remote();
        thread::spawn(move || {
            thread::sleep(ms(30));
            remote.stop();
        });
        fails!(app.run(export, ()), Stopped);
    }
}

#[test]
fn memory_ends_at_the_limit() {
    const LIMIT: usize = 8 << 20;
    each("memory.c", |mut rig| {
        rig.options.max_memory_bytes = Some(LIMIT);
        let app = &mut rig.start();
        fails!(app.call::<_, i32>("sum_bytes", vec![1_u8; LIMIT]), NoRoom(LIMIT));
        assert_eq!(app.call::<_, i32>("sum_bytes", vec![1_u8; 3]).unwrap(), 3);
        fails!(app.run("hoard", ()), Fatal { cause, .. } if cause.contains("out of memory"));
        assert!((LIMIT / 8 * 7..=LIMIT).contains(&app.memory_bytes()));
    });
}

/// The table for saved references counts against the limit, which a million of them would pass.
#[test]
fn frames_that_are_dropped_take_their_references_with_them() {
    let mut rig = Rig::new(build(&ENGINE, "functions.c", "-O2 -mreference-types"));
    rig.options.max_memory_bytes = Some(4 << 20);
    let app = &mut rig.start();
    for _ in 0..1000 {
        fails!(app.run("exit_holding", 1000), Ended);
    }
}

#[test]
fn more_memories_or_a_table_do_not_pass_the_limit() {
    for parts in ["(memory 10) (memory 10)", "(table 1000000 funcref)"] {
        let mut rig = Rig::of_text(&format!("(module {parts})"));
        rig.start();
        rig.options.max_memory_bytes = Some(1 << 20);
        fails!(rig.try_start(&mut WasiCtxBuilder::new()), Instantiate(_));
    }
}

#[test]
fn only_so_many_imports_wait() {
    let mut rig = Rig::of("imports.c");
    rig.options.max_waiting_imports = 10;
    rig.linker.import_async::<i32, i32, _>("host", "fetch", |_, _| std::future::pending()).unwrap();
    let error = rig.start().call::<_, i32>("fetch_all", 11).unwrap_err().to_string();
    assert!(error.contains("10 goroutines already wait"), "{error}");
}
