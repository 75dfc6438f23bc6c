//! The constants that the specification and the headers repeat.

use std::fs;
use std::mem::offset_of;
use std::time::Duration;

use cowrt_abi::barrier::Guards;
use cowrt_abi::roots::{RootFrame, RootMap};
use cowrt_abi::{FATAL_STATUS, alloc, barrier, object, poll};

use super::{planted, read};
use crate::harness::{Verdict, cowrt, execute, scratch};

macro_rules! named {
    ($($constant:path),* $(,)?) => { [$((stringify!($constant), $constant.to_string())),*] };
}

fn check_specification(page: &str) -> Verdict {
    let constants = named![
        object::VERSION,
        FATAL_STATUS,
        poll::DEFAULT_QUANTUM,
        alloc::GRANULE_BYTES,
        alloc::MAX_INLINE_BYTES,
        alloc::INLINE_CLASSES,
        alloc::STRUCT_RUNS,
        alloc::STRUCT_RUNS_OFFSET_WORDS,
        alloc::STRUCT_RUN_WORDS,
        barrier::GUARDS_OFFSET_WORDS,
        barrier::BLOCK_SHIFT,
    ];
    let words = [
        &format!("{}N", object::VERSION_PREFIX),
        object::WANTS_POLLS,
        object::WANTS_ALL_POLLS,
        object::PROMISES_ROOTS,
        object::PROMISES_BARRIERS,
    ];
    let rows = constants.iter().map(|(name, value)| format!("\n| `{name}` | {value} |"));
    let rows = rows.chain(words.map(|word| format!("\n| `{word}` |")));
    let mut wanted = rows.chain([format!("custom section `{}`", object::SECTION)]);
    wanted.find(|text| !page.contains(text)).map_or(Ok(()), |text| Err(format!("no {text}")))
}

#[test]
fn the_specification_has_the_crates_values() {
    let page = read("docs/reference/abi.md");
    check_specification(&page).expect("docs/reference/abi.md follows abi/");
    check_specification(&planted(&page, "_BYTES` | 128", "_BYTES` | 256")).unwrap_err();
}

/// Compiles assertions against the headers, one of which is given.
fn check_headers(name: &str, barrier_header: &str) -> Verdict {
    let guards = |field| barrier::GUARDS_OFFSET + field;
    let facts = [
        ("offsetof(struct cowrt_heap_start, base)", guards(offset_of!(Guards<u32>, base))),
        ("offsetof(struct cowrt_heap_start, blocks)", guards(offset_of!(Guards<u32>, blocks))),
        ("offsetof(struct cowrt_heap_start, guards)", guards(offset_of!(Guards<u32>, bytes))),
        ("COWRT_BLOCK_SHIFT", barrier::BLOCK_SHIFT as usize),
        ("sizeof(cowrt_root_frame)", size_of::<RootFrame<u32>>()),
        ("offsetof(cowrt_root_frame, map)", offset_of!(RootFrame<u32>, map)),
        ("sizeof(cowrt_root_map)", size_of::<RootMap>()),
        ("offsetof(cowrt_root_map, root_count)", offset_of!(RootMap, root_count)),
    ];
    let assertions = facts.map(|(c, value)| format!("_Static_assert({c} == {value}, \"\");\n"));
    let directory = scratch(name);
    fs::create_dir_all(directory.join("cowrt")).unwrap();
    // A header looks for what it includes beside itself first.
    fs::write(directory.join("cowrt.h"), read("include/cowrt.h")).unwrap();
    fs::write(directory.join("cowrt/barrier.h"), barrier_header).unwrap();
    let source = directory.join("facts.c");
    fs::write(&source, format!("#include \"cowrt.h\"\n{}", assertions.concat())).unwrap();
    execute(cowrt().args(["cc", "-fsyntax-only"]).arg(source), Duration::from_secs(60)).succeeded()
}

#[test]
fn the_headers_have_the_crates_values() {
    let header = read("include/cowrt/barrier.h");
    check_headers("headers", &header).unwrap();
    for (right, wrong) in [("SHIFT 13", "SHIFT 12"), ("base, blocks", "blocks, base")] {
        let report = check_headers("planted-headers", &planted(&header, right, wrong));
        assert!(report.unwrap_err().contains("static assertion failed"));
    }
}
