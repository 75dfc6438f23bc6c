//! Finding clang, the linker and the sysroot, and saying what to install.

use crate::project::Project;

const INSTALL: [&str; 2] = ["apt-get install clang-19 lld-19", "WASI_SDK_PATH"];

/// Lays out wasi-sdk in `sdk`, from the toolchain that is installed. Its clang is a script that
/// edits the list of jobs with `edit`, a sed program.
fn make_sdk(project: &Project, edit: &str) {
    let clang = project.ok("cowrt cc --version | sed -n 's/^InstalledDir: //p'") + "/clang";
    let script = format!("#!/bin/sh\n'{clang}' \"$@\" 2>&1 | sed '{edit}' >&2\n");
    project.write("sdk/bin/clang", script);
    project.ok(
        "chmod +x sdk/bin/clang; mkdir -p sdk/share; \
         ln -sfn \"$(cowrt cc -print-file-name=libc.a | sed 's|/lib/wasm32-.*||')\" sdk/share/wasi-sysroot",
    );
}

#[test]
fn wasi_sdk_is_used_when_it_is_named() {
    let project = Project::new();
    make_sdk(&project, "");
    let built = project.sh("WASI_SDK_PATH=\"$PWD/sdk\" cowrt cc -v race.c spin.c -o app.wasm");
    assert!(built.status == 0 && built.stderr.contains("sdk/share/wasi-sysroot"), "{built:#?}");
    assert_eq!(project.ok("cowrt run app.wasm"), "preempted");
}

#[test]
fn a_missing_clang_or_sysroot_says_what_to_install() {
    let project = Project::new();
    let [apt, sdk] = INSTALL;
    project
        .fails("WASI_SDK_PATH= PATH=\"$BIN\" cowrt cc hello.c", &["cannot find clang", apt, sdk]);
    project.fails("cowrt cc --sysroot=home hello.c", &["no WASI sysroot in home", apt, sdk]);
    project.fails("WASI_SDK_PATH=absent cowrt cc hello.c", &["WASI_SDK_PATH is absent"]);
}

#[test]
fn an_old_or_partial_toolchain_says_what_to_install() {
    let project = Project::new();
    for (edit, cause) in [
        ("s/clang version [0-9]*/clang version 14/", "is clang 14"),
        ("s/wasm-ld/absent/", "cannot find the linker"),
        ("s/libclang_rt.builtins/&-absent/", "cannot find clang's builtins"),
    ] {
        make_sdk(&project, edit);
        project.fails("WASI_SDK_PATH=sdk cowrt cc hello.c -o out.wasm", &[cause, INSTALL[0]]);
    }
}

/// Rust ships wasi-sdk's own build of libc, which starts a program otherwise than Debian's does.
#[test]
fn the_libc_of_wasi_sdk_serves_through_links_under_both_names() {
    let project = Project::new();
    let libc = std::process::Command::new("rustc")
        .args(["--print", "target-libdir", "--target", "wasm32-wasip1"])
        .output()
        .unwrap();
    project.write("libdir", libc.stdout);
    project.ok("mkdir -p root/lib root/include; libc=$(cowrt cc -print-file-name=libc.a); \
         for name in wasm32-wasi wasm32-wasip1; do \
           ln -s \"$(cat libdir)/self-contained\" root/lib/$name; \
           ln -s \"$(dirname \"$libc\" | sed 's|/lib/wasm32-|/include/wasm32-|')\" root/include/$name; \
         done");
    project.write("three.c", "int main(int argc, char **argv, char **envp) { return *envp != 0; }");
    for (sources, output) in
        [("race.c spin.c", "preempted"), ("-DCOLLECT constructor.c", "1"), ("three.c", "")]
    {
        assert_eq!(project.prints(&format!("cc -O2 --sysroot=root {sources}")), output);
    }
}
