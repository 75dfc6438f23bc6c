//! `cowrt cc` as a stand-in for clang.

use crate::project::Project;

#[test]
fn make_builds_through_an_archive_and_then_has_nothing_to_do() {
    let project = Project::new();
    project.write(
        "Makefile",
        "CFLAGS = -O2 -Wall -Werror -MD\n\
         race: race.o libspin.a\n\t$(CC) $(CFLAGS) race.o -L. -lspin -lm -o $@\n\
         libspin.a: spin.o\n\tar rc $@ $^\n\
         -include *.d\n",
    );
    assert_eq!(project.ok("make -s CC='cowrt cc'; cowrt run race"), "preempted");
    assert!(project.holds("race.d", "cowrt.h") && !project.holds("race.d", "marks"));
    project.ok("make -q CC='cowrt cc'");
}

#[test]
fn outputs_have_clangs_default_names() {
    let project = Project::new();
    project.ok("cowrt cc -c race.c spin.c; cowrt cc -S spin.c; cowrt cc -S -emit-llvm spin.c");
    project.ok("cowrt cc -c -emit-llvm spin.c; cowrt cc hello.c");
    assert_eq!(project.ok("cowrt run a.out"), "hello");
    for spin in ["spin.o", "spin.s", "spin.ll", "spin.bc"] {
        assert_eq!(project.prints(&format!("cc race.o {spin}")), "preempted", "{spin}");
    }
}

#[test]
fn the_preprocessor_sees_only_the_source() {
    let project = Project::new();
    project.write("value.c", "#include <value.h>\nVALUE OTHER COWRT_NO_PASS\n");
    project.write("my headers/value.h", "#define VALUE 1\n");
    let flags = "-I 'my headers' -DOTHER='\"a $b\"' value.c";
    assert_eq!(project.ok(&format!("cowrt cc -E -P {flags}")), "1 \"a $b\" COWRT_NO_PASS");
    assert_eq!(project.ok(&format!("cowrt cc -E -P --no-pass {flags}")), "1 \"a $b\" 1");
    assert_eq!(
        project.ok(&format!("cowrt cc -M {flags}")),
        "value.o: value.c my\\ headers/value.h"
    );
}

#[test]
fn standard_input_and_cpp_compile() {
    let project = Project::new();
    assert_eq!(project.prints("cc -x c - < hello.c"), "hello");
    project.write("spin.cpp", "extern \"C\" {\n#include \"spin.c\"\n}\n");
    assert_eq!(project.prints("cc race.c spin.cpp"), "preempted");
}

#[test]
fn response_files_nest_and_may_hold_our_options() {
    let project = Project::new();
    project.ok("mv spin.c 'my spin.c'");
    project.write("outer", "race.c \"my spin.c\"\r\n@inner\r\n");
    project.write("inner", "--polls=explicit");
    assert_eq!(project.prints("cc @outer"), "not preempted");
    project.write("inner", "@outer");
    project.fails("cowrt cc @outer -o out.wasm", &["includes itself"]);
}

#[test]
fn arguments_may_be_longer_than_a_command_line() {
    let project = Project::new();
    let flag = |i| format!("-D{}{i} -L{0}{i}\n", "N".repeat(200));
    project.write("flags", (0..12_000).map(flag).collect::<String>());
    assert_eq!(project.prints("cc @flags hello.c"), "hello");
}

#[test]
fn clang_answers_questions() {
    let project = Project::new();
    assert!(project.ok("cowrt cc --version").contains("clang version"));
    assert!(project.ok("cowrt cc -dumpmachine").starts_with("wasm32"));
    assert!(project.ok("cowrt cc -Wl,--version").contains("LLD"));
    assert!(project.ok("cowrt cc --help").contains("--polls=all"));
}

#[test]
fn either_name_of_the_target_is_accepted() {
    let project = Project::new();
    for target in ["--target=wasm32-wasi", "-target wasm32-wasip1"] {
        assert_eq!(project.prints(&format!("cc {target} hello.c")), "hello");
    }
}

#[test]
fn the_errors_of_every_source_are_shown() {
    let project = Project::new();
    project.write("one.c", "int one = ;");
    project.write("two.c", "\nint two = ;");
    project.write("three.ll", "nonsense");
    let words = ["one.c:1:11: error", "two.c:2:11: error", "three.ll:1:1: error"];
    project.fails("cowrt cc one.c two.c three.ll hello.c -o out.wasm", &words);
    project.fails("cowrt cc absent.c -o out.wasm", &["no such file", "absent.c"]);
    project.fails("cowrt cc --nonsense hello.c -o out.wasm", &["--nonsense"]);
}

#[test]
fn our_own_options_are_checked() {
    let project = Project::new();
    project.fails("cowrt cc --polls=some hello.c", &["`explicit` or `all`, not `some`"]);
    project.fails("cowrt cc --promise=moon hello.c", &["`roots`, not `moon`"]);
    project.fails("cowrt cc --polls all --no-pass hello.c", &["--polls=all needs the pass"]);
    project.fails("cowrt link --promise=roots a.o", &["when it is compiled"]);
}

#[test]
fn a_leaf_writes_the_stack_pointer_back() {
    let project = Project::new();
    project.write("leaf.c", "int leaf(int i) { volatile int a[4] = {0}; return a[i]; }");
    project.write(
        "leaf.ll",
        "define void @leaf() {\n %a = alloca i32\n store volatile i32 1, ptr %a\n ret void\n}",
    );
    for leaf in ["leaf.c", "leaf.ll"] {
        let assembly = project.ok(&format!("cowrt cc -O2 -S {leaf} -o -"));
        assert!(assembly.contains("global.set\t__stack_pointer"), "{assembly}");
    }
}

#[test]
fn builds_repeat_and_never_run_wasm_opt() {
    let project = Project::new();
    project.write("bin/wasm-opt", "#!/bin/sh\necho wasm-opt ran >&2\n");
    project.ok("chmod +x bin/wasm-opt; mkdir again");
    for flag in ["-g", "-s"] {
        let build = format!("cowrt cc -O3 {flag} race.c spin.c");
        project.ok(&format!("PATH=\"$PWD/bin:$PATH\" {build} -o app.wasm"));
        project.ok(&format!("{build} -o again/app.wasm; cmp app.wasm again/app.wasm"));
        project.ok(&format!("rm app.wasm; {build} --no-wasm-opt -o app.wasm"));
        project.ok("cmp app.wasm again/app.wasm");
    }
}

#[test]
fn a_user_without_a_cache_can_build_and_run() {
    let project = Project::new();
    project.write("home", "a file, so nothing can be made below it");
    assert_eq!(project.prints("cc race.c spin.c"), "preempted");
}
