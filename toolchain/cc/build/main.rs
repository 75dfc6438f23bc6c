//! Makes what the command carries: the runtime for each target, and the list of headers.

mod headers;
mod runtime;

use std::path::PathBuf;
use std::{env, fs, thread};

use runtime::{Library, RUNTIMES, Runtime};

/// Names the runtimes that the command is to go without, such as `j32,j32-small,j64`, or is `all`.
const SKIP_VARIABLE: &str = "COWRT_SKIP_RUNTIMES";

fn main() {
    write("headers.rs", headers::list(&path_from("CARGO_MANIFEST_DIR").join("include")).as_bytes());
    println!("cargo::rerun-if-env-changed={SKIP_VARIABLE}");
    let skipped = env::var(SKIP_VARIABLE).unwrap_or_default();
    let is_wanted = |name| !skipped.split(',').any(|it| it.trim() == name || it.trim() == "all");
    let (wanted, unwanted): (Vec<_>, Vec<_>) = RUNTIMES.iter().partition(|it| is_wanted(it.name));
    unwanted.iter().for_each(|runtime| write_library(runtime, &Library::default()));
    wanted.iter().for_each(|runtime| runtime.install_target());
    // Most of each build has work for only one core.
    thread::scope(|scope| {
        for runtime in wanted {
            scope.spawn(|| write_library(runtime, &runtime.build()));
        }
    });
}

fn write_library(Runtime { name, .. }: &Runtime, library: &Library) {
    write(&format!("{name}.o"), &library.object);
    write(&format!("{name}.a"), &library.builtins);
}

fn path_from(variable: &str) -> PathBuf {
    env::var_os(variable).expect("cargo sets this for build scripts").into()
}

fn write(name: &str, contents: &[u8]) {
    fs::write(path_from("OUT_DIR").join(name), contents).expect("OUT_DIR is writable");
}
