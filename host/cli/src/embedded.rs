//! What the command carries with it: the guest library, in two builds, and the headers.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use directories_next::BaseDirs;

use crate::module;

/// The runtime for modules that go through the pass, as one object.
pub const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o"));

/// The runtime without goroutines, for `--no-pass`.
pub const RUNTIME_NO_PASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/no-pass.o"));

/// The source of the functions that `setjmp` and `longjmp` are lowered to.
pub const SETJMP_HELPERS: &str = include_str!("../guest/setjmp.c");

/// The source of what calls a `main` that libc cannot.
pub const MAIN: &str = include_str!("../guest/main.c");

/// Every file of `include/`: its path there, and its text.
const HEADERS: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/headers.rs"));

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
