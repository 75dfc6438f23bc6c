//! The cell that is borrowed.

use crate::api::{Leaf, Pointers, Trace, Visitor, for_one_thread};
use core::cell::{Cell, UnsafeCell};
use core::fmt;
use core::mem::offset_of;
use core::ops::{Deref, DerefMut};
use cowrt_runtime::rust::{self, Fields};

/// The low bits of a cell's state count its readers, or are all set for a writer. The others are 0, or are the
/// *stamp* of a visit: [`VISITED`], and the low bits of its round.
const WRITER: u32 = (1 << STAMP_SHIFT) - 1;
const STAMP_SHIFT: u32 = 24;
const VISITED: u32 = 1 << 31;

/// A `RefCell` for collected values. It tells the collector when it changes, which keeps pauses short.
///
/// A borrow that is held while its goroutine blocks makes others that want one panic. Use a
/// [`Mutex`](crate::sync::Mutex) for that. While a call that the host has cancelled still has a borrow, another call
/// that has none waits instead.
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
    borrows: Cell<u32>,
    value: UnsafeCell<T>,
}

for_one_thread!(GcRefCell<T: ?Sized>);

/// A shared borrow of a [`GcRefCell`].
pub struct GcRef<'a, T: ?Sized>(&'a GcRefCell<T>);

/// A mutable borrow of a [`GcRefCell`].
pub struct GcRefMut<'a, T: ?Sized>(&'a GcRefCell<T>);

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
        admits_reader(self.borrows.get()).then(|| self.lend())
    }

    /// Borrows the value mutably, unless it is borrowed.
    #[inline]
    pub fn try_borrow_mut(&self) -> Option<GcRefMut<'_, T>> {
        (self.borrows.get() == 0 || unstamp(self.borrows.get())).then(|| self.lend_mut())
    }

    /// Borrows the value. Panics if it is borrowed mutably.
    #[inline]
    #[track_caller]
    pub fn borrow(&self) -> GcRef<'_, T> {
        if !admits_reader(self.borrows.get()) {
            insist(&self.borrows, false);
        }
        self.lend()
    }

    /// Borrows the value mutably. Panics if it is borrowed.
    #[inline]
    #[track_caller]
    pub fn borrow_mut(&self) -> GcRefMut<'_, T> {
        if self.borrows.get() != 0 {
            insist(&self.borrows, true);
        }
        self.lend_mut()
    }

    #[inline(always)]
    fn lend(&self) -> GcRef<'_, T> {
        rust::require_guest();
        self.borrows.update(|readers| readers + 1);
        rust::count_borrow(1);
        GcRef(self)
    }

    #[inline(always)]
    fn lend_mut(&self) -> GcRefMut<'_, T> {
        rust::require_guest();
        self.borrows.set(WRITER);
        rust::count_borrow(1);
        GcRefMut(self)
    }
}

#[inline(always)]
fn admits_reader(state: u32) -> bool {
    state & WRITER < WRITER - 1
}

/// Returns once a cell admits a borrow. It panics instead, unless a cancelled call may have the cell.
#[cold]
#[inline(never)]
#[track_caller]
fn insist(state: &Cell<u32>, is_mutable: bool) {
    let (admits, how): (fn(u32) -> bool, _) =
        if is_mutable { (unstamp, "") } else { (admits_reader, " mutably") };
    while !admits(state.get()) {
        assert!(rust::await_borrower(), "a GcRefCell is already borrowed{how}");
    }
}

/// Whether a cell in this state is free. If so, the collector learns that what it has visited may change.
#[cold]
#[inline(never)]
fn unstamp(state: u32) -> bool {
    let is_free = state & WRITER == 0;
    if is_free {
        rust::disturb_claims(state >> STAMP_SHIFT, !VISITED >> STAMP_SHIFT);
    }
    is_free
}

// SAFETY: the value is not looked into during a mutable borrow, and the stamp tells of a later one.
unsafe impl<T: Trace> Trace for GcRefCell<T> {
    const POINTERS: Pointers =
        Pointers::NONE.with_field(offset_of!(Self, value), Pointers::of::<T>());
    const ONLY_FREES: bool = true;
    const FIELDS: Fields = T::FIELDS.at(offset_of!(Self, value));

    #[inline]
    fn trace(&self, visitor: &mut Visitor) {
        let readers = self.borrows.get() & WRITER;
        if readers == WRITER {
            return visitor.keep();
        }
        self.borrows.set(readers | VISITED | visitor.round() << STAMP_SHIFT);
        // SAFETY: there is no writer.
        visitor.visit(unsafe { &*self.value.get() });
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
        rust::end_borrow();
    }
}

impl<T: ?Sized> Deref for GcRefMut<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this is the only borrow.
        unsafe { &*self.0.value.get() }
    }
}

impl<T: ?Sized> DerefMut for GcRefMut<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { &mut *self.0.value.get() }
    }
}

impl<T: ?Sized> Drop for GcRefMut<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.0.borrows.set(0);
        rust::end_borrow();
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
