//! When roots count as published, and `--no-pass`.

use crate::project::Project;

#[test]
fn the_macro_and_the_flag_both_promise() {
    let project = Project::new();
    for lto in ["", "-flto"] {
        assert_eq!(project.prints(&format!("cc -O2 {lto} roots.c")), "automatic");
        assert_eq!(project.prints(&format!("cc -O2 {lto} -DPROMISE roots.c")), "published");
        assert_eq!(project.prints(&format!("cc -O2 {lto} --promise=roots roots.c")), "published");
    }
    project.ok("cowrt cc -S -emit-llvm roots.c");
    assert_eq!(project.prints("cc --promise ' Roots,' roots.ll"), "published");
}

#[test]
fn every_linked_object_must_promise() {
    let project = Project::new();
    project.write("data.c", "int no_function_is_mine;");
    for lto in ["", "-flto"] {
        // Promising twice must not make up for an object that does not.
        project.ok(&format!("cowrt cc -c {lto} -DPROMISE --promise=roots roots.c"));
        project.ok(&format!("cowrt cc -c {lto} --polls=explicit data.c; ar rcS data.a data.o"));
        assert_eq!(project.prints("link roots.o data.o"), "automatic");
        assert_eq!(project.prints("link roots.o data.a -u no_function_is_mine"), "automatic");
        assert_eq!(project.prints("link roots.o data.a"), "published");
    }
}

#[test]
fn no_pass_collects_with_published_roots() {
    let project = Project::new();
    assert_eq!(project.prints("cc --no-pass -DPROMISE roots.c"), "published");
}

#[test]
fn no_pass_names_the_object_that_does_not_promise() {
    let project = Project::new();
    project.fails("cowrt cc --no-pass -DPROMISE roots.c spin.c -o out.wasm", &["spin.c does not"]);
    project.ok("cowrt cc -c --no-pass -DPROMISE roots.c spin.c; ar rc l.a spin.o");
    project
        .fails("cowrt link --no-pass roots.o l.a -u spin -o out.wasm", &["l.a(spin.o) does not"]);
}

#[test]
fn goroutines_need_the_pass() {
    let script = "cowrt cc --no-pass --promise=roots race.c spin.c -o out.wasm";
    Project::new().fails(script, &["need the pass", "cowrt_go"]);
}

#[test]
fn an_object_built_for_no_pass_says_so() {
    let project = Project::new();
    project.write("poll.c", "#include <cowrt.h>\nint main(void) { cowrt_poll(); }");
    project.ok("cowrt cc --no-pass -c poll.c");
    project.fails("cowrt link poll.o -o out.wasm", &["link with --no-pass too"]);
}
