//! Where things are, and the `cowrt` command itself.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;

use super::{Clang, execute};

/// Long enough to build Wasmtime on a small machine.
const BUILD_LIMIT: Duration = Duration::from_secs(3600);

pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Something that `scripts/test` has put in `target/`.
pub fn installed(name: &str) -> PathBuf {
    let path = repository().join("target").join(name);
    assert!(path.exists(), "there is no target/{name}: `scripts/test --all` installs it");
    path
}

/// A path in the directory that keeps what the tests build.
pub fn scratch(name: &str) -> PathBuf {
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("guests");
    std::fs::create_dir_all(&directory).unwrap();
    directory.join(name)
}

/// The cargo that built the tests.
pub fn cargo_command() -> Command {
    let mut command = Command::new(env!("CARGO"));
    // Cargo describes this package to the tests. Build scripts that watch those variables would
    // see a change, and have everything above them built again.
    for (name, _) in std::env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            command.env_remove(name);
        }
    }
    command
}

/// Runs cargo in the repository, and parses the JSON values that it prints.
pub fn cargo(args: &[&str]) -> Vec<Value> {
    let output =
        execute(cargo_command().current_dir(repository()).args(args), BUILD_LIMIT).output();
    output.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The `cowrt` command, built from the sources as they are now. `COWRT_COMMAND` names another.
pub fn cowrt() -> Command {
    static PROGRAM: LazyLock<String> = LazyLock::new(|| {
        if let Ok(other) = std::env::var("COWRT_COMMAND") {
            return other;
        }
        let format = "--message-format=json-render-diagnostics";
        let messages = cargo(&["build", "--release", "-p", "cowrt-cli", format]);
        messages.iter().find_map(|message| message["executable"].as_str()).unwrap().to_owned()
    });
    Command::new(&*PROGRAM)
}

/// Runs `cowrt cc` in the directory of the guests' sources.
#[track_caller]
pub fn cc(args: &[&str], output: &Path) {
    cc_with(Clang::Usual, args, output);
}

#[track_caller]
pub fn cc_with(clang: Clang, args: &[&str], output: &Path) {
    execute(clang.cc().args(args).arg("-o").arg(output), BUILD_LIMIT).output();
}
