//! Makes what the command carries: the runtime for each target, and the list of headers.

mod headers;
mod runtime;

use std::path::PathBuf;
use std::{env, fs};

use runtime::{RUNTIMES, Runtime};

/// Names the runtimes that the command is to go without, such as `j32,j32-small,j64`.
const SKIP_VARIABLE: &str = "COWRT_SKIP_RUNTIMES";

fn main() {
    write("headers.rs", headers::list(&path_from("CARGO_MANIFEST_DIR").join("include")).as_bytes());
    println!("cargo::rerun-if-env-changed={SKIP_VARIABLE}");
    let skipped = env::var(SKIP_VARIABLE).unwrap_or_default();
    for runtime @ Runtime { name, .. } in &RUNTIMES {
        let is_wanted = !skipped.split(',').any(|skipped| skipped.trim() == *name);
        let library = if is_wanted { runtime.build() } else { Default::default() };
        write(&format!("{name}.o"), &library.object);
        write(&format!("{name}.a"), &library.builtins);
    }
}

fn path_from(variable: &str) -> PathBuf {
    env::var_os(variable).expect("cargo sets this for build scripts").into()
}

fn write(name: &str, contents: &[u8]) {
    fs::write(path_from("OUT_DIR").join(name), contents).expect("OUT_DIR is writable");
}
