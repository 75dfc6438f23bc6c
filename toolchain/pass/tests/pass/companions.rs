//! While code has only a pointer outside an object, every suspension still saves one inside it.

use crate::harness::{self, Link};

const OBJECT: i32 = 0x1234_5670;
const OTHER: i32 = 0x0765_4320;

/// Each hides `$a` in `$p`, such that the loop's `$p + $undo` is the object again. `$b` is another
/// object, and memory holds `$b` and then `$a` at 0 and 4.
const HIDINGS: [(&str, &str, &str); 24] = [
    ("a constant below", "(local.set $p (i32.add (local.get $a) (i32.const -4)))", "(i32.add (local.get $p) (i32.const 4))"),
    ("a constant above", "(local.set $p (i32.add (i32.const 400) (local.get $a)))", "(i32.sub (local.get $p) (i32.const 400))"),
    ("a difference", "(local.set $p (i32.sub (local.get $a) (local.get $b)))", "(i32.add (local.get $p) (local.get $b))"),
    ("the right of a difference", "(local.set $p (i32.sub (local.get $b) (local.get $a)))", "(i32.sub (local.get $b) (local.get $p))"),
    ("a complement", "(local.set $p (i32.xor (local.get $a) (i32.const -1)))", "(i32.sub (i32.const -1) (local.get $p))"),
    ("a load", "(local.set $p (i32.sub (i32.load (i32.const 4)) (i32.const 8)))", "(i32.add (local.get $p) (i32.const 8))"),
    ("the parameter itself", "(local.set $a (i32.sub (local.get $a) (i32.const 8)))", "(i32.add (local.get $a) (i32.const 8))"),
    (
        "a mask of a hidden pointer",
        "(local.set $p (i32.or (i32.and (i32.sub (local.get $a) (i32.const 64)) (i32.const -16)) (i32.const 4)))",
        "(i32.add (local.get $p) (i32.const 60))",
    ),
    (
        "a source that is overwritten first",
        "(local.set $p (i32.add (local.get $a) (local.tee $a (i32.const -8))))",
        "(i32.sub (local.get $p) (local.get $a))",
    ),
    (
        "a branch's value",
        "(local.set $p (if (result i32) (local.get $b)
           (then (i32.sub (local.get $a) (i32.const 4))) (else (i32.sub (local.get $b) (i32.const 4)))))",
        "(i32.add (local.get $p) (i32.const 4))",
    ),
    (
        "the newer of two values from one load",
        "(local.set $q (i32.sub (i32.load (local.get $i)) (i32.const 4)))
         (loop $pick
           (local.set $q (i32.sub (i32.load (local.get $i)) (i32.const 4)))
           (local.set $p (select (local.get $q) (local.get $p) (i32.le_u (local.get $i) (i32.const 4))))
           (br_if $pick (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 4))) (i32.const 8))))",
        "(i32.add (local.get $p) (i32.const 4))",
    ),
    (
        "the older of two values from one load",
        "(loop $pick
           (local.set $q (i32.sub (i32.load (local.get $i)) (i32.const 4)))
           (local.set $p (select (local.get $q) (local.get $p) (i32.le_u (local.get $i) (i32.const 4))))
           (br_if $pick (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 4))) (i32.const 12))))",
        "(i32.add (local.get $p) (i32.const 4))",
    ),
    (
        "the high half of a wide integer, with an offset",
        "(local.set $wide (i64.sub (i64.shl (i64.extend_i32_u (local.get $a)) (i64.const 32)) (i64.const 0x800000000)))",
        "(i32.add (i32.wrap_i64 (i64.shr_u (local.get $wide) (i64.const 32))) (i32.const 8))",
    ),
    (
        "the middle of a wide integer",
        "(local.set $wide (i64.shl (i64.extend_i32_u (local.get $a)) (i64.const 8)))",
        "(i32.wrap_i64 (i64.shr_u (local.get $wide) (i64.const 8)))",
    ),
    (
        "a NaN's payload, with an offset",
        "(local.set $float (f64.reinterpret_i64 (i64.or (i64.const 0x7ffc000000000000)
           (i64.extend_i32_u (i32.sub (local.get $a) (i32.const 8))))))",
        "(i32.add (i32.wrap_i64 (i64.reinterpret_f64 (local.get $float))) (i32.const 8))",
    ),
    (
        "a lane, with an offset",
        "(local.set $vector (i32x4.sub (v128.load (i32.const 0)) (i32x4.splat (i32.const 8))))",
        "(i32.add (i32x4.extract_lane 1 (local.get $vector)) (i32.const 8))",
    ),
    (
        "shuffled bytes",
        "(local.set $vector (i8x16.shuffle 7 6 5 4 0 0 0 0 0 0 0 0 0 0 0 0 (v128.load (i32.const 0)) (v128.const i64x2 0 0)))",
        "(i32x4.extract_lane 0 (i8x16.shuffle 3 2 1 0 0 0 0 0 0 0 0 0 0 0 0 0 (local.get $vector) (local.get $vector)))",
    ),
    (
        "two halves",
        "(local.set $p (i32.shr_u (local.get $a) (i32.const 16))) (local.set $q (i32.and (local.get $a) (i32.const 0xffff)))",
        "(i32.or (i32.shl (local.get $p) (i32.const 16)) (local.get $q))",
    ),
    (
        "halves that were loaded apart",
        "(local.set $p (i32.load16_u (i32.const 6))) (local.set $q (i32.load16_u (i32.const 4)))",
        "(i32.or (i32.shl (local.get $p) (i32.const 16)) (local.get $q))",
    ),
    (
        "a load across two words",
        "(local.set $wide (i64.load align=1 (i32.const 1)))",
        "(i32.wrap_i64 (i64.shr_u (local.get $wide) (i64.const 24)))",
    ),
    ("a rotation", "(local.set $p (i32.rotl (local.get $a) (i32.const 5)))", "(i32.rotr (local.get $p) (i32.const 5))"),
    ("an exclusive or", "(local.set $p (i32.xor (local.get $a) (local.get $b)))", "(i32.xor (local.get $p) (local.get $b))"),
    (
        "a sum that a loop carries",
        "(local.set $p (local.get $a))
         (loop $step
           (local.set $p (i32.sub (local.get $p) (i32.const 100)))
           (br_if $step (i32.lt_u (local.tee $i (i32.add (local.get $i) (i32.const 1))) (i32.const 3))))",
        "(i32.add (local.get $p) (i32.const 300))",
    ),
    (
        "an addend that a loop does not change",
        "(loop $step
           (local.set $p (i32.add (local.get $p) (i32.sub (local.get $a) (i32.const 4))))
           (br_if $step (local.get $i)))",
        "(i32.add (local.get $p) (i32.const 4))",
    ),
];

