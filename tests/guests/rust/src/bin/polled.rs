//! Has a poll in a `trace`, as `--polls-in` may leave one. It runs inside a pause, where nothing may switch.

use cowrt::{Gc, Pointers, Trace, Visitor};
use std::hint::black_box;

const LENGTH: u64 = 20;

struct Polled(Box<Gc<u64>>);

// SAFETY: it traces its one field.
unsafe impl Trace for Polled {
    const POINTERS: Pointers = Box::<Gc<u64>>::POINTERS;

    fn trace(&self, visitor: &mut Visitor) {
        visitor.visit(&self.0);
        (0..1024).for_each(|_| cowrt::poll());
    }
}

fn main() {
    let list = |_| Gc::new((0..LENGTH).map(Gc::new).map(Box::new).map(Polled).collect::<Vec<_>>());
    let lists = cowrt::spawn(move || [0; 3].map(list)).join();
    cowrt::spawn(move || _ = [0; 30].map(list)).join();
    cowrt::collect();
    (0..2000).for_each(|_| _ = black_box(Gc::new(u64::MAX)));
    for list in lists {
        assert!(list.iter().map(|it| **it.0).eq(0..LENGTH), "a live object was freed");
    }
    println!("ok");
}
