//! Strings, bytes and handles.

use cowrt_wasmtime::wasmtime::Caller;
use cowrt_wasmtime::{Guest, Handle, Imports, Span};
use tokio::task::yield_now;

use crate::rig::{ByName, ENGINE, Rig, State, build, each, fails, ms};

const PAGE: u32 = 1 << 16;

/// `fill` waits, grows the memory, and then writes 1, 2, 3 and so on.
fn with_fill(mut rig: Rig) -> Rig {
    let start = |_: &mut Caller<State>, span: Span| async move {
        yield_now().await;
        Ok(span)
    };
    let finish = |caller: &mut Caller<State>, span: Span| {
        caller.call::<_, u32>("grow", 1)?;
        caller.write_bytes(span.address, &Vec::from_iter(1..=span.length as u8))?;
        Ok(span.length)
    };
    rig.linker.import_async_then("host", "fill", start, finish).unwrap();
    rig
}

#[test]
fn strings_and_bytes_outlive_collections_in_their_call() {
    each("memory.c", |rig| {
        let app = &mut rig.start();
        for name in ["greet", "greet_later"] {
            let greet = app.export::<String, String>(name).unwrap();
            assert_eq!(greet.call(&mut *app, "wörld 🐄").unwrap(), "hello, wörld 🐄");
            assert_eq!(greet.call(&mut *app, "").unwrap(), "hello, ");
        }
        let sum = app.export::<Vec<u8>, i32>("sum_bytes_later").unwrap();
        assert_eq!(sum.call(&mut *app, &[3; 100]).unwrap(), 300);
        assert_eq!(sum.call(&mut *app, &[]).unwrap(), 0);
    });
}

#[test]
fn pauses_are_short_only_if_the_host_stores_no_pointers() {
    for stores_pointers in [true, false] {
        let mut rig = Rig::of("memory.c");
        rig.options.stores_pointers = stores_pointers;
        assert_eq!(rig.start().count("minor_collections_in_a_churn") == 0, stores_pointers);
    }
}

#[test]
fn a_handle_keeps_its_object_until_its_last_clone_is_dropped() {
    const BYTES: usize = 100_000;
    each("memory.c", |rig| {
        let app = &mut rig.start();
        let counter: Handle = app.call("counter_new", 41).unwrap();
        app.run("collect", ()).unwrap();
        assert_eq!(app.call::<_, i32>("counter_next", counter.clone()).unwrap(), 42);

        let before = app.count("live_bytes");
        let buffer = app.buffer(&[1; BYTES]).unwrap();
        let clone = app.pin(buffer.address()).unwrap().clone();
        drop(buffer);
        assert!(app.count("live_bytes") >= before + BYTES as i32);
        assert_eq!(app.bytes(clone.address(), BYTES).unwrap(), [1; BYTES]);
        drop(clone);
        assert!(app.count("live_bytes") < before + BYTES as i32);

        let other = &mut rig.start();
        fails!(other.call::<_, i32>("counter_next", counter), BadValue(_));
    });
}

#[test]
fn an_import_fills_a_buffer_after_waiting() {
    each("imports.c", |rig| {
        let app = &mut with_fill(rig).start();
        let call = app.export::<i32, i32>("sum_filled").unwrap().start(&mut *app, 100).unwrap();
        app.run("collect", ()).unwrap();
        assert_eq!(call.wait(app).unwrap(), 5050);
    });
}

#[test]
fn an_import_gives_the_guest_a_string() {
    each("imports.c", |mut rig| {
        let text = |_: &mut Caller<State>, length: u32| async move {
            yield_now().await;
            Ok("x".repeat(length as usize))
        };
        rig.linker.import_async("host", "text", text).unwrap();
        assert_eq!(rig.start().call::<_, i32>("text_length", 7).unwrap(), 7);
    });
}

