//! A million owners live in a table, and are replaced at random: the longest stall.

use super::{Node, Shared};
use std::time::{Duration, Instant};

const LIVE: usize = 1_000_000;
const ROUNDS: usize = 4_000_000;
const PER_SAMPLE: usize = 64;

pub fn main() {
    let leaf = Shared::new(Node { name: String::new(), children: Vec::new() });
    let make = |number: usize| {
        let name = String::from(&"a node's name"[number % 8..]);
        Shared::new(Node { name, children: vec![Shared::clone(&leaf)] })
    };
    let mut table = Vec::from_iter((0..LIVE).map(make));
    let (start, mut random, mut check) = (Instant::now(), 1_u32, 0);
    let (mut last, mut stall) = (start, Duration::ZERO);
    for round in 0..ROUNDS {
        random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let slot = &mut table[(random >> 8) as usize % LIVE];
        check += slot.name.len() + slot.children.len();
        *slot = make(round);
        if round % PER_SAMPLE == 0 {
            let now = Instant::now();
            (stall, last) = (stall.max(now - last), now);
        }
    }
    let (time, stall) = (start.elapsed().as_micros(), stall.as_micros());
    println!("crowd check {check} us {time} stall_us {stall}");
}
