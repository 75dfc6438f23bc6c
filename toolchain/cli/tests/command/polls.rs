//! Which code gets inserted polls.

use crate::project::Project;

pub const YES: &str = "preempted";
pub const NO: &str = "not preempted";

/// The image record's magic, which shows that the runtime is linked.
const RUNTIME: &str = "cowrt image!";

#[test]
fn each_object_keeps_its_own_choice_unless_the_link_has_one() {
    let project = Project::new();
    project.ok("cowrt cc -c race.c spin.c; cowrt cc -c --polls=explicit spin.c -o quiet.o");
    assert_eq!(project.prints("link race.o spin.o"), YES);
    assert_eq!(project.prints("link race.o quiet.o"), NO);
    assert_eq!(project.prints("link race.o quiet.o --polls=all"), YES);
    assert_eq!(project.prints("link race.o spin.o --polls=explicit"), NO);
}

#[test]
fn unmarked_ir_and_assembly_are_marked_when_they_are_compiled() {
    let project = Project::new();
    project.ok("cowrt cc -c race.c");
    for (flags, file) in [("-S -emit-llvm", "x.ll"), ("-c -emit-llvm", "x.bc"), ("-S", "x.s")] {
        project.ok(&format!("cowrt cc --polls=explicit {flags} spin.c -o {file}"));
        project.ok(&format!("cowrt cc -Werror -c {file}"));
        assert_eq!(project.prints("link race.o x.o"), YES, "{file}");
    }
}

#[test]
fn polls_all_survives_to_a_separate_link() {
    let project = Project::new();
    project.ok("cowrt cc -c --polls=all hello.c race.c; cowrt cc -c --polls=explicit spin.c");
    assert_eq!(project.prints("cc race.o spin.o"), YES);
    assert_eq!(project.prints("cc hello.o"), "hello");
    assert!(project.holds("app.wasm", RUNTIME));
}

#[test]
fn a_program_that_uses_nothing_of_cowrt_gets_no_runtime() {
    let project = Project::new();
    for flags in ["", "-flto", "--no-pass", "--polls=explicit"] {
        assert_eq!(project.prints(&format!("cc {flags} hello.c")), "hello");
        assert!(
            !project.holds("app.wasm", RUNTIME) && !project.holds("app.wasm", "cowrt."),
            "{flags}"
        );
    }
}

#[test]
fn an_object_that_promises_gets_none() {
    let project = Project::new();
    project.ok("cowrt cc -c --promise=roots spin.c");
    assert_eq!(project.prints("cc race.c spin.o"), NO);
    assert_eq!(project.prints("cc race.c spin.o --polls=all"), NO);
}

#[test]
fn members_of_one_name_are_told_apart() {
    let project = Project::new();
    project.write("unused.c", "void absent(void); int main(void) { absent(); }");
    project.ok("mkdir a b c; cowrt cc -c unused.c -o c/x.o");
    for (race, spin, expected) in [("", "--polls=explicit", NO), ("--polls=explicit", "", YES)] {
        project
            .ok(&format!("cowrt cc -c {race} race.c -o a/x.o; cowrt cc -c {spin} spin.c -o b/x.o"));
        project.ok("rm -f *.a; ar qc some.a a/x.o b/x.o c/x.o; ar qc all.a b/x.o a/x.o");
        assert_eq!(project.prints("link some.a"), expected);
        assert_eq!(project.prints("link --whole-archive all.a --no-whole-archive"), expected);
    }
}

#[test]
fn thin_archives_and_odd_names_are_understood() {
    let project = Project::new();
    project
        .write("odd.h", "int spin(volatile int *) __asm__(\"sync/atomic.(*Bool):(Load) \\n é\");");
    project.ok("mkdir 'a:(b) c'; cowrt cc -include odd.h -c race.c");
    project.ok("cowrt cc -include odd.h -c spin.c -o 'a:(b) c/a rather long (name).o'");
    project.ok("cd a:*; ar rc 'l:(.a' *.o; ar rcT thin.a *.o");
    for input in ["a:*/*.o", "a:*/l*.a", "a:*/thin.a", "-L a:* -l:thin.a"] {
        assert_eq!(project.prints(&format!("link race.o {input}")), YES, "{input}");
    }
}

#[test]
fn marks_survive_lto() {
    let project = Project::new();
    for lto in ["-O2 -flto", "-O2 -flto=thin"] {
        project.ok(&format!("cowrt cc {lto} -c race.c spin.c; ar rcS libspin.a spin.o"));
        assert_eq!(project.prints(&format!("cc {lto} race.o -L. -lspin")), YES);
        assert_eq!(project.prints(&format!("cc {lto} --polls=explicit race.c spin.c")), NO);
    }
    project.ok("cowrt cc -c --polls=explicit spin.c");
    assert_eq!(project.prints("link race.o spin.o"), NO);
}

#[test]
fn bitcode_that_disagrees_is_refused() {
    let project = Project::new();
    project.ok("cowrt cc -flto -c race.c; cowrt cc -flto -c --polls=explicit spin.c");
    project.fails("cowrt link race.o spin.o -o out.wasm", &["LTO merges race.o and spin.o"]);
    assert_eq!(project.prints("link race.o spin.o --polls=all"), YES);
    assert_eq!(project.prints("link race.o spin.o --polls=explicit"), NO);
    project.ok("cowrt cc -flto -c --promise=roots spin.c");
    project.fails("cowrt link race.o spin.o --polls=all -o out.wasm", &["spin.o promises"]);
}