/// The suspensions of the last loop, of `rounds` rounds, at which the object was not in a frame.
fn misses(hide: &str, reveal: &str, roots_published: bool) -> i32 {
    let link = &Link { roots_published, shares_memory: true, ..Link::default() };
    let text = format!(
        r#"(module (memory 1)
          (func (export "run") (param $a i32) (param $b i32) (param $rounds i32) (result i32)
            (local $p i32) (local $q i32) (local $i i32) (local $wide i64) (local $float f64) (local $vector v128)
            (i32.store (i32.const 0) (local.get $b))
            (i32.store (i32.const 4) (local.get $a))
            {hide}
            (loop $again
              (i32.store (i32.const 12) {reveal})
              (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
            (i32.load (i32.const 12))))"#
    );
    let [few, many] = [1, 11].map(|rounds| {
        let (mut store, instance) = harness::instantiate(&text, link);
        harness::write(&mut store, instance, "watched", OBJECT);
        let run = instance.get_typed_func::<(i32, i32, i32), i32>(&mut store, "run").unwrap();
        assert_eq!(run.call(&mut store, (OBJECT, OTHER, rounds)).unwrap(), OBJECT);
        harness::read(&mut store, instance, "misses")
    });
    many - few
}

#[test]
fn a_hidden_pointer_keeps_its_origin() {
    for (name, hide, reveal) in HIDINGS {
        assert_eq!(misses(hide, reveal, false), 0, "{name}");
    }
}

#[test]
fn code_that_publishes_its_roots_gets_no_companions() {
    for (name, hide, reveal) in HIDINGS {
        assert_eq!(misses(hide, reveal, true), 10, "{name}");
    }
}

#[test]
fn a_length_does_not_keep_what_was_subtracted_to_get_it() {
    let hide = "(local.set $p (i32.sub (local.get $b) (local.get $a)))";
    let reveal = format!("(i32.add (local.get $p) (i32.const {}))", 2 * OBJECT - OTHER);
    assert_eq!(misses(hide, &reveal, false), 10);
}

#[test]
fn a_read_that_is_put_to_no_use_keeps_its_object() {
    for read in ["(drop (local.get $a))", "(local.set $q (local.get $a))"] {
        assert_eq!(misses("", &format!("{read} (i32.const {OBJECT})"), false), 0, "{read}");
    }
}
