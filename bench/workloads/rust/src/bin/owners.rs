//! Collected values that own memory.
#![forbid(unsafe_code)]

#[path = "../crowd.rs"]
mod crowd;
#[path = "../owners.rs"]
mod owners;

use cowrt::{Gc as Shared, Trace};

#[derive(Trace)]
struct Node {
    name: String,
    children: Vec<Shared<Node>>,
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("crowd") => crowd::main(),
        _ => owners::main(),
    }
}
