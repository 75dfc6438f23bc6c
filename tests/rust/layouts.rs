//! Derived layouts name every pointer, and no word of a struct that is none.

use crate::support::{Canary, assert_freed, disturb};
use cowrt::{Gc, Trace, unsize};
use std::hint::black_box;

type Link = Gc<Canary>;

fn words<T: Trace>() -> Vec<usize> {
    (0..size_of::<T>() / size_of::<usize>()).filter(|&word| T::POINTERS.has_word(word)).collect()
}

#[derive(Trace)]
#[repr(C)]
struct Spaced<T, const GAP: usize> {
    before: [usize; GAP],
    middle: T,
    after: [usize; GAP],
}

impl<T, const GAP: usize> Spaced<T, GAP> {
    fn new(middle: T, gap: usize) -> Self {
        Self { before: [gap; GAP], middle, after: [gap; GAP] }
    }
}

#[derive(Trace)]
enum Either<A, B = ()>
where
    A: Copy,
{
    Neither,
    First(A),
    Second { value: B },
}

#[derive(Trace)]
enum Never {}

#[derive(Trace)]
struct Unit;

#[derive(Trace)]
struct Behind<T: ?Sized>(Gc<T>);

#[test]
fn the_words_are_those_of_the_pointers() {
    assert_eq!(words::<Spaced<Link, 2>>(), [2]);
    assert_eq!(words::<Spaced<Option<Link>, 40>>(), [40]);
    assert_eq!(words::<[Spaced<Link, 1>; 3]>(), [1, 4, 7]);
    assert_eq!(words::<Spaced<[Link; 4], 30>>(), [30, 31, 32, 33]);
    assert_eq!(
        words::<[Spaced<Link, 9>; 4]>(),
        [9, 28].into_iter().chain(38..76).collect::<Vec<_>>()
    );
    assert_eq!(words::<Either<Link, usize>>(), [0, 1]);
    assert_eq!(words::<Behind<str>>(), [0, 1]);
    assert_eq!(words::<(Either<u64, f64>, [Link; 0], Unit, Option<Never>)>(), [0_usize; 0]);
    assert_eq!(words::<Spaced<String, 1>>(), [1, 2, 3]);
}

#[track_caller]
fn keeps<T: Trace>(wrap: fn(Link) -> T, unwrap: fn(&T) -> Link) {
    let one = Gc::new(wrap(Canary::new(9)));
    let some: Gc<[T]> = (0..9).map(Canary::new).map(wrap).collect();
    assert!(Gc::as_ptr(one).is_aligned() && some.as_ptr().is_aligned());
    disturb();
    assert!(some.iter().chain([&*one]).map(|it| unwrap(it).number()).eq(0..=9));
}

#[test]
fn every_shape_keeps_what_it_points_at() {
    #[derive(Trace)]
    #[repr(align(128))]
    struct Aligned(Link);
    keeps(|it| Spaced::<_, 1>::new(it, 0), |it| it.middle);
    keeps(|it| Spaced::<_, 5000>::new(it, 0), |it| it.middle);
    keeps(|it| (1_u128, it), |it| it.1);
    keeps(Aligned, |it| it.0);
    keeps(Behind, |it| it.0);
    keeps(|it| Some(Some((1_u8, it))), |it| it.unwrap().unwrap().1);
    keeps(Err::<f64, _>, |it| it.unwrap_err());
    keeps(
        |value| Either::<u8, _>::Second { value },
        |it| match *it {
            Either::Second { value } => value,
            Either::First(_) | Either::Neither => unreachable!(),
        },
    );
    black_box([Either::<u8>::Neither, Either::First(1)]);
}

