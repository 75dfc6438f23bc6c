//! The peer of `owners`. It names nothing of cowrt, so it has Rust's own allocator.

#[path = "../owners.rs"]
mod owners;

use std::rc::Rc as Shared;

struct Node {
    name: String,
    children: Vec<Shared<Node>>,
}

fn main() {
    owners::main();
}
