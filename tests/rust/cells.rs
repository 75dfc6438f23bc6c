//! Stores into old objects, which need the barrier where it is promised.

use crate::support::{Canary, MANY, churn, in_goroutine};
use cowrt::sync::{Mutex, OnceLock};
use cowrt::{Gc, GcCell, GcRefCell, Trace};

type Link = Option<Gc<Canary>>;

/// An object that has survived a collection.
fn old<T: Trace>(value: T) -> Gc<T> {
    let object = Gc::new(value);
    cowrt::collect();
    object
}

#[track_caller]
fn assert_whole(links: impl IntoIterator<Item = Link>) {
    churn();
    assert!(links.into_iter().map(|link| link.unwrap().number()).eq(0..MANY));
}

#[test]
fn a_cell_is_set() {
    let cells = old([const { GcCell::new((0_u64, None)) }; MANY]);
    in_goroutine(move || (0..MANY).for_each(|at| cells[at].set((1, Some(Canary::new(at))))));
    assert_whole(cells.iter().map(|cell| cell.get().1));
}

#[test]
fn a_once_is_set() {
    let cells = old([const { OnceLock::new() }; MANY]);
    in_goroutine(move || (0..MANY).for_each(|at| _ = cells[at].get_or_init(|| Canary::new(at))));
    assert_whole(cells.iter().map(|cell| cell.get().copied()));
}

fn fill(links: &mut [Link]) {
    links.iter_mut().zip(0..).for_each(|(link, at)| *link = Some(Canary::new(at)));
}

#[test]
fn a_borrow_ends() {
    let cell = old(GcRefCell::new([None; MANY]));
    in_goroutine(move || fill(&mut *cell.borrow_mut()));
    assert_whole((0..MANY).map(|at| cell.borrow()[at]));
}

#[test]
fn a_borrow_spans_collections() {
    let mutex = old(Mutex::new([None; MANY]));
    let mut links = mutex.lock();
    fill(&mut *links);
    assert_whole((0..MANY).map(|at| links[at]));
}

#[test]
fn borrows_end_in_any_order() {
    let cells = old([const { GcRefCell::new(None) }; MANY]);
    let mut guards: Vec<_> = cells.iter().map(|cell| Some(cell.borrow_mut())).collect();
    (0..MANY).step_by(2).for_each(|at| guards[at] = None);
    (0..MANY).step_by(2).for_each(|at| guards[at] = Some(cells[at].borrow_mut()));
    guards.iter_mut().flatten().zip(0..).for_each(|(guard, at)| **guard = Some(Canary::new(at)));
    assert_whole(guards.iter().flatten().map(|guard| **guard));
}

#[test]
fn a_slice_grows_old_while_it_is_filled() {
    let slice = in_goroutine(|| {
        Gc::<[_]>::from_fn(MANY, |at| {
            if at == 1 {
                cowrt::collect();
            }
            Canary::new(at)
        })
    });
    assert_whole(slice.iter().copied().map(Some));
}

#[test]
fn a_borrow_of_unknown_size_ends() {
    let cell = cowrt::unsize!(old(GcRefCell::new([None; MANY])) => GcRefCell<[Link]>);
    in_goroutine(move || fill(&mut cell.borrow_mut()));
    assert_whole((0..MANY).map(|at| cell.borrow()[at]));
}

#[test]
fn borrows_exclude_each_other() {
    let cell = GcRefCell::new(1);
    let readers = (cell.borrow(), cell.borrow());
    assert!(cell.try_borrow_mut().is_none());
    drop(readers);
    let writer = cell.borrow_mut();
    assert!(cell.try_borrow().is_none() && cell.try_borrow_mut().is_none());
    assert_eq!(format!("{cell:?}"), "GcRefCell(<borrowed>)");
    drop(writer);
    assert_eq!((cell.replace(2), cell.into_inner()), (1, 2));
}
