//! What is forgotten, or left by a goroutine that ends without its destructors, only leaks.

use crate::support::{Canary, Counted, Drops, churn, disturb, in_goroutine};
use cowrt::sync::Mutex;
use cowrt::{Channel, Gc, GcRefCell, raw, spawn, yield_now};
use std::cell::RefCell;
use std::mem::forget;

/// A sort moves values out of their slice, and only a destructor would put them back.
#[test]
fn a_vec_that_was_left_half_sorted_is_never_dropped() {
    fn leave(values: &mut [(usize, Counted)]) {
        let mut left = values.len() * 2;
        values.sort_by(|one, other| {
            left = left.checked_sub(1).unwrap_or_else(|| raw::exit());
            one.0.cmp(&other.0)
        });
    }
    let drops = Drops::default();
    for _ in 0..3 {
        let values = || Vec::from_iter((0..40).map(|at| (at * 17 % 40, drops.counted())));
        let (ours, stds) = (Gc::new(GcRefCell::new(values())), Gc::new(RefCell::new(values())));
        let locked = Gc::new(Mutex::new(values()));
        spawn(move || leave(&mut ours.borrow_mut()));
        spawn(move || leave(&mut stds.borrow_mut()));
        spawn(move || leave(&mut locked.lock()));
    }
    yield_now();
    disturb();
    assert_eq!(drops.count(), 0);
}

#[test]
fn a_borrow_that_is_never_given_back_keeps_what_is_stored_through_it() {
    type Content = (Option<Gc<Canary>>, Vec<Gc<Canary>>);
    let content: &mut Content = in_goroutine(|| {
        let cell = Box::leak(Box::new(Gc::new(GcRefCell::new(Content::default()))));
        &mut **Box::leak(Box::new(cell.borrow_mut()))
    });
    churn();
    *content = in_goroutine(|| (Some(Canary::new(1)), vec![Canary::new(2)]));
    churn();
    disturb();
    assert_eq!((content.0.unwrap().number(), content.1[0].number()), (1, 2));
}

#[test]
fn a_forgotten_drain_leaves_its_vec_sound() {
    let all = in_goroutine(|| Gc::new(GcRefCell::new(Vec::from_iter((0..9).map(Canary::new)))));
    forget(all.borrow_mut().drain(2..5));
    disturb();
    assert!(all.borrow().iter().map(|canary| canary.number()).eq(0..2));
    // Its spare room still has addresses, which would keep the objects of later tests.
    all.replace(Vec::new());
}

#[test]
fn a_goroutine_that_is_blocked_keeps_the_owner_that_it_borrows_from() {
    let go_on = Channel::new(0);
    let readers = [0, 1, 2].map(|number| {
        spawn(move || {
            let text = Gc::new(GcRefCell::new(number.to_string()));
            let borrowed = text.borrow();
            let mut rest: Box<dyn Iterator<Item = char>> = Box::new(borrowed.chars());
            go_on.recv();
            rest.next().and_then(|digit| digit.to_digit(10))
        })
    });
    yield_now();
    disturb();
    readers.iter().for_each(|_| go_on.send(()));
    assert_eq!(readers.map(|reader| reader.join()), [Some(0), Some(1), Some(2)]);
}
