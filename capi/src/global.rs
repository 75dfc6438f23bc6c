//! Static variables, and results that go through a pointer.
#![allow(unsafe_code)]

use core::cell::Cell;

/// A static variable. The collector scans it, as it does all static data.
#[repr(transparent)]
pub struct Global<T>(pub Cell<T>);

// SAFETY: a guest has one thread.
unsafe impl<T> Sync for Global<T> {}

impl<T: Copy> Global<T> {
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    pub fn get(&self) -> T {
        self.0.get()
    }

    pub fn set(&self, value: T) {
        self.0.set(value);
    }
}

/// Stores a result that the caller may not want.
///
/// # Safety
///
/// `out` is null or writable.
pub unsafe fn give<T>(out: *mut T, value: T) {
    if !out.is_null() {
        // SAFETY: `out` is not null, so it is writable.
        unsafe {
            out.write(value);
            cowrt_runtime::write_range(out.cast(), size_of::<T>());
        }
    }
}
