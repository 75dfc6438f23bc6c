//! What other compilers' objects do differently from clang's.

use crate::project::{Project, uses_sdk};

const OBJECT_KINDS: [&str; 3] = ["", "-flto", "-flto=thin"];

#[test]
fn main_may_take_the_environment() {
    let project = Project::new();
    project.write(
        "three.c",
        "#include <stdio.h>\nint main(int argc, char **argv, char **envp) {\n\
         printf(\"%d %s %s %d\", argc, argv[1], envp[0], !envp[1]); }",
    );
    for kind in OBJECT_KINDS {
        for runtime in ["", "--polls=all"] {
            project.ok(&format!("cowrt cc -O2 {kind} {runtime} three.c -o app.wasm"));
            assert_eq!(project.ok("cowrt run --env A=b app.wasm x"), "2 x A=b 1");
        }
    }
}

#[test]
fn an_object_may_bring_its_own_start() {
    let project = Project::new();
    project.write(
        "start.c",
        "void __wasm_call_ctors(void), __wasm_call_dtors(void); int __main_void(void);\n\
         void _start(void) {\n#ifdef WHOLE\n__wasm_call_ctors(); __main_void(); __wasm_call_dtors();\n\
         #else\n__main_void();\n#endif\n}",
    );
    for kind in ["", "-flto"] {
        for flags in ["", "-DWHOLE", "-DCOLLECT", "-DCOLLECT -DWHOLE"] {
            let build = format!("cc {kind} {flags} start.c constructor.c");
            assert_eq!(project.prints(&build), "1", "{build}");
        }
    }
}

#[test]
fn a_wrong_signature_is_an_error() {
    let project = Project::new();
    project.write("wrong.c", "void spin(void); int main(void) { spin(); }");
    for caller in OBJECT_KINDS {
        for callee in OBJECT_KINDS {
            project.ok(&format!("cowrt cc -c {caller} wrong.c; cowrt cc -c {callee} spin.c"));
            let words = ["wrong signature", "mismatch: spin"];
            project.fails("cowrt link wrong.o spin.o -o out.wasm", &words);
        }
    }
    project.fails("cowrt cc -flto wrong.c spin.c -o out.wasm", &["wrong.c", "spin.c"]);
}

#[test]
fn types_that_differ_only_in_bitcode_are_no_mismatch() {
    let project = Project::new();
    project.write("callee.c", "long same(long x) { return x; } int taken(int x) { return x; }");
    project.write(
        "caller.c",
        "#include <stdio.h>\nchar *same(char *); void taken(void); void *volatile p = taken;\n\
         int main(void) { printf(\"%s %d\", same(\"ok\"), ((int (*)(int))p)(7)); }",
    );
    assert_eq!(project.prints("cc -flto caller.c callee.c"), "ok 7");
}

#[test]
fn what_the_runtime_lacks_is_an_error_and_never_an_import() {
    let project = Project::new();
    project.write("absent.c", "void NAME(void); int main(void) { NAME(); }");
    for flags in ["", "-lgc", "-flto", "-Wl,--allow-undefined"] {
        let build = format!("cowrt cc -DNAME=GC_absent absent.c {flags} -o out.wasm");
        project.fails(&build, &["uses GC_absent", "Boehm"]);
    }
    let build = "cowrt cc -DNAME=cowrt_absent absent.c -Wl,--allow-undefined -o out.wasm";
    project.fails(build, &["uses cowrt_absent"]);
}

#[test]
fn a_program_with_its_own_gc_symbols_gets_no_runtime() {
    let project = Project::new();
    project.write("own.c", "int GC_count(void) { return 0; }");
    project.write("user.c", "int GC_count(void); int main(void) { return GC_count(); }");
    for kind in OBJECT_KINDS {
        project.ok(&format!("cowrt cc {kind} own.c user.c -o app.wasm"));
        assert!(!project.holds("app.wasm", "cowrt image"), "{kind}");
    }
}

#[test]
fn an_import_from_the_host_links_the_runtime_if_it_could_then_wait() {
    let project = Project::new();
    project.write(
        "asks.c",
        "__attribute__((import_name(\"ask\"))) int ask(void);\n\
         __attribute__((export_name(\"twice\"))) int twice(void) { return 2 * ask(); }",
    );
    project.write("own.c", "void *malloc(unsigned long size) { return 0; }");
    let with = ["", "-flto"].map(|flags| (flags, true));
    let without = ["--no-pass", "-Wl,--export-table", "own.c"].map(|flags| (flags, false));
    for (flags, has_runtime) in with.into_iter().chain(without) {
        project.ok(&format!("cowrt cc -mexec-model=reactor asks.c {flags} -o app.wasm"));
        assert_eq!(project.holds("app.wasm", "cowrt.attach"), has_runtime, "{flags}");
    }
    // Later releases of libc link without a `main`.
    if !uses_sdk() {
        project.fails("cowrt cc asks.c -o out.wasm", &["-mexec-model=reactor"]);
    }
    let shared = "cowrt cc -mexec-model=reactor --polls=all asks.c -Wl,--import-table -o out.wasm";
    project.fails(shared, &["`__indirect_function_table`", "share no other table"]);
}

#[test]
fn an_object_of_another_version_is_refused_and_one_of_none_is_not() {
    let project = Project::new();
    let stamp =
        r#"__asm__(".section .custom_section.cowrt.object,\"\",@\n.ascii \"abi=77 \"\n.text");"#;
    project.write("future.c", stamp);
    let ours = format!("has version {}", cowrt_abi::object::VERSION);
    for kind in OBJECT_KINDS {
        project.by_clang(&format!("-c {kind} future.c"));
        let words = ["future.o", "for version 77", &ours];
        project.fails("cowrt cc hello.c future.o -o out.wasm", &words);
    }
    project.ok("cowrt cc -c --polls=explicit hello.c");
    assert!(project.holds("hello.o", &format!("abi={} ", cowrt_abi::object::VERSION)));
    project.by_clang("-c roots.c");
    assert!(!project.holds("roots.o", "abi="));
    assert_eq!(project.prints("link roots.o"), "automatic");

    project.by_clang("-c future.c");
    project.link_elsewhere("roots.o future.o");
    project.fails("cowrt instrument raw.wasm -o out.wasm", &["for version 77", &ours]);
}
