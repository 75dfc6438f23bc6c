//! The cell that is read and written whole.

use crate::api::{Leaf, Pointers, Trace, Visitor, for_one_thread};
use core::cell::Cell;
use core::fmt;
use cowrt_runtime::rust::{Fields, require_guest};

/// A `Cell` for collected values. It can hold any [`Trace`] value, and can be a static.
///
/// ```
/// use cowrt::{Gc, GcCell};
///
/// static LATEST: GcCell<Option<Gc<str>>> = GcCell::new(None);
///
/// LATEST.set(Some("news".into()));
/// cowrt::collect();
/// assert_eq!(LATEST.take().as_deref(), Some("news"));
/// ```
#[derive(Default)]
#[repr(transparent)]
pub struct GcCell<T>(Cell<T>);

for_one_thread!(GcCell<T>);

impl<T: Trace> GcCell<T> {
    /// A cell that holds `value`.
    #[inline]
    pub const fn new(value: T) -> Self {
        Self(Cell::new(value))
    }

    /// A copy of the value.
    #[inline]
    pub fn get(&self) -> T
    where
        T: Copy,
    {
        require_guest();
        self.0.get()
    }

    /// Stores a value, and drops the old one.
    #[inline]
    pub fn set(&self, value: T) {
        self.replace(value);
    }

    /// Stores a value, and returns the old one.
    #[inline]
    pub fn replace(&self, value: T) -> T {
        require_guest();
        self.0.replace(value)
    }

    /// Takes the value, and leaves the default.
    #[inline]
    pub fn take(&self) -> T
    where
        T: Default,
    {
        self.replace(T::default())
    }

    /// Stores what `change` makes of the value.
    #[inline]
    pub fn update(&self, change: impl FnOnce(T) -> T)
    where
        T: Copy,
    {
        self.set(change(self.get()));
    }

    /// The value itself.
    #[inline]
    pub fn into_inner(self) -> T {
        self.0.into_inner()
    }
}

// SAFETY: it is its value.
unsafe impl<T: Trace> Trace for GcCell<T> {
    const POINTERS: Pointers = Pointers::of::<T>();
    const ONLY_FREES: bool = true;
    const FIELDS: Fields = T::FIELDS;

    fn trace(&self, visitor: &mut Visitor) {
        visitor.hurry();
        // SAFETY: tracing changes nothing, and the cell lends nothing.
        visitor.visit(unsafe { &*self.0.as_ptr() });
    }
}
// SAFETY: as its content.
unsafe impl<T: Leaf> Leaf for GcCell<T> {}

impl<T: Trace> From<T> for GcCell<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Trace + Copy> Clone for GcCell<T> {
    fn clone(&self) -> Self {
        Self::new(self.get())
    }
}

impl<T: Trace + Copy + fmt::Debug> fmt::Debug for GcCell<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_tuple("GcCell").field(&self.get()).finish()
    }
}
