//! The link step, and the pass alone.

use crate::project::Project;

#[test]
fn constructors_and_exit_handlers_run_once() {
    let project = Project::new();
    for runtime in ["", "-DCOLLECT", "-DCOLLECT --no-pass --promise=roots"] {
        for export in ["", "-Wl,--export=__wasm_call_ctors"] {
            let build = format!("cc -O2 {runtime} {export} constructor.c");
            assert_eq!(project.prints(&build), "1", "{build}");
        }
    }
}

#[test]
fn the_stack_comes_first_and_has_a_mebibyte_unless_the_user_says() {
    let project = Project::new();
    project.write(
        "layout.c",
        "#include <stdio.h>\nextern char __global_base;\n\
         int main(void) { printf(\"%lu\", (unsigned long)&__global_base); }",
    );
    assert_eq!(project.prints("cc layout.c"), "1048576");
    assert_eq!(project.prints("cc layout.c -Wl,-z,stack-size=65536"), "65536");
    assert_eq!(project.prints("cc layout.c -Xlinker --global-base=4096"), "4096");
    project.ok("cowrt cc -c layout.c");
    assert_eq!(project.prints("link layout.o -z stack-size=32768"), "32768");
}

#[test]
fn stripping_waits_for_the_pass() {
    let project = Project::new();
    project.ok("cowrt cc -g -c race.c spin.c");
    for (flag, keeps_names) in [
        ("-s", false),
        ("-Wl,--strip-all", false),
        ("-Wl,--strip-debug", true),
        ("-Wl,-s,--keep-section=name", true),
    ] {
        assert_eq!(project.prints(&format!("cc race.o spin.o {flag}")), "preempted");
        let sections = project.sections("app.wasm");
        assert_eq!(sections.contains(&"name".into()), keeps_names, "{flag}");
        assert!(!sections.iter().any(|name| name.starts_with(".debug")), "{flag}");
    }
}

#[test]
fn the_user_still_gets_the_map_and_the_trace() {
    let project = Project::new();
    project.ok("cowrt cc -c race.c spin.c");
    let trace = project.ok("cowrt link race.o spin.o --trace -Map=map -o app.wasm");
    assert!(trace.lines().any(|line| line == "spin.o"), "{trace}");
    assert!(project.holds("map", "spin.o:(spin)"));
}

#[test]
fn libc_named_first_does_not_supply_malloc() {
    assert_eq!(Project::new().prints("cc -lc roots.c"), "automatic");
}

#[test]
fn bad_inputs_are_named() {
    let project = Project::new();
    project.ok("cowrt cc -c hello.c; cowrt cc -c -flto spin.c");
    project
        .ok("head -c 100 hello.o > cut.o; head -c 100 spin.o > cut.bc; ar rc cut.a hello.o cut.o");
    for (inputs, words) in [
        ("absent.o", &["cannot read absent.o"][..]),
        ("cut.o", &["cut.o", "unexpected end"]),
        ("cut.bc", &["cut.bc", "truncated"]),
        ("cut.a", &["cut.a(cut.o)"]),
        ("hello.c", &["unknown file type: hello.c"]),
        ("hello.o -labsent", &["-labsent", "libabsent.a"]),
        ("hello.o -r", &["whole programs"]),
        ("hello.o --nonsense", &["--nonsense"]),
    ] {
        project.fails(&format!("cowrt link {inputs} -o out.wasm"), words);
    }
    project.fails("cowrt cc race.c -o out.wasm", &["race.c: undefined symbol: spin"]);
    project.fails("cowrt link hello.o -o absent/out.wasm", &["cannot write absent/out.wasm"]);
}

#[test]
fn a_module_linked_elsewhere_is_instrumented_by_instrument_or_by_run() {
    let project = Project::new();
    project.ok("cowrt cc -c roots.c");
    project.link_elsewhere("roots.o");
    let node = "node \"$REPO/scripts/run-node.mjs\"";
    project.fails(&format!("{node} raw.wasm"), &["cannot load raw.wasm"]);
    assert_eq!(project.ok("cowrt run raw.wasm"), "automatic");
    project.ok("cowrt instrument raw.wasm -o app.wasm");
    assert_eq!(project.ok(&format!("{node} app.wasm")), "automatic");
    project.fails("cowrt instrument app.wasm -o out.wasm", &["app.wasm", "already"]);
}

#[test]
fn what_is_not_a_linked_module_is_named_for_what_it_is() {
    let project = Project::new();
    project.ok("cowrt cc -c hello.c; cowrt cc hello.o; head -c 999 a.out > cut.wasm");
    project.write("empty.wasm", "");
    for (file, cause) in [
        ("absent.wasm", "No such file"),
        ("empty.wasm", "is empty"),
        ("hello.c", "a text file"),
        ("hello.o", "an object file"),
        ("cut.wasm", "truncated"),
    ] {
        project.fails(&format!("cowrt run {file}"), &[file, cause]);
        project.fails(&format!("cowrt instrument {file} -o out.wasm"), &[file, cause]);
    }
}
