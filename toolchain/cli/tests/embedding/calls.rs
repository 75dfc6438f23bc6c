//! Exports that return, sleep and block, called from one thread.

use cowrt_wasmtime::wasmtime_wasi::WasiCtxBuilder;
use cowrt_wasmtime::{Guest, Imports, State};

use crate::rig::{ByName, ENGINE, Rig, each, fails, ms};

#[test]
fn numbers_of_every_type_cross_a_suspension() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        assert_eq!(app.call::<_, i32>("add", (40, 2)).unwrap(), 42);
        assert_eq!(app.call::<_, i32>("collatz_steps", 27).unwrap(), 111);
        let sum: f64 = app.call("sum_after_sleep", (-1, 1_i64 << 40, 0.5_f32, 0.25)).unwrap();
        assert_eq!(sum, (1_i64 << 40) as f64 - 0.25);
    });
}

#[test]
fn a_call_returns_when_it_is_done_and_its_ticker_goes_on() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        let before = app.data().cowrt.now();
        assert_eq!(app.call::<_, i32>("start_ticker", ()).unwrap(), 7);
        assert!((ms(30)..ms(32)).contains(&(app.data().cowrt.now() - before)));
        assert_eq!(app.count("ticks"), 7);
        assert!(matches!(app.run_for(ms(40)).unwrap(), State::Asleep(time) if time <= ms(4)));
        assert_eq!(app.count("ticks"), 17);
    });
}

#[test]
fn calls_woken_out_of_order_each_get_their_own_result() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        let wait = app.export::<i32, i32>("wait_at_gate").unwrap();
        let calls = [1, 2, 3].map(|gate| wait.start(&mut *app, gate).unwrap());
        let mut open = [false; 3];
        for gate in [2, 3, 1] {
            app.run("collect", ()).unwrap();
            app.run("open_gate", (gate, 10 * gate)).unwrap();
            assert_eq!(app.run_for(ms(1000)).unwrap(), State::Idle);
            open[gate as usize - 1] = true;
            assert_eq!(calls.each_ref().map(|call| call.is_finished()), open);
        }
        assert_eq!(calls.map(|call| call.wait(&mut *app).unwrap()), [1010, 2020, 3030]);
    });
}

#[test]
fn a_call_returns_beside_a_spinning_goroutine() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        app.run("start_spinner", ()).unwrap();
        assert!(app.call::<_, i64>("nap", 2).unwrap() >= 2_000_000);
        assert_eq!(app.run_slice().unwrap(), State::Runnable);
        let spins = app.count("spins");
        assert!(spins > 0);
        let steps = app.export::<u32, i32>("collatz_steps").unwrap();
        assert_eq!(steps.try_call(&mut *app, 27).unwrap(), 111);
        assert_eq!(app.count("spins"), spins, "a call that cannot wait runs alone");
    });
}

#[test]
fn yields_take_no_timer() {
    each("calls.c", |mut rig| {
        rig.options.slice = ms(1000);
        let app = &mut rig.start();
        assert_eq!(app.call::<_, i32>("yield_times", 1000).unwrap(), 1000);
        assert!(app.data().cowrt.now() < ms(100));
    });
}

#[test]
fn the_real_clock_ends_no_sleep_early() {
    let mut rig = Rig::of("calls.c");
    rig.options.virtual_clock = false;
    assert!(rig.start().call::<_, i64>("nap", 5).unwrap() >= 5_000_000);
}

#[test]
fn a_call_that_nothing_can_wake_fails_and_the_guest_lives() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        let idle = app.count("goroutines");
        fails!(app.call::<_, i32>("wait_at_gate", 1), Deadlock);
        fails!(app.call::<_, i32>("end_goroutine", ()), Ended);
        assert_eq!(app.count("goroutines"), idle);
    });
}

#[test]
fn a_wrong_name_or_type_is_named() {
    let app = &mut Rig::of("calls.c").start();
    let error = app.export::<(), ()>("missing").unwrap_err().to_string();
    assert_eq!(error, "the export `missing` is not a function of the guest's");
    let error = app.export::<i64, i32>("add").unwrap_err().to_string();
    assert!(error.contains("(param i32 i32)") && error.contains("(param i64)"), "{error}");
}

#[test]
fn a_command_gives_its_status_or_its_deadlock() {
    each("command.c", |mut rig| {
        let fetch = |key: i32| async move {
            tokio::task::yield_now().await;
            Ok(key + 41)
        };
        rig.linker.import_async("host", "fetch", move |_, key| fetch(key)).unwrap();
        let app = &mut rig.start();
        assert_eq!(app.run_main().unwrap(), 42);
        fails!(app.run_main(), Poisoned(_));

        let mut app = rig.try_start(WasiCtxBuilder::new().args(&["app", "deadlock"])).unwrap();
        fails!(app.run_main(), Fatal { cause, .. } if cause.contains("deadlock"));
    });
}

#[test]
fn a_command_whose_main_returns_zero_has_ended() {
    let mut rig = Rig::of("command.c");
    rig.linker.import("host", "fetch", |_, _: i32| Ok(0)).unwrap();
    let app = &mut rig.start();
    assert_eq!(app.run_main().unwrap(), 0);
    fails!(app.run_slice(), Poisoned(cause) if matches!(*cause, Exit(0)));
}

#[test]
fn a_module_without_a_scheduler_is_called_as_it_is() {
    let mut rig = Rig::without_runtime(&ENGINE);
    rig.linker.import_async("host", "fetch", |_, key: i32| async move { Ok(2 * key) }).unwrap();
    let app = &mut rig.start();
    assert_eq!(app.count("constructions"), 1);
    assert_eq!(app.call::<_, i32>("fetch_plus_one", 20).unwrap(), 41);
    assert_eq!(app.run_slice().unwrap(), State::Idle);
    fails!(app.buffer(b"text"), NoScheduler(_));
    fails!(app.post(1, 1), NoScheduler(_));
}

#[test]
fn a_store_has_one_guest() {
    let rig = Rig::of("calls.c");
    let (app, other) = (&mut rig.start(), &mut rig.start());
    fails!(cowrt_wasmtime::instantiate(app, &rig.linker, &rig.module), Usage(_));
    let call = app.export::<i32, i64>("nap").unwrap().start(&mut *app, 1).unwrap();
    fails!(call.wait(other), Usage(_));
}
