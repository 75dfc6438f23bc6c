//! Finds clang and a WASI sysroot: wasi-sdk if `WASI_SDK_PATH` is set, else Debian's layout.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};

/// The oldest clang whose output and linker cowrt knows.
pub const OLDEST_CLANG: u32 = 19;

/// The sysroot's name for WASI p1, newer first.
const TARGETS: [&str; 2] = ["wasm32-wasip1", "wasm32-wasi"];

pub struct Toolchain {
    pub clang: PathBuf,
    pub sysroot: PathBuf,
    pub target: &'static str,
}

impl Toolchain {
    pub fn find(sysroot: Option<&str>) -> Result<Self> {
        let (clang, own_sysroot) = match env::var_os("WASI_SDK_PATH").filter(|sdk| !sdk.is_empty())
        {
            Some(sdk) => in_sdk(Path::new(&sdk))?,
            None => (clang_on_path().ok_or_else(|| missing("cannot find clang"))?, "/usr".into()),
        };
        let sysroot = sysroot.map_or(own_sysroot, PathBuf::from);
        let target = TARGETS
            .into_iter()
            .find(|target| sysroot.join("lib").join(target).join("libc.a").is_file())
            .ok_or_else(|| {
                missing(&format!("there is no WASI sysroot in {}", sysroot.display()))
            })?;
        Ok(Self { clang, sysroot, target })
    }
}

/// An error that says what is lacking, and what to install.
pub fn missing(what: &str) -> Error {
    let n = OLDEST_CLANG;
    anyhow!(
        "{what}\n\
         On Debian or Ubuntu: apt-get install clang-{n} lld-{n} libclang-rt-{n}-dev-wasm32 wasi-libc\n\
         Elsewhere: install wasi-sdk 25 or later, and set WASI_SDK_PATH to its directory"
    )
}

fn in_sdk(sdk: &Path) -> Result<(PathBuf, PathBuf)> {
    let clang = sdk.join(format!("bin/clang{EXE_SUFFIX}"));
    clang.is_file().then(|| (clang, sdk.join("share/wasi-sysroot"))).with_context(|| {
        format!(
            "WASI_SDK_PATH is {}, which has no bin/clang: install wasi-sdk there, or unset it",
            sdk.display()
        )
    })
}

/// The oldest `clang-N` that will do, since that is the one tested; else plain `clang`.
fn clang_on_path() -> Option<PathBuf> {
    let dirs: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
    let versioned = (OLDEST_CLANG..OLDEST_CLANG + 20).map(|version| format!("clang-{version}"));
    versioned.chain(["clang".into()]).find_map(|name| {
        dirs.iter().map(|dir| dir.join(format!("{name}{EXE_SUFFIX}"))).find(|path| path.is_file())
    })
}
