//! The pointer to a collected value.

use crate::api::heap::allocate::{self, Shape};
use crate::api::heap::owner;
use crate::api::{Pointers, Trace, Visitor, for_one_thread};
use core::borrow::Borrow;
use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::Deref;
use core::ptr::NonNull;
use cowrt_gc::HANDLE_TAG;

/// A pointer to a value in the collected heap. It is `Copy`, and can be kept anywhere.
///
/// The value lives as long as a `Gc` leads to it. It is shared, so it changes only
/// through cells such as [`GcCell`](crate::GcCell). Comparing and hashing go by the value.
///
/// ```
/// use cowrt::{Gc, GcCell, Trace};
///
/// #[derive(Trace)]
/// struct Node {
///     value: u32,
///     next: GcCell<Option<Gc<Node>>>,
/// }
///
/// let first = Gc::new(Node { value: 1, next: GcCell::new(None) });
/// let second = Gc::new(Node { value: 2, next: GcCell::new(Some(first)) });
/// first.next.set(Some(second));
/// cowrt::collect();
/// assert_eq!(first.next.get().map(|next| next.value), Some(2));
/// ```
pub struct Gc<T: ?Sized>(
    /// The value's address plus [`HANDLE_TAG`].
    NonNull<T>,
);

for_one_thread!(Gc<T: ?Sized>);

impl<T: Trace> Gc<T> {
    /// Moves a value into the heap. This may collect, and never lets another goroutine run by
    /// itself. If `T` has a destructor, it may first run those of values that have died.
    ///
    /// Running out of memory is fatal.
    #[inline(always)]
    pub fn new(value: T) -> Self {
        if const { core::mem::needs_drop::<T>() } {
            // SAFETY: it is a new object.
            return unsafe { Self::from_ptr(owner::new(value).as_ptr()) };
        }
        let object = allocate::one::<T>(const { &Shape::of::<T>() });
        // SAFETY: the object is for a `T`.
        unsafe {
            object.write(value);
            Self::from_ptr(object.as_ptr())
        }
    }
}

impl<T: Copy + 'static> Gc<T> {
    /// As [`new`](Self::new), for a `Copy` value that is not [`Trace`], such as a closure that
    /// captures only `Gc`s, channels and numbers. All its words are scanned, and a cycle through it
    /// is freed.
    ///
    /// ```
    /// use cowrt::{Gc, GcCell, Trace, unsize};
    ///
    /// #[derive(Trace, Default)]
    /// struct Button {
    ///     clicks: GcCell<u32>,
    ///     on_click: GcCell<Option<Gc<dyn Fn()>>>,
    /// }
    ///
    /// let button = Gc::new(Button::default());
    /// let count = Gc::from_copy(move || button.clicks.update(|clicks| clicks + 1));
    /// button.on_click.set(Some(unsize!(count => dyn Fn())));
    /// button.on_click.get().unwrap()();
    /// assert_eq!(button.clicks.get(), 1);
    /// ```
    #[inline]
    pub fn from_copy(value: T) -> Self {
        let object = allocate::one::<T>(const { &Shape::with::<T>(Pointers::ANYWHERE) });
        // SAFETY: the object is for a `T`.
        unsafe {
            object.write(value);
            Self::from_ptr(object.as_ptr())
        }
    }
}

impl<T: ?Sized> Gc<T> {
    /// Whether two point at the same object.
    ///
    /// ```
    /// use cowrt::Gc;
    ///
    /// let (one, other) = (Gc::new(()), Gc::new(()));
    /// assert!(Gc::ptr_eq(one, one) && !Gc::ptr_eq(one, other));
    /// ```
    #[inline]
    pub fn ptr_eq(one: Self, other: Self) -> bool {
        core::ptr::addr_eq(one.0.as_ptr(), other.0.as_ptr())
    }

    /// The value's address, which never changes. A host that is given it must pin it.
    #[inline]
    pub fn as_ptr(this: Self) -> *const T {
        this.0.as_ptr().wrapping_byte_sub(HANDLE_TAG)
    }

    /// Undoes [`as_ptr`](Self::as_ptr).
    ///
    /// ```
    /// let address = cowrt::Gc::as_ptr(cowrt::Gc::new(7));
    /// // SAFETY: the local has kept the object.
    /// assert_eq!(*unsafe { cowrt::Gc::from_ptr(address) }, 7);
    /// ```
    ///
    /// # Safety
    ///
    /// The address came from `as_ptr`, perhaps unsized since, and the object has been reachable or
    /// pinned all the while.
    #[inline]
    pub unsafe fn from_ptr(address: *const T) -> Self {
        // SAFETY: the address is that of a live object, so it is not null.
        Self(unsafe { NonNull::new_unchecked(address.cast_mut().wrapping_byte_add(HANDLE_TAG)) })
    }
}

/// Turns a [`Gc`] into one of a trait object or a slice, as Rust does by itself for a `Box`.
///
/// ```
/// use core::fmt::Display;
/// use cowrt::{Gc, unsize};
///
/// let shown = [unsize!(Gc::new(7) => dyn Display), unsize!(Gc::new('x') => dyn Display)];
/// assert_eq!(format!("{}{}", shown[0], shown[1]), "7x");
/// ```
#[macro_export]
macro_rules! unsize {
    ($gc:expr => $type:ty) => {
        match $gc {
            gc => {
                let sized = $crate::Gc::as_ptr(gc);
                let address: *const $type = sized;
                // SAFETY: a coercion keeps the address.
                unsafe { $crate::Gc::from_ptr(address) }
            }
        }
    };
}

// SAFETY: it is a pointer, and owns nothing.
unsafe impl<T: ?Sized + 'static> Trace for Gc<T> {
    const POINTERS: Pointers = Pointers::all::<Self>();

    #[inline]
    fn trace(&self, _: &mut Visitor) {}
}

impl<T: ?Sized> Deref for Gc<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // Volatile, so that this `Gc` is in memory, and stays there for as long as it is borrowed.
        // SAFETY: the object lives as long as a `Gc` leads to it.
        unsafe { &*Self::as_ptr(core::ptr::read_volatile(self)) }
    }
}

impl<T: ?Sized> Clone for Gc<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Gc<T> {}

impl<T: Trace> From<T> for Gc<T> {
    fn from(value: T) -> Self {
        Self::new(value)
    }
}

impl<T: Trace + Default> Default for Gc<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: ?Sized> AsRef<T> for Gc<T> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T: ?Sized> Borrow<T> for Gc<T> {
    fn borrow(&self) -> &T {
        self
    }
}

impl<T: ?Sized + PartialEq> PartialEq for Gc<T> {
    fn eq(&self, other: &Self) -> bool {
        **self == **other
    }
}

impl<T: ?Sized + Eq> Eq for Gc<T> {}

impl<T: ?Sized + PartialOrd> PartialOrd for Gc<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (**self).partial_cmp(other)
    }
}

impl<T: ?Sized + Ord> Ord for Gc<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }
}

impl<T: ?Sized + Hash> Hash for Gc<T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (**self).hash(state);
    }
}

impl<T: ?Sized + fmt::Debug> fmt::Debug for Gc<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: ?Sized + fmt::Display> fmt::Display for Gc<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        (**self).fmt(f)
    }
}

impl<T: ?Sized> fmt::Pointer for Gc<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Pointer::fmt(&Self::as_ptr(*self), f)
    }
}
