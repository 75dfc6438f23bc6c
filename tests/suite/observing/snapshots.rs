//! Heap snapshots, and `cowrt why`.

use std::process::Command;

use super::{Desk, LIMIT, refused, story};
use crate::harness::{Guest, Outcome, cowrt, execute, repository};

fn classes(desk: &Desk, name: &str, args: &[&str]) -> String {
    let mut node = Command::new("node");
    execute(
        node.arg(repository().join("tests/hosts/read-snapshot.mjs"))
            .arg(desk.path(name))
            .args(args),
        LIMIT,
    )
    .output()
}

fn why(desk: &Desk, name: &str, object: &[&str]) -> Outcome {
    execute(cowrt().arg("why").arg(desk.path(name)).args(object), LIMIT)
}

/// The lines of a path, without their addresses.
fn path(answer: &str) -> Vec<&str> {
    let lines = answer.lines().skip_while(|line| !line.ends_with("is kept alive by:")).skip(1);
    let lines = lines.filter_map(|line| line.strip_prefix("  "));
    lines.map(|line| line.rsplit_once(" at 0x").map_or(line, |it| it.0)).collect()
}

#[test]
fn each_way_of_holding_an_object_is_told() {
    let paths: [(&str, &[&str]); 6] = [
        (
            "local",
            &["goroutine 2: receiving from channel", "? local of waiter -> data of 80 bytes"],
        ),
        (
            "element",
            &[
                "static data",
                "? table+8 -> object of 400000 bytes",
                "? +360000 -> data of 112 bytes",
            ],
        ),
        (
            "precise",
            &[
                "pins and registered roots",
                "  pin -> struct of 16 bytes",
                "  +0 -> data of 128 bytes",
            ],
        ),
        (
            "from_malloc",
            &["malloc", "  not freed -> malloc block of 48 bytes", "? +4 -> data of 160 bytes"],
        ),
        (
            "value",
            &[
                "static data",
                "? key -> data of 224 bytes",
                "  value of its ephemeron -> data of 256 bytes",
            ],
        ),
        (
            "tail",
            &[
                "static data",
                "? chain -> struct of 16 bytes",
                "  +0 -> struct of 16 bytes",
                "  ... 997 more like it",
                "  +0 -> struct of 16 bytes",
            ],
        ),
    ];
    let desk = Desk::new();
    let outcome =
        desk.run(&Guest::build(&["observing/holds.c", "-O2"]), "--heap-snapshot @h.json", &[]);
    assert_eq!(desk.names(), ["h.2.json", "h.json"]);
    let ask = |file, name| why(&desk, file, &[&outcome.figure(name).to_string()]);
    for (name, expected) in paths {
        assert_eq!(path(&ask("h.json", name).output()), expected);
    }
    assert_eq!(path(&ask("h.json", "reported").output())[0], "root callbacks");
    for (file, name) in
        [("h.json", "number"), ("h.json", "weak"), ("h.json", "garbage"), ("h.2.json", "tail")]
    {
        refused(ask(file, name), "nothing keeps");
    }

    let tail = outcome.figure("tail");
    for form in [format!(" 0X{:X} ", tail + 3), format!("@{}", tail / 4 + 1)] {
        assert_eq!(why(&desk, "h.json", &[&form]).output(), ask("h.json", "tail").output());
    }
    let classes = classes(&desk, "h.json", &[]);
    for line in [
        "1001 16016 struct of 16 bytes",
        "1 400112 object of 400000 bytes (conservative)",
        "1 480 data of 224 bytes",
    ] {
        assert!(classes.lines().any(|it| it == line), "{line} in {classes}");
    }
}

#[test]
fn a_leak_is_found_above_a_size_or_when_memory_has_run_out() {
    // The snapshot above a size is taken at a collection before the last.
    let mut most = 32 << 10;
    for (options, least) in [("", 12_000), ("--snapshot-above 3M", 1_500)] {
        let desk = Desk::new();
        let outcome = desk.run(
            &story(),
            &format!("--max-memory 32M --heap-snapshot @heap {options}"),
            &["leak"],
        );
        outcome.was_fatal(&["out of memory"]).unwrap();
        let classes = classes(&desk, "heap", &["counts"]);
        let links =
            classes.lines().find(|line| line.ends_with("object of 1024 bytes (conservative)"));
        let count: u64 = links.and_then(|line| line.split(' ').next()?.parse().ok()).unwrap();
        assert!((least..most).contains(&count), "{classes}");
        most = count;
        let answer = why(&desk, "heap", &[]).output();
        assert!(
            path(&answer).contains(&"? +0 -> object of 1024 bytes") && answer.lines().count() < 20,
            "{answer}"
        );
    }
}

#[test]
fn a_file_that_is_no_whole_snapshot_is_refused() {
    let desk = Desk::new();
    desk.run(&story(), "--heap-snapshot @heap", &[]).output();
    let whole = desk.text("heap");
    let damaged = [
        &whole[..whole.len() / 2],
        "",
        "{}",
        &whole.replacen("\"edges\":[", "\"edges\":[1,1,0,", 1),
    ];
    for text in damaged {
        std::fs::write(desk.path("bad"), text).unwrap();
        refused(why(&desk, "bad", &[]), "not a whole heap snapshot");
    }
}
