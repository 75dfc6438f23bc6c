//! Generates `host/js/src/abi.js`, which has the constants of `abi/` that the npm package uses.
//! `UPDATE_EXPECT=1` writes it again.

use std::mem::offset_of;

use cowrt_abi::host::{self, Port};
use cowrt_abi::{SETTINGS_VARIABLE, intrinsic, journal, observe, recording, system};
use expect_test::expect_file;

use crate::harness::repository;

const HEADER: &str = "// The constants of abi/. tests/suite/abi/javascript.rs generates this file; to update it, run\n\
    // UPDATE_EXPECT=1 cargo test --release -p cowrt-tests abi::javascript\n";

/// Names with their values as JavaScript writes them. For numbers and plain text, `Debug` does that.
type Members = Vec<(String, String)>;

/// Constants of one module, under their own names.
macro_rules! constants {
    ($module:path: $($name:ident),*) => {{
        use $module as module;
        vec![$((stringify!($name).into(), format!("{:?}", module::$name))),*]
    }};
}

/// The offsets of a struct's fields, under their names in capitals.
macro_rules! offsets {
    ($record:ty: $($field:ident),*) => {
        vec![$((stringify!($field).to_uppercase(), offset_of!($record, $field).to_string())),*]
    };
}

fn renamed(name: &str, value: impl std::fmt::Debug) -> Members {
    vec![(name.into(), format!("{value:?}"))]
}

fn generate() -> String {
    let single = [
        constants!(host: PROTOCOL, WASI_MODULE, BARE_MODULE, RESULTS_SECTION, SIGNATURES_SECTION),
        constants!(host: MESSAGE_BYTES),
        vec![("NO_TIMER".into(), format!("{}n", host::NO_TIMER))],
        renamed("RUNTIME_PREFIX", host::export::PREFIX),
        renamed("PASS_MODULE", intrinsic::MODULE),
        renamed("SETTINGS_VARIABLE", SETTINGS_VARIABLE),
        constants!(system: VECTOR_BYTES, SUBSCRIPTION_BYTES, EVENT_BYTES),
        renamed("PROGRAM_ORIGIN", journal::origin::PROGRAM),
        renamed("LOG_MAGIC", str::from_utf8(&observe::MAGIC).unwrap()),
        renamed("LOG_VERSION", observe::VERSION),
        constants!(observe: FIRST_DESCRIPTOR, RECORD_HEADER_BYTES, MAX_RECORD_BYTES),
        constants!(observe: MAX_ENGINE_FRAMES, ALLOCATION_PERIOD, LEAST_IMPORT_NANOSECONDS),
    ];
    let port = [
        offsets!(Port: protocol, mode, state, resuming, goroutine),
        offsets!(Port: slice_nanoseconds, nanoseconds, message_length, message),
    ];
    let groups: [(&str, Members); _] = [
        ("PortOffset", port.concat()),
        ("Mode", constants!(host::mode: SYNC, ASYNC, MAIN, RESULTS)),
        (
            "State",
            constants!(host::state: RETURNED, RUNNABLE, ASLEEP, WAITING, IDLE, ENDED, FAILED, BUSY, PANICKED),
        ),
        ("Cancel", constants!(host::cancel: ENDING, LATER, IN_IMPORT)),
        ("Want", constants!(observe::want: TIMELINE, SNAPSHOTS, SNAPSHOT_NOW)),
        ("Kind", constants!(observe::kind: CLOCK, SAMPLE, ALLOCATION, ENGINE_FRAMES, IMPORT, END)),
        ("End", constants!(recording::end: EXIT, TRAP, STOPPED, CLOSED)),
    ];

    let mut text = format!("{HEADER}\n");
    for (name, value) in single.concat() {
        text += &format!("export const {name} = {value};\n");
    }
    for (name, members) in groups {
        let lines: String =
            members.iter().map(|(key, value)| format!("  {key}: {value},\n")).collect();
        text += &format!("\nexport const {name} = Object.freeze({{\n{lines}}});\n");
    }
    text
}

#[test]
fn the_npm_package_has_the_crates_values() {
    expect_file![repository().join("host/js/src/abi.js")].assert_eq(&generate());
}
