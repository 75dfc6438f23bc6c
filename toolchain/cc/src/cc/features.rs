//! Writes the target's features into IR that uses `setjmp`.
//!
//! From version 23, LLVM lowers jumps only in a function whose own attributes allow exceptions. clang gives
//! its options to the functions that it compiles from source, but not to those that it reads as IR.

use std::fs;
use std::path::Path;

use anyhow::Result;

use super::jobs::Job;
use super::{Ran, run};

pub const FIRST_VERSION: u32 = 23;

const ATTRIBUTE: &str = "\"target-features\"=\"";

/// Has a job read a copy of its IR in which every function has the job's features.
pub fn add_to_input(job: &mut Job, scratch: &Path) -> Result<Ran> {
    let path = tempfile::tempdir_in(scratch)?.keep().join("features.ll");
    let copy = path.to_string_lossy();
    let source = job.args.iter().skip_while(|arg| *arg != "-x").nth(2).cloned().unwrap_or_default();
    let triple = job.value_of("-triple").unwrap_or_default();
    let args = [
        "-cc1",
        "-triple",
        triple,
        "-w",
        "-disable-llvm-passes",
        "-emit-llvm",
        "-o",
        &copy,
        "-x",
        "ir",
        &source,
    ];
    if let failed @ Err(_) =
        run(&Job { program: job.program.clone(), args: args.map(String::from).into() }, scratch)?
    {
        return Ok(failed);
    }
    let features = job.args.windows(2).filter(|pair| pair[0] == "-target-feature");
    let features = features.map(|pair| pair[1].as_str()).collect::<Vec<_>>().join(",");
    fs::write(
        &path,
        fs::read_to_string(&path)?
            .lines()
            .map(|line| with_features(line, &features) + "\n")
            .collect::<String>(),
    )?;
    job.replace_after("-x", &["ir", &copy]);
    Ok(Ok(()))
}

/// `line` is as LLVM prints it. Where a function has a group of attributes too, that one's features count.
fn with_features(line: &str, features: &str) -> String {
    if line.starts_with("attributes ") {
        return line.replace(ATTRIBUTE, &format!("{ATTRIBUTE}{features},"));
    }
    let Some(end) = line.starts_with("define ").then(|| end_of_parameters(line)).flatten() else {
        return line.into();
    };
    let words = line[end..].split_inclusive(' ').map(|word| (word.len(), word.trim_end()));
    let before = words.take_while(|(_, word)| {
        word.is_empty() || word.ends_with("unnamed_addr") || word.starts_with("addrspace(")
    });
    let (head, tail) = line.split_at(end + before.map(|(length, _)| length).sum::<usize>());
    format!("{head}{ATTRIBUTE}{features}\" {tail}")
}

fn end_of_parameters(definition: &str) -> Option<usize> {
    let (mut is_quoted, mut is_named, mut depth) = (false, false, 0);
    let last = definition.bytes().position(|byte| {
        is_quoted ^= byte == b'"';
        is_named |= !is_quoted && byte == b'@';
        let counts = is_named && !is_quoted;
        depth += i32::from(counts && byte == b'(') - i32::from(counts && byte == b')');
        counts && byte == b')' && depth == 0
    });
    Some(last? + 1)
}

#[test]
fn features_go_where_the_grammar_has_a_functions_attributes() {
    for (head, tail) in [
        ("define void @f() ", "{"),
        (
            "define range(i32 0, 2) i32 @\"(*T).m\"(ptr byval(i64) %\"a)\") local_unnamed_addr ",
            "#0 gc \"x\" {",
        ),
    ] {
        assert_eq!(
            with_features(&[head, tail].concat(), "+a"),
            format!("{head}{ATTRIBUTE}+a\" {tail}")
        );
    }
    let group = |features| format!("attributes #0 = {{ {ATTRIBUTE}{features}\" }}");
    assert_eq!(with_features(&group("+b"), "+a"), group("+a,+b"));
    assert_eq!(with_features("declare void @f()", "+a"), "declare void @f()");
}
