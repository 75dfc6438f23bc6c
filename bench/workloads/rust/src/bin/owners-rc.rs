//! The peer of `owners`. It names nothing of cowrt, so it has Rust's own allocator.

#[path = "../crowd.rs"]
mod crowd;
#[path = "../owners.rs"]
mod owners;

use std::rc::Rc as Shared;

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
