//! A large real program under the pass, preempted throughout by a goroutine that sleeps 1 ms.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::harness::{DEFAULT, Engine, Guest, all_hold, cargo, cc, scratch};

const FLAGS: [&str; 4] = ["-c", "-O2", "-DSQLITE_THREADSAFE=0", "-DSQLITE_OMIT_LOAD_EXTENSION"];

/// The directory of the amalgamation, in the crate that carries it.
fn sources() -> PathBuf {
    let metadata = cargo(&["metadata", "--format-version=1", "--filter-platform=wasm32-wasip1"]);
    let mut packages = metadata[0]["packages"].as_array().unwrap().iter();
    let package = packages.find(|package| package["name"] == "libsqlite3-sys").unwrap();
    Path::new(package["manifest_path"].as_str().unwrap()).with_file_name("sqlite3")
}

/// Compiles SQLite, which takes a minute, unless it was already compiled in the same way. An empty
/// file's object stands for that way: it names the compiler, and holds what `cowrt cc` adds.
fn object(source: &Path) -> PathBuf {
    let (empty, probe) = (scratch("empty.c"), scratch("empty.o"));
    std::fs::write(&empty, "void empty(void) {}").unwrap();
    let compile = |source: &Path, object: &Path| {
        cc(&[&FLAGS[..], &[source.to_str().unwrap()]].concat(), object);
    };
    compile(&empty, &probe);
    let inputs = (source, FLAGS, std::fs::read(probe).unwrap());
    let key = BuildHasherDefault::<DefaultHasher>::new().hash_one(inputs);
    let object = scratch(&format!("sqlite3-{key:016x}.o"));
    if !object.exists() {
        compile(source, &object);
    }
    object
}

static GUEST: LazyLock<Guest> = LazyLock::new(|| {
    let sources = sources();
    let object = object(&sources.join("sqlite3.c"));
    let (object, include) = (object.to_str().unwrap(), sources.to_str().unwrap());
    Guest::build(&["sqlite_ticker.c", "-O2", "-I", include, object]).long_running()
});

#[track_caller]
fn gives_its_check(engine: Engine, settings: &str) {
    all_hold([GUEST.run(engine, settings, &[]).printed_checks(&["sqlite check 854040661"])]);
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
