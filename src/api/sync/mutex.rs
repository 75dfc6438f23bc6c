//! The mutex and its condition variable.

use super::{Gate, raw};
use crate::{GcRefCell, GcRefMut, Leaf, Trace};
use core::ops::{Deref, DerefMut};

/// A value that one goroutine at a time can use, also while it blocks.
///
/// ```
/// use cowrt::{Gc, spawn, sync::Mutex};
///
/// let total = Gc::new(Mutex::new(0));
/// let adders = [1, 2, 3].map(|amount| {
///     spawn(move || {
///         let mut total = total.lock();
///         let before = *total;
///         cowrt::yield_now();
///         *total = before + amount;
///     })
/// });
/// adders.into_iter().for_each(|adder| adder.join());
/// assert_eq!(*total.lock(), 6);
/// ```
#[derive(Default, Trace)]
pub struct Mutex<T> {
    gate: Gate<raw::Mutex>,
    value: GcRefCell<T>,
}

// SAFETY: only its content could hold a collected pointer, and that is a `Leaf`.
unsafe impl<T: Leaf> Leaf for Mutex<T> {}

/// Holds a [`Mutex`] until it is dropped.
#[must_use]
pub struct MutexGuard<'a, T> {
    value: GcRefMut<'a, T>,
    held: Held<'a, T>,
}

struct Held<'a, T>(&'a Mutex<T>);

impl<'a, T> Held<'a, T> {
    fn guard(self) -> MutexGuard<'a, T> {
        MutexGuard { value: self.0.value.borrow_mut(), held: self }
    }
}

impl<T> Drop for Held<'_, T> {
    fn drop(&mut self) {
        raw::unlock(&self.0.gate.0);
    }
}

impl<T> Mutex<T> {
    /// A mutex that nobody holds.
    pub const fn new(value: T) -> Self {
        Self { gate: Gate::<raw::Mutex>::new(), value: GcRefCell::new(value) }
    }

    /// Blocks until the mutex is free, and takes it.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        // SAFETY: the borrow keeps the mutex in place until the call returns.
        unsafe { raw::lock(&self.gate.0) };
        Held(self).guard()
    }

    /// Takes the mutex if it is free.
    pub fn try_lock(&self) -> Option<MutexGuard<'_, T>> {
        raw::try_lock(&self.gate.0).then(|| Held(self).guard())
    }

    /// The value itself.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T> Deref for MutexGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for MutexGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}

/// Lets goroutines wait for a change to what a [`Mutex`] guards.
///
/// ```
/// use cowrt::sync::{Condvar, Mutex};
///
/// static READY: Mutex<bool> = Mutex::new(false);
/// static CHANGED: Condvar = Condvar::new();
///
/// cowrt::spawn(|| {
///     *READY.lock() = true;
///     CHANGED.notify_all();
/// });
/// assert!(*CHANGED.wait_while(READY.lock(), |ready| !*ready));
/// ```
#[derive(Default, Trace)]
#[trace(leaf)]
pub struct Condvar(Gate<raw::Condition>);

impl Condvar {
    /// One that nobody waits on.
    pub const fn new() -> Self {
        Self(Gate::<raw::Condition>::new())
    }

    /// Releases the mutex, blocks until it is notified, and takes the mutex again.
    pub fn wait<'a, T>(&self, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
        let MutexGuard { value, held } = guard;
        drop(value);
        // SAFETY: the borrows keep both objects in place until the call returns.
        unsafe { raw::wait_for_signal(&self.0.0, &held.0.gate.0) };
        held.guard()
    }

    /// [Waits](Self::wait) for as long as `condition` holds.
    pub fn wait_while<'a, T>(
        &self,
        mut guard: MutexGuard<'a, T>,
        mut condition: impl FnMut(&mut T) -> bool,
    ) -> MutexGuard<'a, T> {
        while condition(&mut guard) {
            guard = self.wait(guard);
        }
        guard
    }

    /// Wakes the goroutine that has waited longest.
    pub fn notify_one(&self) {
        raw::signal(&self.0.0, false);
    }

    /// Wakes all that wait.
    pub fn notify_all(&self) {
        raw::signal(&self.0.0, true);
    }
}
