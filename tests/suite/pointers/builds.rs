//! The ways in which generated programs are compiled and run, and which seed gets which.

use std::fmt;
use std::ops::Range;

use super::c::{self, Dialect};
use super::rust;
use super::writer::Function;
use crate::harness::{CLANGS, Clang, Engine};

const LEVELS: [&str; 6] = ["0", "1", "2", "3", "s", "z"];

/// Larger programs spread the fixed costs no better, and share the cores worse.
const MOST_FUNCTIONS: usize = 600;

/// A function of C compiles in about a third of the time, so each of its builds gets more seeds.
const TURNS_OF_C: usize = 3;

#[derive(Clone, Copy)]
pub enum Compiler {
    Clang(Clang, Dialect),
    Rustc,
}

#[derive(Clone)]
pub struct Build {
    pub compiler: Compiler,
    pub flags: Vec<String>,
    pub engine: Engine,
}

pub struct Program {
    pub build: Build,
    pub seeds: Vec<u64>,
}

impl Compiler {
    pub fn suffix(self) -> &'static str {
        match self {
            Self::Clang(_, Dialect::C) => "c",
            Self::Clang(_, Dialect::Cxx) => "cpp",
            Self::Rustc => "rs",
        }
    }

    pub fn function(self, seed: u64) -> Function {
        match self {
            Self::Clang(_, dialect) => c::function(dialect, seed),
            Self::Rustc => rust::function(seed),
        }
    }

    pub fn source(self, functions: &[Function]) -> String {
        match self {
            Self::Clang(_, dialect) => c::program(dialect, functions),
            Self::Rustc => rust::program(functions),
        }
    }
}

impl Build {
    pub fn new(compiler: Compiler, flags: &[&str]) -> Self {
        let flags = flags.iter().flat_map(|flags| flags.split_whitespace()).map(String::from);
        Self { compiler, flags: flags.collect(), engine: Engine::Wasmtime }
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let compiler = match self.compiler {
            Compiler::Clang(Clang::Usual, Dialect::C) => "C by clang",
            Compiler::Clang(Clang::Usual, Dialect::Cxx) => "C++ by clang",
            Compiler::Clang(_, Dialect::C) => "C by clang 22",
            Compiler::Clang(_, Dialect::Cxx) => "C++ by clang 22",
            Compiler::Rustc => "Rust",
        };
        let engine = if matches!(self.engine, Engine::Node) { "Node" } else { "Wasmtime" };
        write!(f, "{compiler} {} on {engine}", self.flags.join(" "))
    }
}

/// C has every level with and without SIMD and LTO. The other languages take longer to compile, so
/// they have each level twice, and share out those options.
fn matrix() -> Vec<Build> {
    const SIMD: &str = "-msimd128 -mbulk-memory";
    let mut builds = Vec::new();
    for (index, level) in LEVELS.into_iter().enumerate() {
        for (turn, clang) in (index..).zip(CLANGS) {
            let (level, lto) = (&*format!("-O{level}"), ["-flto", "-flto=thin"][turn % 2]);
            let options = [["", ""], [SIMD, lto], [SIMD, ""], ["", lto]];
            let build = |dialect, [simd, lto]: [&str; 2]| {
                Build::new(Compiler::Clang(clang, dialect), &[level, simd, lto])
            };
            builds.extend(options.map(|options| build(Dialect::C, options)));
            let half = &options[turn / 2 % 2 * 2..][..2];
            builds.extend(half.iter().map(|&options| build(Dialect::Cxx, options)));
        }
        let level = &*format!("-Copt-level={level}");
        let lto = if index % 3 == 2 { "-Clto=fat" } else { "" };
        builds.push(Build::new(Compiler::Rustc, &[level, lto]));
        builds.push(Build::new(Compiler::Rustc, &[level, "-Ctarget-feature=+simd128"]));
    }
    // The period has no factor in common with those above, so Node gets some of everything.
    builds.iter_mut().step_by(5).for_each(|build| build.engine = Engine::Node);
    builds
}

/// Seeds take the builds in turn. So a seed always has the same language and build, and any long
/// range covers them all.
pub fn programs(seeds: Range<u64>) -> Vec<Program> {
    let builds = matrix();
    let turns = |(index, build): (usize, &Build)| {
        let is_c = matches!(build.compiler, Compiler::Clang(_, Dialect::C));
        vec![index; if is_c { TURNS_OF_C } else { 1 }]
    };
    let turns: Vec<_> = builds.iter().enumerate().flat_map(turns).collect();
    let mut shares = vec![Vec::new(); builds.len()];
    seeds.for_each(|seed| shares[turns[(seed % turns.len() as u64) as usize]].push(seed));
    let mut programs = Vec::new();
    for (build, share) in builds.iter().zip(shares) {
        let chunks = share.chunks(MOST_FUNCTIONS);
        programs.extend(chunks.map(|seeds| Program { build: build.clone(), seeds: seeds.into() }));
    }
    programs
}
