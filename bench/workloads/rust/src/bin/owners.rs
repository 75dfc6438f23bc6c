//! Collected values with destructors.
#![forbid(unsafe_code)]

#[path = "../owners.rs"]
mod owners;

use cowrt::{Gc as Shared, Trace};

#[derive(Trace)]
struct Node {
    name: String,
    children: Vec<Shared<Node>>,
}

fn main() {
    owners::main();
}
