//! Where polls go, and what the pass leaves alone.

use std::collections::BTreeSet;

use cowrt_instrument::{Options, instrument, report};

use crate::harness::{self, Link};

#[test]
fn only_what_can_run_long_polls_and_only_its_callers_unwind() {
    let long = "(drop (i32.const 1)) ".repeat(400);
    let text = format!(
        r#"(module (table funcref (elem $loops $other_type))
          (func (export "all") (call $recurses) (call $long) (call $calls_small) (call $calls_loops)
            (call $indirect) (call $indirect_to_small))
          (func $small) (func $loops (loop (br 0))) (func $recurses (call $recurses) (nop))
          (func $long {long}) (func $calls_small (call $small) (nop)) (func $calls_loops (call $loops) (nop))
          (func $indirect (call_indirect (i32.const 0))) (func $other_type (param i64))
          (func $indirect_to_small (call_indirect (param i64) (i64.const 0) (i32.const 1))))"#
    );
    let linked = harness::with_runtime(&harness::wat(&text), &Link::default());
    let report = report(&linked, &Options::default()).unwrap();
    let rows: Vec<_> = report
        .iter()
        .skip(1)
        .take(9)
        .map(|f| (f.polls, f.why_polls, f.unwinds, &*f.why_unwinds))
        .collect();
    let quiet = (false, "does little work", false, "nothing that it calls suspends or throws");
    let expected = [
        quiet,
        (true, "has a loop", true, "has inserted polls"),
        (true, "may recurse", true, "has inserted polls"),
        (true, "may run long", true, "has inserted polls"),
        quiet,
        (true, "unwinds anyway", true, "calls loops"),
        (true, "unwinds anyway", true, "may call loops through a pointer"),
        quiet,
        quiet,
    ];
    assert_eq!(rows, expected);
}

/// The polls that `run` passes when its outer loop goes round `rounds` times.
fn polls(body: &str, rounds: i32) -> i32 {
    let text = format!(
        r#"(module (func $polls)
          (func (export "run") (param $n i32) (local $i i32)
            (loop $outer {body} (br_if $outer (local.tee $n (i32.sub (local.get $n) (i32.const 1)))))))"#
    );
    let (mut store, instance) = harness::instantiate(&text, &Link::default());
    instance
        .get_typed_func::<i32, ()>(&mut store, "run")
        .unwrap()
        .call(&mut store, rounds)
        .unwrap();
    harness::read(&mut store, instance, "suspensions")
}

#[test]
fn every_cycle_has_one_poll_and_needs_no_second() {
    let each_round = |body| (polls(body, 110) - polls(body, 10)) / 100;
    assert_eq!(each_round(""), 1);
    assert_eq!(each_round("(call $polls)"), 1);
    assert_eq!(each_round("(if (i32.eqz (local.get $n)) (then (call $polls)))"), 1);
    assert_eq!(each_round("(block (br_if 0 (local.get $n)) (call $polls))"), 1);
    assert_eq!(each_round("(loop (br_if 0 (i32.eqz (local.get $n))))"), 1);
    let after_inner = "(loop (call $polls) (br_if 0 (i32.eqz (local.get $n))))";
    assert_eq!(each_round(after_inner), 1);
}

#[test]
fn what_nothing_reaches_is_dropped_and_no_custom_section_is_empty() {
    let text = r#"(module (@custom "empty" "") (func $unused (call $used)) (func $used)
      (func $entry (export "f") (call $used) (nop)) (func $calls_itself (call $calls_itself)))"#;
    let output = instrument(&harness::wat(text)).unwrap();
    let printed = wasmprinter::print_bytes(&output).unwrap();
    let functions =
        printed.lines().filter_map(|line| line.strip_prefix("  (func ")?.split(' ').next());
    assert_eq!(BTreeSet::from_iter(functions), ["$used", "$entry"].into());
    for payload in wasmparser::Parser::new(0).parse_all(&output) {
        if let wasmparser::Payload::CustomSection(section) = payload.unwrap() {
            assert!(!section.data().is_empty(), "{} is empty", section.name());
        }
    }
}
