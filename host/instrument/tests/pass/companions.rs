//! While code has only a pointer outside an object, every suspension still saves one inside it.

use crate::harness::{self, Link};

const OBJECT: i32 = 0x1234_5670;
const OTHER: i32 = 0x0765_4320;

/// Each hides `$a` in `$p`, such that the loop's `$p + $undo` is the object again. `$b` is another
/// object, and memory holds `$b` and then `$a` at 0 and 4.
const HIDINGS: [(&str, &str, &str); 12] = [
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
];

/// The suspensions of the last loop, of `rounds` rounds, at which the object was not in a frame.
fn misses(hide: &str, reveal: &str, link: &Link) -> i32 {
    let text = format!(
        r#"(module (memory 1)
          (func (export "run") (param $a i32) (param $b i32) (param $rounds i32) (result i32)
            (local $p i32) (local $q i32) (local $i i32)
            (i32.store (i32.const 0) (local.get $b))
            (i32.store (i32.const 4) (local.get $a))
            {hide}
            (loop $again
              (i32.store (i32.const 16) {reveal})
              (br_if $again (local.tee $rounds (i32.sub (local.get $rounds) (i32.const 1)))))
            (i32.load (i32.const 16))))"#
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
        assert_eq!(misses(hide, reveal, &Link::default()), 0, "{name}");
    }
}

#[test]
fn code_that_publishes_its_roots_gets_no_companions() {
    for (name, hide, reveal) in HIDINGS {
        assert_eq!(
            misses(hide, reveal, &Link { roots_published: true, ..Link::default() }),
            10,
            "{name}"
        );
    }
}

#[test]
fn a_length_does_not_keep_what_was_subtracted_to_get_it() {
    let hide = "(local.set $p (i32.sub (local.get $b) (local.get $a)))";
    let reveal = format!("(i32.add (local.get $p) (i32.const {}))", 2 * OBJECT - OTHER);
    assert_eq!(misses(hide, &reveal, &Link::default()), 10);
}
