//! Values that the collector knows nothing about.

use crate::api::{Leaf, Pointers, Trace, Visitor, for_one_thread};
use alloc::rc::Rc;
use core::fmt;
use core::mem::needs_drop;
use cowrt_runtime::rust::require_guest;

/// Lets any value be in a collected one, or in a channel: a file, a closure, another crate's type.
///
/// It is an `Rc` that lends nothing, so the value outlives every use of it, and its destructor may
/// do anything. What such a value points at is a root, so a cycle through it is never freed.
/// A closure that is `Copy` needs none: see [`Gc::from_copy`](crate::Gc::from_copy).
///
/// ```
/// use cowrt::{Gc, Opaque, Trace};
///
/// #[derive(Trace)]
/// struct Button {
///     on_click: Opaque<Box<dyn Fn() -> u32>>,
/// }
///
/// let answer = Gc::new(42);
/// let button = Gc::new(Button { on_click: Opaque::new(Box::new(move || *answer)) });
/// cowrt::collect();
/// assert_eq!(button.on_click.get()(), 42);
/// ```
#[derive(Default)]
pub struct Opaque<T: ?Sized>(Rc<T>);

for_one_thread!(Opaque<T: ?Sized>);

impl<T> Opaque<T> {
    /// Wraps a value.
    pub fn new(value: T) -> Self {
        Rc::new(value).into()
    }

    /// The value, unless it is shared.
    pub fn into_inner(self) -> Option<T> {
        Rc::into_inner(self.0)
    }
}

impl<T: ?Sized> Opaque<T> {
    /// A share of the value.
    pub fn get(&self) -> Rc<T> {
        require_guest();
        Rc::clone(&self.0)
    }
}

// SAFETY: its buffer is a root until the value has been dropped, unless that drop would only free the buffer.
unsafe impl<T: ?Sized + 'static> Trace for Opaque<T> {
    const POINTERS: Pointers = Pointers::all::<Self>();
    const ONLY_FREES: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        let is_alone = Rc::strong_count(&self.0) == 1 && Rc::weak_count(&self.0) == 0;
        if needs_drop::<T>()
            || !is_alone
            || size_of_val(&*self.0) == 0
            || visitor.is_in_destructor()
        {
            return visitor.roots(self);
        }
        // SAFETY: this is the only share, and the value, which has a size, lies within the block.
        unsafe { visitor.block(Rc::as_ptr(&self.0).cast()) }
    }
}
// SAFETY: as above.
unsafe impl<T: ?Sized + 'static> Leaf for Opaque<T> {}

impl<T: ?Sized> From<Rc<T>> for Opaque<T> {
    fn from(value: Rc<T>) -> Self {
        require_guest();
        Self(value)
    }
}

impl<T: ?Sized> Clone for Opaque<T> {
    fn clone(&self) -> Self {
        Self(self.get())
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Opaque<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.get().fmt(f)
    }
}
