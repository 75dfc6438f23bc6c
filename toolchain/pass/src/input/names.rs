//! The names that the pass finds things by.

use std::collections::{HashMap, HashSet};

use wasmparser::{CustomSectionReader, KnownCustom, Name, NameMap};

use crate::symbols::Func;

/// A Rust symbol's path, without its hash. Any other name stays as it is.
pub fn demangle(name: &str) -> String {
    rustc_demangle::try_demangle(name).map_or_else(|_| without_hashes(name), |it| format!("{it:#}"))
}

/// wasm-bindgen demangles names itself, and leaves a hash after the path or in brackets after each crate.
fn without_hashes(name: &str) -> String {
    let is_hash = |text: &str| {
        (12..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let name = name.rsplit_once("::h").filter(|it| is_hash(it.1)).map_or(name, |it| it.0);
    let mut parts = name.split('[');
    let first = String::from(parts.next().unwrap_or_default());
    parts.fold(first, |path, part| match part.split_once(']') {
        Some((hash, rest)) if is_hash(hash) => path + rest,
        _ => path + "[" + part,
    })
}

/// From the name section and, for globals and tables, from imports and exports too.
#[derive(Default)]
pub struct Names<'a> {
    pub functions: HashMap<Func, &'a str>,
    /// The functions of the runtime's own crates, which in a module without a plan nothing else
    /// tells from the application's.
    pub runtime: HashSet<Func>,
    pub globals: HashMap<&'a str, u32>,
    pub tables: HashMap<&'a str, u32>,
    pub segments: HashMap<u32, &'a str>,
}

impl<'a> Names<'a> {
    /// Reads a name section. A damaged one does not make a module invalid, so what cannot be read
    /// is left out.
    pub fn read(&mut self, section: &CustomSectionReader<'a>) {
        let KnownCustom::Name(subsections) = section.as_known() else { return };
        let pairs =
            |map: NameMap<'a>| map.into_iter().map_while(Result::ok).map(|n| (n.index, n.name));
        for subsection in subsections.map_while(Result::ok) {
            match subsection {
                Name::Function(map) => self.functions.extend(pairs(map)),
                Name::Data(map) => self.segments.extend(pairs(map)),
                Name::Global(map) => self.globals.extend(pairs(map).map(|(i, name)| (name, i))),
                Name::Table(map) => self.tables.extend(pairs(map).map(|(i, name)| (name, i))),
                _ => {}
            }
        }
        let runtime = self.functions.iter().filter(|(_, name)| is_runtime(name));
        self.runtime = runtime.map(|(&func, _)| func).collect();
    }
}

fn is_runtime(name: &str) -> bool {
    const CRATES: [&str; 5] =
        ["cowrt_collections", "cowrt_gc", "cowrt_pollbudget", "cowrt_runtime", "cowrt_sched"];
    name.contains("cowrt") && {
        let path = rustc_demangle::demangle(name).to_string();
        let first = path.trim_start_matches('<').split([':', '[']).next();
        first.is_some_and(|first| CRATES.contains(&first))
    }
}

#[test]
fn a_name_that_is_demangled_already_loses_its_hashes() {
    assert_eq!(
        demangle("<[u8] as core[c5930c85a12de822]::fmt::Debug>::fmt"),
        "<[u8] as core::fmt::Debug>::fmt"
    );
    assert_eq!(demangle("shop::head::h240c6f34aefb4349"), "shop::head");
    assert_eq!(demangle("shop::head"), "shop::head");
}
