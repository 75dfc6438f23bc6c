//! Prints when destructors run and weak references clear, which only the collector decides.

use cowrt::time::{Duration, sleep};
use cowrt::{Gc, GcRefCell, Opaque, Trace, Weak};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

static ROUND: AtomicU32 = AtomicU32::new(0);

struct Farewell(u32);

impl Drop for Farewell {
    fn drop(&mut self) {
        if self.0.is_multiple_of(25) {
            println!("dropped {} in {}", self.0, ROUND.load(Relaxed));
        }
    }
}

#[derive(Trace)]
struct Node {
    farewell: Opaque<Farewell>,
    others: GcRefCell<Vec<Gc<Node>>>,
    bulk: Vec<u8>,
}

fn work(with_owners: bool) {
    let mut weak = Weak::new(Gc::new(0));
    for _ in 0..400 {
        let round = ROUND.fetch_add(1, Relaxed);
        if with_owners || round < 100 {
            let farewell = Opaque::new(Farewell(round));
            let node = Gc::new(Node { farewell, others: Vec::new().into(), bulk: vec![1; 20_000] });
            node.others.borrow_mut().push(node);
        }
        std::hint::black_box(Gc::new([round; 4_000]));
        if weak.upgrade().is_none() {
            println!("gone in {round}");
            weak = Weak::new(Gc::new(round));
        }
        if round.is_multiple_of(10) {
            sleep(Duration::from_micros(50));
        }
    }
}

fn main() {
    let other = cowrt::spawn(|| work(true));
    work(false);
    other.join();
    work(false);
}
