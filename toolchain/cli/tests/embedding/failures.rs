//! Traps, exits and imports that fail: each poisons the guest, and says where.

use std::io;
use std::panic::{self, AssertUnwindSafe};

use cowrt_wasmtime::wasmtime::{self, Caller};
use cowrt_wasmtime::wasmtime_wasi::WasiCtxBuilder;
use cowrt_wasmtime::{Guest, GuestError, Imports};
use tokio::task::yield_now;

use crate::rig::{App, ByName, ENGINE, Rig, State, build, each, fails, ms};

/// Checks that each of these functions is in the error's stack once, and in this order.
#[track_caller]
fn assert_stack(error: &GuestError, functions: &[&str]) {
    let frames = error.stack().unwrap().frames().iter();
    let names = frames.map(|frame| frame.split(' ').next().unwrap());
    assert_eq!(
        names.filter(|name| functions.contains(name)).collect::<Vec<_>>(),
        functions,
        "{error}"
    );
}

#[track_caller]
fn assert_poisoned(app: &mut App) {
    assert!(app.data().cowrt.poison().is_some());
    fails!(app.run("collect", ()), Poisoned(_));
    fails!(app.run_slice(), Poisoned(_));
    fails!(app.buffer(b"text"), Poisoned(_));
}

#[test]
fn a_trap_has_the_whole_stack_and_fails_every_call() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        let bystander = app.export::<i32, i64>("nap").unwrap().start(&mut *app, 1000).unwrap();
        let error = app.run("trap_after_sleep", ()).unwrap_err();
        assert_stack(&error, &["inner_frame", "outer_frame"]);
        fails!(Err::<(), _>(error), Trap { trap: wasmtime::Trap::UnreachableCodeReached, .. });
        fails!(bystander.wait(&mut *app), Trap { .. });
        assert_poisoned(app);
    });
}

#[test]
fn a_stack_has_lines_if_the_guest_has() {
    let app = &mut Rig::new(build(&ENGINE, "calls.c", "-O0 -g")).start();
    let error = app.run("trap_after_sleep", ()).unwrap_err();
    for function in ["inner_frame", "outer_frame"] {
        let mut frames = error.stack().unwrap().frames().iter();
        let frame = frames.find(|frame| frame.starts_with(function));
        assert!(frame.unwrap().contains("calls.c:"), "{error}");
    }
}

#[test]
fn a_panic_is_fatal_with_its_message() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        let error = app.run("panic_after_sleep", ()).unwrap_err();
        assert_stack(&error, &["inner_frame", "outer_frame"]);
        fails!(Err::<(), _>(error), Fatal { cause, .. } if cause.contains("out of cheese"));
        assert_poisoned(app);
    });
}

#[test]
fn an_exit_ends_the_timers_too() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        fails!(app.run("exit_with_timers", -3), Exit(-3));
        fails!(app.run_for(ms(1000)), Poisoned(cause) if matches!(*cause, Exit(-3)));
    });
}

#[test]
fn an_imports_error_reaches_the_caller_with_its_type() {
    each("imports.c", |mut rig| {
        let fetch = |_: &mut Caller<State>, waits: bool| async move {
            if waits {
                yield_now().await;
            }
            Err::<i32, _>(io::Error::other("no such key").into())
        };
        rig.linker.import_async("host", "fetch", fetch).unwrap();
        for waits in [false, true] {
            let app = &mut rig.start();
            let error = app.call::<_, i32>("fetch_plus_one", waits).unwrap_err();
            assert!(error.to_string().starts_with("the import host.fetch failed: no such key\n"));
            assert_stack(&error, &["fetch_plus_one"]);
            fails!(Err::<(), _>(error), Import { cause, .. } if cause.is::<io::Error>());
            assert_poisoned(app);
        }
    });
}

#[test]
fn a_guest_does_not_go_on_after_a_nested_trap_that_the_import_ignores() {
    each("imports.c", |rig| {
        let ignore = |caller: &mut Caller<State>| caller.run("trap_now", ()).map_or(0, |()| 1);
        let (mut ours, mut theirs) = (rig.clone(), rig);
        ours.linker.import("host", "reenter", move |caller, _: i32| Ok(ignore(caller))).unwrap();
        let reenter = move |mut caller: Caller<State>, _: i32| ignore(&mut caller);
        theirs.linker.func_wrap("host", "reenter", reenter).unwrap();
        for app in &mut [ours.start(), theirs.start()] {
            fails!(app.call::<_, i32>("call_back", 1), Trap { .. });
            assert_poisoned(app);
        }
    });
}

#[test]
fn an_import_that_panics_poisons_the_guest() {
    let mut rig = Rig::of("imports.c");
    rig.linker.import::<i32, i32>("host", "reenter", |_, _| panic!("planted")).unwrap();
    let fetch = |_: &mut Caller<State>, _| async {
        yield_now().await;
        panic!("planted")
    };
    rig.linker.import_async::<i32, i32, _>("host", "fetch", fetch).unwrap();

    let app = &mut rig.start();
    assert!(panic::catch_unwind(AssertUnwindSafe(|| app.call::<_, i32>("call_back", 1))).is_err());
    assert_poisoned(app);

    let app = &mut rig.start();
    fails!(app.call::<_, i32>("fetch_plus_one", 1), Import { cause, .. }
        if format!("{cause:#}").contains("panicked"));
    assert_poisoned(app);
}

#[test]
fn a_missing_import_is_named() {
    let rig = Rig::of("imports.c");
    let state = State { cowrt: Default::default(), log: Vec::new() };
    let store = &mut wasmtime::Store::new(&ENGINE, state);
    let error = cowrt_wasmtime::instantiate(store, &rig.linker, &rig.module).unwrap_err();
    assert!(matches!(error, GuestError::Instantiate(_)) && error.to_string().contains("host::"));
}

#[test]
fn a_module_that_has_not_had_the_pass_is_told_so() {
    let rig = Rig::of_text(r#"(module (import "cowrt" "poll" (func)))"#);
    fails!(rig.try_start(&mut WasiCtxBuilder::new()), Usage(text) if text.contains("instrument"));
}

#[test]
fn a_request_recovers_from_its_own_failed_import_and_the_others_go_on() {
    each("recovering.c", |mut rig| {
        let fetch = |_: &mut Caller<State>, key: i32| async move {
            if key < 3 {
                yield_now().await;
            }
            if key % 2 == 0 { Err(io::Error::other("offline").into()) } else { Ok(key * 100) }
        };
        rig.linker.import_async("host", "fetch", fetch).unwrap();
        let app = &mut rig.start();
        let handle = app.export::<i32, i32>("handle").unwrap();
        assert_eq!(
            [1, 2, 3, 4].map(|key| handle.call(&mut *app, key).unwrap()),
            [100, -1, 300, -1]
        );

        let error =
            app.export::<i32, i32>("only_clean_up").unwrap().call(&mut *app, 2).unwrap_err();
        assert_stack(&error, &["only_clean_up"]);
        assert!(
            matches!(&error, GuestError::Import { cause, .. } if cause.is::<io::Error>()),
            "{error}"
        );
        assert!(app.data().cowrt.poison().is_some());
    });
}
