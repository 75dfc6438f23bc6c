//! Weak references.

use super::Gc;
use crate::api::{Pointers, Trace, Visitor};
use core::cell::Cell;
use core::fmt;
use cowrt_runtime::{WeakId, rust};

/// A pointer that does not keep its object alive. It is `Copy`.
///
/// ```
/// use cowrt::{Gc, Weak};
///
/// let kept = Gc::new(7);
/// let weak = Weak::new(kept);
/// let lost: Vec<_> = (0..100).map(|number| Weak::new(Gc::new(number))).collect();
/// cowrt::collect();
/// assert_eq!(weak.upgrade(), Some(kept));
/// assert!(lost.iter().any(|weak| weak.upgrade().is_none()));
/// ```
pub struct Weak<T: ?Sized>(Gc<Target<T>>);

/// It is not scanned. The heap's record is freed with it, or with the object.
#[repr(C)]
struct Target<T: ?Sized> {
    record: Cell<WeakId>,
    object: Gc<T>,
}

// SAFETY: its pointer is followed only while the record says that the object lives.
unsafe impl<T: ?Sized + 'static> Trace for Target<T> {
    const POINTERS: Pointers = Pointers::NONE;

    fn trace(&self, _: &mut Visitor) {}
}

impl<T: ?Sized + 'static> Weak<T> {
    /// A weak reference to an object. This allocates.
    pub fn new(object: Gc<T>) -> Self {
        let target = Gc::new(Target { record: Cell::new(WeakId(0)), object });
        let (owner, key) = (Gc::as_ptr(target).cast(), Gc::as_ptr(object).cast());
        // SAFETY: the target starts with the record's number, and nothing is collected before that is stored.
        target.record.set(unsafe { rust::new_sealed_weak(owner, key) });
        Self(target)
    }

    /// The object, unless a collection has found it dead.
    pub fn upgrade(self) -> Option<Gc<T>> {
        rust::is_alive(self.0.record.get()).then_some(self.0.object)
    }
}

// SAFETY: it is a `Gc`.
unsafe impl<T: ?Sized + 'static> Trace for Weak<T> {
    const POINTERS: Pointers = Pointers::all::<Self>();

    fn trace(&self, _: &mut Visitor) {}
}

impl<T: ?Sized> Clone for Weak<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Weak<T> {}

impl<T: ?Sized> fmt::Debug for Weak<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("(Weak)")
    }
}
