//! The specification, the guide, the headers and the npm package say what the runtime and `cowrt-abi` do.
//!
//! Each check of a text that people write takes that text, so that a test can plant a fault in it.

mod constants;
mod javascript;
mod symbols;
mod wat;

use std::fs;

use crate::harness::repository;

fn read(path: &str) -> String {
    fs::read_to_string(repository().join(path)).unwrap()
}

#[track_caller]
fn planted(text: &str, right: &str, wrong: &str) -> String {
    assert!(text.contains(right), "there is no {right:?} to replace");
    text.replace(right, wrong)
}
