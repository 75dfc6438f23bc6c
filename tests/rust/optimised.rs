//! Shapes in which optimised code holds no plain pointer to an object that it still needs.

use crate::support::{Canary, Drops, disturb, in_goroutine};
use cowrt::{Gc, GcRefCell, Opaque, Trace, Weak};
use std::collections::{BTreeMap, VecDeque};
use std::hint::black_box;

#[derive(Clone, Copy)]
enum Value {
    Nil,
    Flag(bool),
    Object(Gc<Canary>),
}

#[derive(Clone, Copy)]
enum Colour {
    Nil,
    Bytes(u8, u8, u8, u8),
    Halves(u16, u16, u16),
    Object(Gc<Canary>),
}

#[derive(Clone, Copy)]
enum Long {
    Text([u8; 90]),
    Object(Gc<Canary>),
}

/// `shape` moves a value from one place to the other, and has the only copy while it collects.
#[track_caller]
fn survives<T: 'static, U>(
    wrap: fn(Gc<Canary>) -> T,
    shape: fn(&mut Vec<T>, &mut Vec<U>),
) -> (U, Gc<Canary>) {
    // Stale words may cover for a lost pointer in one round, but hardly in all.
    let rounds = (0..4).map(|number| {
        let (mut from, weak) = in_goroutine(move || {
            let canary = Canary::new(number);
            (vec![wrap(canary)], Weak::new(canary))
        });
        let mut to = Vec::with_capacity(1);
        black_box(shape)(&mut from, &mut to);
        (to.remove(0), weak.upgrade().expect("a live object was freed"))
    });
    rounds.reduce(|_, last| last).unwrap()
}

/// Collects, once the vector has forgotten what it held.
#[inline(never)]
fn lose<T>(from: &mut Vec<T>, detail: u32) {
    black_box(detail);
    *from = Vec::new();
    disturb();
}

#[test]
fn a_value_whose_tag_was_tested() {
    black_box([Value::Nil, Value::Flag(true)].map(|it| matches!(it, Value::Flag(true))));
    let (value, canary) = survives(
        |it| Some(Value::Object(it)),
        |from, to| {
            let value = from.pop().unwrap().unwrap();
            lose(from, 0);
            to.push(value);
        },
    );
    assert!(matches!(value, Value::Object(it) if it == canary));
}

#[test]
fn a_value_whose_other_variants_were_read() {
    black_box([Colour::Bytes(1, 2, 3, 4), Colour::Halves(1, 2, 3)]);
    let (value, canary) = survives(Colour::Object, |from, to| {
        let value = std::mem::replace(&mut from[0], Colour::Nil);
        let detail = match value {
            Colour::Bytes(a, b, c, d) => (a ^ b ^ c ^ d).into(),
            Colour::Halves(a, b, c) => (a ^ b ^ c).into(),
            _ => 0,
        };
        lose(from, detail);
        to.push(value);
    });
    assert!(matches!(value, Colour::Object(it) if it == canary));
}

#[test]
fn a_value_that_waits_at_an_odd_address() {
    assert!(matches!(black_box(Long::Text([1; 90])), Long::Text([1, ..])));
    let (value, canary) = survives(
        |it| Some(Long::Object(it)),
        |from, to| {
            let value = from.pop().unwrap().unwrap();
            lose(from, 0);
            to.push(value);
        },
    );
    assert!(matches!(value, Long::Object(it) if it == canary));
}

/// Each borrows from a new object, whose `Gc` it has no more use for, and collects at every step.
macro_rules! borrows {
    ($($name:ident: $make:expr, |$it:ident| $items:expr;)*) => {$(
        #[test]
        fn $name() {
            #[inline(never)]
            fn sum<T>(make: fn() -> T, digest: impl Fn(T) -> usize) -> usize where T: 'static {
                digest(in_goroutine(make))
            }
            let total = sum(|| $make, |$it| $items.fold(0, |sum, item: usize| {
                disturb();
                sum + item
            }));
            assert_eq!(total, 10);
        }
    )*};
}

borrows! {
    a_slice_backwards: Gc::<[usize]>::from([1, 2, 3, 4]), |it| it.iter().rev().copied();
    a_vec: Gc::new(vec![1, 2, 3, 4]), |it| it.iter().copied();
    a_vec_backwards: Gc::new(vec![1, 2, 3, 4]), |it| it.iter().rev().copied();
    a_string: Gc::new("1234".to_owned()), |it| it.bytes().map(|digit| usize::from(digit - b'0'));
    a_deque: Gc::new(VecDeque::from([1, 2, 3, 4])), |it| it.iter().copied();
    a_map: Gc::new(BTreeMap::from([(1, 2), (3, 4)])), |it| it.iter().flat_map(|(&a, &b)| [a, b]);
    objects_in_a_vec: Gc::new((1..=4).map(Canary::new).collect::<Vec<_>>()),
        |it| it.iter().map(|canary| canary.number());
    references_in_a_vec: Gc::new([1, 2, 3, 4].map(Box::new)),
        |it| black_box(it.iter().map(|boxed| &**boxed).collect::<Vec<_>>()).into_iter().copied();
    a_cell_whose_guard_is_forgotten: Gc::new(GcRefCell::new(vec![1, 2, 3, 4])),
        |it| std::mem::ManuallyDrop::new(it.borrow_mut()).iter().copied();
}

/// `look` collects and then looks at the value, in a loop out of which LLVM can take its loads.
#[track_caller]
fn outlives_its_uses<T: Trace>(make: fn() -> T, look: impl Fn(&T)) {
    #[inline(never)]
    fn repeat<T>(value: &T, drops: &Drops, look: &impl Fn(&T)) {
        for _ in 0..black_box(2) {
            disturb();
            assert_eq!(drops.count(), 0, "a value in use was dropped");
            look(value);
        }
    }
    for _ in 0..4 {
        let drops = Drops::default();
        let counted = drops.counted();
        repeat(&in_goroutine(move || Gc::new((make(), counted))).0, &drops, &look);
    }
}

#[test]
fn an_opaque_that_is_asked_again() {
    outlives_its_uses(|| Opaque::new(7), |it| assert_eq!(*black_box(it.get()), 7));
}

#[test]
fn a_join_handle_that_is_asked_again() {
    outlives_its_uses(|| cowrt::spawn(|| ()), |it| _ = black_box(it.is_finished()));
}

#[test]
fn an_emptied_map_that_is_searched_again() {
    let emptied = || {
        let mut map = BTreeMap::from([(1, 2)]);
        map.remove(&1);
        map
    };
    outlives_its_uses(emptied, |it| assert!(!it.contains_key(&1)));
}
