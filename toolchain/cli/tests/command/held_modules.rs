//! Recordings and logs that hold their instrumented module, and so outlive the pass that made it.

use std::fs::File;
use std::sync::Arc;

use cowrt_wasmtime::{Command, Fingerprint, Observe, Replay};

use crate::project::Project;

const GUEST: &str = "#include <cowrt.h>\n\
    __attribute__((noinline)) void hoard(void) { cowrt_pin(cowrt_alloc(100000)); }\n\
    int main(void) { for (int i = 0; i < 50; i++) hoard(); return 7; }";

/// `raw.wasm` needs the pass, and `app.wasm` is what that makes of it.
fn project() -> Project {
    let project = Project::new();
    project.write("hoard.c", GUEST);
    project.ok("cowrt cc -O2 -c hoard.c");
    project.link_elsewhere("hoard.o");
    project.ok("cowrt instrument raw.wasm -o app.wasm");
    project
}

fn open(project: &Project, recording: &str) -> Replay {
    Replay::open(File::open(project.path(recording)).unwrap()).unwrap()
}

/// Gives what else `cowrt view` said.
#[track_caller]
fn names_the_allocator(project: &Project, log: &str, module: &str) -> String {
    let viewed = project.sh(&format!("cowrt view {log} {module} --alloc-profile profile"));
    assert!(viewed.status == 0 && viewed.stderr.contains("hoard"), "{viewed:#?}");
    viewed.stderr
}

#[test]
fn only_a_module_that_the_command_instrumented_is_held() {
    let project = project();
    let [raw, app] = ["raw.wasm", "app.wasm"].map(|name| project.read(name));
    for name in ["raw", "app"] {
        let tools = format!("--record {name}.rec --log {name}.log --alloc-profile profile");
        assert_eq!(project.sh(&format!("cowrt run {tools} {name}.wasm")).status, 7);
    }
    assert!(open(&project, "raw.rec").instrumented(&raw) == Some(&app));
    assert!(open(&project, "raw.rec").instrumented(&app).is_none());
    assert!(!names_the_allocator(&project, "raw.log", "raw.wasm").contains("warning"));

    assert!(project.read("app.rec").len() < app.len() / 2);
    let refusal = open(&project, "app.rec").run(&raw).unwrap_err().to_string();
    assert!(refusal.contains("cowrt instrument"), "{refusal}");
    let replayed = project.sh("cowrt replay app.rec raw.wasm");
    assert_eq!((replayed.status, &*replayed.stderr), (7, ""));
    assert!(names_the_allocator(&project, "app.log", "raw.wasm").contains("warning"));
}

/// The input stands for one that only an earlier pass took: today's refuses it.
#[test]
fn a_held_module_is_replayed_and_viewed_without_the_pass() {
    let project = project();
    let text = r#"(module (import "cowrt" "withdrawn" (func)) (memory (export "memory") 1))"#;
    let buffer = wast::parser::ParseBuffer::new(text).unwrap();
    let input = wast::parser::parse::<wast::Wat>(&buffer).unwrap().encode().unwrap();
    project.write("input.wasm", &input);
    project.fails("cowrt instrument input.wasm -o out.wasm", &["input.wasm"]);

    let log = Arc::new(File::create(project.path("run.log")).unwrap());
    let command = Command {
        record: Some(project.path("run.rec")),
        log: Some((Observe { allocations: true, ..Observe::default() }, log)),
        instrumented_from: Some(Fingerprint::of(&input)),
        ..Command::default()
    };
    assert_eq!(command.run(&project.read("app.wasm")).unwrap().status, 7);

    assert_eq!(open(&project, "run.rec").run(&input).unwrap().status, 7);
    let replayed = project.sh("cowrt replay --log replay.log --alloc-profile p run.rec input.wasm");
    assert!(replayed.status == 7 && !replayed.stderr.contains("module"), "{replayed:#?}");
    for log in ["run.log", "replay.log"] {
        names_the_allocator(&project, log, "input.wasm");
    }
}
