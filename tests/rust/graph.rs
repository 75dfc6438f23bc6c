//! Seeded actions on a random graph, beside a plain model of it.
//!
//! Everything that the model reaches must be whole and not dropped, at every check. Once the roots
//! are gone, it must be dropped.

use crate::support::{Canary, in_goroutine};
use cowrt::{Channel, Gc, GcCell, GcRefCell, Opaque, Trace, Weak};
use fastrand::Rng;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

const ROOTS: usize = 6;

/// Each is a different way to hold a pointer.
const EDGES: usize = 6;

type Dropped = RefCell<BTreeSet<usize>>;

#[derive(Trace)]
#[trace(leaf)]
struct Tag(usize, Opaque<Dropped>);

impl Drop for Tag {
    fn drop(&mut self) {
        assert!(self.1.get().borrow_mut().insert(self.0), "dropped twice");
    }
}

#[derive(Trace, Clone, Copy)]
enum Node {
    Plain(Gc<Plain>),
    Owner(Gc<Owner>),
}

#[derive(Trace)]
struct Plain {
    canary: Gc<Canary>,
    cells: Gc<[GcCell<Option<Node>>]>,
    borrowed: GcRefCell<[Option<Node>; EDGES / 2]>,
}

#[derive(Trace)]
struct Owner {
    name: String,
    inline: GcCell<Option<Node>>,
    list: GcRefCell<Vec<Option<Box<Node>>>>,
    map: GcRefCell<BTreeMap<usize, Node>>,
    channel: Channel<Vec<Option<Node>>>,
    tag: Tag,
}

impl Node {
    fn id(self) -> usize {
        match self {
            Self::Plain(it) => it.canary.number(),
            Self::Owner(it) => it.name.parse().expect("a live string was freed"),
        }
    }

    fn replace(self, edge: usize, to: Option<Self>) -> Option<Self> {
        use std::mem::replace;
        match (self, edge) {
            (Self::Plain(it), ..3) => it.cells[edge].replace(to),
            (Self::Plain(it), _) => replace(&mut it.borrowed.borrow_mut()[edge - 3], to),
            (Self::Owner(it), ..2) => {
                replace(&mut it.list.borrow_mut()[edge], to.map(Box::new)).map(|old| *old)
            }
            (Self::Owner(it), 2) => it.inline.replace(to),
            (Self::Owner(it), 3) => (it.channel.try_recv(), it.channel.send(vec![to])).0?[0],
            (Self::Owner(it), _) => match to {
                Some(to) => it.map.borrow_mut().insert(edge, to),
                None => it.map.borrow_mut().remove(&edge),
            },
        }
    }

    fn get(self, edge: usize) -> Option<Self> {
        let to = self.replace(edge, None);
        self.replace(edge, to);
        to
    }
}

#[derive(Default)]
struct World {
    roots: Vec<Option<Node>>,
    weak: Vec<(usize, Weak<Owner>)>,
    dropped: Rc<Dropped>,
    model_roots: [Option<usize>; ROOTS],
    model_edges: Vec<[Option<usize>; EDGES]>,
}

impl World {
    fn new_node(&mut self, random: &mut Rng) -> Node {
        let id = self.model_edges.len();
        self.model_edges.push([None; EDGES]);
        if random.bool() {
            let cells = Gc::from_fn(EDGES / 2, |_| GcCell::new(None));
            return Node::Plain(Gc::new(Plain {
                canary: Canary::new(id),
                cells,
                borrowed: Default::default(),
            }));
        }
        let owner = Gc::new(Owner {
            name: id.to_string(),
            inline: None.into(),
            list: vec![None, None].into(),
            map: Default::default(),
            channel: Channel::new(1),
            tag: Tag(id, Rc::clone(&self.dropped).into()),
        });
        self.weak.push((id, Weak::new(owner)));
        Node::Owner(owner)
    }

    /// The end of a random walk from a root.
    fn pick(&self, random: &mut Rng) -> Option<Node> {
        let start = self.roots[random.usize(..ROOTS)]?;
        Some(
            (0..random.usize(..12))
                .fold(start, |at, _| at.get(random.usize(..EDGES)).unwrap_or(at)),
        )
    }

    fn act(&mut self, random: &mut Rng) {
        let to = match random.u8(..10) {
            0 => None,
            1 => random.choice(&self.weak).and_then(|(_, weak)| weak.upgrade()).map(Node::Owner),
            2..5 => self.pick(random),
            _ => Some(self.new_node(random)),
        };
        match self.pick(random).filter(|_| random.u8(..20) != 0) {
            Some(from) => {
                let edge = random.usize(..EDGES);
                let old =
                    std::mem::replace(&mut self.model_edges[from.id()][edge], to.map(Node::id));
                assert_eq!(from.replace(edge, to).map(Node::id), old);
            }
            None => {
                let root = random.usize(..ROOTS);
                (self.roots[root], self.model_roots[root]) = (to, to.map(Node::id));
            }
        }
    }

    fn check(&self) {
        let mut pending: Vec<_> = self.roots.iter().copied().zip(self.model_roots).collect();
        let mut seen = BTreeSet::new();
        while let Some((node, id)) = pending.pop() {
            assert_eq!(node.map(Node::id), id);
            if let Some((node, id)) = node.zip(id).filter(|&(_, id)| seen.insert(id)) {
                pending.extend((0..EDGES).map(|edge| node.get(edge)).zip(self.model_edges[id]));
            }
        }
        assert!(seen.is_disjoint(&self.dropped.borrow()), "a live value was dropped");
        for (id, weak) in &self.weak {
            match weak.upgrade() {
                Some(owner) => assert!(owner.tag.0 == *id && !self.dropped.borrow().contains(id)),
                None => {
                    assert!(!seen.contains(id), "a weak reference to a live object was cleared")
                }
            }
        }
    }
}

/// Gives how many owners there were, and the set of those that have been dropped.
fn play(seed: u64, actions: usize, ballast_bytes: usize) -> (usize, Rc<Dropped>) {
    let mut random = Rng::with_seed(seed);
    let mut world = World { roots: vec![None; ROOTS], ..World::default() };
    for _ in 0..actions {
        world.act(&mut random);
        match random.u8(..100) {
            0 if ballast_bytes == 0 => cowrt::collect(),
            1 => world.check(),
            2 => cowrt::yield_now(),
            _ => (0..ballast_bytes / 1024)
                .for_each(|_| _ = std::hint::black_box(Gc::new([0_u8; 1024]))),
        }
    }
    world.check();
    (world.weak.len(), world.dropped)
}

fn play_seeds(seeds: std::ops::Range<u64>, actions: usize, ballast_bytes: usize) {
    let games: Vec<_> =
        seeds.map(|seed| in_goroutine(move || play(seed, actions, ballast_bytes))).collect();
    cowrt::collect();
    // One stray word can keep much of a graph, but not of every graph.
    let left: Vec<_> =
        games.iter().map(|(all, dropped)| (all - dropped.borrow().len(), all)).collect();
    assert!(left.iter().any(|&(left, all)| 20 * left <= *all), "left of each graph: {left:?}");
}

#[test]
fn random_graphs_follow_the_model() {
    play_seeds(0..8, 150, 0);
}

#[test]
fn large_random_graphs_follow_the_model() {
    play_seeds(8..16, 2000, 16 << 10);
}
