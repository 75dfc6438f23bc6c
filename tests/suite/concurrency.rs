//! Select, locks, coroutines, alarms and the reports about goroutines.

use crate::harness::{DEFAULT, ENGINES, Engine, Guest, STRESS};
use crate::harness::{all_hold, every_case, every_case_at_both_levels};

#[test]
fn select() {
    every_case_at_both_levels(&["select.c"]);
}

#[test]
fn locks() {
    every_case_at_both_levels(&["sync.c"]);
}

#[test]
fn coroutines_and_goroutines_own_data() {
    every_case_at_both_levels(&["coroutines.c"]);
}

#[test]
fn what_a_compiler_needs() {
    every_case_at_both_levels(&["for_compilers.c", "-g"]);
}

#[test]
fn alarms_and_deadlines_on_the_virtual_clock() {
    let run = |level| every_case(&["alarms.c", level], &[Engine::VirtualClock]);
    all_hold(["-O0", "-O2"].into_iter().flat_map(run));
}

#[test]
fn reports_group_goroutines_with_their_stacks() {
    let deadlock = [
        "goroutine 1: selecting\n    selects\n    deadlock\n",
        "goroutines 2, 3, 4, 5 and 96 more: receiving from channel (several)\n    receives\n",
        "goroutines 102, 103: locking mutex 0x",
        "goroutine 104: joining a goroutine\n    joins\n",
    ];
    let dump =
        ["1: running\n    dump\n", "2: sleeping\n    sleeps\n", "3: suspended until a switch"];
    let leaks = [
        "can wake: 5\n",
        "\n    holds_another\n",
        "receiving from channel null\n",
        "\n    locks\n",
    ];
    let mut verdicts = Vec::new();
    for level in ["-O0", "-O2"] {
        let guest = Guest::build(&["diagnosis.c", level]);
        for (engine, settings) in ENGINES
            .into_iter()
            .flat_map(|engine| [(engine, DEFAULT), (engine, STRESS), (engine, "verify=1")])
        {
            verdicts.push(guest.run(engine, settings, &["deadlock"]).was_fatal(&deadlock));
            for (case, texts) in [("dump", &dump[..]), ("leaks", &leaks)] {
                let outcome = guest.run(engine, settings, &[case]);
                verdicts.push(outcome.passed());
                verdicts.extend(
                    texts.iter().map(|text| outcome.expect(outcome.stderr.contains(text), text)),
                );
            }
        }
    }
    all_hold(verdicts);
}

#[test]
fn misuse_is_fatal_and_named() {
    let guest = Guest::build(&["diagnosis.c", "-O2"]);
    all_hold(
        [
            ("unlock_of_a_free_mutex", "not held"),
            ("switch_to_a_goroutine", "not suspended"),
            ("defer_without_a_scope", "outside the body of a scope"),
            ("enable_without_a_disable", "enabled more often"),
        ]
        .map(|(case, words)| guest.run(Engine::Wasmtime, DEFAULT, &[case]).was_fatal(&[words])),
    );
}

#[test]
fn the_seed_alone_decides_what_select_draws() {
    let guest = Guest::build(&["diagnosis.c", "-O2"]);
    let draws = |engine, settings| guest.run(engine, settings, &["draws"]).output();
    assert_eq!(draws(Engine::Wasmtime, DEFAULT), draws(Engine::Node, STRESS));
    assert_ne!(draws(Engine::Wasmtime, DEFAULT), draws(Engine::Wasmtime, "seed=1"));
}
