//! The read-write lock.

use super::{Gate, raw};
use crate::{GcRef, GcRefCell, GcRefMut, Leaf, Trace};
use core::ops::{Deref, DerefMut};

/// A value that many goroutines can read, or one can write. A reader waits behind a waiting writer.
///
/// ```
/// let settings = cowrt::sync::RwLock::new(1);
/// let (one, other) = (settings.read(), settings.read());
/// assert!(settings.try_write().is_none());
/// drop((one, other));
/// *settings.write() += 1;
/// assert_eq!(*settings.read(), 2);
/// ```
#[derive(Default, Trace)]
pub struct RwLock<T> {
    gate: Gate<raw::RwLock>,
    value: GcRefCell<T>,
}

// SAFETY: only its content could hold a collected pointer, and that is a `Leaf`.
unsafe impl<T: Leaf> Leaf for RwLock<T> {}

/// Holds a [`RwLock`] for reading until it is dropped.
#[must_use]
pub struct RwLockReadGuard<'a, T> {
    value: GcRef<'a, T>,
    _held: Held<'a, false>,
}

/// Holds a [`RwLock`] for writing until it is dropped.
#[must_use]
pub struct RwLockWriteGuard<'a, T> {
    value: GcRefMut<'a, T>,
    _held: Held<'a, true>,
}

struct Held<'a, const WRITES: bool>(&'a raw::RwLock);

impl<'a, const WRITES: bool> Held<'a, WRITES> {
    fn take(lock: &'a raw::RwLock) -> Self {
        // SAFETY: the borrow keeps the lock in place until the call returns.
        unsafe { raw::lock_rw(lock, WRITES) };
        Self(lock)
    }

    fn try_take(lock: &'a raw::RwLock) -> Option<Self> {
        raw::try_lock_rw(lock, WRITES).then(|| Self(lock))
    }
}

impl<const WRITES: bool> Drop for Held<'_, WRITES> {
    fn drop(&mut self) {
        raw::unlock_rw(self.0, WRITES);
    }
}

impl<T> RwLock<T> {
    /// A lock that nobody holds.
    pub const fn new(value: T) -> Self {
        Self { gate: Gate::<raw::RwLock>::new(), value: GcRefCell::new(value) }
    }

    /// Blocks until the value can be read.
    pub fn read(&self) -> RwLockReadGuard<'_, T> {
        RwLockReadGuard { _held: Held::take(&self.gate.0), value: self.value.borrow() }
    }

    /// Blocks until the value can be written.
    pub fn write(&self) -> RwLockWriteGuard<'_, T> {
        RwLockWriteGuard { _held: Held::take(&self.gate.0), value: self.value.borrow_mut() }
    }

    /// As [`read`](Self::read), unless that would block.
    pub fn try_read(&self) -> Option<RwLockReadGuard<'_, T>> {
        Some(RwLockReadGuard { _held: Held::try_take(&self.gate.0)?, value: self.value.borrow() })
    }

    /// As [`write`](Self::write), unless that would block.
    pub fn try_write(&self) -> Option<RwLockWriteGuard<'_, T>> {
        Some(RwLockWriteGuard {
            _held: Held::try_take(&self.gate.0)?,
            value: self.value.borrow_mut(),
        })
    }

    /// The value itself.
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T> Deref for RwLockReadGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Deref for RwLockWriteGuard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> DerefMut for RwLockWriteGuard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.value
    }
}
