//! Choosing polls by function and by file, and the report of what was chosen.

use crate::polls::{NO, YES};
use crate::project::Project;

fn built() -> Project {
    let project = Project::new();
    project.ok("mkdir lib; cowrt cc -c race.c spin.c; ar rc lib/libspin.a spin.o");
    project
}

#[test]
fn functions_are_chosen_by_name() {
    let project = built();
    for (options, expected) in [
        ("--no-polls-in spin", NO),
        ("--polls=all '--no-polls-in= sp?n '", NO),
        ("--polls=explicit --polls-in 'sp*'", YES),
        ("--polls=explicit --polls-in '*main*'", NO),
        ("--no-polls-in spin --polls-in spin", NO),
        ("--no-polls-in-file spin.o --polls-in spin", YES),
        ("--polls-in-file spin.o --no-polls-in spin", NO),
        ("--no-polls-in spin -s", NO),
    ] {
        assert_eq!(project.prints(&format!("link race.o spin.o {options}")), expected, "{options}");
    }
}

#[test]
fn a_file_goes_by_any_of_its_names() {
    let project = built();
    for name in ["libspin.a", "./lib/libspin.a", "spin.o", "libspin.a(spin.o)", "*.a"] {
        let link = "link race.o -Llib -lspin";
        assert_eq!(project.prints(&format!("{link} --no-polls-in-file '{name}'")), NO, "{name}");
    }
    assert_eq!(project.prints("link race.o spin.o --polls=explicit --polls-in-file=spin.o"), YES);
    assert_eq!(project.prints("link race.o spin.o --no-polls-in-file race.o"), YES);
    assert_eq!(
        project.prints("cc race.c spin.c --polls-in-file '*' --no-polls-in-file spin.c"),
        NO
    );
}

#[test]
fn asking_for_polls_links_the_runtime_but_breaks_no_promise() {
    let project = built();
    for option in ["--polls-in '*main*'", "--polls-in-file hello.c"] {
        assert_eq!(project.prints(&format!("cc hello.c {option}")), "hello");
        assert!(project.holds("app.wasm", "cowrt image!"), "{option}");
    }
    project.ok("cowrt cc -c --promise=roots spin.c");
    assert_eq!(project.prints("link race.o spin.o --polls-in spin --polls-in-file spin.o"), NO);
}

#[test]
fn a_choice_that_cannot_be_followed_is_refused() {
    let project = built();
    for (args, words) in [
        ("link race.o spin.o --polls-in spun", &["no function", "`spun`"][..]),
        ("cc hello.c --no-polls-in spun", &["no function", "`spun`"]),
        ("link race.o spin.o --no-polls-in-file pin.o", &["`pin.o`"]),
        ("link race.o spin.o --polls-in-file libc.a", &["`libc.a`", "never get polls"]),
        ("link race.o spin.o --polls-in=", &["--polls-in", "empty"]),
        ("link race.o spin.o --no-pass --report", &["--no-pass"]),
        ("link race.o spin.o --report=out.wasm", &["cannot both"]),
        ("cc -flto race.c spin.c --no-polls-in-file spin.c", &["LTO", "spin.c is excluded"]),
        ("instrument a.out --polls=all", &["cowrt link", "--polls-in"]),
    ] {
        project.fails(&format!("cowrt {args} -o out.wasm"), words);
    }
    assert!(
        project.sh("cowrt cc -c spin.c --no-polls-in spin").stderr.contains("only when linking")
    );
}

#[test]
fn the_report_is_an_aligned_table_of_reasons() {
    let project = built();
    let report = project.ok("cowrt link race.o spin.o --report --no-polls-in raise_flag");
    let header = report.lines().next().unwrap();
    let [polls, unwinds] = ["POLLS", "UNWINDS"].map(|title| header.find(title).unwrap());
    let cells = |name: &str| {
        let row = report.lines().find(|row| row.starts_with(&format!("{name} "))).unwrap();
        (row[polls..unwinds].trim_end(), &row[unwinds..])
    };
    assert_eq!(cells("spin"), ("yes: has a loop", "yes: has inserted polls"));
    assert_eq!(cells("raise_flag").0, "no: excluded by name");
    assert_eq!(cells("puts").0, "no: library code");

    assert_eq!(project.ok("cowrt link race.o spin.o --report=r --no-polls-in raise_flag"), "");
    assert_eq!(project.ok("cat r"), report);
}
