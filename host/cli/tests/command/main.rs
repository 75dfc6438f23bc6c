//! The `cowrt` command, run as a user runs it.

mod compile;
mod link;
mod polls;
mod project;
mod promises;
mod run;
mod toolchain;
