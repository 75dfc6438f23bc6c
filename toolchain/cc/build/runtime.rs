//! Builds `cowrt-capi` for wasm, wherever cargo has put its sources.
//!
//! The inner cargo has a target directory of its own, so it never waits for the outer one's lock.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use object::read::archive::ArchiveFile;

use crate::path_from;

const P1: &str = "wasm32-wasip1";
const J32: &str = "wasm32-unknown-unknown";
/// Rust ships no library for this one, so `core` is built from its source.
const J64: &str = "wasm64-unknown-unknown";

pub struct Runtime {
    pub name: &'static str,
    target: &'static str,
    features: &'static str,
    /// A setting of cargo's profile, by which it differs from the usual build for its target.
    variation: Option<&'static str>,
}

const SMALL: Option<&str> = Some("opt-level='s'");
const ASSERTIONS: Option<&str> = Some("debug-assertions=true");

pub const RUNTIMES: [Runtime; 7] = [
    Runtime { name: "runtime", target: P1, features: "pass", variation: None },
    Runtime { name: "runtime-small", target: P1, features: "pass", variation: SMALL },
    Runtime { name: "runtime-assertions", target: P1, features: "pass", variation: ASSERTIONS },
    Runtime { name: "no-pass", target: P1, features: "", variation: None },
    Runtime { name: "j32", target: J32, features: "pass", variation: None },
    Runtime { name: "j32-small", target: J32, features: "pass", variation: SMALL },
    Runtime { name: "j64", target: J64, features: "pass", variation: None },
];

#[derive(Default)]
pub struct Library {
    /// All of the runtime.
    pub object: Vec<u8>,
    /// An archive of Rust's builtins and maths, which stand in where there is no libc.
    pub builtins: Vec<u8>,
}

impl Runtime {
    pub fn build(&self) -> Library {
        let target_dir = path_from("OUT_DIR").join("guest").join(self.name);
        let status = self.cargo(&target_dir).status().expect("cargo runs");
        assert!(status.success(), "the runtime `{}` did not build", self.name);
        let archive = target_dir.join(self.target).join("guest/libcowrt_capi.a");
        watch_sources(&archive.with_extension("d"));
        split(&fs::read(archive).expect("cargo wrote the library"))
    }

    pub fn install_target(&self) {
        let (needed, rustup) = if self.target == J64 {
            let sysroot = rustc_path(&["--print", "sysroot"]);
            (sysroot.join("lib/rustlib/src/rust/library"), ["component", "add", "rust-src"])
        } else {
            let libdir = rustc_path(&["--print", "target-libdir", "--target", self.target]);
            (libdir, ["target", "add", self.target])
        };
        assert!(
            needed.exists()
                || Command::new("rustup").args(rustup).status().is_ok_and(|s| s.success()),
            "cowrt needs Rust's library for {}, and `rustup {}` failed. Install it, or name `{}` in {}",
            self.target,
            rustup.join(" "),
            self.name,
            crate::SKIP_VARIABLE,
        );
    }

    fn cargo(&self, target_dir: &Path) -> Command {
        let mut cargo = Command::new(path_from("CARGO"));
        cargo.args(["rustc", "--crate-type=staticlib", "--profile=guest", "--target", self.target]);
        cargo.args(["--no-default-features", "--features", self.features]);
        cargo.arg("--manifest-path").arg(path_from("DEP_COWRT_MANIFEST"));
        let profile = ["inherits='release'", "codegen-units=1", "lto=true", "panic='abort'"];
        for setting in profile.into_iter().chain(self.variation) {
            cargo.arg(format!("--config=profile.guest.{setting}"));
        }
        if self.target == J64 {
            cargo
                .env("RUSTC_BOOTSTRAP", "1")
                .args(["-Zbuild-std=core,alloc", "-Zprofile-rustflags"]);
            // talc uses wasm64's intrinsics without asking for them.
            cargo.arg("--config=profile.guest.package.talc.rustflags=['-Zcrate-attr=feature(simd_wasm64)']");
        }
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
        cargo
    }
}

fn rustc_path(args: &[&str]) -> PathBuf {
    let output = Command::new(path_from("RUSTC")).args(args).output().expect("rustc runs");
    String::from_utf8_lossy(&output.stdout).trim_end().into()
}

/// Has this script run again when a file of the inner build changes, or the manifest of its crate.
fn watch_sources(dep_info: &Path) {
    let rule = fs::read_to_string(dep_info).expect("cargo lists the sources");
    let (_, sources) = rule.split_once(": ").expect("the list is a rule for make");
    for source in sources.trim_end().replace("\\ ", "\0").split(' ') {
        let source = PathBuf::from(source.replace('\0', " "));
        let manifest = source.ancestors().map(|dir| dir.join("Cargo.toml")).find(|it| it.is_file());
        for path in manifest.iter().chain([&source]) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }
}

/// Takes the runtime's one object out of the archive. The rest gets no index: wasm-ld needs none.
fn split(archive: &[u8]) -> Library {
    let mut library = Library { object: Vec::new(), builtins: object::archive::MAGIC.into() };
    let members = ArchiveFile::parse(archive).expect("the library is an archive").members();
    for (index, member) in members.flatten().enumerate() {
        let data = member.data(archive).expect("the archive is whole");
        if member.name().starts_with(b"cowrt_capi") {
            assert!(library.object.is_empty(), "the profile should make the runtime one object");
            library.object = data.into();
        } else if data.starts_with(b"\0asm") {
            let (name, size) = (format!("{index}.o/"), data.len());
            let header = format!("{name:<16}{:<12}{0:<6}{0:<6}{:<8}{size:<10}`\n", 0, 644);
            library.builtins.extend([header.as_bytes(), data, &b"\n"[..size % 2]].concat());
        }
    }
    library
}
