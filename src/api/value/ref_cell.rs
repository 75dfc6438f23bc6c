//! The cell that is borrowed.

use crate::api::heap::barrier::Loan;
use crate::api::{Leaf, Pointers, Trace, Visitor, for_one_thread};
use core::cell::{Cell, UnsafeCell};
use core::fmt;
use core::mem::offset_of;
use core::ops::{Deref, DerefMut};

const WRITER: usize = usize::MAX;

/// A `RefCell` that applies the write barrier, and so can hold pointers in a collected value.
///
/// A borrow that is held while its goroutine blocks makes others that want one panic. Use a
/// [`Mutex`](crate::sync::Mutex) for that.
///
/// ```
/// use cowrt::{Gc, GcRefCell, Trace};
///
/// #[derive(Trace, Default)]
/// struct Node {
///     parent: Option<Gc<GcRefCell<Node>>>,
///     children: Vec<Gc<GcRefCell<Node>>>,
/// }
///
/// let root = Gc::new(GcRefCell::new(Node::default()));
/// let child = Gc::new(GcRefCell::new(Node { parent: Some(root), children: vec![] }));
/// root.borrow_mut().children.push(child);
/// assert_eq!(child.borrow().parent.unwrap().borrow().children.len(), 1);
/// ```
#[derive(Default)]
pub struct GcRefCell<T: ?Sized> {
    /// The readers, or [`WRITER`].
    borrows: Cell<usize>,
    value: UnsafeCell<T>,
}

for_one_thread!(GcRefCell<T: ?Sized>);

/// A shared borrow of a [`GcRefCell`].
pub struct GcRef<'a, T: ?Sized>(&'a GcRefCell<T>);

/// A mutable borrow of a [`GcRefCell`].
pub struct GcRefMut<'a, T: ?Sized> {
    cell: &'a GcRefCell<T>,
    _loan: Loan,
}

impl<T> GcRefCell<T> {
    /// A cell that holds `value`.
    #[inline]
    pub const fn new(value: T) -> Self {
        Self { borrows: Cell::new(0), value: UnsafeCell::new(value) }
    }

    /// Stores a value, and returns the old one. Panics if it is borrowed.
    #[inline]
    #[track_caller]
    pub fn replace(&self, value: T) -> T {
        core::mem::replace(&mut self.borrow_mut(), value)
    }

    /// The value itself.
    #[inline]
    pub fn into_inner(self) -> T {
        self.value.into_inner()
    }
}

impl<T: ?Sized> GcRefCell<T> {
    /// Borrows the value, unless it is borrowed mutably.
    #[inline]
    pub fn try_borrow(&self) -> Option<GcRef<'_, T>> {
        (self.borrows.get() < WRITER - 1).then(|| {
            self.borrows.update(|readers| readers + 1);
            GcRef(self)
        })
    }

    /// Borrows the value mutably, unless it is borrowed.
    #[inline]
    pub fn try_borrow_mut(&self) -> Option<GcRefMut<'_, T>> {
        (self.borrows.get() == 0).then(|| {
            self.borrows.set(WRITER);
            GcRefMut { cell: self, _loan: Loan::of(&self.value) }
        })
    }

    /// Borrows the value. Panics if it is borrowed mutably.
    #[inline]
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, T> {
        self.try_borrow().expect("a GcRefCell is already borrowed mutably")
    }

    /// Borrows the value mutably. Panics if it is borrowed.
    #[inline]
    #[track_caller]
    pub fn borrow_mut(&self) -> GcRefMut<'_, T> {
        self.try_borrow_mut().expect("a GcRefCell is already borrowed")
    }
}

// SAFETY: a mutable borrow is a loan, and the value is not looked into during one.
unsafe impl<T: Trace> Trace for GcRefCell<T> {
    const POINTERS: Pointers = Pointers::NONE.with_field(offset_of!(Self, value), T::POINTERS);

    fn trace(&self, visitor: &mut Visitor) {
        match self.try_borrow() {
            Some(value) => T::trace(&value, visitor),
            None => visitor.keep(),
        }
    }
}
// SAFETY: as its content.
unsafe impl<T: Leaf> Leaf for GcRefCell<T> {}

impl<T: ?Sized> Deref for GcRef<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: there is no writer.
        unsafe { &*self.0.value.get() }
    }
}

impl<T: ?Sized> Drop for GcRef<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.borrows.update(|readers| readers - 1);
    }
}

impl<T: ?Sized> Deref for GcRefMut<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only borrow.
        unsafe { &*self.cell.value.get() }
    }
}

impl<T: ?Sized> DerefMut for GcRefMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.cell.value.get() }
    }
}

impl<T: ?Sized> Drop for GcRefMut<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.cell.borrows.set(0);
    }
}

impl<T> From<T> for GcRefCell<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Clone> Clone for GcRefCell<T> {
    fn clone(&self) -> Self {
        Self::new(T::clone(&self.borrow()))
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for GcRefCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.try_borrow() {
            Some(value) => f.debug_tuple("GcRefCell").field(&&*value).finish(),
            None => f.write_str("GcRefCell(<borrowed>)"),
        }
    }
}
