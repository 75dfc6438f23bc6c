//! `setjmp` and exceptions, however a program is built.

use wasmparser::{Parser, Payload, Validator, WasmFeatures};

use crate::project::{Project, RUNNERS, uses_sdk};

/// The result of `cowrt <build>` prints `expected` on both engines, and needs no exceptions.
#[track_caller]
fn runs_everywhere(project: &Project, build: &str, expected: &str) {
    project.ok(&format!("cowrt {build} -o app.wasm"));
    let mut validator = Validator::new_with_features(WasmFeatures::WASM2);
    validator.validate_all(&project.read("app.wasm")).map(drop).expect(build);
    for run in RUNNERS {
        assert_eq!(project.ok(&format!("{run} app.wasm")), expected, "{build}");
    }
}

#[test]
fn c_and_ir_jump_with_no_flag() {
    let project = Project::new();
    for flags in ["-O0", "-O2", "-O2 -flto", "-O2 -flto=thin", "-O2 --polls=all"] {
        for main in ["jump.c", "jump.ll"] {
            project.ok(&format!("cowrt cc {flags} -c {main} leave.c; ar rcS libleave.a leave.o"));
            runs_everywhere(&project, "link jump.o -L. -lleave", "landed");
        }
    }
    runs_everywhere(&project, "cc -save-temps jump.c leave.c", "landed");
    runs_everywhere(&project, "cc -x ir - -x c leave.c < jump.ll", "landed");
}

#[test]
fn a_program_that_only_jumps_carries_nothing_of_the_runtime() {
    let project = Project::new();
    for flags in ["-O2", "-O2 -flto"] {
        let report = project.ok(&format!("cowrt cc {flags} jump.c leave.c --report"));
        assert!(report.contains("throws or catches") && !report.contains("poll"), "{report}");
        for trace in ["cowrt image!", "cowrt_", "cowrt::", "root_chain", "resume"] {
            assert!(!project.holds("a.out", trace), "{flags}: {trace}");
        }
    }
}

#[test]
fn a_program_that_never_jumps_is_as_clang_makes_it() {
    let project = Project::new();
    project.ok("cowrt cc -O2 --polls=explicit -include setjmp.h -c probe.c -o ours.o");
    project.by_clang("-O2 -Xclang -disable-red-zone -c probe.c");
    let sections = |name: &str| {
        let object = project.read(name);
        let is_mark = |payload: &Payload| matches!(payload, Payload::CustomSection(section) if ["cowrt.object", "target_features"].contains(&section.name()));
        let payloads = Parser::new(0).parse_all(&object).map(Result::unwrap);
        let sections =
            payloads.filter(|payload| !is_mark(payload)).filter_map(|payload| payload.as_section());
        sections.map(|(id, range)| (id, object[range].to_vec())).collect::<Vec<_>>()
    };
    assert_eq!(sections("ours.o"), sections("probe.o"));
}

#[test]
fn our_header_wins_over_a_sysroots() {
    let project = Project::new();
    project.write("theirs/setjmp.h", "#error the sysroot's");
    project.ok("cowrt cc -Xclang -internal-isystem -Xclang theirs -idirafter theirs -c jump.c");
}

#[test]
fn objects_from_elsewhere_get_the_helpers_or_an_explanation() {
    let project = Project::new();
    project.by_clang("-c -mllvm -wasm-enable-sjlj jump.c");
    project.by_clang("-c -mllvm -wasm-enable-sjlj leave.c");
    runs_everywhere(&project, "link jump.o leave.o -lsetjmp", "landed");
    project.by_clang("-c leave.c");
    project.fails("cowrt link jump.o leave.o -o out.wasm", &["-mllvm -wasm-enable-sjlj"]);
}

#[test]
fn cxx_exceptions_are_lowered_by_the_link_or_by_run() {
    let project = Project::new();
    // clang 22 leaves it to a library to define the tag.
    let library = if uses_sdk() { "-lunwind" } else { "" };
    for flags in ["-O0", "-O2 -flto", "-O2 --polls=all"] {
        let build = format!("cc -fwasm-exceptions {flags} throw.cpp {library}");
        runs_everywhere(&project, &build, "destroyed\ncaught");
    }
    project.ok("cowrt cc -fwasm-exceptions -c throw.cpp");
    project.by_clang(&format!("throw.o {library} -o raw.wasm"));
    assert_eq!(project.ok("cowrt run raw.wasm"), "destroyed\ncaught");
}

#[test]
fn jumps_need_the_pass() {
    let project = Project::new();
    project.fails("cowrt cc --no-pass jump.c leave.c -o out.wasm", &["setjmp", "drop --no-pass"]);
}

#[test]
fn lto_still_inlines_c_into_featureless_ir() {
    let project = Project::new();
    project.write("leave.c", "void leave(void *to, int value) { *(volatile int *)4096 = value; }");
    let report = project.ok("cowrt cc -O2 -flto jump.ll leave.c --report");
    assert!(report.contains("main") && !report.contains("leave"), "{report}");
}
