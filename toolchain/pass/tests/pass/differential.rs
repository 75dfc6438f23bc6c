//! Generated modules give the same results, traps, memories and globals with the pass as without.
//!
//! `SEEDS=first..end` chooses the seeds. Of the usual ones, `expected/skipped.txt` lists those that
//! could not be compared.

use std::collections::BTreeMap;

use arbitrary::Unstructured;
use expect_test::expect_file;
use rayon::prelude::*;
use wasm_smith::{Config, InstructionKind, InstructionKinds};
use wasmtime::{Extern, ExternType, Instance, Module, Store, Trap, Val, ValType};

use crate::harness::{self, ENGINE, Link};

/// A valid module that always stops.
pub fn generate(seed: u64) -> Option<Vec<u8>> {
    use InstructionKind::*;
    let mut rng = fastrand::Rng::with_seed(seed);
    let bytes: Vec<u8> = (0..rng.usize(500..12_000)).map(|_| rng.u8(..)).collect();
    // Fewer kinds of instruction leave more room for calls and branches, and fewer traps.
    let mut kinds = vec![Control, Variable, Parametric, NumericInt];
    kinds.extend(
        [Numeric, Vector, Reference, Table, Memory].into_iter().filter(|_| rng.u8(..3) == 0),
    );
    let exceptions = rng.bool();
    let config = Config {
        allowed_instructions: InstructionKinds::new(&kinds),
        canonicalize_nans: true,
        disallow_traps: !exceptions && rng.u8(..4) != 0,
        exceptions_enabled: exceptions,
        export_everything: true,
        gc_enabled: false,
        threads_enabled: false,
        relaxed_simd_enabled: false,
        simd_enabled: kinds.contains(&Vector),
        wide_arithmetic_enabled: true,
        max_imports: 0,
        min_types: 2,
        max_types: 8,
        min_funcs: 2,
        max_funcs: 8,
        max_tags: 3,
        max_globals: 8,
        max_data_segments: rng.usize(..2),
        max_element_segments: rng.usize(..3),
        max_instructions: rng.usize(20..400),
        max_memory32_bytes: 1 << 18,
        max_memory64_bytes: 1 << 18,
        memory_max_size_required: true,
        max_table_elements: 100,
        table_max_size_required: true,
        ..Config::default()
    };
    let mut module = wasm_smith::Module::new(config, &mut Unstructured::new(&bytes)).ok()?;
    module.ensure_termination(400).ok()?;
    Some(module.to_bytes())
}

/// The exports whose values can be compared between two instances.
fn comparable_exports(module: &Module) -> Vec<String> {
    let plain = |ty: ValType| !matches!(&ty, ValType::Ref(r) if !r.heap_type().is_extern());
    let comparable = |ty| match ty {
        ExternType::Func(ty) => ty.params().chain(ty.results()).all(plain),
        ExternType::Global(ty) => plain(ty.content().clone()),
        ty => matches!(ty, ExternType::Memory(_)),
    };
    module
        .exports()
        .filter(|export| comparable(export.ty()))
        .map(|export| export.name().into())
        .collect()
}

fn show(store: &mut Store<()>, value: &Val) -> String {
    match value {
        Val::ExternRef(Some(reference)) => {
            format!("{:?}", reference.data(&*store).unwrap().unwrap().downcast_ref::<u64>())
        }
        other => format!("{other:?}"),
    }
}

fn argument(store: &mut Store<()>, ty: ValType, rng: &mut fastrand::Rng) -> Val {
    let bits = rng.u64(..) >> rng.u8(..64);
    match ty {
        ValType::I32 => Val::I32(bits as i32),
        ValType::I64 => Val::I64(bits as i64),
        ValType::F32 => (bits as f32).into(),
        ValType::F64 => (bits as f64).into(),
        ValType::V128 => Val::V128((u128::from(bits) * 0x1_0000_0001_0000_0001).into()),
        ValType::Ref(_) => Val::ExternRef(Some(wasmtime::ExternRef::new(store, bits).unwrap())),
    }
}

