//! One guest, shared by Tokio's tasks.

use std::sync::{Arc, OnceLock};

use cowrt_wasmtime::wasmtime::Caller;
use cowrt_wasmtime::{Guest, Imports, Shared};
use tokio::runtime::Builder;
use tokio::sync::oneshot;
use tokio::task::{JoinSet, yield_now};

use crate::imports::with_slow_fetch;
use crate::rig::{ByName, ENGINE, Rig, State, build, each, fails, in_tokio};
use crate::server;

/// Lets the guest run until one of its counts has reached a value.
async fn until(guest: &Shared<State>, count: &str, value: i32) {
    while guest.lock().await.count(count) < value {
        yield_now().await;
    }
}

#[test]
fn goroutines_run_between_calls() {
    each("calls.c", |rig| {
        in_tokio(async {
            let mut app = rig.start();
            let start = app.export::<(), i32>("start_ticker").unwrap();
            let guest = Shared::spawn(app);
            assert_eq!(start.call_async(&guest, ()).await.unwrap(), 7);
            assert!((7..=8).contains(&guest.lock().await.count("ticks")));
            until(&guest, "ticks", 50).await;
        });
    });
}

#[test]
fn calls_woken_out_of_order_each_get_their_own_result() {
    each("calls.c", |rig| {
        in_tokio(async {
            let mut app = rig.start();
            let wait = app.export::<i32, i32>("wait_at_gate").unwrap();
            let mut calls = [1, 2, 3].map(|gate| wait.start(&mut app, gate).ok());
            let guest = Shared::spawn(app);
            for gate in [2, 3, 1] {
                guest.lock().await.run("collect", ()).unwrap();
                guest.lock().await.run("open_gate", (gate, gate)).unwrap();
                assert_eq!(calls[gate as usize - 1].take().unwrap().await.unwrap(), 1001 * gate);
            }
        });
    });
}

#[test]
fn many_tasks_on_many_threads_call_at_once() {
    let runtime = Builder::new_multi_thread().worker_threads(4).enable_all().build().unwrap();
    each("imports.c", |rig| {
        runtime.block_on(async {
            let mut app = with_slow_fetch(rig).start();
            let fetch = app.export::<i32, i32>("fetch_plus_one").unwrap();
            let guest = Shared::spawn(app);
            let tasks = (0..200).map(|key| {
                let guest = guest.clone();
                async move { assert_eq!(fetch.call_async(&guest, key).await.unwrap(), 2 * key + 1) }
            });
            assert_eq!(tasks.collect::<JoinSet<_>>().join_all().await.len(), 200);
        });
    });
}

#[test]
fn other_tasks_run_beside_a_spinner_and_dropping_its_future_cancels_it() {
    each("calls.c", |rig| {
        in_tokio(async {
            let mut app = rig.start();
            let spin = app.export::<(), ()>("spin_guarded").unwrap();
            let guest = Shared::spawn(app);
            let caller = guest.clone();
            let task = tokio::spawn(async move { spin.call_async(&caller, ()).await });
            until(&guest, "spins", 1).await;
            let spins = guest.lock().await.count("spins");
            until(&guest, "spins", spins + 1).await;
            assert_eq!(guest.lock().await.count("cleanups"), 0);
            task.abort();
            until(&guest, "cleanups", 1).await;
        });
    });
}

#[test]
fn an_imports_future_may_call_the_guest() {
    each("imports.c", |mut rig| {
        let own = Arc::new(OnceLock::<Shared<State>>::new());
        let weak = Arc::downgrade(&own);
        let reenter = move |caller: &mut Caller<State>, value: i32| {
            let (own, echo) =
                (weak.upgrade().unwrap(), caller.export::<i32, i32>("sleep_then_echo"));
            async move { Ok(echo?.call_async(own.get().unwrap(), value + 1).await?) }
        };
        rig.linker.import_async("host", "reenter", reenter).unwrap();
        in_tokio(async {
            let mut app = rig.start();
            let call_back = app.export::<i32, i32>("call_back").unwrap();
            let guest = own.get_or_init(|| Shared::spawn(app));
            assert_eq!(call_back.call_async(guest, 1).await.unwrap(), 2);
        });
    });
}

#[test]
fn the_end_of_the_guest_reaches_every_task() {
    in_tokio(async {
        for end in ["trap", "stop", "drop"] {
            let mut rig = Rig::of("calls.c");
            rig.options.virtual_clock = false;
            let mut app = rig.start();
            let waiting = app.export::<i32, i32>("wait_at_gate").unwrap().start(&mut app, 1);
            let trap = app.export::<(), ()>("trap_after_sleep").unwrap();
            let (remote, guest) = (app.remote(), Shared::spawn(app));
            match end {
                "trap" => fails!(trap.call_async(&guest, ()).await, Trap { .. }),
                "stop" => remote.stop(),
                _ => drop(guest),
            }
            match end {
                "trap" => fails!(waiting.unwrap().await, Trap { .. }),
                _ => fails!(waiting.unwrap().await, Stopped),
            }
        }
    });
}

#[test]
fn an_exit_drops_the_futures_of_imports() {
    in_tokio(async {
        let (held, dropped) = oneshot::channel::<()>();
        let held = std::sync::Mutex::new(Some(held));
        let mut rig = Rig::of("imports.c");
        let fetch = move |_: &mut Caller<State>, _| {
            let held = held.lock().unwrap().take();
            async {
                let _held = held;
                std::future::pending().await
            }
        };
        rig.linker.import_async::<i32, i32, _>("host", "fetch", fetch).unwrap();
        let guest = Shared::spawn(rig.start());
        let mut app = guest.lock().await;
        let _call = app.export::<i32, i32>("fetch_plus_one").unwrap().start(&mut app, 1).unwrap();
        fails!(app.run("trap_now", ()), Trap { .. });
        assert!(dropped.await.is_err());
    });
}

#[test]
fn a_command_runs_as_a_task() {
    each("command.c", |rig| {
        let app = with_slow_fetch(rig).start();
        assert_eq!(in_tokio(async { Shared::spawn(app).run_main().await }).unwrap(), 2);
    });
}

#[test]
fn the_example_serves_a_thousand_connections_at_once() {
    let module = build(&ENGINE, "../../../examples/server/guest.c", "-O2");
    let report = in_tokio(server::demonstrate(&module, 1000)).unwrap();
    assert!(report.most_open == 1000 && report.memory_bytes < 8 << 20, "{report:?}");
}
