//! Imports that wait, and imports that call back.

use std::sync::Arc;

use cowrt_wasmtime::wasmtime::Caller;
use cowrt_wasmtime::{Guest, GuestError, Imports};
use tokio::sync::Barrier;
use tokio::task::yield_now;

use crate::rig::{ByName, ENGINE, Rig, State, each, fails, ms};

/// `fetch` waits, and then doubles its key.
pub fn with_slow_fetch(mut rig: Rig) -> Rig {
    let fetch = |_: &mut Caller<State>, key: i32| async move {
        tokio::time::sleep(ms(1)).await;
        yield_now().await;
        Ok(2 * key)
    };
    rig.linker.import_async("host", "fetch", fetch).unwrap();
    rig
}

/// `reenter` calls this export, and passes on its result or its error.
pub fn with_reentry(mut rig: Rig, export: &'static str) -> Rig {
    let reenter = move |caller: &mut Caller<State>, n: i32| Ok(caller.call::<_, i32>(export, n)?);
    rig.linker.import("host", "reenter", reenter).unwrap();
    rig
}

#[test]
fn a_call_waits_for_an_import_or_says_that_it_would_block() {
    each("imports.c", |mut rig| {
        // Key 0 never comes.
        let fetch = |_: &mut Caller<State>, key: i32| async move {
            yield_now().await;
            if key == 0 { std::future::pending().await } else { Ok(2 * key) }
        };
        rig.linker.import_async("host", "fetch", fetch).unwrap();
        let app = &mut rig.start();
        let (idle, fetch) = (app.count("goroutines"), app.export::<i32, i32>("fetch_plus_one"));
        let fetch = fetch.unwrap();
        assert_eq!(fetch.call(&mut *app, 20).unwrap(), 41);
        let error = fetch.try_call(&mut *app, 0).unwrap_err();
        assert_eq!(error.to_string(), "the call would block");
        fails!(fetch.try_call(&mut *app, 5), WouldBlock);
        assert_eq!(app.count("goroutines"), idle);
        assert_eq!(fetch.call(&mut *app, 1).unwrap(), 3);
    });
}

#[test]
fn an_import_that_is_ready_does_not_wait() {
    each("imports.c", |mut rig| {
        rig.linker.import_async("host", "fetch", |_, key: i32| async move { Ok(key) }).unwrap();
        let app = &mut rig.start();
        assert_eq!(app.export::<i32, i32>("fetch_plus_one").unwrap().try_call(app, 6).unwrap(), 7);
    });
}

#[test]
fn an_import_parks_only_its_goroutine() {
    const COUNT: i32 = 100;
    each("imports.c", |mut rig| {
        // None is done until all have begun.
        let barrier = Arc::new(Barrier::new(COUNT as usize));
        let fetch = move |caller: &mut Caller<State>, key: i32| {
            caller.data_mut().log.push(key);
            let barrier = barrier.clone();
            async move {
                barrier.wait().await;
                Ok(key)
            }
        };
        rig.linker.import_async("host", "fetch", fetch).unwrap();
        let app = &mut rig.start();
        assert_eq!(app.call::<_, i32>("fetch_all", COUNT).unwrap(), (0..COUNT).sum::<i32>());
        assert_eq!(app.data().log.len(), COUNT as usize, "each import starts once");
    });
}

#[test]
fn calls_nest_five_deep_with_their_roots_intact() {
    each("imports.c", |rig| {
        let app = &mut with_reentry(rig, "descend").start();
        app.run("start_bystander", ()).unwrap();
        assert_eq!(app.call::<_, i32>("descend", 5).unwrap(), 15);
    });
}

#[test]
fn busy_calls_nest_to_the_limit_in_the_engines_default_stack() {
    let rig = Rig { settings: "quantum=1", ..Rig::of("imports.c") };
    assert_eq!(with_reentry(rig, "descend").start().call::<_, i32>("descend", 32).unwrap(), 528);
}

#[test]
fn a_nested_call_may_be_started_but_not_waited_for() {
    each("imports.c", |mut rig| {
        let reenter = |caller: &mut Caller<State>, value: i32| {
            let echo = caller.export::<i32, i32>("sleep_then_echo")?;
            fails!(echo.call(&mut *caller, value), WouldBlock);
            fails!(caller.run_slice(), Usage(_));
            let call = echo.start(caller, value).unwrap();
            Ok::<_, GuestError>(call)
        };
        let reenter = move |caller: &mut Caller<State>, value| {
            let call = reenter(caller, value);
            async { Ok(call?.await? + 1) }
        };
        rig.linker.import_async("host", "reenter", reenter).unwrap();
        assert_eq!(rig.start().call::<_, i32>("call_back", 8).unwrap(), 9);
    });
}

#[test]
fn endless_nesting_is_refused() {
    let app = &mut with_reentry(Rig::of("imports.c"), "call_back").start();
    let error = app.call::<_, i32>("call_back", 0).unwrap_err().to_string();
    assert!(error.contains("nest at most 32 deep"), "{error}");
}

#[test]
fn an_import_of_the_users_own_linker_may_call_back() {
    let mut rig = Rig::of("imports.c");
    let reenter = |mut caller: Caller<State>, n: i32| Ok(caller.call::<_, i32>("descend", n)?);
    rig.linker.func_wrap("host", "reenter", reenter).unwrap();
    assert_eq!(rig.start().call::<_, i32>("descend", 3).unwrap(), 6);
}

#[test]
fn waiting_needs_a_scheduler() {
    let rig = with_slow_fetch(Rig::without_runtime(&ENGINE));
    let error = rig.start().call::<_, i32>("fetch_plus_one", 1);
    let error = error.unwrap_err().to_string();
    assert!(error.contains("host.fetch") && error.contains("link it with --polls=all"), "{error}");

    let rig = with_slow_fetch(Rig::of("plain.c"));
    let app = &mut rig.start();
    assert_eq!(app.count("constructions"), 1);
    assert_eq!(app.call::<_, i32>("fetch_plus_one", 1).unwrap(), 3);
}
