//! `repr(packed)` puts pointers at odd addresses, where they keep their objects and numbers do not.

use crate::holders::holds;
use crate::support::{Canary, MANY, assert_freed, churn, disturb, in_goroutine};
use cowrt::time::{Duration, Timer};
use cowrt::{Channel, Gc, Opaque, Weak};
use std::cell::Cell;
use std::hint::black_box;
use std::rc::Rc;

#[derive(Clone, Copy)]
#[repr(C, packed)]
struct Packed<T, const BEFORE: usize = 1>([u8; BEFORE], T);

/// It starts on a word, wherever it is.
#[repr(C, align(4))]
struct Odd<T, const BEFORE: usize = 1>(Packed<T, BEFORE>);

impl<T: Copy, const BEFORE: usize> Copy for Odd<T, BEFORE> {}

impl<T: Copy, const BEFORE: usize> Clone for Odd<T, BEFORE> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const BEFORE: usize> Odd<T, BEFORE> {
    const fn at(value: T) -> Self {
        Self(Packed([0xff; BEFORE], value))
    }

    fn get(self) -> T {
        self.0.1
    }
}

const fn odd<T>(value: T) -> Odd<T> {
    Odd::at(value)
}

thread_local! {
    static STATIC: [Cell<Odd<Option<Gc<Canary>>>>; MANY] = const { [const { Cell::new(odd(None)) }; MANY] };
}

crate::holders::holders! {
    in_a_box: |it| Box::new(odd(it)), |it| it.get();
    in_an_option: |it| Box::new(Odd::<_, 2>::at(Some(it))), |it| it.get().unwrap();
    in_an_array: |it| Rc::new(Odd::<_, 3>::at([it; 5])), |it| it.get()[4];
    across_the_chunks_that_are_read_at_once: |it| Box::new(Odd::<_, 15>::at(it)), |it| it.get();
    at_every_offset_of_a_vec: |it| Packed([0], it), |it| it.1;
    in_a_static: |it| {
        STATIC.with(|all| all[it.number()].set(odd(Some(it))));
        it.number()
    }, |number| STATIC.with(|all| all[number].replace(odd(None))).get().unwrap();
    in_a_channel: |it| {
        let channel = Channel::new(1);
        channel.send(Opaque::new(odd(it)));
        channel
    }, |it| it.recv().unwrap().get().get();
    in_a_collected_copy: |it| Gc::from_copy(odd(it)), |it| it.get();
    a_wide_pointer: |it| Box::new(odd(Gc::<[_]>::from([it]))), |it| it.get()[0];
    an_owner: |it| Box::new(odd(Gc::new(vec![it]))), |it| it.get()[0];
    a_channel: |it| {
        let channel = Channel::new(1);
        channel.send(it);
        Box::new(odd(channel.receiver()))
    }, |it| it.get().recv().unwrap();
    a_weak_reference: |it| Box::new((it, odd(Weak::new(it)))), |it| it.1.get().upgrade().unwrap();
}

#[test]
fn a_timer() {
    let stopped = || {
        let timer = Timer::after(Duration::MAX);
        timer.stop();
        odd(timer)
    };
    let timers: Vec<_> = in_goroutine(move || (0..10).map(|_| stopped()).collect());
    disturb();
    for timer in timers.into_iter().map(Odd::get) {
        assert!(!timer.reset(Duration::ZERO, None));
        timer.wait();
    }
}

#[test]
fn a_handle_or_a_reference_on_a_stack() {
    for number in 0..4 {
        let mut held = odd(in_goroutine(move || {
            let text = Box::leak(Box::new(Gc::new(number.to_string()))).as_str();
            (Canary::new(number), &**Box::leak(Box::new(Canary::new(number))), text)
        }));
        black_box(&mut held);
        churn();
        disturb();
        let (canary, reference, text) = black_box(held).get();
        assert_eq!(
            (canary.number(), reference.number(), text.parse()),
            (number, number, Ok(number))
        );
    }
}

#[test]
fn a_reference_in_a_box_whose_gc_is_not_used_again() {
    #[inline(never)]
    fn boxed<T: ?Sized>(reference: &T) -> Box<Odd<&T>> {
        black_box(Box::new(odd(reference)))
    }
    for number in 0..4 {
        let (canary, text) =
            in_goroutine(move || (Canary::new(number), Gc::new(number.to_string())));
        let (canary, text) = (boxed(&*canary), boxed(text.as_str()));
        churn();
        disturb();
        assert_eq!((canary.get().number(), text.get().parse()), (number, Ok(number)));
    }
}

/// Read at odd addresses, these numbers point into every page of memory, and at every block's start.
#[test]
fn large_objects_are_not_kept_by_a_vector_of_indices() {
    let indices: Vec<u32> = black_box((0..500_000).collect());
    for bytes in [64 << 10, 200 << 10, 256 << 10] {
        let text = "x".repeat(bytes);
        assert_freed(move |_| Gc::<str>::from(text.as_str()));
    }
    black_box(indices);
}
