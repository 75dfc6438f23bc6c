//! The pass on modules that others wrote, that a generator wrote, and that were written to break it.

mod bad_input;
mod companions;
mod differential;
mod exceptions;
mod golden;
mod harness;
mod planning;
mod rules;
mod spec;
mod values;
