//! The `COWRT` variable. Every test under stress relies on it doing what it says.

use crate::harness::{ENGINES, Guest, Outcome, Verdict, all_hold};

/// Judges `guests/settings.c` under each row's settings.
#[track_caller]
fn judge<T>(rows: &[(&str, T)], verdict: impl Fn(&Outcome, &T) -> Verdict) {
    let mut verdicts = Vec::new();
    for flags in [&["-O2"][..], &["-O2", "--no-pass"]] {
        let guest = Guest::build(&[&["settings.c"], flags].concat());
        for (settings, expected) in rows {
            verdicts.extend(ENGINES.map(|e| verdict(&guest.run(e, settings, &[]), expected)));
        }
    }
    all_hold(verdicts);
}

#[test]
fn stress_collects_as_often_as_asked_and_poisons() {
    // Collections in 1,000 allocations, and in 1,000 polls.
    let rows = [
        ("", (0, 0)),
        ("quantum=1", (0, 0)),
        ("gcstress=1,quantum=1", (1000, 1000)),
        ("gcstress=10,quantum=4", (100, 25)),
        (" gcstress = 10 , quantum=4,\r\n", (100, 25)),
    ];
    judge(&rows, |outcome, &(allocations, polls): &(u64, u64)| {
        // A count may be one out, by where in its period the guest starts.
        let near =
            |label, expected: u64| outcome.figure(label).abs_diff(expected) <= expected.min(1);
        outcome.expect(near("allocations", allocations), &format!("allocations {allocations}"))?;
        outcome.expect(near("polls", polls), &format!("polls {polls}"))?;
        outcome.expect(outcome.figure("poisoned") == allocations.min(1), "poison only under stress")
    });
}

#[test]
fn tracegc_prints_a_line_for_each_collection() {
    judge(&[("tracegc=1", 1), ("tracegc=0", 0)], |outcome, &lines| {
        outcome.succeeded()?;
        outcome.expect(outcome.stderr.lines().count() == lines, &format!("{lines} lines"))
    });
}

#[test]
fn bad_settings_are_refused_before_the_program_starts() {
    let rows: &[(&str, &[&str])] = &[
        ("quantm=1", &["quantm", "quantum", "gcstress", "maxstack", "tracegc", "verify"]),
        ("quantum", &["quantum"]),
        ("quantum=", &["quantum"]),
        ("quantum=0", &["quantum"]),
        ("quantum=-1", &["quantum"]),
        ("gcstress=often", &["gcstress", "often"]),
        ("quantum=1,gcstress=99999999999999999999", &["gcstress"]),
    ];
    judge(rows, |outcome, words| {
        outcome.was_fatal(words)?;
        outcome.expect(outcome.stdout.is_empty(), "no output")
    });
}
