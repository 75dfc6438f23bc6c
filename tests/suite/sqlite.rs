//! A large real program under the pass, preempted throughout by a goroutine that sleeps 1 ms.

use std::sync::LazyLock;

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, Library, all_hold};

const CHECK: &str = "sqlite check 854040661";

static SQLITE: LazyLock<Library> = LazyLock::new(|| {
    let flags = ["-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"];
    Library::compile("libsqlite3-sys", "sqlite3", |name| name == "sqlite3", &flags)
});

static GUEST: LazyLock<Guest> =
    LazyLock::new(|| SQLITE.guest(&["sqlite_ticker.c", "-O2", "--polls=all"]));

#[test]
fn the_check_is_that_of_the_plain_build() {
    let plain = SQLITE.guest(&["../../bench/workloads/c/sqlite.c", "-O2", "-Wno-unused-parameter"]);
    all_hold(ENGINES.map(|engine| plain.run(engine, DEFAULT, &[]).printed_checks(&[CHECK])));
}

#[track_caller]
fn gives_its_check(engine: Engine, settings: &str) {
    all_hold([GUEST.run(engine, settings, &[]).printed_checks(&[CHECK])]);
}

#[test]
fn on_wasmtime() {
    gives_its_check(Engine::Wasmtime, DEFAULT);
}

#[test]
fn on_node() {
    gives_its_check(Engine::Node, DEFAULT);
}

#[test]
fn on_wasmtime_with_every_poll_slow() {
    gives_its_check(Engine::Wasmtime, "quantum=1");
}

#[test]
fn on_node_with_every_poll_slow() {
    gives_its_check(Engine::Node, "quantum=1");
}
