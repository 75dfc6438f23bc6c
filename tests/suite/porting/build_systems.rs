//! `configure`, CMake and Meson, through `cowrt prefix`.

use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;

use crate::harness::{cowrt, execute, installed, repository};

const LIMIT: Duration = Duration::from_secs(600);

/// A directory with two prefixes. In `plain`, the SDK's own compilers have taken the place of cowrt's.
struct Workshop(TempDir);

impl Workshop {
    fn new() -> Self {
        let workshop = Self(TempDir::new().unwrap());
        for name in ["a prefix", "plain"] {
            let mut command = cowrt();
            command
                .env("WASI_SDK_PATH", installed("sdk"))
                .arg("prefix")
                .arg(workshop.0.path().join(name));
            execute(&mut command, LIMIT).output();
        }
        workshop.sh(r#"
            printf '#!/bin/sh\nexec "%s" "$@"\n' "$SDK/bin/clang" >plain/bin/wasm32-wasi-cc
            printf '#!/bin/sh\nexec "%s" "$@"\n' "$SDK/bin/clang++" >plain/bin/wasm32-wasi-c++"#);
        workshop
    }

    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell.current_dir(self.0.path()).args(["-ec", script]).env("ROOT", self.0.path());
        shell.env("PROJECT", repository().join("tests/project"));
        execute(shell.env("SDK", installed("sdk")).env("SOURCES", installed("sources")), LIMIT)
            .output()
    }

    /// Runs a script with each `$PREFIX`, and requires the same lines from both. Gives them.
    #[track_caller]
    fn probes(&self, script: &str) -> String {
        let [ours, plain] = ["a prefix", "plain"].map(|name| {
            self.sh(&format!(
                "PREFIX=\"$ROOT/{name}\"; rm -rf probes; mkdir probes; cd probes; {script}"
            ))
        });
        assert_eq!(ours, plain);
        ours
    }
}

#[test]
fn configure() {
    let workshop = Workshop::new();
    // Only our programs start as native ones do. One probe links a shared library, which cowrt refuses. Its answer is never used.
    let probes = |sources: &str| {
        workshop.probes(&format!(
            r#"cp -R "{sources}"/. .; autoreconf --install >&2; . "$PREFIX/env"; ./configure >log
            grep '^checking' log | grep -v -e 'cross compiling' -e 'lc should be explicitly linked'"#
        ))
    };
    let answers = probes("$PROJECT");
    for answer in
        ["for strerror... yes", "for malloc... yes", "for fork... no", "size of long... 4"]
    {
        assert!(answers.contains(answer), "{answers}");
    }
    probes("$SOURCES/libhomfly");
    let log = workshop.sh(r#"
        cp -R "$SOURCES/libhomfly" .; cd libhomfly; autoreconf --install; . "../a prefix/env"
        ./configure && make check"#);
    assert!(log.contains("PASS: run_tests"), "{log}");
}

#[test]
fn cmake() {
    let workshop = Workshop::new();
    let answers = workshop.probes(
        r#"
        cmake -G Ninja --toolchain "$PREFIX/share/cowrt.cmake" -DONLY_PROBE=ON "$PROJECT" >&2
        grep -E '^(HAVE_|LONG|MATHS)' CMakeCache.txt"#,
    );
    for answer in ["HAVE_strerror:INTERNAL=1", "HAVE_fork:INTERNAL=\n", "LONG:INTERNAL=4"] {
        assert!(answers.contains(answer), "{answers}");
    }
    let log = workshop.sh(r#"
        cmake -G Ninja --toolchain "$ROOT/a prefix/share/cowrt.cmake" -S "$PROJECT" -B build
        cmake --build build; ctest --test-dir build --no-tests=error; head -c 4 build/words.wasm"#);
    assert!(log.contains("100% tests passed") && log.ends_with("\0asm"), "{log}");
}

#[test]
fn meson() {
    let workshop = Workshop::new();
    let answers = workshop.probes(
        r#"
        meson setup --cross-file "$PREFIX/share/cowrt.meson" -Donly_probe=true . "$PROJECT" >log
        grep -E '^(Checking|Has)' log"#,
    );
    for answer in ["\"strerror\" : YES", "\"fork\" : NO", "\"long\" : 4"] {
        assert!(answers.contains(answer), "{answers}");
    }
    let log = workshop.sh(r#"
        meson setup --cross-file "$ROOT/a prefix/share/cowrt.meson" build "$PROJECT"; meson test -C build"#);
    assert!(log.lines().any(|line| line.split_whitespace().eq(["Ok:", "1"])), "{log}");
}
