//! What build systems and ported programs ask of the command.

use crate::project::Project;

#[test]
fn a_probe_links_and_traps_only_if_it_is_run() {
    let project = Project::new();
    project.write(
        "probe.c",
        "char NAME(); int main(int argc, char **argv) { return argc > 1 && NAME(); }",
    );
    for flags in [
        "-DNAME=strerror",
        "-DNAME=strerror -flto",
        "-DNAME=GC_malloc -lgc",
        "-DNAME=pthread_create",
    ] {
        let built = project
            .sh(&format!("cowrt cc -w -fno-builtin {flags} probe.c -o probe; cowrt run probe"));
        assert_eq!(built.status, 0, "{flags}: {built:#?}");
        let run = project.sh("cowrt run probe call");
        assert!(
            run.status == 2 && run.stderr.contains("() -> i32") && run.stderr.contains("(i32"),
            "{run:#?}"
        );
    }
    project.fails("cowrt cc -w -DNAME=absent probe.c -o out.wasm", &["absent"]);
}

#[test]
fn the_linkers_options_work_beside_the_runtime_and_jumps() {
    let project = Project::new();
    for option in ["-Wl,-E", "-Wl,--gc-sections,-O2", "-static -pthread", "-Wl,--no-gc-sections"] {
        for runtime in ["", "--polls=all"] {
            assert_eq!(project.prints(&format!("cc {option} {runtime} jump.c leave.c")), "landed");
        }
    }
}

#[test]
fn a_prefix_makes_programs_that_start_as_native_ones_do() {
    let project = Project::new();
    project.write("cat.c", "#include <stdio.h>\nint main(int c, char **v) { return putchar(getc(fopen(v[1], \"r\"))) < 0; }");
    project.write("a b", "!");
    let script = r#"
        cowrt prefix "it's \$here"; . "./it's \$here/env"
        $CC cat.c -o cat; ./cat 'a b'; cowrt run --dir=. cat 'a b'
        tail -n +3 cat >taken.wasm; $CC cat.c -o named.wasm
        for module in taken.wasm named.wasm; do head -c 4 $module | tail -c 3; done"#;
    assert_eq!(project.ok(script), "!!asmasm");
}

#[test]
fn a_prefix_replaces_only_its_own_files() {
    let project = Project::new();
    assert_eq!(
        project.ok("cowrt prefix p; echo kept >p/lib/libz.a; cowrt prefix p; cat p/lib/libz.a"),
        "kept"
    );
    project.write("usr/lib/libgc.a", "theirs");
    project.fails("cowrt prefix usr", &["no prefix"]);
    assert_eq!(project.read("usr/lib/libgc.a"), b"theirs");
}

#[test]
fn one_call_may_write_and_read_over_128_mib() {
    let project = Project::new();
    project.write(
        "large.c",
        "#include <stdio.h>\n#include <stdlib.h>\nint main(void) { size_t size = 130 << 20;\n\
         char *bytes = calloc(1, size); FILE *file = fopen(\"large\", \"w+\");\n\
         size_t written = fwrite(bytes, size, 1, file); rewind(file);\n\
         printf(\"%zu %zu\", written, fread(bytes, size, 1, file)); }",
    );
    assert_eq!(project.ok("cowrt cc large.c -o app.wasm; cowrt run --dir=. app.wasm"), "1 1");
}

#[test]
fn a_small_array_of_varying_size_takes_little_of_each_goroutine() {
    let project = Project::new();
    project.write(
        "vla.c",
        "#include <cowrt.h>\nvolatile int size = 20;\n\
         void body(void *data) { char bytes[size]; bytes[0] = 1; cowrt_park(); size = bytes[0]; }\n\
         int main(void) { for (int i = 0; i < 1000; i++) cowrt_go(body, 0), cowrt_yield(); }",
    );
    project.ok("cowrt cc -O0 vla.c -o app.wasm; cowrt run --max-memory 16M app.wasm");
}

/// wazero rejects a module that ends in one.
#[test]
fn no_custom_section_is_empty() {
    let project = Project::new();
    project.ok("cowrt cc -s --polls=all hello.c -o app.wasm");
    for payload in wasmparser::Parser::new(0).parse_all(&project.read("app.wasm")) {
        if let wasmparser::Payload::CustomSection(section) = payload.unwrap() {
            assert!(!section.data().is_empty(), "{}", section.name());
        }
    }
}
