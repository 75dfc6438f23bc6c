//! Events from the host.

use std::thread;

use cowrt_wasmtime::{Guest, Imports, State};

use crate::rig::{ByName, Rig, each, fails, ms};

#[test]
fn the_queue_holds_1024_and_loses_none() {
    each("events.c", |rig| {
        let app = &mut rig.start();
        (0..1024).for_each(|value| app.post(2, value).unwrap());
        fails!(app.post(2, 5000), QueueFull);
        assert_eq!(app.call::<_, i64>("sum_events", 1024).unwrap(), 1023 * 1024);
        app.post(1, 1 << 40).unwrap();
        assert_eq!(app.call::<_, i64>("sum_events", 1).unwrap(), 1 << 40);
    });
}

#[test]
fn an_event_from_an_import_preempts_a_spinner() {
    each("events.c", |mut rig| {
        rig.linker.import("host", "post_one", |caller, ()| Ok(caller.post(6, 7)?)).unwrap();
        assert_eq!(rig.start().call::<_, i64>("spin_until_heard", ()).unwrap(), 42);
    });
}

#[test]
fn another_thread_posts_more_than_the_queues_hold() {
    const COUNT: u64 = 5000;
    each("events.c", |rig| {
        let app = &mut rig.start();
        let remote = app.remote();
        let sender = thread::spawn(move || {
            for value in 0..COUNT {
                while remote.post(1, value).is_err() {
                    thread::sleep(ms(1));
                }
            }
        });
        assert_eq!(
            app.call::<_, u64>("sum_events", COUNT as i32).unwrap(),
            (0..COUNT).sum::<u64>()
        );
        sender.join().unwrap();
    });
}

#[test]
fn a_remote_is_told_of_a_full_queue_and_of_the_end() {
    let mut app = Rig::of("events.c").start();
    let remote = app.remote();
    for _ in 0..2 {
        (0..1024).for_each(|_| remote.post(1, 1).unwrap());
        fails!(remote.post(1, 1), QueueFull);
        assert_eq!(app.run_slice().unwrap(), State::Idle);
    }
    fails!(remote.post(1, 1), QueueFull);
    drop(app);
    fails!(remote.post(1, 1), Stopped);
}

#[test]
fn a_call_stops_waiting_for_events_when_the_last_remote_is_gone() {
    let app = &mut Rig::of("events.c").start();
    let remote = app.remote();
    let call = app.export::<i32, i64>("sum_events").unwrap().start(&mut *app, 2).unwrap();
    assert_eq!(app.run_slice().unwrap(), State::Waiting);
    thread::spawn(move || remote.post(1, 1).unwrap());
    fails!(call.wait(app), Deadlock);
}
