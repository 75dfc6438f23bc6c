//! Seeded actions that bring objects back: reading weak references in the middle of a collection,
//! and keeping what a finalizer is given. Whatever the program can still get must be whole.

use std::vec;
use std::vec::Vec;

use super::rig::*;
use crate::address::WORD;
use crate::{Attempt, Error, Pressure, WeakId, Word};

const ROOTS: usize = 12;
const EDGES: usize = 2;

/// Its object holds the addresses of its edges, and then its number. Node 0 is null.
#[derive(Clone, Copy, Default)]
struct Node {
    address: usize,
    edges: [usize; EDGES],
    has_finalizer: bool,
}

#[derive(Clone, Copy)]
struct Ephemeron {
    id: WeakId,
    owner: usize,
    key: usize,
    value: usize,
}

struct Model {
    rig: Rig,
    random: fastrand::Rng,
    nodes: Vec<Node>,
    roots: [usize; ROOTS],
    ephemerons: Vec<Ephemeron>,
    finalized: usize,
    /// Without them, dying records are left to a backlog.
    has_ephemerons: bool,
}

impl Model {
    fn set_root(&mut self, node: usize) {
        let index = self.random.usize(..ROOTS);
        (self.roots[index], self.rig.roots.words[index]) = (node, self.nodes[node].address);
    }

    fn wander(&mut self) -> usize {
        let mut node = self.roots[self.random.usize(..ROOTS)];
        for _ in 0..self.random.usize(..4) {
            let next = self.nodes[node].edges[self.random.usize(..EDGES)];
            node = if next == 0 { node } else { next };
        }
        node
    }

    fn is_set(&mut self, ephemeron: Ephemeron) -> bool {
        let read = self.rig.read_weak(ephemeron.id).unwrap();
        let whole = (self.nodes[ephemeron.key].address, self.nodes[ephemeron.value].address);
        assert!(read == whole || read == (0, 0));
        read == whole
    }

    /// Which nodes the roots reach, and the ephemerons that hold a value for them.
    fn reach(&mut self) -> (Vec<bool>, Vec<Ephemeron>) {
        let (mut reached, mut holding) = (vec![false; self.nodes.len()], Vec::new());
        let (mut pending, mut others) = (self.roots.to_vec(), self.ephemerons.clone());
        pending.push(0);
        while !pending.is_empty() {
            while let Some(node) = pending.pop() {
                if !core::mem::replace(&mut reached[node], true) {
                    pending.extend(self.nodes[node].edges);
                }
            }
            for each in others.extract_if(.., |it| reached[it.owner] && reached[it.key]) {
                if self.is_set(each) {
                    pending.push(each.value);
                    holding.push(each);
                }
            }
        }
        (reached, holding)
    }

    fn pause(&mut self) {
        let (reached, holding) = self.reach();
        self.rig.work();
        assert!(holding.into_iter().all(|each| self.is_set(each)));
        for (number, node) in self.nodes.iter().enumerate().skip(1).filter(|it| reached[it.0]) {
            let [first, second] = node.edges.map(|edge| self.nodes[edge].address);
            assert!(self.rig.is_live(node.address));
            assert_eq!(words(node.address, EDGES + 1), [first, second, number]);
        }
    }

    fn allocate(&mut self) {
        let request = scan((EDGES + self.random.usize(1..4)) * WORD);
        let address = self.rig.attempt(request, Attempt::First).unwrap_or_else(|error| {
            assert_eq!(error, Error::NeedsCollection);
            self.pause();
            self.rig.attempt(request, Attempt::Last).unwrap()
        });
        words(address, EDGES + 1)[EDGES] = self.nodes.len();
        self.nodes.push(Node { address, ..Node::default() });
        self.set_root(self.nodes.len() - 1);
    }

    fn take_finalizer(&mut self) -> Option<usize> {
        let due = self.rig.heap.weak().next_finalizer(false)?;
        let node = &mut self.nodes[due.function];
        assert!(core::mem::take(&mut node.has_finalizer) && node.address == due.object.start().0);
        self.finalized += 1;
        Some(due.function)
    }

    fn step(&mut self) {
        let (node, other) = (self.wander(), self.wander());
        let [address, other_address] = [node, other].map(|it| self.nodes[it].address);
        match self.random.usize(..20) {
            0..6 if node != 0 => {
                let edge = self.random.usize(..EDGES);
                self.nodes[node].edges[edge] = other;
                self.rig.write(address, edge, other_address);
            }
            6 if node != 0 && !self.nodes[node].has_finalizer => {
                self.nodes[node].has_finalizer = true;
                self.rig.heap.weak().set_finalizer(Word(address), None, node, Word::NULL).unwrap();
            }
            7..9 if node != 0 => {
                let owner = if self.random.bool() { self.wander() } else { 0 };
                let (other, other_address) =
                    if self.has_ephemerons { (other, other_address) } else { (0, 0) };
                let id = self.rig.heap.weak().add(
                    Word(self.nodes[owner].address),
                    Word(address),
                    Word(other_address),
                );
                self.ephemerons.push(Ephemeron { id: id.unwrap(), owner, key: node, value: other });
            }
            9..11 => {
                let recent = self.ephemerons.iter().rev().filter(|it| it.owner == 0);
                if let Some(each) = recent.copied().nth(self.random.usize(..12))
                    && self.is_set(each)
                {
                    self.set_root(each.key);
                }
            }
            11 => _ = self.take_finalizer().map(|node| self.set_root(node)),
            12 if self.random.usize(..10) == 0 => self.rig.heap.notify_pressure(Pressure::Moderate),
            _ => self.allocate(),
        }
    }
}

#[test]
fn what_comes_back_is_whole_and_each_finalizer_is_due_once() {
    let (seeds, steps) = if cfg!(miri) { (1..2, 40) } else { (0..12, 2000) };
    for seed in seeds {
        let mut rig = if seed % 3 == 0 { Rig::new(4 * MIB) } else { Rig::with_barriers(4 * MIB) };
        rig.heap.allocator.set_stress(5);
        rig.heap.mark_buffers.stack_limit = if seed % 2 == 0 { 2 } else { 100 };
        rig.roots.words = vec![0; ROOTS];
        let (random, nodes) = (fastrand::Rng::with_seed(seed), vec![Node::default()]);
        let mut model = Model {
            rig,
            random,
            nodes,
            roots: [0; ROOTS],
            ephemerons: Vec::new(),
            finalized: 0,
            has_ephemerons: seed < 6,
        };
        (0..steps).for_each(|_| model.step());
        assert!(model.finalized > 20 || cfg!(miri));

        model.rig.roots.words.clear();
        while model.rig.survivors() != 0 {
            assert!(core::iter::from_fn(|| model.take_finalizer()).count() != 0);
        }
        assert!(model.nodes.iter().all(|node| !node.has_finalizer));
    }
}