/// All that can be seen of calling each export, and the number of suspensions.
fn observe(module: &Module, exports: &[String], seed: u64) -> (Vec<String>, i32) {
    let (mut store, mut rng) = (Store::new(&ENGINE, ()), fastrand::Rng::with_seed(seed));
    let Ok(instance) = Instance::new(&mut store, module, &[]) else {
        return (vec!["does not instantiate".into()], 0);
    };
    if module.get_export("harness.pattern").is_some() && seed % 2 == 1 {
        harness::write(&mut store, instance, "pattern", fastrand::Rng::with_seed(seed).i32(..));
    }
    let mut seen = Vec::new();
    // Functions first, so that the state is seen after them.
    let mut items: Vec<Extern> =
        exports.iter().map(|name| instance.get_export(&mut store, name).unwrap()).collect();
    items.sort_by_key(|item| !matches!(item, Extern::Func(_)));
    for item in items {
        seen.push(match item {
            Extern::Func(function) => {
                let ty = function.ty(&store);
                let arguments: Vec<_> =
                    ty.params().map(|ty| argument(&mut store, ty, &mut rng)).collect();
                let mut results = vec![Val::I32(0); ty.results().len()];
                match function.call(&mut store, &arguments, &mut results) {
                    Ok(()) => results.iter().map(|value| show(&mut store, value)).collect(),
                    Err(_) if store.take_pending_exception().is_some() => "throws".into(),
                    Err(_) if harness::read(&mut store, instance, "fatal") == harness::UNCAUGHT => {
                        "throws".into()
                    }
                    Err(error) => match error.downcast_ref::<Trap>() {
                        // Plain code has no way to raise the trap of a `throw_ref` of null.
                        Some(Trap::NullReference) => {
                            format!("{:?}", Some(Trap::UnreachableCodeReached))
                        }
                        trap => format!("{trap:?}"),
                    },
                }
            }
            Extern::Global(global) => {
                let value = global.get(&mut store);
                show(&mut store, &value)
            }
            Extern::Memory(memory) => {
                let hash = |hash: u64, &byte: &u8| hash.wrapping_mul(31).wrapping_add(byte.into());
                format!("{:x}", memory.data(&store).iter().fold(1, hash))
            }
            _ => unreachable!(),
        });
    }
    (seen, harness::read(&mut store, instance, "suspensions"))
}

/// The number of suspensions, or why the module could not be compared.
fn compare(seed: u64) -> Result<i32, String> {
    let wasm = generate(seed).ok_or("the generator made no module")?;
    let plain = Module::new(&ENGINE, &wasm).unwrap();
    let exports = comparable_exports(&plain);
    let link = Link { wide: seed.is_multiple_of(5), exports: Some(&exports), ..Link::default() };
    let linked = harness::with_runtime(&wasm, &link);
    let output = match harness::poll_everywhere(&linked) {
        Ok(output) => output,
        Err(error) if format!("{error:#}").contains("not supported") => {
            return Err(harness::reason(&error));
        }
        Err(error) => panic!("seed {seed}: {error:#}"),
    };
    let (expected, _) = observe(&plain, &exports, seed);
    let (actual, suspensions) = observe(&Module::new(&ENGINE, output).unwrap(), &exports, seed);
    assert_eq!(expected, actual, "seed {seed}:\n{}", wasmprinter::print_bytes(&wasm).unwrap());
    Ok(suspensions)
}

#[test]
fn generated_modules_behave_the_same() {
    let chosen = std::env::var("SEEDS").ok().map(|range| {
        let (first, end) = range.split_once("..").expect("SEEDS is first..end");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let seeds = chosen.clone().unwrap_or(0..1000).into_par_iter();
    // One failure must not hide the rest of a long run.
    let outcomes: Vec<_> =
        seeds.map(|seed| (seed, std::panic::catch_unwind(|| compare(seed)))).collect();
    let (mut compared, mut suspensions, mut failed) = (0, 0, Vec::new());
    let mut skipped = BTreeMap::<String, Vec<u64>>::new();
    for (seed, outcome) in outcomes {
        match outcome {
            Ok(Ok(count)) => {
                (compared, suspensions) = (compared + 1, suspensions + i64::from(count))
            }
            Ok(Err(reason)) => skipped.entry(reason).or_default().push(seed),
            Err(_) => failed.push(seed),
        }
    }
    println!("{compared} modules compared, through {suspensions} suspensions");
    skipped.iter().for_each(|(reason, seeds)| println!("{} skipped: {reason}", seeds.len()));
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    assert!(suspensions > compared);
    if chosen.is_none() {
        let lines = |seeds: Vec<u64>| seeds.chunks(16).map(|line| format!("{line:3?}")).collect();
        let skipped = skipped.into_iter().map(|(reason, seeds)| (reason, lines(seeds))).collect();
        expect_file!["expected/skipped.txt"].assert_eq(&harness::listing(skipped));
    }
}
