//! The value that is made once.

use super::{Gate, raw};
use crate::api::for_one_thread;
use crate::{Leaf, Pointers, Trace, Visitor};
use core::cell::UnsafeCell;
use core::mem::offset_of;

/// A value that the first goroutine to ask makes, while the others wait.
///
/// ```
/// use cowrt::{Gc, sync::OnceLock};
///
/// static GREETING: OnceLock<Gc<str>> = OnceLock::new();
///
/// let second = cowrt::spawn(|| *GREETING.get_or_init(|| "too late".into()));
/// GREETING.get_or_init(|| {
///     cowrt::yield_now();
///     "hello".into()
/// });
/// assert_eq!(&*second.join(), "hello");
/// ```
pub struct OnceLock<T> {
    gate: Gate<raw::Once>,
    value: UnsafeCell<Option<T>>,
}

for_one_thread!(OnceLock<T>);

impl<T: Trace> OnceLock<T> {
    /// One that has no value yet.
    pub const fn new() -> Self {
        Self { gate: Gate::<raw::Once>::new(), value: UnsafeCell::new(None) }
    }

    /// The value, if it has been made.
    pub fn get(&self) -> Option<&T> {
        // SAFETY: it is written once, and until then nothing borrows from it.
        unsafe { &*self.value.get() }.as_ref()
    }

    /// The value. The first call makes it.
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        // SAFETY: the borrow keeps the once in place until the call returns.
        if self.get().is_none() && unsafe { raw::begin_once(&self.gate.0) } {
            let value = Some(make());
            // SAFETY: only the first caller gets here, and nothing borrows the value until it is
            // set.
            unsafe { self.value.get().write(value) };
            raw::end_once(&self.gate.0);
        }
        self.get().expect("the first call has made the value")
    }
}

impl<T: Trace> Default for OnceLock<T> {
    fn default() -> Self {
        Self::new()
    }
}

// SAFETY: it changes only while it is empty, and the visit then hurries.
unsafe impl<T: Trace> Trace for OnceLock<T> {
    const POINTERS: Pointers =
        Pointers::NONE.with_field(offset_of!(Self, value), Option::<T>::POINTERS);
    const ONLY_FREES: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        match self.get() {
            Some(value) => visitor.visit(value),
            None => visitor.hurry(),
        }
    }
}
// SAFETY: only its content could hold a collected pointer, and that is a `Leaf`.
unsafe impl<T: Leaf> Leaf for OnceLock<T> {}
