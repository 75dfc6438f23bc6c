//! Types that know nothing of cowrt, in objects and in channels.

use crate::holders::{holders, holds};
use crate::support::{Canary, Counted, Drops, MANY, STRAYS, assert_freed, disturb, in_goroutine};
use cowrt::{Channel, Gc, GcCell, GcRefCell, Opaque, Trace, Weak};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hint::black_box;
use std::rc::Rc;

/// It is not `Trace`.
#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Foreign<T>(u8, T);

#[derive(Trace)]
struct Wrapper<T>(u16, #[trace(opaque)] T);

holders! {
    an_opaque_field: |it| Gc::new(Wrapper(1, Foreign(2, it))), |it| it.1.1;
    an_opaque_field_with_a_destructor: |it| Gc::new(Wrapper(1, Rc::new(Cell::new(Some(it))))), |it| it.1.take().unwrap();
    a_cell_of_std: |it| Gc::new(Cell::new(Some(it))), |it| it.get().unwrap();
    a_ref_cell_of_std: |it| Gc::new(RefCell::new(vec![it])), |it| it.borrow()[0];
    a_boxed_closure_in_a_channel: |it| {
        let jobs = Channel::<Box<dyn FnOnce() -> Gc<Canary>>>::new(1);
        jobs.send(Box::new(move || it));
        jobs
    }, |jobs| jobs.recv().unwrap()();
}

#[test]
fn a_cycle_through_an_opaque_field_without_a_destructor_is_freed() {
    #[derive(Trace)]
    struct Node(#[trace(opaque)] Cell<Foreign<Option<Gc<Node>>>>);
    assert_freed(|_| {
        let node = Gc::new(Node(Cell::new(Foreign(0, None))));
        node.0.set(Foreign(0, Some(node)));
        node
    });
}

#[test]
fn a_chain_through_closures_without_destructors_is_freed_at_once() {
    #[derive(Trace)]
    struct Link(Box<dyn Fn() -> Option<Gc<Link>>>, Opaque<Option<Gc<Link>>>);
    let link = |next| Gc::new(Link(Box::new(move || next), Opaque::new(next)));
    assert_freed(move |_| {
        let last = link(None);
        (0..5).fold(last, |next, _| link(Some(next)));
        last
    });
}

#[derive(Trace)]
struct Button(GcRefCell<Box<dyn Fn() -> usize>>);

/// Its closure captures the button itself, another, and what `make` gives.
fn button<T: 'static>(next: Option<Gc<Button>>, make: fn() -> T) -> Gc<Button> {
    let (own, captured) = (Gc::new(Button(GcRefCell::new(Box::new(|| 0)))), make());
    *own.0.borrow_mut() = Box::new(move || size_of_val(black_box(&(own, next, &captured))));
    own
}

#[test]
fn cycles_and_chains_through_closures_that_own_memory_are_freed_at_once() {
    fn check<T: 'static>(make: fn() -> T) {
        assert_freed(move |_| {
            let last = button(None, make);
            (0..5).fold(last, |next, _| button(Some(next), make));
            last
        });
    }
    check(|| "label".to_owned());
    check(|| Some(Box::new((7, vec!["a".repeat(3); 2]))));
    check(|| HashMap::from([(1.to_string(), vec![2])]));
}

#[test]
fn a_closure_whose_destructor_does_more_keeps_what_it_captures() {
    static SUM: GcCell<u32> = GcCell::new(0);
    struct Acts<const HOW: u8>(Gc<GcCell<u32>>, fn());
    impl<const HOW: u8> Drop for Acts<HOW> {
        fn drop(&mut self) {
            match HOW {
                0 => self.0.set(2),
                1 => SUM.set(self.0.get()),
                2 => self.1(),
                _ => assert_eq!(self.0.get(), 1),
            }
        }
    }
    fn check<const HOW: u8>() {
        // Until the last collection, the closures are alive.
        let (closures, captured): (Vec<_>, Vec<_>) = in_goroutine(|| {
            let close = |_| {
                let acts = Acts::<HOW>(Gc::new(GcCell::new(1)), black_box(|| {}));
                let weak = Weak::new(acts.0);
                (Gc::new(Box::new(move || _ = black_box(&acts)) as Box<dyn Fn()>), weak)
            };
            (0..MANY).map(close).unzip()
        });
        drop(closures);
        cowrt::raw::collect();
        assert!(captured.iter().all(|weak| weak.upgrade().is_some()), "destructor {HOW}");
    }
    [check::<0>, check::<1>, check::<2>, check::<3>].iter().for_each(|check| check());
}

#[test]
fn a_destructor_can_call_a_closure_that_has_none() {
    #[derive(Trace)]
    #[trace(leaf)]
    struct Guard(Box<dyn Fn() -> Gc<Canary>>, Opaque<Weak<Canary>>, Counted);
    impl Drop for Guard {
        fn drop(&mut self) {
            assert_eq!(self.1.get().upgrade(), Some(self.0()));
        }
    }
    let drops = Drops::default();
    let counter = drops.clone();
    in_goroutine(move || {
        for canary in (0..MANY).map(Canary::new) {
            Gc::new(Guard(
                Box::new(move || canary),
                Opaque::new(Weak::new(canary)),
                counter.counted(),
            ));
        }
    });
    cowrt::collect();
    assert!(drops.count() >= MANY - STRAYS, "{}", drops.count());
}

#[test]
fn opaque_fields_and_boxed_closures_are_dropped() {
    let makers: [fn(Counted); 2] = [
        |counted| _ = Gc::new(Wrapper(1, Rc::new(counted))),
        |counted| _ = Gc::new(vec![Box::new(move || drop(counted)) as Box<dyn FnOnce()>]),
    ];
    for make in makers {
        let drops = Drops::default();
        let counter = drops.clone();
        in_goroutine(move || (0..MANY).for_each(|_| make(counter.counted())));
        cowrt::collect();
        assert!((MANY - STRAYS..=MANY).contains(&drops.count()), "{}", drops.count());
    }
}

#[test]
fn a_value_is_not_dropped_during_its_method() {
    #[derive(Trace)]
    struct Connection(u32, Counted);
    impl Connection {
        #[inline(always)]
        fn query(&self, drops: &Drops) -> u32 {
            let descriptor = self.0;
            disturb();
            descriptor + drops.count() as u32
        }
    }
    let drops = Drops::default();
    assert_eq!(Gc::new(Connection(7, drops.counted())).query(&drops), 7);
}

#[cfg(feature = "std")]
#[test]
fn an_error_of_io_goes_through_a_channel() {
    let results = Channel::<std::io::Result<u8>>::new(1);
    in_goroutine(move || results.send(Err(std::io::Error::other("a".repeat(5)))));
    disturb();
    assert_eq!(results.recv().unwrap().unwrap_err().to_string(), "aaaaa");
}

#[cfg(feature = "serde")]
#[test]
fn pointers_and_cells_are_written_as_their_values() {
    type Document = Gc<(Gc<str>, Gc<[cowrt::GcCell<u8>]>, cowrt::GcRefCell<Vec<Gc<bool>>>)>;
    const TEXT: &str = r#"["name",[1,2],[true]]"#;
    let document: Document = serde_json::from_str(TEXT).unwrap();
    disturb();
    assert_eq!(serde_json::to_string(&document).unwrap(), TEXT);
    let _writer = document.2.borrow_mut();
    assert!(serde_json::to_string(&document).unwrap_err().to_string().contains("borrowed"));
}
