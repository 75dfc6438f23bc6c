//! A directory with the guests' sources in it, and commands that run there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use wasmparser::{Parser, Payload};

pub const COWRT: &str = env!("CARGO_BIN_EXE_cowrt");

pub const RUNNERS: [&str; 2] = ["cowrt run", "node \"$REPO/scripts/run-node.mjs\""];

/// Whether the tests run on an SDK with clang 22, and not on Debian's clang 19.
pub fn uses_sdk() -> bool {
    std::env::var_os("WASI_SDK_PATH").is_some()
}

/// Builds a crate of the repository's for `wasm32-wasip2`, and gives its library or one of its examples.
pub fn rust_component(directory: &str, name: &str) -> Vec<u8> {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust");
    let output = target.join(format!("wasm32-wasip2/release/{name}.wasm"));
    let mut cargo = Command::new(env!("CARGO"));
    cargo.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(directory));
    cargo.env("CARGO_TARGET_WASM32_WASIP2_LINKER", COWRT);
    cargo.args([
        "build",
        "--quiet",
        "--release",
        "--lib",
        "--examples",
        "--target=wasm32-wasip2",
        "--target-dir",
    ]);
    assert!(cargo.arg(target).status().unwrap().success());
    fs::read(output).unwrap()
}

pub struct Project(TempDir);

#[derive(Debug)]
pub struct Outcome {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Project {
    /// Its path has a space in it, and so do the cache's and every temporary file's.
    pub fn new() -> Self {
        let project = Self(TempDir::with_prefix("cowrt test ").unwrap());
        fs::create_dir(project.path("tmp")).unwrap();
        for guest in Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/guests").read_dir().unwrap()
        {
            let guest = guest.unwrap();
            fs::copy(guest.path(), project.0.path().join(guest.file_name())).unwrap();
        }
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), contents).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// The names of a module's custom sections.
    pub fn sections(&self, name: &str) -> Vec<String> {
        let wasm = self.read(name);
        let sections =
            Parser::new(0).parse_all(&wasm).filter_map(|payload| match payload.unwrap() {
                Payload::CustomSection(section) => Some(section.name().to_owned()),
                _ => None,
            });
        sections.collect()
    }

    /// Whether a file has this text anywhere in it.
    pub fn holds(&self, name: &str, text: &str) -> bool {
        String::from_utf8_lossy(&self.read(name)).contains(text)
    }

    /// Runs a shell script, with `cowrt` on the path and the repository in `$REPO`.
    pub fn sh(&self, script: &str) -> Outcome {
        let output = Command::new("sh")
            .args(["-ec", &format!("PATH=\"$BIN:$PATH\"; {script}")])
            .current_dir(self.0.path())
            .env("BIN", Path::new(COWRT).parent().unwrap())
            .env("REPO", concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
            .env("TMPDIR", self.path("tmp"))
            .env("HOME", self.path("home"))
            .env_remove("XDG_CACHE_HOME")
            .env_remove("COWRT")
            .output()
            .unwrap();
        assert_eq!(self.path("tmp").read_dir().unwrap().count(), 0, "files left by: {script}");
        Outcome {
            status: output.status.code().unwrap_or_else(|| panic!("{script}: {output:?}")),
            stdout: String::from_utf8_lossy(&output.stdout).trim_end().into(),
            stderr: String::from_utf8_lossy(&output.stderr).into(),
        }
    }

    /// The output of a script that must succeed without a word on standard error.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let outcome = self.sh(script);
        assert!(outcome.status == 0 && outcome.stderr.is_empty(), "{script}: {outcome:#?}");
        outcome.stdout
    }

    /// Runs clang's own last job for these arguments, with nothing that cowrt adds to it.
    #[track_caller]
    pub fn by_clang(&self, args: &str) {
        self.ok(&format!("cowrt cc -### {args} 2>&1 | tail -n 1 > job; sh job"));
    }

    /// Links `raw.wasm` as another driver would: with the runtime, but with no plan and no pass.
    #[track_caller]
    pub fn link_elsewhere(&self, args: &str) {
        self.write("runtime.o", cowrt_cc::runtime_object());
        self.by_clang(&format!("runtime.o {args} -o raw.wasm"));
    }

    /// What the program prints that `cowrt <build>` makes.
    #[track_caller]
    pub fn prints(&self, build: &str) -> String {
        self.ok(&format!("cowrt {build} -o app.wasm; cowrt run app.wasm"))
    }

    /// Checks that a script fails with all these words, and leaves `out.wasm` as it was.
    #[track_caller]
    pub fn fails(&self, script: &str, words: &[&str]) {
        self.write("out.wasm", "earlier");
        let outcome = self.sh(script);
        let said = words.iter().all(|word| outcome.stderr.contains(word));
        assert!(outcome.status == 1 && said, "{script}: {outcome:#?}");
        assert_eq!(self.read("out.wasm"), b"earlier", "{script}");
    }
}
