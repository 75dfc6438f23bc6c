//! The lines of `tracegc=1`.

use crate::harness::{ENGINES, Guest};

const WHOLE: &str = "[#:#] # ms: KIND #.# (#.#) -> #.# (#.#) MB, #.# / #.# ms ";
const STEPS: &str = "(+ #.# ms in # steps since start of marking, biggest step #.# ms) ";

/// The line, with `#` for each run of digits.
fn shape(line: &str) -> String {
    let mut shape: Vec<_> =
        line.chars().map(|it| if it.is_ascii_digit() { '#' } else { it }).collect();
    shape.dedup_by(|a, b| (*a, *b) == ('#', '#'));
    String::from_iter(shape)
}

#[test]
fn each_collection_has_one_line_in_v8s_shape() {
    let guest = Guest::build(&["observing/collects.c", "-O2", "--promise=barriers"]);
    for engine in ENGINES {
        for settings in ["tracegc=1", "tracegc=1,barriers=0"] {
            let outcome = guest.run(engine, settings, &[]);
            let shapes: Vec<_> = outcome.stderr.lines().map(shape).collect();
            let count = |kind: &str, steps: &str| {
                let start = format!("{}{steps}[", WHOLE.replace("KIND", kind));
                let causes = ["allocation limit]", "requested]", "memory pressure]"];
                shapes
                    .iter()
                    .filter(|it| causes.iter().any(|cause| **it == format!("{start}{cause}")))
                    .count() as u64
            };
            let [minor, full] =
                ["Scavenge", "Mark-sweep"].map(|kind| count(kind, "") + count(kind, STEPS));
            assert_eq!(
                (minor, full),
                (outcome.figure("minor"), outcome.figure("full")),
                "{}",
                outcome.stderr
            );
            assert_eq!(minor + full, shapes.len() as u64, "{}", outcome.stderr);
            let has_barriers = !settings.contains("barriers=0");
            assert_eq!(
                [minor > 0, count("Mark-sweep", STEPS) > 0],
                [has_barriers; 2],
                "{}",
                outcome.stderr
            );
            assert!(outcome.stderr.ends_with(" [requested]\n"), "{}", outcome.stderr);
        }
    }
}
