//! The legacy encoding of exceptions, which neither the specification's tests nor the generator has.

use crate::harness::{self, ENGINE, Link};

const PRELUDE: &str = r#"
  (tag $a (param i32)) (tag $b (param i64 f32 externref)) (tag $none)
  (func $pause)
  (func $throw_a (param i32) (call $pause) (throw $a (local.get 0)))
  (func $through (param $depth i32) (param $value i32) (local $held externref)
    (if (i32.eqz (local.get $depth)) (then (call $throw_a (local.get $value))))
    (call $through (i32.sub (local.get $depth) (i32.const 1)) (local.get $value))
    (unreachable))
  (func $catcher (result i32) (local v128 v128 v128 v128 v128 v128 v128 v128)
    try (result i32) (call $throw_a (i32.const 1)) i32.const 0 catch $a end)
  (func $throw_b (throw $b (i64.const 0x500000007) (f32.const 2.5) (ref.null extern)))"#;

const CASES: [(&str, &str, i32); 10] = [
    ("nothing thrown", "try (result i32) call $pause i32.const 1 catch_all i32.const 2 end", 1),
    (
        "suspended in the body and in the handler",
        "i32.const 100
         try (result i32) call $pause (call $through (i32.const 3000) (i32.const 7)) i32.const 0
         catch $a call $pause end
         i32.add",
        107,
    ),
    (
        "the second clause, with a wide payload",
        "try (result i32) call $throw_b i32.const 0
         catch $a
         catch $b drop i32.trunc_f32_s local.set $x call $pause (i64.shr_u (i64.const 32)) i32.wrap_i64 (i32.add (local.get $x))
         catch_all i32.const -1 end",
        7,
    ),
    (
        "no clause matches",
        "try (result i32) try (result i32) (call $throw_a (i32.const 4)) i32.const 0 catch $none i32.const 1 end catch $a end",
        4,
    ),
    (
        "a handler's own throw goes outwards",
        "try (result i32) try (result i32) throw $none catch_all (call $throw_a (i32.const 5)) i32.const 0 end catch $a end",
        5,
    ),
    (
        "rethrown after another exception",
        "try (result i32)
           try (call $throw_a (i32.const 6))
           catch_all try (call $throw_a (i32.const 9)) catch $a drop end call $pause rethrow 0 end
           i32.const 0
         catch $a end",
        6,
    ),
    (
        "the outer of two caught exceptions rethrown",
        "try (result i32)
           try (call $throw_a (i32.const 8)) catch $a drop try call $throw_b catch_all rethrow 1 end end
           i32.const 0
         catch $a catch_all i32.const -1 end",
        8,
    ),
    (
        "delegated past a handler",
        "try (result i32)
           try try (call $throw_a (i32.const 3)) delegate 1 catch_all (return (i32.const -1)) end
           i32.const 0
         catch $a end",
        3,
    ),
    (
        "a local assigned before the throw",
        "try (local.set $x (i32.const 11)) call $pause (local.set $x (i32.const 12)) call $throw_b (local.set $x (i32.const 13))
         catch_all end local.get $x",
        12,
    ),
    (
        "thrown round a loop many times",
        "loop try (call $through (i32.const 2) (i32.const 1)) catch $a (local.set $x (i32.add (local.get $x))) end
           (br_if 0 (i32.lt_u (local.get $x) (i32.const 50000))) end local.get $x",
        50_000,
    ),
];

fn module(body: &str) -> String {
    format!(r#"(module {PRELUDE} (func (export "run") (result i32) (local $x i32) {body}))"#)
}

#[test]
fn legacy_exceptions_pass_through_saved_frames() {
    for (name, body, expected) in CASES {
        for pattern in [-1, 0, 0x1248_8421] {
            let (mut store, instance) = harness::instantiate(&module(body), &Link::default());
            harness::write(&mut store, instance, "pattern", pattern);
            let run = instance.get_typed_func::<(), i32>(&mut store, "run").unwrap();
            assert_eq!(run.call(&mut store, ()).unwrap(), expected, "{name}");
        }
    }
}

#[test]
fn a_handler_in_a_resumed_frame_keeps_the_budget() {
    let suspensions = |rounds: i32| {
        let body = format!(
            "loop (drop (call $catcher))
               (br_if 0 (i32.lt_u (local.tee $x (i32.add (local.get $x) (i32.const 1))) (i32.const {rounds})))
             end local.get $x"
        );
        let (mut store, instance) = harness::instantiate(&module(&body), &Link::default());
        let run = instance.get_typed_func::<(), i32>(&mut store, "run").unwrap();
        assert_eq!(run.call(&mut store, ()).unwrap(), rounds);
        harness::read(&mut store, instance, "suspensions")
    };
    // One poll each in `$catcher`, `$throw_a` and `$pause`.
    assert_eq!(suspensions(20) - suspensions(10), 30);
}

#[test]
fn they_are_lowered_in_a_module_without_the_runtime() {
    for (name, body, expected) in CASES {
        let output = cowrt_instrument::instrument(&harness::wat(&module(body))).unwrap();
        let mut store = wasmtime::Store::new(&ENGINE, ());
        let module = wasmtime::Module::new(&ENGINE, output).unwrap();
        let instance = wasmtime::Instance::new(&mut store, &module, &[]).unwrap();
        let run = instance.get_typed_func::<(), i32>(&mut store, "run").unwrap();
        assert_eq!(run.call(&mut store, ()).unwrap(), expected, "{name}");
    }
}

#[test]
fn one_that_is_delegated_to_the_caller_is_uncaught() {
    let body = "try (result i32) try (call $throw_a (i32.const 1)) delegate 1 i32.const 0 catch_all i32.const 1 end";
    let (mut store, instance) = harness::instantiate(&module(body), &Link::default());
    let run = instance.get_typed_func::<(), i32>(&mut store, "run").unwrap();
    assert!(run.call(&mut store, ()).is_err());
    assert_eq!(harness::read(&mut store, instance, "fatal"), harness::UNCAUGHT);
}

#[test]
fn cleaning_up_around_an_import_is_accepted() {
    let text = r#"(module (import "host" "f" (func $f)) (func $clean (loop (br 0)))
      (func (export "run") try call $f catch_all call $clean rethrow 0 end))"#;
    let linked = harness::with_runtime(&harness::wat(text), &Link::default());
    assert!(harness::poll_everywhere(&linked).is_ok());
}
