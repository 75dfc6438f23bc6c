//! Types that know nothing of cowrt, in objects and in channels.

use crate::holders::{holders, holds};
use crate::support::{Canary, Counted, Drops, MANY, STRAYS, assert_freed, disturb, in_goroutine};
use cowrt::{Channel, Gc, Opaque, Trace, Weak};
use std::cell::{Cell, RefCell};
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
