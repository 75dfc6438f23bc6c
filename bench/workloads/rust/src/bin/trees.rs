//! Short-lived binary trees beside one long-lived tree: allocation throughput.
#![forbid(unsafe_code)]

use cowrt::{Gc, Trace};
use std::time::Instant;

const MAX_DEPTH: u32 = 18;

#[derive(Trace)]
struct Node {
    children: Option<(Gc<Node>, Gc<Node>)>,
}

fn build(depth: u32) -> Gc<Node> {
    if depth == 0 {
        return Gc::new(Node { children: None });
    }
    Gc::new(Node { children: Some((build(depth - 1), build(depth - 1))) })
}

fn count(node: &Node) -> u32 {
    match &node.children {
        Some((left, right)) => 1 + count(left) + count(right),
        None => 1,
    }
}

fn main() {
    let start = Instant::now();
    let mut check = count(&build(MAX_DEPTH + 1));
    let kept = build(MAX_DEPTH);
    for depth in (4..=MAX_DEPTH).step_by(4) {
        for _ in 0..1 << (MAX_DEPTH - depth + 4) {
            check += count(&build(depth));
        }
    }
    check += count(&kept);
    println!("trees check {check} us {}", start.elapsed().as_micros());
}
