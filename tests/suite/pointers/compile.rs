//! Turns the text of a generated program into a guest.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use super::builds::{Build, Compiler};
use super::c::Dialect;
use crate::harness::{CXX, Guest, cargo, cc, cowrt, execute, repository, scratch};

const LIMIT: Duration = Duration::from_secs(1800);
const TARGET: &str = "wasm32-wasip1";

/// The flag with which a Rust program falsely promises its roots.
pub const RUST_FALSE_PROMISE: &str = "--cfg=false_promise";

/// Leaves the source and the module in `directory`.
pub fn compile(build: &Build, text: &str, directory: &Path) -> Result<Guest, String> {
    let source = directory.join("program").with_extension(build.compiler.suffix());
    let module = source.with_extension("wasm");
    fs::write(&source, text).unwrap();
    let succeed = |command: &mut Command| execute(command, LIMIT).succeeded();
    match build.compiler {
        Compiler::Clang(clang, dialect) => {
            let mut command = clang.cc();
            command.args(if dialect == Dialect::Cxx { &CXX[..] } else { &[] }).args(&build.flags);
            succeed(
                command
                    .args(["-w", "-Ipointers"])
                    .args([&source, &*C_SUPPORT])
                    .arg("-o")
                    .arg(&module),
            )?;
        }
        Compiler::Rustc => {
            let has_false_promise = build.flags.iter().any(|flag| flag == RUST_FALSE_PROMISE);
            let support = if has_false_promise { &*FALSE_RUST_SUPPORT } else { &*RUST_SUPPORT };
            let mut command = rustc(&source, &module);
            command.arg(format!("--extern=support={}", support.display())).args(&build.flags);
            succeed(command.args(["-Ccodegen-units=1", "-Cstrip=debuginfo"]))?;
            succeed(cowrt().arg("instrument").arg(&module).arg("-o").arg(&module))?;
        }
    }
    Ok(Guest::at(module))
}

static C_SUPPORT: LazyLock<PathBuf> = LazyLock::new(|| {
    let object = scratch("pointers-support.o");
    cc(&["-c", "-O2", "-Wall", "-Wextra", "-Werror", "pointers/support.c"], &object);
    object
});

static RUST_SUPPORT: LazyLock<PathBuf> = LazyLock::new(|| rust_support("true", &[]));
static FALSE_RUST_SUPPORT: LazyLock<PathBuf> =
    LazyLock::new(|| rust_support("false", &[RUST_FALSE_PROMISE]));

fn rust_support(variant: &str, flags: &[&str]) -> PathBuf {
    let library = scratch(&format!("libsupport-{variant}.rlib"));
    let mut command = rustc(&repository().join("tests/guests/pointers/support.rs"), &library);
    execute(command.args(["--crate-type=rlib", "-O", "-Dwarnings"]).args(flags), LIMIT).output();
    library
}

/// rustc with the crate `cowrt`. Cargo would build that crate again for each set of flags.
pub fn rustc(source: &Path, output: &Path) -> Command {
    static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
        let directory = scratch("pointers-rust");
        let for_lto = format!("--config=target.{TARGET}.rustflags=['-Cembed-bitcode=yes']");
        let place = format!("--target-dir={}", directory.display());
        cargo(&["build", "--release", "-p", "cowrt", "--target", TARGET, &for_lto, &place]);
        directory
    });
    let built = DIRECTORY.join(TARGET).join("release");
    let mut command = Command::new(Path::new(env!("CARGO")).with_file_name("rustc"));
    command.args(["--edition=2024", "--target", TARGET]).arg(source).arg("-o").arg(output);
    command.arg(format!("--extern=cowrt={}", built.join("libcowrt.rlib").display()));
    for dependencies in [built.join("deps"), DIRECTORY.join("release/deps")] {
        command.arg(format!("-Ldependency={}", dependencies.display()));
    }
    command
}
