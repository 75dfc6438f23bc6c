//! Calls that are dropped.

use std::sync::Mutex;
use std::sync::mpsc::{self, RecvError};

use cowrt_wasmtime::{Guest, Imports, State};

use crate::rig::{ByName, each, ms};

#[test]
fn a_sleeping_or_spinning_call_makes_its_deferred_calls_and_ends() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        let idle = app.count("goroutines");
        let sleep = app.export::<i32, ()>("sleep_guarded").unwrap().start(&mut *app, 60_000);
        let spin = app.export::<(), ()>("spin_guarded").unwrap().start(&mut *app, ());
        assert_eq!(app.run_slice().unwrap(), State::Runnable);
        assert_eq!(app.count("cleanups"), 0);
        drop((sleep.unwrap(), spin.unwrap()));
        assert_eq!(app.run_for(ms(1000)).unwrap(), State::Idle);
        assert_eq!((app.count("cleanups"), app.count("goroutines")), (2, idle));
    });
}

#[test]
fn a_call_that_holds_a_lock_ends_once_it_has_released_it() {
    each("calls.c", |rig| {
        let app = &mut rig.start();
        let call = app.export::<i32, ()>("lock_guarded").unwrap().start(&mut *app, 500).unwrap();
        app.run_for(ms(100)).unwrap();
        drop(call);
        app.run_for(ms(100)).unwrap();
        assert_eq!((app.count("cleanups"), app.count("is_locked")), (0, 1));
        assert_eq!(app.run_for(ms(1000)).unwrap(), State::Idle);
        assert_eq!((app.count("cleanups"), app.count("is_locked")), (1, 0));
    });
}

#[test]
fn cancelling_drops_the_future_of_an_import() {
    each("imports.c", |mut rig| {
        let (held, dropped) = mpsc::channel::<()>();
        let held = Mutex::new(Some(held));
        let fetch = move || {
            let held = held.lock().unwrap().take();
            async {
                let _held = held;
                std::future::pending().await
            }
        };
        rig.linker.import_async::<i32, i32, _>("host", "fetch", move |_, _| fetch()).unwrap();
        let app = &mut rig.start();
        let call = app.export::<i32, ()>("fetch_guarded").unwrap().start(&mut *app, 1).unwrap();
        assert_eq!(app.run_for(ms(10)).unwrap(), State::Waiting);
        drop(call);
        assert_eq!(app.run_for(ms(10)).unwrap(), State::Idle);
        assert_eq!(app.count("cleanups"), 1);
        assert_eq!(dropped.recv(), Err(RecvError));
    });
}
