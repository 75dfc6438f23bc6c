//! Values that own memory or have destructors are dropped once, and not before their time.

use crate::support::{
    Canary, Counted, Drops, MANY, STRAYS, assert_freed, churn, disturb, in_goroutine,
};
use cowrt::time::{Duration, sleep};
use cowrt::{Channel, Gc, GcCell, GcRefCell, Opaque, Trace, Weak, unsize};
use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use std::hint::black_box;

/// Makes a cycle through the collection that `collect` gives, in which it also has a canary.
macro_rules! cycles {
    ($($(#[$meta:meta])* $name:ident: $type:ty, |$it:ident| $make:expr, $first:expr;)*) => {$(
        #[test]
        $(#[$meta])*
        fn $name() {
            #[derive(Trace)]
            struct Node(GcRefCell<Option<$type>>);
            type Item = (Gc<Node>, Gc<Canary>);
            fn cycle(number: usize) -> Gc<Node> {
                let node = Gc::new(Node(None.into()));
                let $it: Item = (node, Canary::new(number));
                node.0.replace(Some($make));
                node
            }
            let kept = in_goroutine(|| cycle(7));
            assert_freed(cycle);
            disturb();
            let held = kept.0.borrow();
            let $it = held.as_ref().unwrap();
            let (node, canary): Item = $first;
            assert!(Gc::ptr_eq(node, kept) && canary.number() == 7);
        }
    )*};
}

cycles! {
    a_cycle_through_a_box: Box<Item>, |it| Box::new(it), **it;
    a_cycle_through_a_boxed_slice: Box<[Item]>, |it| vec![it; 20].into(), it[0];
    a_cycle_through_vecs: Vec<Vec<Item>>, |it| vec![vec![], vec![it; 9]], it[1][8];
    a_cycle_through_a_deque: VecDeque<Item>, |it| [it].into(), it[0];
    a_cycle_through_a_list: LinkedList<Item>, |it| [it; 3].into(), *it.back().unwrap();
    a_cycle_through_a_cow: Cow<'static, [Item]>, |it| vec![it].into(), it[0];
    a_cycle_through_a_closure: Gc<dyn Fn() -> Item>, |it| unsize!(Gc::from_copy(move || it) => dyn Fn() -> Item), it();
    a_cycle_through_a_slice_of_vecs: Gc<[Vec<Item>]>, |it| [vec![], vec![it; 40]].into(), it[1][0];
    a_cycle_through_a_long_owner: ([u64; 20], Vec<Item>), |it| ([0; 20], vec![it; 40]), it.1[0];
    a_cycle_through_a_tree_map: BTreeMap<u8, Item>, |it| (0..40).map(|key| (key, it)).collect(), it[&0];
    a_cycle_through_a_ref_cell: RefCell<Vec<Item>>, |it| vec![it].into(), it.borrow()[0];
    a_cycle_through_a_channel: Channel<Vec<Item>>, |it| {
        let channel = Channel::new(1);
        channel.send(vec![it]);
        channel
    }, it.recv().unwrap()[0];
    #[cfg(feature = "std")]
    a_cycle_through_a_hash_map: std::collections::HashMap<String, Item>, |it| [("key".into(), it)].into(), it["key"];
}

#[test]
fn a_cycle_through_what_a_vec_no_longer_holds() {
    #[derive(Trace)]
    struct Node(GcRefCell<Vec<Gc<Node>>>);
    assert_freed(|_| {
        let node = Gc::new(Node(Vec::new().into()));
        node.0.borrow_mut().push(node);
        black_box(node).0.borrow_mut().pop();
        node
    });
}

/// The block that an empty map keeps is its owner's too.
macro_rules! emptied {
    ($($(#[$meta:meta])* $name:ident: $type:ty;)*) => {$(
        #[test]
        $(#[$meta])*
        fn $name() {
            #[derive(Trace, Default)]
            struct Node(GcRefCell<$type>);
            assert_freed(|_| {
                let node = Gc::new(Node::default());
                node.0.borrow_mut().insert(0, node);
                black_box(node).0.borrow_mut().retain(|_, _| false);
                node
            });
            assert_freed(|_| Gc::new(Node::default()));
        }
    )*};
}

emptied! {
    a_cycle_through_an_emptied_tree_map: BTreeMap<u8, Gc<Node>>;
    #[cfg(feature = "std")]
    a_cycle_through_an_emptied_hash_map: std::collections::HashMap<u8, Gc<Node>>;
    #[cfg(feature = "std")]
    a_cycle_through_an_emptied_hash_map_without_a_seed:
        std::collections::HashMap<u8, Gc<Node>, std::hash::BuildHasherDefault<std::hash::DefaultHasher>>;
}

#[test]
fn every_pointer_of_a_vec_counts_whatever_its_length() {
    let make = |length| Gc::new(Vec::from_iter((0..length).map(Canary::new)));
    let all = in_goroutine(move || [0, 1, 2, 31, 32, 33, 63, 64, 65].map(make));
    disturb();
    assert!(all.iter().all(|it| it.iter().map(|canary| canary.number()).eq(0..it.len())));
}

#[test]
fn a_closure_keeps_the_owner_that_it_borrows_from() {
    let closures = in_goroutine(|| {
        [0, 1, 2].map(|number| {
            let text = Box::leak(Box::new(Gc::new(number.to_string()))).as_str();
            Gc::from_copy(move || text.parse::<u32>())
        })
    });
    disturb();
    assert_eq!(closures.map(|closure| closure()), [Ok(0), Ok(1), Ok(2)]);
}

#[test]
fn every_kind_of_text_is_dropped() {
    assert_freed(|_| Gc::new((c"text".to_owned(), Cow::from("text"), Cow::from("a".repeat(9)))));
    #[cfg(feature = "std")]
    assert_freed(|_| Gc::new((std::path::PathBuf::from("a"), std::ffi::OsString::from("b"))));
}

#[test]
fn sets_keep_their_keys() {
    let keys = || (0..30).map(Gc::new);
    let sets =
        in_goroutine(move || Gc::new((BTreeSet::from_iter(keys()), BinaryHeap::from_iter(keys()))));
    disturb();
    assert!(sets.0.iter().map(|key| **key).eq(0..30));
    assert_eq!(sets.1.iter().map(|key| **key).sum::<u32>(), 435);
}

#[test]
fn one_collection_frees_a_whole_chain() {
    #[derive(Trace)]
    struct Node(Vec<Gc<Node>>, Counted);
    let drops = Drops::default();
    let counter = drops.clone();
    let chain =
        move || (0..10).fold(Vec::new(), |next, _| vec![Gc::new(Node(next, counter.counted()))]);
    in_goroutine(move || (0..MANY).for_each(|_| _ = chain()));
    cowrt::collect();
    assert!((10 * (MANY - STRAYS)..=10 * MANY).contains(&drops.count()));
}

#[test]
fn every_kind_of_object_drops_each_value_once() {
    let makers: [fn([Counted; 3]); 5] = [
        |values| _ = Gc::new(values),
        |values| _ = Gc::<[Counted]>::from(values),
        |values| _ = Gc::<[_]>::from(Vec::from(values)),
        |values| _ = Gc::new(GcCell::new(Opaque::new(values))),
        |values| {
            let channel = Channel::new(2);
            for value in values {
                if channel.len() == 2 {
                    channel.recv();
                }
                channel.send(value);
            }
        },
    ];
    for make in makers {
        let drops = Drops::default();
        let counter = drops.clone();
        in_goroutine(move || (0..MANY).for_each(|_| make([(); 3].map(|()| counter.counted()))));
        cowrt::collect();
        cowrt::collect();
        assert!((3 * (MANY - STRAYS)..=3 * MANY).contains(&drops.count()), "{}", drops.count());
    }
}

/// Runs a closure when it is dropped.
struct Deferred(Box<dyn FnMut()>);

impl Drop for Deferred {
    fn drop(&mut self) {
        self.0();
    }
}

fn on_drop(body: impl FnMut() + 'static) -> Opaque<Deferred> {
    Opaque::new(Deferred(Box::new(body)))
}

#[test]
fn a_destructor_finds_what_it_holds_whole_and_may_do_anything() {
    let seen = Channel::new(MANY);
    in_goroutine(move || {
        for number in 0..MANY {
            let (text, own) = (Gc::new(number.to_string()), Gc::new(GcCell::new(None::<Weak<_>>)));
            let object = Gc::new(on_drop(move || {
                assert!(own.get().unwrap().upgrade().is_none());
                Gc::new(vec![0]);
                cowrt::yield_now();
                if number % 20 == 0 {
                    cowrt::collect();
                }
                seen.send(text.parse::<usize>() == Ok(number));
            }));
            own.set(Some(Weak::new(object)));
        }
    });
    cowrt::collect();
    let answers: Vec<_> = (0..MANY - STRAYS).map(|_| seen.recv()).collect();
    assert!(answers.iter().all(|&answer| answer == Some(true)));
}

#[test]
fn a_destructor_that_collects_keeps_what_the_dead_refer_to() {
    #[derive(Trace)]
    #[trace(leaf)]
    struct Named(&'static str, Counted);
    impl Drop for Named {
        fn drop(&mut self) {
            disturb();
            assert_eq!(black_box(self).0, "a name");
        }
    }
    // LLVM leaves out the box, so only the reference leads to the string.
    let named = |counted| Named(Box::leak(Box::new(Gc::new("a name".to_owned()))), counted);
    let drops = Drops::default();
    let counter = drops.clone();
    in_goroutine(move || {
        let channel = Channel::new(10);
        for _ in 0..10 {
            Gc::new(named(counter.counted()));
            channel.send(named(counter.counted()));
        }
    });
    cowrt::collect();
    assert!(drops.count() > 0);
}

#[test]
fn a_generic_leaf_of_leaves_is_dropped() {
    #[derive(Trace)]
    #[trace(leaf)]
    struct Guard<T>(T);
    impl<T> Drop for Guard<T> {
        fn drop(&mut self) {}
    }
    assert_freed(|number| Gc::new(Guard(number.to_string())));
}

#[test]
fn a_weak_reference_never_leads_to_a_dropped_value() {
    let weaks: Vec<_> =
        in_goroutine(|| (0..MANY).map(|at| Weak::new(Gc::new(Gc::new(at.to_string())))).collect());
    for _ in 0..2 {
        disturb();
        for (at, outer) in weaks.iter().enumerate() {
            assert!(outer.upgrade().is_none_or(|text| text.parse() == Ok(at)));
        }
    }
}

#[test]
fn an_idle_program_drops_its_garbage() {
    let drops = Drops::default();
    let counter = drops.clone();
    in_goroutine(move || (0..MANY).for_each(|_| _ = Gc::new(counter.counted())));
    churn();
    // Those were minor collections, and an idle heap that is large need not collect again.
    cowrt::raw::collect();
    for _ in (0..1000).take_while(|_| drops.count() < MANY - STRAYS) {
        sleep(Duration::from_millis(1));
    }
    assert!((MANY - STRAYS..=MANY).contains(&drops.count()), "{} were dropped", drops.count());
}

#[test]
fn large_amounts_of_garbage_need_no_call_and_no_switch() {
    #[derive(Trace)]
    struct Node(GcRefCell<Vec<Gc<Node>>>, String);
    // What earlier tests have left earns headroom.
    let before = cowrt::stats().heap_bytes + 2 * cowrt::stats().used_bytes;
    for _ in 0..100_000 {
        let node = Gc::new(Node(Vec::new().into(), "x".repeat(2000)));
        node.0.borrow_mut().push(node);
    }
    assert!(cowrt::stats().heap_bytes < before + (16 << 20));
}

#[test]
fn large_numbers_of_weak_references_in_a_pruned_list_need_little_memory() {
    let before = cowrt::stats().heap_bytes + 2 * cowrt::stats().used_bytes;
    let (kept, mut listeners, mut limit) = (Canary::new(7), Vec::new(), 1000);
    listeners.push(Weak::new(kept));
    for number in 0..600_000 {
        listeners.push(Weak::new(Canary::new(number)));
        if listeners.len() > limit {
            listeners.retain(|weak| weak.upgrade().is_some());
            limit = 2 * listeners.len();
        }
    }
    assert!(cowrt::stats().heap_bytes < before + (12 << 20));
    assert_eq!(listeners[0].upgrade(), Some(black_box(kept)));
}

#[test]
fn a_cleared_weak_reference_does_not_follow_the_next_user_of_its_record() {
    let lost = in_goroutine(|| Vec::from_iter((0..MANY).map(|it| Weak::new(Canary::new(it)))));
    cowrt::collect();
    let kept = Canary::new(0);
    let later = Vec::from_iter((0..10 * MANY).map(|_| Weak::new(kept)));
    assert!(lost.iter().filter_map(|weak| weak.upgrade()).count() <= STRAYS);
    assert!(later.iter().all(|weak| weak.upgrade() == Some(kept)));
}

#[test]
fn large_lists_of_boxes_are_traced() {
    #[derive(Trace)]
    struct List(Option<Box<List>>, Gc<Canary>);
    let list = (0..50_000).fold(None, |next, at| Some(Box::new(List(next, Canary::new(at)))));
    let list = Gc::new(list);
    disturb();
    let nodes = std::iter::successors(list.as_deref(), |node| node.0.as_deref());
    assert!(nodes.map(|node| node.1.number()).eq((0..50_000).rev()));
}

/// A `Weak` gives an owner back at any moment of a collection, perhaps after its visit.
#[test]
fn large_numbers_of_buffers_are_taken_from_owners_that_seemed_dead() {
    let (mut random, mut weaks, mut taken) = (fastrand::Rng::with_seed(18), Vec::new(), Vec::new());
    for number in 0..200_000 {
        let owner = Gc::new(GcRefCell::new(vec![(Canary::new(number), number.to_string())]));
        if number % 16 == 0 {
            weaks.push(Weak::new(owner));
            let found =
                weaks[random.usize(weaks.len().saturating_sub(4000)..weaks.len())].upgrade();
            taken.extend(found.map(|owner| owner.replace(Vec::new())));
        }
    }
    disturb();
    assert!(taken.len() > 1000);
    assert!(taken.iter().flatten().all(|(canary, text)| text.parse() == Ok(canary.number())));
}

#[test]
fn a_dead_channel_of_large_elements_is_visited() {
    in_goroutine(|| (0..5).for_each(|_| Channel::new(1).send((String::from("a"), [0_u8; 70_000]))));
    let before = cowrt::stats().used_bytes;
    cowrt::collect();
    assert!(cowrt::stats().used_bytes < before);
}
