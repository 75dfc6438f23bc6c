//! A Rust guest's time limits, quiet polls and panics.

use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use cowrt_wasmtime::wasmtime::{Linker, Module, Store};
use cowrt_wasmtime::{CowrtCtx, Guest, GuestError, Options, Shared};

use crate::rig::{STOCK_ENGINE, ms};

static SERVICE: LazyLock<Module> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/guests/rust"));
    cargo.args(["build", "--release", "--target=wasm32-wasip1", "--example=service"]);
    assert!(cargo.arg("--target-dir").arg(&target).status().unwrap().success());
    let (input, output) =
        (target.join("wasm32-wasip1/release/examples/service.wasm"), target.join("service.wasm"));
    let mut pass = Command::new(env!("CARGO_BIN_EXE_cowrt"));
    assert!(pass.arg("instrument").arg(input).arg("-o").arg(&output).status().unwrap().success());
    Module::from_file(&STOCK_ENGINE, output).unwrap()
});

fn start(time_limit: Option<u64>) -> Store<CowrtCtx> {
    let options = Options { time_limit: time_limit.map(ms), ..Options::default() };
    let (mut store, mut linker) =
        (Store::new(&STOCK_ENGINE, CowrtCtx::new(options)), Linker::new(&STOCK_ENGINE));
    cowrt_wasmtime::add_to_linker(&mut linker).unwrap();
    cowrt_wasmtime::instantiate(&mut store, &linker, &SERVICE).unwrap();
    store
}

#[track_caller]
fn times_out(app: &mut Store<CowrtCtx>, name: &str) {
    let outcome = app.export::<(), ()>(name).unwrap().call(app, ());
    assert!(matches!(outcome, Err(GuestError::TimedOut)), "{name}: {outcome:?}");
}

#[test]
fn calls_that_time_out_leak_nothing() {
    let app = &mut start(Some(2));
    for _ in 0..100 {
        times_out(app, "hoard_and_block");
        times_out(app, "hoard_and_poll");
    }
    assert!(app.memory_bytes() < 24 << 20, "{} bytes", app.memory_bytes());
}

#[test]
fn they_leave_no_cell_borrowed() {
    let app = &mut start(Some(200));
    for round in 1..=3 {
        times_out(app, "borrow_and_sleep");
        times_out(app, "borrow_and_poll");
        let logged = app.export::<(), u32>("logged").unwrap();
        assert_eq!(logged.call(&mut *app, ()).unwrap(), 3 * round);
    }
}

#[test]
fn a_cell_that_one_is_blocked_with_makes_others_wait() {
    let app = &mut start(Some(200));
    times_out(app, "borrow_until_answered");
    let logged = app.export::<(), u32>("logged").unwrap();
    assert!(matches!(logged.call(&mut *app, ()), Err(GuestError::TimedOut)));
    app.export::<u32, ()>("answer").unwrap().call(&mut *app, 7).unwrap();
    assert_eq!(logged.call(app, ()).unwrap(), 7);
}

#[test]
fn one_that_sleeps_in_a_loop_lets_in_the_call_that_it_waits_for() {
    let app = &mut start(Some(200));
    times_out(app, "borrow_and_sleep_until_a_tick");
    app.export::<(), u32>("tick").unwrap().call(&mut *app, ()).unwrap();
    assert_eq!(app.export::<(), u32>("logged").unwrap().call(app, ()).unwrap(), 1000);
}

#[test]
fn code_without_polls_gives_way_to_the_host_alone() {
    let app = &mut start(None);
    let crunch = app.export::<u32, u32>("crunch_beside_a_ticker").unwrap();
    let crunched = crunch.start(&mut *app, 500_000_000).unwrap();
    (0..3).for_each(|_| _ = app.run_slice().unwrap());
    assert!(!crunched.is_finished());
    assert_eq!(app.export::<(), u32>("tick").unwrap().call(&mut *app, ()).unwrap(), 1);
    assert_eq!(crunched.wait(app).unwrap(), 0);
}

#[test]
fn a_task_waits_for_such_code_without_blocking_its_thread() {
    let mut app = start(None);
    let crunch = app.export::<u32, u32>("crunch_beside_a_ticker").unwrap();
    let tick = app.export::<(), u32>("tick").unwrap();
    let crunched = crunch.start(&mut app, 500_000_000).unwrap();
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async {
        let app = Shared::spawn(app);
        let early = tokio::time::timeout(ms(1), tick.call_async(&app, ())).await;
        assert!(early.is_err());
        assert_eq!(tick.call_async(&app, ()).await.unwrap(), 1);
        assert_eq!(crunched.await.unwrap(), 0);
    });
}

#[test]
fn code_that_will_not_stop_ends_the_guest() {
    let app = &mut start(Some(20));
    times_out(app, "crunch_for_ever");
    let outcome = app.run_for(ms(60_000));
    assert!(matches!(outcome, Err(GuestError::Stalled { .. })), "{outcome:?}");
}

#[test]
fn a_panic_has_its_message_and_its_stack() {
    let app = &mut start(None);
    let outcome = app.export::<u32, u32>("order").unwrap().call(app, 9);
    let Err(GuestError::Fatal { cause, stack }) = outcome else { panic!("{outcome:?}") };
    assert!(
        cause.contains("service.rs:") && cause.ends_with(": only 5 are left, not 9"),
        "{cause}"
    );
    let functions =
        Vec::from_iter(stack.frames().iter().filter_map(|frame| frame.split(' ').next()));
    assert_eq!(functions[..3], ["service::check_stock", "service::take_order", "order"]);
}
