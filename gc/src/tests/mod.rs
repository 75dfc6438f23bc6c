//! Tests over a fake memory. They are inside the crate so that they can plant faults.
#![allow(unsafe_code)]

mod allocation;
mod explicit;
mod marking;
mod model;
mod registry;
mod rig;
mod sizing;
mod verifier;
