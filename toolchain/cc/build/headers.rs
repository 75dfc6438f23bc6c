//! The headers, as an array of their names and texts.

use std::path::{Path, PathBuf};

pub fn list(include: &Path) -> String {
    let include = include.canonicalize().expect("the headers are there");
    println!("cargo::rerun-if-changed={}", include.display());
    let entries = files_below(&include).into_iter().map(|header| {
        let name = header.strip_prefix(&include).expect("the header is below");
        format!("({name:?}, include_bytes!({header:?})),\n")
    });
    format!("[{}]", entries.collect::<String>())
}

fn files_below(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else { return vec![path.into()] };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths.iter().flat_map(|path| files_below(path)).collect()
}
