//! Tests over a fake memory. They are inside the crate so that they can plant faults.
#![allow(unsafe_code)]

mod allocation;
mod barriers;
mod control;
mod explicit;
mod false_pointers;
mod marking;
mod model;
mod ordered;
mod outcomes;
mod registry;
mod rig;
mod scaling;
mod sizing;
mod verifier;
mod watched;
mod weak;
mod weak_model;
