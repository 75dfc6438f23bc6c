//! `cowrt run`, and the Node runner where it promises the same.

use std::time::{SystemTime, UNIX_EPOCH};

use crate::project::{Project, RUNNERS};

fn probe() -> Project {
    let project = Project::new();
    project.ok("cowrt cc -O1 -g probe.c -o probe.wasm");
    project
}

#[test]
fn arguments_after_the_module_are_the_guests() {
    let project = probe();
    for run in RUNNERS {
        let printed = project.ok(&format!("{run} probe.wasm args --stats -- -h '' 'a b' @x"));
        assert_eq!(printed, "[--stats][--][-h][][a b][@x]");
    }
    project.write(
        "first.c",
        "#include <stdio.h>\nint main(int n, char **v) { printf(\"%s %s\", v[0], v[1]); }",
    );
    project.ok("cowrt cc first.c");
    for first in ["--", "--help", "--stats"] {
        assert_eq!(project.ok(&format!("cowrt run a.out {first}")), format!("a.out {first}"));
    }
}

#[test]
fn the_status_is_the_guests() {
    let project = probe();
    for run in RUNNERS {
        for (given, status) in [(0, 0), (7, 7), (200, 200), (-1, 255)] {
            let outcome = project.sh(&format!("{run} probe.wasm exit {given}"));
            assert_eq!((outcome.status, outcome.stderr.as_str()), (status, ""), "{run}");
        }
    }
}

#[test]
fn the_guest_sees_the_settings_and_only_the_variables_that_it_is_given() {
    let project = probe();
    for run in RUNNERS {
        assert_eq!(project.ok(&format!("{run} probe.wasm env")), "");
        assert_eq!(
            project.ok(&format!("COWRT=quantum=1 {run} probe.wasm env")),
            "[COWRT=quantum=1]"
        );
    }
    let script =
        "A=1 COWRT=old cowrt run --env A --env B=x=y --env UNSET --env COWRT=new probe.wasm env";
    assert_eq!(project.ok(script), "[A=1][B=x=y][COWRT=new]");
}

#[test]
fn the_guest_writes_only_in_directories_that_it_is_given() {
    let project = probe();
    project.ok("mkdir data");
    assert_eq!(project.sh("cowrt run probe.wasm write data/a").status, 1);
    project.ok("cowrt run --dir data probe.wasm write data/b");
    project.ok("cowrt run --dir data::/other probe.wasm write /other/c");
    assert_eq!(project.ok("ls data; cat data/*"), "b\nc\nwrittenwritten");
    project.fails("cowrt run --dir absent probe.wasm env", &["cannot open the directory absent"]);
}

#[test]
fn memory_grows_to_the_cap_and_is_reported() {
    let project = probe();
    let outcome = project.sh("cowrt run --max-memory 8mb --stats probe.wasm grow");
    assert_eq!((outcome.status, outcome.stderr.as_str()), (0, "cowrt: memory 8388608 bytes\n"));
    let [ours, nodes] =
        RUNNERS.map(|run| project.sh(&format!("{run} --stats probe.wasm exit 3")).stderr);
    assert!(ours == nodes && ours.starts_with("cowrt: memory "), "{ours}{nodes}");
    project.fails("cowrt run --max-memory 64K probe.wasm env", &["exceeds memory limits"]);
    assert!(project.sh("cowrt run --max-memory 8Q probe.wasm").stderr.contains("not a unit"));
}

#[test]
fn a_trap_gives_its_cause_and_place() {
    let project = probe();
    for run in RUNNERS {
        let trap = project.sh(&format!("{run} probe.wasm trap"));
        let lines: Vec<_> = trap.stderr.lines().collect();
        assert!(lines[0].starts_with("cowrt: ") && lines[0].contains("unreachable"), "{trap:#?}");
        assert!(trap.status == 2 && lines[1].contains("fall_over"), "{trap:#?}");
        let overflow = project.sh(&format!("{run} probe.wasm descend 2000000000"));
        assert!(overflow.status == 2 && overflow.stderr.starts_with("cowrt: stack overflow\n"));
    }
    assert!(project.sh("cowrt run probe.wasm trap").stderr.contains("probe.c:10:"));
    assert_eq!(project.ok("cowrt run probe.wasm descend 50000"), "50000");
}

#[test]
fn the_clocks_agree_with_sleeps_and_with_the_host() {
    let project = probe();
    let now = || SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
    let (before, printed) = (now(), project.ok("cowrt run probe.wasm clocks"));
    let seconds = printed.strip_prefix("1 ").expect("the deadline holds").parse().unwrap();
    assert!((before..=now()).contains(&seconds));
}

#[test]
fn a_second_run_finds_the_module_in_the_cache() {
    let project = probe();
    // A miss writes a new file and renames it into place, so the inode would change.
    let entries = "find home -type f -path '*/modules/*' ! -name '*.*' -exec ls -i {} +";
    let first = project.ok(&format!("cowrt run probe.wasm env; {entries}"));
    assert_eq!(first.lines().count(), 1);
    assert_eq!(project.ok(&format!("cowrt run probe.wasm env; {entries}")), first);
    project.prints("cc hello.c");
    assert_eq!(project.ok(entries).lines().count(), 2);
}

#[test]
fn a_module_that_cannot_start_says_why() {
    let project = Project::new();
    project.ok("cowrt cc -mexec-model=reactor spin.c -o reactor.wasm");
    project.fails("cowrt run reactor.wasm", &["exports no function `_start`"]);
    project.write("needs.c", "void absent(void); int main(void) { absent(); }");
    project.ok("cowrt cc needs.c -Wl,--allow-undefined");
    project.fails("cowrt run a.out", &["unknown import", "absent"]);
}

#[test]
fn host_calls_survive_much_growth() {
    let project = Project::new();
    project.write(
        "growth.c",
        "#include <unistd.h>\nint main(void) { for (int i = 0; i < 60000; i++) {\n\
         if (i % 200 == 0) __builtin_wasm_memory_grow(0, 32);\n write(1, \"x\", 1); } }",
    );
    project.ok("cowrt cc -O2 growth.c");
    for run in RUNNERS {
        project.ok(&format!("{run} a.out > printed"));
        assert_eq!(project.read("printed").len(), 60_000);
    }
}

#[test]
fn a_timeout_ends_a_guest_that_runs_or_waits() {
    let project = Project::new();
    project.write(
        "stuck.c",
        "#include <unistd.h>\nint main(int count, char **args) {\n\
         if (count == 2) for (;;) {}\n if (count == 3) sleep(3600);\n return 7; }",
    );
    project.ok("cowrt cc stuck.c");
    assert_eq!(project.sh("cowrt run --timeout 1h a.out").status, 7);
    for (args, place) in [("loop", "main"), ("sleep long", "call to the host")] {
        let outcome = project.sh(&format!("cowrt run --timeout 200ms a.out {args}"));
        let said = outcome.stderr.starts_with("cowrt: timed out") && outcome.stderr.contains(place);
        assert!(outcome.status == 2 && said, "{outcome:#?}");
    }
}
