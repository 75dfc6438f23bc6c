//! Builds guests, runs them, and judges what they printed.

mod cases;
mod clang;
mod guest;
mod library;
mod process;
mod tools;

pub use cases::{
    DEFAULT, STRESS, VERIFIED, all_hold, each_case_of, every_case, every_case_at_both_levels,
    natively,
};
pub use clang::{CLANGS, CXX, Clang};
pub use guest::{ENGINES, Engine, Guest, node_with_memory64};
pub use library::Library;
pub use process::{Outcome, Verdict, execute};
pub use tools::{cargo, cargo_command, cc, cowrt, installed, repository, scratch};
