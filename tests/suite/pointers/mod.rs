//! No object is freed while generated C, C++ or Rust still needs it.
//!
//! A seed stands for one function, its language and its build. `SEEDS=first..end` chooses the seeds.
//! `BUILDS` keeps only the builds whose description has that text, such as `Rust` or `-Oz`, and
//! `COWRT_COMMAND` names another build of the command. A report gives each seed that failed, and the
//! directory in which its program stays.
//!
//! ```sh
//! SEEDS=0..100000 cargo test --release -p cowrt-tests pointers::no_generated -- --nocapture
//! ```

mod builds;
mod c;
mod cases;
mod compile;
mod rust;
mod survey;
mod trial;
mod writer;

use std::ops::Range;

use crate::harness::Clang;
use builds::{Build, Compiler, Program};
use c::Dialect;
use survey::Survey;
use trial::Trial;

const C: Compiler = Compiler::Clang(Clang::Usual, Dialect::C);
const CXX: Compiler = Compiler::Clang(Clang::Usual, Dialect::Cxx);

fn seeds_or(usual: Range<u64>) -> Range<u64> {
    std::env::var("SEEDS").map_or(usual, |range| {
        let (first, end) = range.split_once("..").expect("SEEDS is first..end");
        first.parse().unwrap()..end.parse().unwrap()
    })
}

fn program(compiler: Compiler, flags: &str, seeds: Range<u64>) -> Program {
    Program { build: Build::new(compiler, &[flags]), seeds: seeds.collect() }
}

#[test]
fn no_generated_function_loses_an_object() {
    let (mut programs, wanted) = (builds::programs(seeds_or(0..5400)), std::env::var("BUILDS"));
    programs.retain(|program| program.build.to_string().contains(wanted.as_deref().unwrap_or("")));
    let survey = Survey::of("matrix", &programs);
    println!("{}", survey.report());
    assert!(survey.broken.is_empty() && survey.lost() == 0 && survey.ran() > 0);
}

/// Each of these once lost an object, in a way that about one function in 15,000 shows.
#[test]
fn nor_does_one_of_a_rare_kind() {
    let seeds = [6989, 41812, 48382, 59295, 60026, 76926, 79592, 83611, 88998];
    let programs: Vec<_> = seeds.into_iter().flat_map(|it| builds::programs(it..it + 1)).collect();
    let survey = Survey::of("rare", &programs);
    assert!(survey.broken.is_empty() && survey.lost() == 0, "{}", survey.report());
}

/// Under a false promise no local is scanned. A function that still passed would either have left a
/// pointer in static data, or be blind to a freed object.
#[test]
fn every_function_notices_a_planted_fault() {
    let programs = [
        program(C, "-O0 --promise=roots", 0..60),
        program(C, "-O2 --promise=roots", 60..160),
        program(CXX, "-O2 --promise=roots", 160..220),
        program(Compiler::Rustc, &format!("-O {}", compile::RUST_FALSE_PROMISE), 220..250),
    ];
    let survey = Survey::of("planted", &programs);
    assert!(survey.broken.is_empty() && survey.lost() == survey.ran(), "{}", survey.report());
}

/// Digests that agree also show that none depends on an address.
#[test]
fn generated_c_has_no_undefined_behaviour() {
    for (compiler, seeds) in [(C, seeds_or(0..300)), (CXX, seeds_or(300..400))] {
        let checked = "-O0 -fsanitize=undefined -fsanitize-trap=undefined --polls=explicit";
        let [checked, optimised] = [checked, "-O3 -msimd128"].map(|flags| {
            let program = program(compiler, flags, seeds.clone());
            let trial = Trial::new("defined", &program).unwrap_or_else(|it| panic!("{it}"));
            let digests = trial.digests.clone();
            trial.discard();
            digests
        });
        let unlike: Vec<_> = checked.iter().zip(&optimised).filter(|(a, b)| a != b).collect();
        assert!(unlike.is_empty(), "{unlike:?}");
    }
}
