//! Chrome's trace events, and the picture.

use serde_json::Value;

use super::{Desk, story};
use crate::harness::{Guest, all_hold};

const STRANGE_NAME: &str = "<a&b>\"\\</text>";

pub fn events(desk: &Desk, name: &str) -> Vec<Value> {
    let mut trace: Value = serde_json::from_str(&desk.text(name)).unwrap();
    std::mem::take(trace["traceEvents"].as_array_mut().unwrap())
}

/// The turns that came to an end, as a name and what followed.
fn turns(events: &[Value]) -> Vec<(&str, &str)> {
    events
        .iter()
        .filter_map(|event| event["name"].as_str().zip(event["args"]["then"].as_str()))
        .collect()
}

#[test]
fn a_trace_tells_what_happened_however_the_guest_ends() {
    let guest = story();
    for (end, status) in [("return", 0), ("exit", 7), ("trap", 2), ("deadlock", 2), ("spin", 2)] {
        let desk = Desk::new();
        let limit = if end == "spin" { "--timeout 3s" } else { "" };
        let outcome = desk.run(&guest, &format!("--trace @t.json {limit}"), &[end]);
        all_hold([outcome
            .expect(outcome.status == Some(status) && !outcome.stderr.contains("cut short"), end)]);
        assert_eq!(desk.names(), ["t.json"]);
        let events = events(&desk, "t.json");
        let mut expected = vec![
            ("main", "receiving from channel"),
            (STRANGE_NAME, "sending on channel"),
            ("main", "receiving from channel"),
            (STRANGE_NAME, "ended"),
            ("main", "sleeping"),
        ];
        expected.extend(match end {
            "return" => Some(("main", "ended")),
            "deadlock" => Some(("main", "receiving from channel")),
            _ => None,
        });
        assert_eq!(turns(&events), expected, "{end}");

        let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
        assert_eq!(["mark", "sweep", "Mark-sweep"].map(|name| named(name).count()), [1; 3]);
        assert!(named("mark").all(|event| event["args"]["cause"] == "requested"));
        assert!(named("heap").any(|event| event["args"]["used"].as_u64() > Some(1 << 20)));

        // There is one thread. Only a collection lies over what else happens.
        let slices =
            events.iter().filter(|event| event["ph"] == "X" && event["name"] != "Mark-sweep");
        let mut last_end = 0.0;
        for (start, length) in
            slices.map(|it| (it["ts"].as_f64().unwrap(), it["dur"].as_f64().unwrap()))
        {
            assert!(start >= last_end - 0.001, "{events:#?}");
            last_end = start + length;
        }
    }
}

#[test]
fn names_stay_text_in_the_picture() {
    let desk = Desk::new();
    desk.run(&story(), "--timeline @t.svg", &[]).output();
    let picture = desk.text("t.svg");
    for title in ["1 main", "2 &lt;a&amp;b&gt;\"\\&lt;/text&gt;", "Mark-sweep", "pauses: marking"] {
        assert!(picture.contains(&format!(">{title}</text>")), "{title} in {picture}");
    }
    assert_eq!(picture.matches("<text").count(), picture.matches("</text>").count());
}

#[test]
fn many_goroutines_share_a_row_and_the_picture_stays_small() {
    let desk = Desk::new();
    let guest = Guest::build(&["../../bench/workloads/cowrt/spawn.c", "-O2"]);
    desk.run(&guest, "--timeline @all.svg --log @log", &[]).output();
    desk.view("log", guest.path(), "--timeline @none.svg --from 1000s").output();
    let picture = desk.text("all.svg");
    assert!(picture.contains(" ×100000</text>") && picture.len() < 100_000, "{picture:.3000}");
    assert!(!desk.text("none.svg").contains('×'));
}
