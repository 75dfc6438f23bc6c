//! What is live across a suspension comes back, at any depth and in functions of any size.

use wasmtime::{ExternRef, Val};

use crate::harness::{self, Link};

#[test]
fn references_vectors_and_several_results_survive() {
    let text = r#"(module
      (func $swap (param externref v128 f64 i64) (result i64 f64 v128 externref)
        (local.get 3) (local.get 2) (local.get 1) (local.get 0))
      (func $deep (export "deep") (param $r externref) (param $v v128) (param $n i32) (result externref v128 i64)
        (local $kept externref) (local $sum i64)
        (if (i32.eqz (local.get $n)) (then (return (local.get $r) (local.get $v) (i64.const 0))))
        (call $swap (local.get $r) (local.get $v) (f64.const 1.5) (i64.const 0x100000001))
        (call $deep (ref.null extern) (local.get $v) (i32.sub (local.get $n) (i32.const 1)))
        (local.set $sum) (drop) (drop)
        (local.set $kept) (local.set $v) (drop)
        (local.set $sum (i64.add (local.get $sum)))
        (local.get $kept) (local.get $v) (local.get $sum)))"#;
    for (wide, pattern) in [(false, -1), (false, 0x5a5a_0f33), (true, -1)] {
        let (mut store, instance) = harness::instantiate(text, &Link { wide, ..Link::default() });
        harness::write(&mut store, instance, "pattern", pattern);
        let reference = ExternRef::new(&mut store, "kept").unwrap();
        let vector = 0x0001_0203_0405_0607_0809_0a0b_0c0d_0e0f_u128;
        let mut results = [Val::I32(0); 3];
        let arguments = [reference.into(), Val::V128(vector.into()), Val::I32(5000)];
        instance
            .get_func(&mut store, "deep")
            .unwrap()
            .call(&mut store, &arguments, &mut results)
            .unwrap();
        let data = results[0].unwrap_externref().unwrap().data(&store).unwrap().unwrap();
        assert_eq!(data.downcast_ref(), Some(&"kept"));
        assert_eq!(results[1].unwrap_v128().as_u128(), vector);
        assert_eq!(results[2].unwrap_i64(), 5000 * 0x1_0000_0001);
    }
}

#[test]
fn the_engines_stack_is_emptied_before_it_overflows() {
    // No slow path suspends, so only the depth limit can. The engine alone would fail at about 1,500.
    let count = 40;
    let sets: String = (1..=count)
        .map(|i| format!("(local.set {i} (i32.add (local.get 0) (i32.const {i})))"))
        .collect();
    let sums: String = (1..=count).map(|i| format!("(i32.add (local.get {i}))")).collect();
    let text = format!(
        r#"(module (func $down (export "down") (param i32) (result i32) (local {})
          (if (i32.eqz (local.get 0)) (then (return (i32.const 0))))
          {sets} (call $down (i32.sub (local.get 0) (i32.const 1))) {sums}))"#,
        "i32 ".repeat(count as usize)
    );
    let (mut store, instance) =
        harness::instantiate(&text, &Link { roots_published: true, ..Link::default() });
    harness::write(&mut store, instance, "pattern", 0);
    let down = instance.get_typed_func::<i32, i32>(&mut store, "down").unwrap();
    let expected =
        (1..=20_000).flat_map(|n| (1..=count).map(move |i| n + i)).fold(0, i32::wrapping_add);
    assert_eq!(down.call(&mut store, 20_000).unwrap(), expected);
}

#[test]
fn companions_count_towards_the_depth() {
    // The sum is an address, so each of its addends is kept across the call.
    let addends: String =
        (0..200).map(|n| format!("(i32.add (i32.load offset={} (i32.const 0)))", 4 * n)).collect();
    let text = format!(
        r#"(module (memory 1) (func $down (export "down") (param $n i32) (result i32) (local $sum i32)
          (if (i32.eqz (local.get $n)) (then (return (i32.const 0))))
          (i32.const 0) {addends} (local.set $sum)
          (i32.add (call $down (i32.sub (local.get $n) (i32.const 1))) (i32.eqz (i32.load (local.get $sum))))))"#
    );
    let (mut store, instance) = harness::instantiate(&text, &Link::default());
    harness::write(&mut store, instance, "pattern", 0);
    let down = instance.get_typed_func::<i32, i32>(&mut store, "down").unwrap();
    assert_eq!(down.call(&mut store, 4_000).unwrap(), 4_000);
}

#[test]
fn a_loop_that_is_never_suspended_does_not_fill_the_engines_stack() {
    let text = r#"(module (func (export "count") (param $n i32) (result i32) (local $sum i32)
      (loop $again
        (local.set $sum (i32.add (local.get $sum) (i32.const 3)))
        (br_if $again (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))
      (local.get $sum)))"#;
    let (mut store, instance) = harness::instantiate(text, &Link::default());
    harness::write(&mut store, instance, "pattern", 0);
    let count = instance.get_typed_func::<i32, i32>(&mut store, "count").unwrap();
    assert_eq!(count.call(&mut store, 1_000_000).unwrap(), 3_000_000);
}

#[test]
fn thirty_thousand_calls_that_each_have_a_local_stay_within_limits() {
    // As an unoptimised compiler writes it: each value is in a new local, and is live across a call.
    let calls = 30_000;
    let body: String = (1..=calls)
        .map(|i| {
            format!("(local.set {i} (i32.add (local.get {}) (i32.const 1))) (call $work)", i - 1)
        })
        .collect();
    let text = format!(
        r#"(module (func $work) (func (export "run") (param i32) (result i32) (local {}) {body} (local.get {calls})))"#,
        "i32 ".repeat(calls)
    );
    // The validator has the engines' limits on locals and size.
    let linked = harness::with_runtime(&harness::wat(&text), &Link::default());
    let output = harness::poll_everywhere(&linked).unwrap();
    assert!(output.len() < 10 * linked.len(), "{} bytes from {}", output.len(), linked.len());
}

#[test]
fn a_reference_that_is_never_on_top_of_the_stack_survives() {
    let text = r#"(module (global $g (export "g") (mut externref) (ref.null extern))
      (func $pause (loop))
      (func $pair (result externref i32) (global.get $g) (i32.const 7))
      (func (export "run") (result externref i32) (call $pair) (call $pause) (return)))"#;
    // With the default threshold `$pair` is too small to be rewritten, so only `run` holds one.
    let linked = harness::with_runtime(&harness::wat(text), &Link::default());
    let module =
        wasmtime::Module::new(&harness::ENGINE, cowrt_instrument::instrument(&linked).unwrap());
    let mut store = wasmtime::Store::new(&harness::ENGINE, ());
    let instance = wasmtime::Instance::new(&mut store, &module.unwrap(), &[]).unwrap();
    let reference = ExternRef::new(&mut store, "kept").unwrap();
    instance.get_global(&mut store, "g").unwrap().set(&mut store, reference.into()).unwrap();
    let mut results = [Val::I32(0); 2];
    instance.get_func(&mut store, "run").unwrap().call(&mut store, &[], &mut results).unwrap();
    let data = results[0].unwrap_externref().unwrap().data(&store).unwrap().unwrap();
    assert_eq!((data.downcast_ref(), results[1].unwrap_i32()), (Some(&"kept"), 7));
}
