//! Modules that look like cowrt's, and say what is not so.

use cowrt_wasmtime::wasmtime_wasi::WasiCtxBuilder;
use cowrt_wasmtime::{Guest, Imports};

use crate::rig::{ByName, Rig, fails, ms};

/// The port is at 0, so its fields are at their offsets.
const STATE: u32 = 8;
const RESUMING: u32 = 12;
const GOROUTINE: u32 = 16;
const MESSAGE_LENGTH: u32 = 44;

/// Each export's type and its body, unless a test gives another. `call` is always pending.
const EXPORTS: [(&str, &str, &str); 12] = [
    ("cowrt.attach", "(result i32)", "(i32.store (i32.const 0) (i32.const 1)) i32.const 0"),
    ("cowrt.run", "(param i64) (result i32)", "i32.const 4"),
    ("cowrt.park", "(result i64)", "i64.const 1"),
    ("cowrt.wake", "(param i64)", ""),
    ("cowrt.cancel", "(param i64 i32) (result i32)", "i32.const 1"),
    ("cowrt.post", "(param i32 i64) (result i32)", "i32.const 1"),
    ("cowrt.buffer", "(param i32) (result i32)", "i32.const 4096"),
    ("cowrt.release", "(param i32)", ""),
    ("cowrt.pin", "(param i32)", ""),
    ("cowrt.unpin", "(param i32)", ""),
    ("cowrt.backtrace", "", ""),
    ("call", "", "(i32.store (i32.const 8) (i32.const 3))"),
];

fn liar(lies: &[(&str, &str)]) -> Rig {
    let exports = EXPORTS.map(|(name, signature, honest)| {
        let body = lies.iter().find(|lie| lie.0 == name).map_or(honest, |lie| lie.1);
        format!("(func (export \"{name}\") {signature} {body})")
    });
    let mut rig = Rig::of_text(&format!(
        r#"(module
            (import "host" "wait" (func $wait))
            (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
            (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
            (memory (export "memory") 1)
            {})"#,
        exports.concat()
    ));
    rig.linker.import_async::<(), (), _>("host", "wait", |_, ()| std::future::pending()).unwrap();
    rig
}

fn set(field: u32, value: i32) -> String {
    format!("(i32.store (i32.const {field}) (i32.const {value}))")
}

#[test]
fn a_port_outside_memory_or_of_another_version_is_refused() {
    for port in ["i32.const -1", "i32.const 65532", "i32.const 64"] {
        fails!(liar(&[("cowrt.attach", port)]).try_start(&mut WasiCtxBuilder::new()), Protocol(_));
    }
    let partial =
        Rig::of_text(r#"(module (func (export "cowrt.attach") (result i32) i32.const 0))"#);
    fails!(partial.try_start(&mut WasiCtxBuilder::new()), Export { .. });
}

#[test]
fn a_lie_about_a_state_or_a_goroutine_poisons() {
    let lies = [
        ("call", set(STATE, 99)),
        ("call", set(RESUMING, 1) + "call $wait"),
        ("call", "call $wait call $wait".into()),
        ("cowrt.run", "i32.const 99".into()),
        ("cowrt.run", set(GOROUTINE, 7) + "i32.const 0"),
        ("cowrt.cancel", "i32.const 2".into()),
    ];
    for (export, lie) in &lies {
        let app = &mut liar(&[(export, lie)]).start();
        fails!(app.run("call", ()), Protocol(_));
        fails!(app.run("call", ()), Poisoned(_));
    }
}

#[test]
fn two_calls_cannot_have_one_goroutine() {
    let app = &mut liar(&[]).start();
    let call = app.export::<(), ()>("call").unwrap();
    let first = call.start(&mut *app, ()).unwrap();
    fails!(call.start(&mut *app, ()), Protocol(_));
    fails!(first.wait(app), Protocol(_));
}

#[test]
fn a_buffer_outside_memory_is_not_written() {
    fails!(liar(&[("cowrt.buffer", "i32.const 65535")]).start().buffer(b"text"), Protocol(_));
}

#[test]
fn a_call_that_is_never_answered_does_not_hang_its_host() {
    // Idle, and waiting for no import.
    for state in ["i32.const 4", "(i64.store (i32.const 32) (i64.const -1)) i32.const 3"] {
        fails!(liar(&[("cowrt.run", state)]).start().run("call", ()), Deadlock);
    }
    // Always runnable, due at once, and asleep for ages; none of them reads the clock.
    for state in
        ["i32.const 1", "i32.const 2", "(i64.store (i32.const 32) (i64.const -2)) i32.const 2"]
    {
        for virtual_clock in [false, true] {
            let mut rig = liar(&[("cowrt.run", state)]);
            (rig.options.time_limit, rig.options.virtual_clock) = (Some(ms(5)), virtual_clock);
            fails!(rig.start().run("call", ()), TimedOut);
        }
    }
}

#[test]
fn a_message_is_cut_to_the_port() {
    let call = set(MESSAGE_LENGTH, -1) + "(call $exit (i32.const 2))";
    fails!(liar(&[("call", &call)]).start().run("call", ()), Fatal { cause, .. } if cause.len() == 2048);
}

#[test]
fn a_backtrace_that_fails_leaves_the_first_error() {
    for backtrace in ["unreachable", "(call $exit (i32.const 1))", "(loop (br 0))"] {
        let mut rig = liar(&[("call", "unreachable"), ("cowrt.backtrace", backtrace)]);
        rig.options.stall_limit = Some(ms(300));
        fails!(rig.start().run("call", ()), Trap { .. });
    }
}

#[test]
fn the_clock_is_not_written_outside_memory() {
    let call = "(drop (call $clock (i32.const 1) (i64.const 0) (i32.const 65530)))";
    fails!(liar(&[("call", call)]).start().run("call", ()), Import { .. });
}
