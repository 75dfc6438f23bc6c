//! Threaded libraries give the bytes that their native builds give.

use std::time::Duration;

use crate::harness::{
    Clang, DEFAULT, ENGINES, Engine, Guest, Library, all_hold, each_case_of, execute, scratch,
};

const SETTINGS: [&str; 2] = [DEFAULT, "quantum=1"];
const LIMIT: Duration = Duration::from_secs(300);

#[test]
fn the_cxx_library() {
    for level in ["-O0", "-O2"] {
        let guest = Guest::build_with(
            Clang::Sdk,
            &["threads/library.cpp", level, "--driver-mode=g++", "-std=c++20"],
        );
        all_hold(each_case_of(&guest, &ENGINES));
    }
}

/// Debian's has neither.
#[test]
fn a_cxx_library_without_exceptions_or_threads_gets_advice() {
    all_hold(["int main() { throw 1; }", "#include <thread>\nstd::thread first;"].map(|text| {
        let source = scratch("advice.cpp");
        std::fs::write(&source, text).unwrap();
        let outcome = execute(
            Clang::V22.cc().arg("--driver-mode=g++").arg(source).args(["-o", "/dev/null"]),
            LIMIT,
        );
        outcome
            .expect(outcome.status == Some(1) && outcome.stderr.contains("wasi-sdk 33"), "advice")
    }));
}

#[test]
fn the_threaded_encoder_of_xz() {
    let is_wanted = |name: &str| {
        (name.starts_with("xz-5.2/src/liblzma/")
            || name.ends_with("cpucores")
            || name.ends_with("physmem"))
            && !(name.ends_with("tablegen") || name.ends_with("_small"))
    };
    let xz = Library::compile(
        "lzma-sys",
        "",
        is_wanted,
        &["-DHAVE_CONFIG_H", "-D_WASI_EMULATED_SIGNAL", "-std=c99"],
    );
    let build = [
        "../../bench/workloads/c/xz.c",
        "-O1",
        "-D_DEFAULT_SOURCE",
        "-DTHREADS=4",
        "-DTEXT_BYTES=400000",
    ];
    let native = execute(&mut xz.native(&build), LIMIT).figure("packed");
    let guest = xz.guest(&build);
    for (engine, settings) in ENGINES.into_iter().flat_map(|engine| SETTINGS.map(|it| (engine, it)))
    {
        assert_eq!(guest.run(engine, settings, &[]).figure("packed"), native, "{settings}");
    }
}

#[test]
fn the_threaded_sorter_of_sqlite() {
    let flags = ["-DSQLITE_THREADSAFE=1", "-DSQLITE_OMIT_LOAD_EXTENSION"];
    let sqlite = Library::compile("libsqlite3-sys", "sqlite3", |name| name == "sqlite3", &flags);
    let build = ["threads/sorter.c", "-Wl,--wrap=pthread_create"];
    let directory = tempfile::tempdir().unwrap();
    let native = execute(sqlite.native(&build).arg(directory.path()), LIMIT).output();
    let (guest, given) =
        (sqlite.guest(&build), format!("--dir={}::/sorting", directory.path().display()));
    for settings in SETTINGS {
        let mut command = guest.command(Engine::Wasmtime, &[&given], settings, &["/sorting"]);
        assert_eq!(execute(&mut command, LIMIT).output(), native, "{settings}");
    }
}
