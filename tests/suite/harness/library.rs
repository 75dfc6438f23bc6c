//! Real C libraries, compiled from the sources that crates carry.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use super::{Guest, cargo, cc, execute, repository, scratch};

/// Its object stands for the way of compiling: it names the compiler, and holds what `cowrt cc` adds.
const PROBE: &str =
    "#include <setjmp.h>\njmp_buf to; void f(void) { if (!setjmp(to)) longjmp(to, 1); }";

pub struct Library {
    /// The flags that its sources are compiled with.
    flags: Vec<String>,
    sources: Vec<PathBuf>,
    objects: Vec<String>,
}

impl Library {
    /// Compiles the C files that `wanted` picks by their paths without the suffix, in the crate's directory whose
    /// path starts with `directory`. That may take a minute, so objects made in the same way are used again.
    pub fn compile(
        package: &str,
        directory: &str,
        wanted: fn(&str) -> bool,
        flags: &[&str],
    ) -> Self {
        let directory = find(package, directory);
        let all = tree(&directory);
        let directories = all.iter().filter(|path| path.is_dir());
        // Headers of one name may lie at several depths, and a source means the one that is nearest the top.
        let mut directories = Vec::from_iter(directories);
        directories.sort_by_key(|path| path.components().count());
        let includes = directories.iter().map(|path| format!("-isystem{}", path.display()));
        let flags: Vec<_> = flags.iter().map(|&flag| flag.into()).chain(includes).collect();
        let compile = |source: &Path, object: &Path| {
            let own = ["-c", "-O2", source.to_str().unwrap()];
            cc(&flags.iter().map(String::as_str).chain(own).collect::<Vec<_>>(), object);
        };
        let hash = BuildHasherDefault::<DefaultHasher>::new();
        let [source, object] = ["c", "o"]
            .map(|suffix| scratch(&format!("probe-{:x}.{suffix}", hash.hash_one(&flags))));
        fs::write(&source, PROBE).unwrap();
        compile(&source, &object);
        let probe = fs::read(object).unwrap();

        let name_of =
            |path: &Path| path.strip_prefix(&directory).unwrap().to_str().unwrap().to_owned();
        let sources: Vec<_> = all
            .into_iter()
            .filter(|path| name_of(path).strip_suffix(".c").is_some_and(wanted))
            .collect();
        let objects = sources.iter().map(|source| {
            let (name, key) =
                (source.file_stem().unwrap().display(), hash.hash_one((source, &flags, &probe)));
            let object = scratch(&format!("{name}-{key:016x}.o"));
            if !object.exists() {
                compile(source, &object);
            }
            object.to_str().unwrap().into()
        });
        Self { objects: objects.collect(), flags, sources }
    }

    /// Builds a guest with this library, as [`Guest::build`] does.
    #[track_caller]
    pub fn guest(&self, args: &[&str]) -> Guest {
        let includes = self.flags.iter().filter(|flag| flag.starts_with("-isystem"));
        let own = includes.chain(&self.objects).map(String::as_str);
        Guest::build(&args.iter().copied().chain(own).collect::<Vec<_>>()).long_running()
    }

    /// Builds the same program with the machine's own compiler.
    pub fn native(&self, args: &[&str]) -> Command {
        let program = scratch(&args[0].replace(['/', '.'], "-"));
        let mut cc = Command::new("cc");
        cc.current_dir(repository().join("tests/guests"))
            .args(args)
            .args(&self.flags)
            .args(&self.sources);
        execute(cc.args(["-pthread", "-lm", "-o"]).arg(&program), Duration::from_secs(600))
            .output();
        Command::new(program)
    }
}

/// A path, and all that is below it.
fn tree(path: &Path) -> Vec<PathBuf> {
    let below = if path.is_dir() { entries(path) } else { Vec::new() };
    [path.into()].into_iter().chain(below.iter().flat_map(|entry| tree(entry))).collect()
}

fn find(package: &str, start: &str) -> PathBuf {
    let metadata = cargo(&["metadata", "--format-version=1", "--filter-platform=wasm32-wasip1"]);
    let mut packages = metadata[0]["packages"].as_array().unwrap().iter();
    let package = packages.find(|found| found["name"] == package).unwrap();
    let start = Path::new(package["manifest_path"].as_str().unwrap()).with_file_name(start);
    if start.is_dir() {
        return start;
    }
    let starts = |path: &PathBuf| path.to_str().unwrap().starts_with(start.to_str().unwrap());
    entries(start.parent().unwrap()).into_iter().find(starts).unwrap()
}

fn entries(directory: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        directory.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}
