//! Finalizers with an order, against a model of who reaches whom.

use std::vec::Vec;

use super::rig::*;
use crate::address::WORD;
use crate::{Order, Word};

const ORDERS: [Order; 3] = [Order::Strict, Order::IgnoreSelf, Order::Any];
const EDGES: usize = 2;

#[derive(Clone, Copy)]
struct Node {
    edges: [Option<usize>; EDGES],
    order: Option<Order>,
}

/// The nodes whose finalizers are due if nothing is a root.
fn expected(nodes: &[Node]) -> Vec<usize> {
    let mut pending = Vec::<usize>::new();
    for (index, node) in nodes.iter().enumerate() {
        pending.extend(node.edges.iter().flatten().filter(|&&to| match node.order {
            Some(Order::Strict) => true,
            Some(Order::IgnoreSelf) => to != index,
            _ => false,
        }));
    }
    let mut waits = std::vec![false; nodes.len()];
    while let Some(index) = pending.pop() {
        if !core::mem::replace(&mut waits[index], true) {
            pending.extend(nodes[index].edges.iter().flatten().copied());
        }
    }
    (0..nodes.len()).filter(|&index| nodes[index].order.is_some() && !waits[index]).collect()
}

#[test]
fn a_finalizer_waits_for_each_ordered_object_that_reaches_its_own() {
    for seed in 0..if cfg!(miri) { 2 } else { 100 } {
        for mut rig in Rig::both(8 * MIB) {
            let rng = &mut fastrand::Rng::with_seed(seed);
            let count = rng.usize(1..12);
            let mut nodes: Vec<_> = (0..count)
                .map(|_| Node {
                    edges: [(); EDGES].map(|()| rng.bool().then(|| rng.usize(..count))),
                    order: ORDERS.get(rng.usize(..4)).copied(),
                })
                .collect();
            let objects: Vec<_> = (0..count).map(|_| rig.alloc(scan(EDGES * WORD))).collect();
            for (index, node) in nodes.iter().enumerate() {
                for (slot, to) in node.edges.iter().enumerate() {
                    rig.write(objects[index], slot, to.map_or(0, |to| objects[to] + 1));
                }
                if let Some(order) = node.order {
                    rig.heap
                        .weak()
                        .set_finalizer(Word(objects[index]), Some(order), index, Word::NULL)
                        .unwrap();
                }
            }
            rig.run_cycle();
            for _ in 0..count {
                assert!(!rig.heap.weak().has_due_finalizer(false));
                let due = core::iter::from_fn(|| rig.heap.weak().next_finalizer(true));
                let mut due: Vec<_> = due.map(|it| it.function).collect();
                due.sort();
                assert_eq!(due, expected(&nodes), "seed {seed}");
                for index in due {
                    assert!(rig.is_live(objects[index]));
                    nodes[index].order = None;
                }
                rig.survivors();
            }
        }
    }
}

#[test]
fn a_plain_finalizer_waits_too_and_keeps_to_its_own_queue() {
    for mut rig in Rig::both(8 * MIB) {
        let [head, tail] = [(); 2].map(|()| rig.alloc(scan(16)));
        rig.write(head, 0, tail);
        rig.heap.weak().set_finalizer(Word(tail), None, 2, Word::NULL).unwrap();
        rig.heap.weak().set_finalizer(Word(head), Some(Order::Strict), 1, Word::NULL).unwrap();
        rig.run_cycle();
        assert_eq!(rig.heap.weak().next_finalizer(false), None);
        assert_eq!(rig.heap.weak().next_finalizer(true).map(|it| it.object.start().0), Some(head));
        rig.survivors();
        assert_eq!(rig.heap.weak().next_finalizer(true), None);
        assert_eq!(rig.heap.weak().next_finalizer(false).map(|it| it.object.start().0), Some(tail));
    }
}
