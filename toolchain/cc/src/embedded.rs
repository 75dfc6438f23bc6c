//! What the command carries with it: the guest library, in several builds, and the headers.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use directories_next::BaseDirs;

use crate::link::Mode;
use crate::module;
use crate::target::Target;

macro_rules! built {
    ($name:literal, $suffix:literal) => {
        include_bytes!(concat!(env!("OUT_DIR"), "/", $name, $suffix))
    };
}

/// One build of the runtime. Its files are empty if the command was built without it.
pub struct Runtime {
    name: &'static str,
    pub object: &'static [u8],
    /// An archive of what compilers call by themselves, for a target that has no libc.
    pub builtins: Option<&'static [u8]>,
}

macro_rules! runtime {
    ($name:literal) => {
        &Runtime { name: $name, object: built!($name, ".o"), builtins: None }
    };
    ($name:literal with builtins) => {
        &Runtime { name: $name, object: built!($name, ".o"), builtins: Some(built!($name, ".a")) }
    };
}

pub static P1: &Runtime = runtime!("runtime");
pub static NO_PASS: &Runtime = runtime!("no-pass");

pub fn runtime(mode: &Mode) -> Result<&'static Runtime> {
    let runtime = match mode.target {
        Target::P1 if mode.no_pass => NO_PASS,
        Target::P1 if mode.assertions => runtime!("runtime-assertions"),
        Target::P1 if mode.small => runtime!("runtime-small"),
        Target::P1 => P1,
        Target::J32 if mode.small => runtime!("j32-small" with builtins),
        Target::J32 => runtime!("j32" with builtins),
        Target::J64 => runtime!("j64" with builtins),
    };
    ensure!(
        !runtime.object.is_empty(),
        "this command was built without the runtime `{}`: build it again without COWRT_SKIP_RUNTIMES",
        runtime.name
    );
    Ok(runtime)
}

/// The source of the functions that `setjmp` and `longjmp` are lowered to.
pub const SETJMP_HELPERS: &str = include_str!("../guest/setjmp.c");

/// The source of what calls a `main` that libc cannot.
pub const MAIN: &str = include_str!("../guest/main.c");

/// The source of Boehm's `libgccpp`.
pub const GCCPP: &str = include_str!("../guest/gccpp.c");

/// The source of what stands in for libc.
pub const FREESTANDING: &str = include_str!("../guest/freestanding.c");

/// The source of what takes the place of parts of Emscripten's libc.
pub const EMSCRIPTEN_LIBC: &str = include_str!("../emscripten/libc.c");

/// The source of Emscripten's fibers.
pub const EMSCRIPTEN_FIBERS: &str = include_str!("../emscripten/fibers.c");

/// The JavaScript libraries that take the place of Asyncify's.
pub const EMSCRIPTEN_LIBRARIES: [&str; 5] = [
    include_str!("../emscripten/call.js"),
    include_str!("../emscripten/event-loop.js"),
    include_str!("../emscripten/driver.js"),
    include_str!("../emscripten/asyncify.js"),
    include_str!("../emscripten/library.js"),
];

/// Every file of `include/`: its path there, and its text.
pub const HEADERS: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/headers.rs"));

/// A directory that holds the headers.
///
/// Dependency files name them, and make looks for them long after this command has ended, so they
/// live in the user's cache, under a name that changes with their text. Only a user without a
/// cache gets them in `scratch`.
pub fn include_dir(scratch: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    HEADERS.hash(&mut hasher);
    let name = format!("cowrt/include-{:016x}", hasher.finish());
    let cached = BaseDirs::new().and_then(|dirs| put_headers(dirs.cache_dir().join(&name)).ok());
    cached.map_or_else(|| put_headers(scratch.join(&name)), Ok)
}

fn put_headers(dir: PathBuf) -> io::Result<PathBuf> {
    for &(name, header) in HEADERS {
        let path = dir.join(name);
        if !fs::read(&path).is_ok_and(|text| text == header) {
            fs::create_dir_all(path.parent().unwrap_or(&dir))?;
            module::replace(&path, header, 0o666)?;
        }
    }
    Ok(dir)
}
