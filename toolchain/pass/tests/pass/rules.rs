//! The runtime's optional parts, and the attributes by which it states its rules.

use cowrt_instrument::instrument;

use crate::harness::{self, Link};

const IMPORTS: &str = r#"(import "cowrt" "link_weak" (func $link_weak))
  (import "cowrt" "has_weak" (func $has_weak (result i32)))
  (import "cowrt" "link_timers" (func $link_timers))
  (import "cowrt" "has_timers" (func $has_timers (result i32)))"#;

fn kept(functions: &str) -> Vec<&'static str> {
    let text = format!(
        r#"(module {IMPORTS} {functions} (func $weak (call $link_timers) (if (memory.size) (then (call $weak)))) (func $timers)
          (func (export "shared") (if (call $has_weak) (then (call $weak)))
            (if (if (result i32) (call $has_timers) (then (memory.size)) (else (i32.const 0))) (then (call $timers))))
          (memory 1))"#
    );
    let printed = wasmprinter::print_bytes(instrument(&harness::wat(&text)).unwrap()).unwrap();
    assert!(!printed.contains("import"));
    ["$weak", "$timers"].into_iter().filter(|name| printed.contains(name)).collect()
}

#[test]
fn a_part_is_kept_only_if_a_call_that_links_it_can_be_reached() {
    assert_eq!(kept(""), [""; 0]);
    assert_eq!(kept("(func $unreachable (call $link_weak))"), [""; 0]);
    assert_eq!(kept(r#"(func (export "f") (call $link_timers))"#), ["$timers"]);
    assert_eq!(kept(r#"(func (export "f") (call $link_weak))"#), ["$weak", "$timers"]);
}

fn verdict(body: &str) -> Result<(), String> {
    let text = format!(
        r#"(module (import "cowrt" "never_inlined" (func $never_inlined))
          (import "cowrt" "never_suspends" (func $never_suspends))
          (import "cowrt" "is_alloc" (func $is_alloc)) (import "cowrt" "poll" (func $poll))
          (func $loops (loop (br 0))) (func $polls (call $poll) (nop)) (func (export "f") {body}))"#
    );
    let linked = harness::with_runtime(&harness::wat(&text), &Link::default());
    instrument(&linked).map(drop).map_err(|error| format!("{error:#}"))
}

#[test]
fn a_broken_attribute_is_refused() {
    assert_eq!(verdict("(call $never_suspends) (call $loops)"), Ok(()));
    assert_eq!(verdict("(call $never_inlined) (call $polls)"), Ok(()));
    for (body, complaint) in [
        ("(call $never_suspends) (call $polls)", "may suspend or throw"),
        ("(call $loops) (call $never_inlined)", "must not be inlined"),
        ("(call $never_inlined) (call $never_suspends)", "must not be inlined"),
        ("(call $is_alloc)", "lacks the attribute"),
    ] {
        assert!(verdict(body).is_err_and(|error| error.contains(complaint)), "{body}");
    }
}
