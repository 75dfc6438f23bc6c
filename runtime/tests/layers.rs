//! The modules of the runtime and the scheduler import in the order of the table in `src/lib.rs`.
#![cfg(not(target_family = "wasm"))]

use std::fs;
use std::path::{Path, PathBuf};

fn files(path: PathBuf) -> Vec<PathBuf> {
    match path.read_dir() {
        Ok(entries) => entries.flat_map(|entry| files(entry.unwrap().path())).collect(),
        Err(_) => vec![path.with_extension("rs")],
    }
}

/// The first name of each path from the crate's root, in code and not in comments. A macro's `$crate` paths are
/// those of the crate that uses it.
fn imports(source: &str) -> Vec<String> {
    let code: String = source.lines().map(|line| line.split("//").next().unwrap()).collect();
    let mut names = Vec::new();
    for path in code.replace("$crate", "").split("crate::").skip(1) {
        let items = path
            .strip_prefix('{')
            .map_or(vec![path], |list| list.split('}').next().unwrap().split(',').collect());
        let name = |item: &str| {
            item.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().map(String::from)
        };
        names.extend(items.into_iter().filter_map(name));
    }
    names
}

#[test]
fn each_module_imports_only_those_before_it() {
    check("src", &["lib", "tests"], &[]);
    check("../sched/src", &["lib"], &["Host", "Memory", "NoRoom", "RootVisitor"]);
}

/// `unlisted` modules are not in the table, and any module may import the `shared` names.
fn check(directory: &str, unlisted: &[&str], shared: &[&str]) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory);
    let lib = fs::read_to_string(root.join("lib.rs")).unwrap();
    let rows = lib.lines().filter_map(|line| line.strip_prefix("//! | `")?.split('`').next());
    let layers: Vec<&str> = rows.collect();
    assert_eq!(layers.len() + unlisted.len(), root.read_dir().unwrap().count());
    for (index, layer) in layers.iter().enumerate() {
        for file in files(root.join(layer)) {
            for name in imports(&fs::read_to_string(&file).unwrap()) {
                let allowed = layers[..=index].contains(&&*name) || shared.contains(&&*name);
                assert!(allowed, "{} imports {name}", file.display());
            }
        }
    }
}

#[test]
fn imports_are_found_in_lists_and_in_expressions() {
    let source =
        "use crate::{pause, tools::Event}; // crate::io\nfn f() { crate::driver::drive() }";
    assert_eq!(imports(source), ["pause", "tools", "driver"]);
}
