//! The versions of clang that `cowrt cc` is tested with.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::{cowrt, installed, repository, scratch};

#[derive(Clone, Copy, Debug, Hash)]
pub enum Clang {
    /// The one that the command finds by itself. On Debian that is clang 19.
    Usual,
    /// Debian's clang 22, which `scripts/test` installs.
    V22,
    /// The SDK that `tests/sdk/build` lays out. Its C++ library has threads and exceptions.
    Sdk,
}

pub const CLANGS: [Clang; 2] = [Clang::Usual, Clang::V22];

/// What a C++ guest needs, since Debian's C++ library has no exceptions.
pub const CXX: [&str; 3] = ["--driver-mode=g++", "-std=c++20", "-fno-exceptions"];

impl Clang {
    /// `cowrt cc` with this clang, in the directory of the guests' sources.
    pub fn cc(self) -> Command {
        static SDK: LazyLock<PathBuf> = LazyLock::new(|| sdk_of("clang-22"));
        let mut command = cowrt();
        command.current_dir(repository().join("tests/guests")).arg("cc");
        match self {
            Self::Usual => &mut command,
            Self::V22 => command.env("WASI_SDK_PATH", &*SDK),
            Self::Sdk => command.env("WASI_SDK_PATH", installed("sdk")),
        };
        command
    }
}

/// Lays out one of Debian's clangs and its sysroot as wasi-sdk is, with two links.
fn sdk_of(name: &str) -> PathBuf {
    let (sdk, clang) = (scratch(name), Path::new("/usr/bin").join(name));
    assert!(clang.exists(), "{name} is not installed: scripts/test installs it");
    for (link, target) in [("bin/clang", &*clang), ("share/wasi-sysroot", Path::new("/usr"))] {
        let link = sdk.join(link);
        fs::create_dir_all(link.parent().unwrap()).unwrap();
        if !link.exists() {
            symlink(target, link).unwrap();
        }
    }
    sdk
}
