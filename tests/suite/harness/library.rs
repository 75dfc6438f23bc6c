//! Real C libraries, compiled from the sources that crates carry.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use super::{Guest, cargo, cc, scratch};

/// Its object stands for the way of compiling: it names the compiler, and holds what `cowrt cc` adds.
const PROBE: &str =
    "#include <setjmp.h>\njmp_buf to; void f(void) { if (!setjmp(to)) longjmp(to, 1); }";

pub struct Library {
    /// What a guest's build needs: the directory of the headers, and the objects.
    args: Vec<String>,
}

impl Library {
    /// Compiles the C files that `wanted` picks by name, in the crate's directory whose path starts
    /// with `directory`. That may take a minute, so objects made in the same way are used again.
    pub fn compile(
        package: &str,
        directory: &str,
        wanted: fn(&str) -> bool,
        flags: &[&str],
    ) -> Self {
        let flags = [&["-c", "-O2"], flags].concat();
        let compile = |source: &Path, object: &Path| {
            cc(&[&flags[..], &[source.to_str().unwrap()]].concat(), object);
        };
        let [source, object] =
            ["c", "o"].map(|suffix| scratch(&format!("{package}-probe.{suffix}")));
        fs::write(&source, PROBE).unwrap();
        compile(&source, &object);
        let probe = fs::read(object).unwrap();

        let directory = find(package, directory);
        let mut args = vec![format!("-isystem{}", directory.display())];
        for source in entries(&directory) {
            let name = source.file_name().unwrap().to_str().unwrap();
            let Some(name) = name.strip_suffix(".c").filter(|name| wanted(name)) else { continue };
            let key =
                BuildHasherDefault::<DefaultHasher>::new().hash_one((&source, &flags, &probe));
            let object = scratch(&format!("{name}-{key:016x}.o"));
            if !object.exists() {
                compile(&source, &object);
            }
            args.push(object.to_str().unwrap().into());
        }
        Self { args }
    }

    /// Builds a guest with this library, as [`Guest::build`] does.
    #[track_caller]
    pub fn guest(&self, args: &[&str]) -> Guest {
        let own = self.args.iter().map(String::as_str);
        Guest::build(&args.iter().copied().chain(own).collect::<Vec<_>>()).long_running()
    }
}

fn find(package: &str, start: &str) -> PathBuf {
    let metadata = cargo(&["metadata", "--format-version=1", "--filter-platform=wasm32-wasip1"]);
    let mut packages = metadata[0]["packages"].as_array().unwrap().iter();
    let package = packages.find(|found| found["name"] == package).unwrap();
    let start = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name(start);
    let starts = |path: &PathBuf| path.to_str().unwrap().starts_with(start.to_str().unwrap());
    entries(start.parent().unwrap()).into_iter().find(starts).unwrap()
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
