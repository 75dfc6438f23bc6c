//! The runtime driven from Rust with `std` linked, after the pass.
//!
//! The harness runs every test on the first goroutine of one process, so a test leaves no goroutine
//! and no timer behind.
#![cfg(all(test, feature = "pass"))]
#![allow(unsafe_code)]

mod collection;
mod goroutines;
mod hidden_pointers;

use crate::Channel;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

/// Moves `value` into a new collected object.
fn new<T>(value: T) -> NonNull<T> {
    // These tests store into objects with no barrier.
    cowrt_abi::part::raw_objects::link();
    let object = crate::alloc(size_of::<T>()).cast();
    // SAFETY: the object is large enough, and no test has a type aligned to more than 8.
    unsafe { object.write(value) };
    object
}

/// Reads an object that the test has kept reachable, if the runtime is right.
fn read<T: Copy>(object: NonNull<T>) -> T {
    // SAFETY: as said above.
    unsafe { object.read() }
}

/// Starts a goroutine. The closure lives in a collected object.
fn go<F: FnOnce()>(body: F) {
    crate::go(call::<F>, new(body).as_ptr().cast());
}

fn after<F: FnOnce()>(nanoseconds: i64, body: F) -> crate::Id {
    crate::start_timer(nanoseconds, call::<F>, new(body).as_ptr().cast())
}

extern "C" fn call<F: FnOnce()>(closure: *mut u8) {
    // SAFETY: `go` or `after` put the closure there, and it is called once.
    unsafe { closure.cast::<F>().read()() }
}

/// Runs `body` on a goroutine of its own, so that none of its locals outlives it.
fn on_own_goroutine(body: impl FnOnce()) {
    let done = Chan::new(0);
    go(move || {
        body();
        done.close();
    });
    assert_eq!(done.receive(), None::<()>);
}

#[derive(Clone, Copy)]
struct Chan<T>(Channel, PhantomData<T>);

impl<T: Copy> Chan<T> {
    fn new(capacity: usize) -> Self {
        Self(crate::new_channel(size_of::<T>(), capacity), PhantomData)
    }

    fn send(self, value: T) {
        // SAFETY: tests keep their channels in roots, and the value is an element.
        unsafe { crate::send(Some(self.0), (&raw const value).cast()) }
    }

    fn receive(self) -> Option<T> {
        let mut out = MaybeUninit::<T>::uninit();
        // SAFETY: as in `send`; a true result means that an element was written.
        unsafe { crate::receive(Some(self.0), out.as_mut_ptr().cast()).then(|| out.assume_init()) }
    }

    fn close(self) {
        // SAFETY: as in `send`.
        unsafe { crate::close(Some(self.0)) }
    }
}