#[test]
fn more_layouts_than_the_table_has_places() {
    macro_rules! each {
        ($($gap:literal)*) => {[$({
            let all = [
                unsize!(Gc::new(Spaced::<_, $gap>::new(Canary::new($gap), 0)) => dyn Holds),
                unsize!(Gc::new(Spaced::<_, { $gap + 40 }>::new(Canary::new($gap), 0)) => dyn Holds),
                unsize!(Gc::new(Spaced::<_, { $gap + 80 }>::new(Canary::new($gap), 0)) => dyn Holds),
                unsize!(Gc::new(Spaced::<_, { $gap + 120 }>::new(Canary::new($gap), 0)) => dyn Holds),
            ];
            all
        }),*]};
    }
    trait Holds {
        fn number(&self) -> usize;
    }
    impl<const GAP: usize> Holds for Spaced<Link, GAP> {
        fn number(&self) -> usize {
            self.middle.number()
        }
    }
    let make = || each!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31 32 33 34);
    let rounds = [make(), make()];
    disturb();
    for (all, number) in rounds.iter().flat_map(|round| round.iter().zip(1..)) {
        assert!(all.iter().all(|it| it.number() == number));
    }
}

#[test]
fn an_integer_in_a_struct_keeps_nothing() {
    let holders = Gc::new(cowrt::GcRefCell::new(Vec::new()));
    assert_freed(move |number| {
        let canary = Canary::new(number);
        let holder = Gc::new(Spaced::<_, 1>::new(Canary::new(0), Gc::as_ptr(canary).addr()));
        holders.borrow_mut().push(holder);
        canary
    });
    assert!(holders.borrow().iter().all(|holder| holder.middle.number() == 0));
}

#[test]
fn values_of_no_size_have_objects() {
    let (units, none, text) =
        (Gc::<[Unit]>::from_fn(1000, |_| Unit), Gc::<[Link]>::from([]), Gc::<str>::from(""));
    let weak = cowrt::Weak::new(none);
    disturb();
    assert_eq!((units.len(), &*text), (1000, ""));
    assert!(Gc::ptr_eq(weak.upgrade().unwrap(), none));
}

#[test]
fn values_of_no_size_are_aligned() {
    #[derive(Trace, Clone, Copy)]
    #[repr(align(64))]
    struct Wide;
    for _ in 0..5 {
        let (none, pairs) = (Gc::new([0_u128; 0]), Gc::<[(u128, Link)]>::from([]));
        let (wide, copy, owner) = (Gc::new(Wide), Gc::from_copy(Wide), Gc::new((Wide, vec![1])));
        let aligned = |address: *const (), align| black_box(address).addr().is_multiple_of(align);
        assert!(aligned(Gc::as_ptr(none).cast(), 16) && aligned(pairs.as_ptr().cast(), 16));
        let all = [Gc::as_ptr(wide), Gc::as_ptr(copy), Gc::as_ptr(owner).cast()];
        assert!(all.into_iter().all(|address| aligned(address.cast(), 64)));
    }
}

#[test]
fn large_numbers_of_each_kind_take_the_inline_paths() {
    #[derive(Trace)]
    struct Mixed(usize, Option<Gc<Mixed>>, Gc<Gc<usize>>);
    let list =
        (0..400_000).fold(None, |next, at| Some(Gc::new(Mixed(at, next, Gc::new(Gc::new(at))))));
    disturb();
    let nodes = std::iter::successors(list, |node| node.1);
    assert!(nodes.map(|node| (node.0, **node.2)).eq((0..400_000).rev().map(|at| (at, at))));
}

#[test]
fn a_slice_is_collected_whatever_the_iterator_hints() {
    struct Hinted(std::ops::Range<usize>, usize);
    impl Iterator for Hinted {
        type Item = Gc<Canary>;
        fn next(&mut self) -> Option<Self::Item> {
            self.0.next().map(Canary::new)
        }
        fn size_hint(&self) -> (usize, Option<usize>) {
            (self.1, Some(self.1))
        }
    }
    let slices = [0, 3, 5, 9].map(|hint| Gc::<[_]>::from_iter(Hinted(0..5, hint)));
    disturb();
    assert!(slices.iter().all(|slice| slice.iter().map(|it| it.number()).eq(0..5)));
}
