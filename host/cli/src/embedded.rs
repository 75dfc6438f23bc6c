//! What the command carries with it: the guest library, in two builds, and the header.

use std::fs;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use directories_next::BaseDirs;

use crate::module;

/// The runtime for modules that go through the pass, as one object.
pub const RUNTIME: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/runtime.o"));

/// The runtime without goroutines, for `--no-pass`.
pub const RUNTIME_NO_PASS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/no-pass.o"));

const HEADER: &[u8] = include_bytes!("../../../include/cowrt.h");

/// A directory that holds `cowrt.h`.
///
/// Dependency files name the header, and make looks for it long after this command has ended, so
/// it lives in the user's cache, under a name that changes with its text. Only a user without a
/// cache gets it in `scratch`.
pub fn include_dir(scratch: &Path) -> io::Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(HEADER);
    let name = format!("cowrt/include-{:016x}", hasher.finish());
    let cached = BaseDirs::new().and_then(|dirs| put_header(dirs.cache_dir().join(&name)).ok());
    cached.map_or_else(|| put_header(scratch.join(&name)), Ok)
}

fn put_header(dir: PathBuf) -> io::Result<PathBuf> {
    let path = dir.join("cowrt.h");
    if !fs::read(&path).is_ok_and(|text| text == HEADER) {
        fs::create_dir_all(&dir)?;
        module::replace(&path, HEADER, 0o666)?;
    }
    Ok(dir)
}
