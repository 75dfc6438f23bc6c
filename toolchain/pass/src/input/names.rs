//! The names that the pass finds things by.

use std::collections::{HashMap, HashSet};

use wasmparser::{CustomSectionReader, KnownCustom, Name, NameMap};

use crate::symbols::Func;

/// A Rust symbol's path, without its hash. Any other name stays as it is.
pub fn demangle(name: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(name))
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
