//! A graph that is full of cycles, whose nodes the host holds as resources.

use std::collections::{BTreeMap, VecDeque};

use cowrt::{Gc, GcRefCell, Trace};
use exports::example::network::stations::{Guest, GuestStation, StationBorrow};

wit_bindgen::generate!({ path: "network.wit" });

#[derive(Trace)]
struct Node {
    name: String,
    neighbours: GcRefCell<Vec<Gc<Node>>>,
}

/// wit-bindgen keeps this in a `Box` until the host drops its handle, and so the node is alive.
struct Station(Gc<Node>);

impl GuestStation for Station {
    fn new(name: String) -> Self {
        Self(Gc::new(Node { name, neighbours: Vec::new().into() }))
    }

    fn connect(&self, other: StationBorrow<'_>) {
        let other = other.get::<Self>().0;
        self.0.neighbours.borrow_mut().push(other);
        other.neighbours.borrow_mut().push(self.0);
    }

    fn route_to(&self, name: String) -> Option<Vec<String>> {
        let mut came_from = BTreeMap::from([(Gc::as_ptr(self.0), None)]);
        let mut queue = VecDeque::from([self.0]);
        while let Some(node) = queue.pop_front() {
            if node.name == name {
                let back = std::iter::successors(Some(node), |&it| came_from[&Gc::as_ptr(it)]);
                let mut route: Vec<_> = back.map(|it| it.name.clone()).collect();
                route.reverse();
                return Some(route);
            }
            for &next in node.neighbours.borrow().iter() {
                came_from.entry(Gc::as_ptr(next)).or_insert_with(|| {
                    queue.push_back(next);
                    Some(node)
                });
            }
        }
        None
    }
}

struct Network;

impl Guest for Network {
    type Station = Station;

    fn live_bytes() -> u32 {
        // Stacks are scanned conservatively. In this frame, the room for the statistics would hold words of earlier calls.
        #[inline(never)]
        fn measure() -> u32 {
            cowrt::stats().live_bytes as u32
        }
        cowrt::collect();
        measure()
    }
}

export!(Network);
