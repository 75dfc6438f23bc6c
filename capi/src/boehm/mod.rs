//! The symbols of Boehm's collector, as `include/gc/gc.h` declares them and `docs/manual/boehm.md`
//! describes them.
//!
//! Each piece of state is a static of its own, so that the linker keeps only what a program uses.
//! A call that cowrt cannot honour has no symbol.
#![allow(unsafe_code)]

mod alloc;
mod control;
mod finalizers;
mod links;
mod roots;
mod statistics;

use core::cell::Cell;

/// A variable of this interface. The collector scans it, as it does all static data.
#[repr(transparent)]
struct Global<T>(Cell<T>);

// SAFETY: a guest has one thread.
unsafe impl<T> Sync for Global<T> {}

impl<T: Copy> Global<T> {
    const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    fn get(&self) -> T {
        self.0.get()
    }

    fn set(&self, value: T) {
        self.0.set(value);
    }
}

/// Stores a result that the caller may not want.
///
/// # Safety
///
/// `out` is null or writable.
unsafe fn give<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: `out` is not null, so it is writable.
        unsafe {
            out.write(value);
            cowrt_runtime::write_range(out.cast(), size_of::<T>());
        }
    }
}
