use cowrt::{Gc, Trace, Weak};
use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;

/// How many objects a test makes to see them die, and how many of those may survive.
pub const MANY: usize = 60;
pub const STRAYS: usize = 6;

/// An object that shows whether its slot has been poisoned or used again.
#[derive(Trace, Debug, PartialEq)]
pub struct Canary(u64, u64);

impl Canary {
    #[inline(never)]
    pub fn new(number: usize) -> Gc<Self> {
        black_box(Gc::new(Self(number as u64, !(number as u64))))
    }

    #[track_caller]
    pub fn number(&self) -> usize {
        assert_eq!(self.0, !self.1, "a live object was freed");
        self.0 as usize
    }
}

/// Collects everything, and overwrites the canaries and small blocks that were freed.
#[inline(never)]
pub fn disturb() {
    cowrt::collect();
    overwrite();
}

fn is_stressed() -> bool {
    std::env::var("COWRT").is_ok_and(|settings| settings.contains("gcstress"))
}

fn overwrite() {
    if !is_stressed() {
        (0..2000).for_each(|_| _ = black_box(Gc::new(Canary(0, 0))));
        black_box((1..200).map(|size| vec![0xee_u8; size / 4]).collect::<Vec<_>>());
    }
}

/// Allocates until the heap has collected twice of its own accord: with barriers, not in full.
#[inline(never)]
pub fn churn() {
    let collections = || cowrt::stats().collections + cowrt::stats().minor_collections;
    let enough = collections() + 2;
    while collections() < enough {
        black_box(Gc::new([0_u8; 32 << 10]));
    }
    overwrite();
}

/// Runs `body` on a goroutine of its own, so that none of its locals outlives it.
pub fn in_goroutine<T: 'static>(body: impl FnOnce() -> T + 'static) -> T {
    cowrt::spawn(body).join()
}

/// Requires that nearly all of the objects that `make` gives are freed by one collection.
#[track_caller]
pub fn assert_freed<T: ?Sized + 'static>(make: impl Fn(usize) -> Gc<T> + 'static) {
    let all: Vec<_> =
        in_goroutine(move || (0..MANY).map(|number| Weak::new(make(number))).collect());
    cowrt::collect();
    let left = all.iter().filter(|weak| weak.upgrade().is_some()).count();
    assert!(left <= STRAYS, "{left} of {MANY} are left");
}

/// Counts the drops of its [`Counted`]s.
#[derive(Clone, Default)]
pub struct Drops(Rc<Cell<usize>>);

#[derive(Trace)]
#[trace(leaf)]
pub struct Counted(cowrt::Opaque<Cell<usize>>);

impl Drops {
    pub fn counted(&self) -> Counted {
        Counted(Rc::clone(&self.0).into())
    }

    pub fn count(&self) -> usize {
        self.0.get()
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.get().update(|count| count + 1);
    }
}
