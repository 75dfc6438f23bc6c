//! What the pass cannot take, it refuses by name; and nothing makes it panic or write invalid wasm.

use cowrt_instrument::{instrument, needs_pass};
use rayon::prelude::*;
use wasm_encoder::{CustomSection, Section};
use wasmparser::{Validator, WasmFeatures};

use crate::differential::generate;
use crate::harness::{Link, poll_everywhere, wat, with_runtime};

#[track_caller]
fn assert_refused(result: anyhow::Result<Vec<u8>>, cause: &str) {
    let message = format!("{:#}", result.expect_err(cause));
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
}

fn with_section(mut wasm: Vec<u8>, name: &str, data: &[u8]) -> Vec<u8> {
    CustomSection { name: name.into(), data: data.into() }.append_to(&mut wasm);
    wasm
}

fn linked(text: &str) -> Vec<u8> {
    with_runtime(&wat(text), &Link::default())
}

#[test]
fn files_that_are_no_linked_module() {
    let module = linked(r#"(module (func (export "f") (loop (br 0))))"#);
    assert_refused(instrument(b""), "empty");
    assert_refused(instrument(b"(module)"), "not a binary WebAssembly module");
    assert_refused(instrument(b"!<arch>\n"), "archive");
    assert_refused(instrument(b"\0asm\x0d\0\x01\0"), "component");
    assert_refused(instrument(&with_section(wat("(module)"), "linking", &[2])), "object file");
    assert_refused(instrument(&with_section(wat("(module)"), "dylink.0", &[])), "dynamic linking");
    assert_refused(instrument(&module[..module.len() / 2]), "truncated");
    assert_refused(instrument(&wat("(module (func (result i32)))")), "not valid");

    let output = instrument(&module).unwrap();
    assert!(needs_pass(&module) && !needs_pass(&output));
    assert_refused(instrument(&output), "already instrumented");
}

#[test]
fn features_that_it_does_not_support() {
    for (text, cause) in [
        ("(memory 1 1 shared)", "shared memory"),
        ("(type (struct (field i32)))", "GC types"),
        (
            "(type $t (func)) (func (param (ref $t)) (call_ref $t (local.get 0)))",
            "typed function references",
        ),
        ("(memory 1 (pagesize 1))", "custom page sizes"),
        (r#"(import "host" "error" (tag))"#, "imported exception tag `host.error`"),
        (r#"(tag (export "error"))"#, "exported exception tag `error`"),
        (
            r#"(import "host" "f" (func)) (func (block (try_table (catch_all 0) (call 0))))"#,
            "from the import `f`",
        ),
        ("(table 1 exnref)", "tables of `exnref`"),
        (
            "(tag (param i64 i64)) (func (result exnref) (try_table (catch_all_ref 0) (throw 0 (i64.const 1) (i64.const 2))) unreachable)",
            "more than 12 bytes",
        ),
        (r#"(import "cowrt" "teleport" (func))"#, "`cowrt.teleport`"),
        (r#"(import "cowrt" "poll" (func))"#, "no image record"),
    ] {
        assert_refused(instrument(&wat(&format!("(module {text})"))), cause);
    }
    let table =
        linked(r#"(module (table (export "callbacks") funcref (elem 0)) (func (loop (br 0))))"#);
    assert_refused(poll_everywhere(&table), "through `callbacks`");
}

#[test]
fn a_runtime_of_another_version() {
    let mut module = linked("(module)");
    let magic = cowrt_abi::image::MAGIC;
    let at = module.windows(magic.len()).position(|window| window == magic).unwrap();
    module[at + magic.len()] += 1;
    assert_refused(instrument(&module), &format!("ABI version {}", cowrt_abi::VERSION + 1));
}

#[test]
fn a_stripped_module_with_two_globals_that_could_be_the_stack_pointer() {
    let mut module = linked("(module (global (mut i32) (i32.const 0)))");
    let at = module.windows(15).position(|window| window == b"__stack_pointer").unwrap();
    module[at] = b'x';
    assert_refused(instrument(&module), "keep the name section");
}

#[test]
fn damaged_modules_give_an_error_or_valid_output() {
    let seeds = std::env::var("FUZZ_SEEDS").map_or(300, |count| count.parse().unwrap());
    let accepted: usize = (0..seeds)
        .into_par_iter()
        .map(|seed| {
            let Some(wasm) = generate(seed) else { return 0 };
            let module = with_runtime(&wasm, &Link { exports: Some(&[]), ..Link::default() });
            let mut rng = fastrand::Rng::with_seed(seed);
            let damage = |_: &u32| {
                let mut damaged = module.clone();
                for _ in 0..rng.u8(1..4) {
                    // The image record, the names and the plan are at the end.
                    let from = if rng.bool() { 0 } else { damaged.len() - 200 };
                    let at = rng.usize(from..damaged.len());
                    damaged[at] =
                        [0, 0xff, rng.u8(..), damaged[at].wrapping_add(1)][rng.usize(..4)];
                }
                needs_pass(&damaged);
                let Ok(output) = instrument(&damaged) else { return false };
                let valid = Validator::new_with_features(WasmFeatures::all()).validate_all(&output);
                valid.map_err(|error| panic!("seed {seed}: {error}")).is_ok()
            };
            (0..40).filter(damage).count()
        })
        .sum();
    assert!(accepted > 0, "no damaged module reached the emitter");
}
