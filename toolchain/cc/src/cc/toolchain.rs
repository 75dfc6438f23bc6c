//! Finds clang and a WASI sysroot: the wasi-sdk that `WASI_SDK_PATH` names, else Debian's layout,
//! else a wasi-sdk in its usual place.

use std::env::{self, consts::EXE_SUFFIX};
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow};

use crate::target::Target;

/// The oldest clang whose output and linker cowrt knows.
pub const OLDEST_CLANG: u32 = 19;

/// The sysroot's name for WASI p1, newer first.
const TARGETS: [&str; 2] = ["wasm32-wasip1", "wasm32-wasi"];

/// Where wasi-sdk's own packages install it.
const USUAL_SDK: &str = "/opt/wasi-sdk";

const DEBIAN_SYSROOT: &str = "/usr";

pub struct Toolchain {
    pub clang: PathBuf,
    /// Only a target with a libc has one.
    pub sysroot: Option<PathBuf>,
    pub target: &'static str,
}

impl Toolchain {
    pub fn find(target: Target, sysroot: Option<&str>) -> Result<Self> {
        let (clang, own_sysroot) = match env::var_os("WASI_SDK_PATH").filter(|sdk| !sdk.is_empty())
        {
            Some(sdk) => in_sdk(Path::new(&sdk))?,
            None => installed(Path::new(USUAL_SDK), Path::new(DEBIAN_SYSROOT), clang_on_path())?,
        };
        if !target.has_libc() {
            return Ok(Self { clang, sysroot: None, target: target.triple() });
        }
        let sysroot = sysroot.map_or(own_sysroot.clone(), PathBuf::from);
        // clang has its builtins under the name that its own sysroot has, and perhaps no other.
        let names = wasi_target(&own_sysroot, TARGETS).into_iter().chain(TARGETS);
        let target = wasi_target(&sysroot, names).ok_or_else(|| {
            missing(&format!("there is no WASI sysroot in {}", sysroot.display()))
        })?;
        Ok(Self { clang, sysroot: Some(sysroot), target })
    }

    /// A file of the target's, in the sysroot's `lib` or `include`.
    pub fn path(&self, kind: &str, file: &str) -> Option<PathBuf> {
        Some(self.sysroot.as_ref()?.join(kind).join(self.target).join(file))
    }

    pub fn has(&self, kind: &str, file: &str) -> bool {
        self.path(kind, file).is_some_and(|path| path.is_file())
    }

    /// Whether the sysroot knows the target only by the name that clang 22 warns of.
    pub fn has_deprecated_name(&self) -> bool {
        self.target == TARGETS[1]
    }
}

fn wasi_target(
    sysroot: &Path,
    names: impl IntoIterator<Item = &'static str>,
) -> Option<&'static str> {
    names.into_iter().find(|target| sysroot.join("lib").join(target).join("libc.a").is_file())
}

/// The system's own clang and sysroot if it has both, else the SDK's.
fn installed(sdk: &Path, sysroot: &Path, clang: Option<PathBuf>) -> Result<(PathBuf, PathBuf)> {
    match (clang, in_sdk(sdk)) {
        (Some(clang), sdk) if sdk.is_err() || wasi_target(sysroot, TARGETS).is_some() => {
            Ok((clang, sysroot.into()))
        }
        (_, sdk) => sdk.map_err(|_| missing("cannot find clang")),
    }
}

/// An error that says what is lacking, and what to install.
pub fn missing(what: &str) -> Error {
    let n = OLDEST_CLANG;
    anyhow!(
        "{what}\n\
         On Debian or Ubuntu: apt-get install clang-{n} lld-{n} libclang-rt-{n}-dev-wasm32 wasi-libc\n\
         Elsewhere: install wasi-sdk 25 or later in {USUAL_SDK}, or set WASI_SDK_PATH to its directory"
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

/// Whether a tool that clang has named is there. On Windows clang leaves out the suffix of programs.
pub fn is_installed(program: &Path, suffix: &str) -> bool {
    let mut with_suffix = program.as_os_str().to_owned();
    with_suffix.push(suffix);
    program.is_file() || Path::new(&with_suffix).is_file()
}

/// The oldest `clang-N` that will do, since that is the one tested; else plain `clang`.
fn clang_on_path() -> Option<PathBuf> {
    let dirs: Vec<_> = env::split_paths(&env::var_os("PATH")?).collect();
    let versioned = (OLDEST_CLANG..OLDEST_CLANG + 20).map(|version| format!("clang-{version}"));
    versioned.chain(["clang".into()]).find_map(|name| {
        dirs.iter().map(|dir| dir.join(format!("{name}{EXE_SUFFIX}"))).find(|path| path.is_file())
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::{installed, is_installed};

    #[test]
    fn a_tool_is_found_by_the_name_that_clang_gives_it_on_windows() {
        let bin = tempfile::tempdir().unwrap();
        fs::write(bin.path().join("wasm-ld-22.1.exe"), "").unwrap();
        assert!(is_installed(&bin.path().join("wasm-ld-22.1"), ".exe"));
        assert!(is_installed(&bin.path().join("wasm-ld-22.1.exe"), ".exe"));
        assert!(!is_installed(&bin.path().join("wasm-ld-22.1"), ""));
        assert!(!is_installed(&bin.path().join("wasm-ld"), ".exe"));
    }

    #[test]
    fn the_usual_sdk_serves_unless_the_system_has_clang_and_a_sysroot() {
        let root = tempfile::tempdir().unwrap();
        let [sdk, usr, clang] = ["sdk", "usr", "clang"].map(|name| root.path().join(name));
        let choice = |has_clang: bool| installed(&sdk, &usr, has_clang.then(|| clang.clone()));
        let touch = |path: std::path::PathBuf| {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, "").unwrap();
        };
        assert!(choice(false).is_err());
        assert_eq!(choice(true).unwrap().1, usr);
        touch(sdk.join("bin/clang"));
        assert_eq!(choice(true).unwrap().1, sdk.join("share/wasi-sysroot"));
        touch(usr.join("lib/wasm32-wasi/libc.a"));
        assert_eq!(choice(true).unwrap().0, clang);
        assert_eq!(choice(false).unwrap().0, sdk.join("bin/clang"));
    }
}
