//! The `cowrt` command, run as a user runs it.

mod choice;
mod compile;
mod components;
mod foreign;
mod hard_inputs;
mod held_modules;
mod jumps;
mod link;
mod polls;
mod porting;
mod project;
mod promises;
mod run;
mod serving;
mod tasks;
mod toolchain;
