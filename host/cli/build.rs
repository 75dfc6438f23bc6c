//! Builds the guest libraries that the command carries, and lists the headers.
//!
//! The inner cargo has a target directory of its own, so it never waits for the outer one's lock.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

const TARGET: &str = "wasm32-wasip1";

/// What the inner build depends on, from the workspace's root.
const SOURCES: [&str; 9] =
    ["Cargo.toml", "Cargo.lock", "abi", "capi", "gc", "include", "pollbudget", "sched", "src"];

fn main() {
    let root = path_from("CARGO_MANIFEST_DIR").join("../..");
    let out = path_from("OUT_DIR");
    for source in SOURCES {
        println!("cargo::rerun-if-changed={}", root.join(source).display());
    }
    let include = root.join("include");
    let headers: String = files_below(&include).iter().map(|path| entry(&include, path)).collect();
    fs::write(out.join("headers.rs"), format!("[{headers}]")).expect("OUT_DIR is writable");
    add_target_if_missing();
    for (features, name) in [(None, "runtime.o"), (Some("--no-default-features"), "no-pass.o")] {
        let archive = build(&root, &out.join("guest"), features);
        fs::write(out.join(name), own_object(&archive)).expect("OUT_DIR is writable");
    }
}

fn files_below(dir: &Path) -> Vec<PathBuf> {
    let entries = dir.read_dir().expect("the headers can be listed");
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
        .into_iter()
        .flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] })
        .collect()
}

fn entry(include: &Path, header: &Path) -> String {
    let name = header.strip_prefix(include).expect("the header is below");
    format!("({name:?}, include_bytes!({header:?})),\n")
}

fn path_from(variable: &str) -> PathBuf {
    env::var_os(variable).expect("cargo sets this for build scripts").into()
}

fn add_target_if_missing() {
    let libdir = Command::new(path_from("RUSTC"))
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()
        .expect("rustc runs");
    if !Path::new(String::from_utf8_lossy(&libdir.stdout).trim_end()).exists() {
        let added = Command::new("rustup").args(["target", "add", TARGET]).status();
        assert!(
            added.is_ok_and(|status| status.success()),
            "cowrt needs Rust's standard library for {TARGET}, and `rustup target add {TARGET}` failed"
        );
    }
}

fn build(root: &Path, target_dir: &Path, features: Option<&str>) -> Vec<u8> {
    let mut cargo = Command::new(path_from("CARGO"));
    cargo.args(["build", "-p", "cowrt-capi", "--profile", "guest", "--target", TARGET]);
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PROFILE_")) {
            cargo.env_remove(name);
        }
    }
    // The outer build's flags and wrappers are meant for the host. An empty value also overrides
    // cargo's configuration files, which an unset one would not.
    for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTC_WRAPPER", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env(name, "");
    }
    cargo.env("CARGO_TARGET_DIR", target_dir).env("CARGO_BUILD_BUILD_DIR", target_dir);
    let status = cargo.args(features).current_dir(root).status().expect("cargo runs");
    assert!(status.success(), "the guest library did not build");
    fs::read(target_dir.join(TARGET).join("guest/libcowrt_capi.a"))
        .expect("cargo wrote the library")
}

/// The runtime is one object. The archive's other members are Rust's builtins and maths, which
/// must not take the place of the C toolchain's.
fn own_object(archive: &[u8]) -> &[u8] {
    let file =
        object::read::archive::ArchiveFile::parse(archive).expect("the library is an archive");
    let mut own =
        file.members().flatten().filter(|member| member.name().starts_with(b"cowrt_capi"));
    match (own.next(), own.next()) {
        (Some(member), None) => member.data(archive).expect("the archive is whole"),
        _ => panic!("the profile `guest` should make the runtime one object"),
    }
}
