//! Trees whose nodes own a `String` and a `Vec`, beside a long-lived one, and then ten times as much
//! of both. The program that includes this chooses the `Shared` pointer.

use super::{Node, Shared};
use std::time::Instant;

fn build(nodes: usize) -> Shared<Node> {
    let below = nodes - 1;
    let children = (0..below.min(4)).map(|index| build((below + 3 - index) / 4)).collect();
    Shared::new(Node { name: String::from(&"a node's name"[nodes % 8..]), children })
}

fn weigh(node: &Node) -> usize {
    node.name.len() + node.children.iter().map(|child| weigh(child)).sum::<usize>()
}

pub fn main() {
    for (line, scale) in [("owners", 1), ("owners-large", 10)] {
        let start = Instant::now();
        let kept = build(30_000 * scale);
        let passing: usize = (0..500 * scale).map(|_| weigh(&build(1000))).sum();
        let check = passing + weigh(&kept);
        println!("{line} check {check} us {}", start.elapsed().as_micros());
    }
}
