//! Collected slices and strings.

use super::Gc;
use crate::api::Trace;
use crate::api::heap::{allocate, barrier, census, owner};
use crate::api::trace::is_owner;
use alloc::string::String;
use alloc::vec::Vec;
use core::ptr::{NonNull, slice_from_raw_parts};

impl<T: Trace> Gc<[T]> {
    /// A slice whose element `index` is `element(index)`.
    ///
    /// ```
    /// use cowrt::{Gc, GcCell};
    ///
    /// let squares = Gc::<[_]>::from_fn(4, |index| GcCell::new(index * index));
    /// squares[0].set(100);
    /// assert_eq!(squares.iter().map(GcCell::get).sum::<usize>(), 114);
    ///
    /// let words: Gc<[Gc<str>]> = "to be".split(' ').map(Gc::from).collect();
    /// assert_eq!(&*words[1], "be");
    /// ```
    pub fn from_fn(length: usize, mut element: impl FnMut(usize) -> T) -> Self {
        if const { is_owner::<T>() } {
            // Until the slice is whole it is no owner, and a census would miss what it holds.
            return (0..length).map(element).collect();
        }
        // SAFETY: each element is written, and `element` may have collected.
        unsafe {
            Self::filled(length, |start| {
                for index in 0..length {
                    start.add(index).write(element(index));
                    barrier::wrote(start.add(index).as_ptr());
                }
            })
        }
    }

    /// # Safety
    ///
    /// `fill` writes `length` values, with the barrier if it has passed a safepoint. For an owner
    /// it passes none.
    #[inline]
    unsafe fn filled(length: usize, fill: impl FnOnce(NonNull<T>)) -> Self {
        if const { is_owner::<T>() } {
            census::before_owner();
        }
        let start = allocate::many::<T>(length);
        fill(start);
        // SAFETY: `fill` has initialised every item.
        unsafe {
            if const { is_owner::<T>() } {
                owner::adopt_values(start, length);
            }
            Self::from_ptr(slice_from_raw_parts(start.as_ptr(), length))
        }
    }
}

impl<T: Trace> From<Vec<T>> for Gc<[T]> {
    fn from(mut values: Vec<T>) -> Self {
        let length = values.len();
        // SAFETY: the values are moved.
        unsafe {
            Self::filled(length, |start| {
                start.as_ptr().copy_from_nonoverlapping(values.as_ptr(), length);
                values.set_len(0);
            })
        }
    }
}

impl<T: Trace, const N: usize> From<[T; N]> for Gc<[T]> {
    fn from(values: [T; N]) -> Self {
        // SAFETY: the values are moved.
        unsafe { Self::filled(N, |start| start.cast().write(values)) }
    }
}

impl<T: Trace + Clone> From<&[T]> for Gc<[T]> {
    fn from(values: &[T]) -> Self {
        Self::from_fn(values.len(), |index| values[index].clone())
    }
}

impl<T: Trace> FromIterator<T> for Gc<[T]> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        Vec::from_iter(values).into()
    }
}

impl From<&str> for Gc<str> {
    fn from(text: &str) -> Self {
        // SAFETY: the bytes are copied, and are UTF-8.
        unsafe {
            let copy = |start: NonNull<u8>| {
                start.as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len())
            };
            Self::from_ptr(Gc::as_ptr(Gc::filled(text.len(), copy)) as *const str)
        }
    }
}

impl From<String> for Gc<str> {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}