#[test]
fn addresses_pass_two_gigabytes() {
    let app = &mut with_fill(Rig::of("imports.c")).start();
    let high = app.call::<_, u32>("grow", 40_000).unwrap() + 39_999 * PAGE;
    assert!(high > 1 << 31);
    assert_eq!(app.call::<_, i32>("fill_at", (high, 3)).unwrap(), 3);
    assert_eq!(app.read_string(high).unwrap(), "\x01\x02\x03");
}

#[test]
fn a_false_result_is_an_error_and_the_guest_lives() {
    let app = &mut Rig::of("memory.c").start();
    let end = app.call::<_, u32>("grow", 1).unwrap() + PAGE;
    app.write_bytes(end - 4, b"\xff\0ab").unwrap();
    let mut string_at = |address: u32| app.call::<_, String>("echo_address", address);
    fails!(string_at(0), BadValue(_));
    fails!(string_at(end - 4), BadValue(text) if text.contains("UTF-8"));
    for address in [end - 2, end, u32::MAX] {
        fails!(string_at(address), OutOfBounds { .. });
    }
    fails!(app.call::<_, Handle>("echo_address", u32::MAX), OutOfBounds { .. });
    fails!(app.bytes(end - 1, 2), OutOfBounds { .. });
    fails!(app.bytes(1, usize::MAX), OutOfBounds { .. });
    fails!(app.call::<_, String>("greet", "a\0b".to_owned()), BadValue(_));
    // A handle to what is no object keeps nothing, and harms nothing.
    app.call::<_, Handle>("echo_address", 12_u32).unwrap();
    assert_eq!(app.call::<_, Option<String>>("echo_address", None::<Handle>).unwrap(), None);
    app.run("collect", ()).unwrap();
}

#[test]
fn a_false_argument_fails_its_import() {
    let rig = with_fill(Rig::of("imports.c"));
    for span in [(u32::MAX, 2), (16, u32::MAX), (1 << 30, 0)] {
        fails!(rig.start().call::<_, i32>("fill_at", span), Import { cause, .. }
            if matches!(cause.downcast_ref(), Some(OutOfBounds { .. })));
    }
}

/// Checks that memory is as large after `rounds` as after a tenth of them.
fn assert_flat(rig: &Rig, rounds: u32, mut round: impl FnMut(&mut crate::rig::App)) {
    let app = &mut rig.start();
    (0..rounds / 10).for_each(|_| round(app));
    let early = app.memory_bytes();
    (rounds / 10..rounds).for_each(|_| round(app));
    assert_eq!(app.memory_bytes(), early);
}

#[test]
fn a_million_calls_with_pinned_arguments_leave_memory_flat() {
    let mut exports = None;
    assert_flat(&Rig::of("memory.c"), 1_000_000, |app| {
        let (greet, new, next) = *exports.get_or_insert_with(|| {
            let greet = app.export::<String, String>("greet").unwrap();
            let new = app.export::<i32, Handle>("counter_new").unwrap();
            (greet, new, app.export::<Handle, i32>("counter_next").unwrap())
        });
        let name = "a name that is long enough for a tenth of the rounds to fill the heap";
        assert_eq!(greet.try_call(&mut *app, name).unwrap().len(), name.len() + 7);
        let counter = new.try_call(&mut *app, 1).unwrap();
        assert_eq!(next.try_call(app, &counter).unwrap(), 2);
    });
}

#[test]
fn cancelled_calls_give_their_arguments_back() {
    assert_flat(&Rig::of("memory.c"), 20_000, |app| {
        let sum = app.export::<Vec<u8>, i32>("sum_bytes_later").unwrap();
        fails!(sum.try_call(&mut *app, &[0; 8192]), WouldBlock);
        app.run_for(ms(0)).unwrap();
    });
}

#[test]
fn a_guest_without_collected_objects_frees_its_arguments() {
    let rig = Rig::new(build(&ENGINE, "plain.c", "-O2 --polls=all"));
    assert_flat(&rig, 10_000, |app| {
        // It adds the address and the length.
        assert!(app.call::<_, i32>("add", vec![0_u8; 1000]).unwrap() > 1000);
    });
}
