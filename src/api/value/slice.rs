//! Collected slices and strings.

use super::Gc;
use crate::api::heap::allocate;
use crate::api::{Pointers, Trace, Visitor};
use alloc::string::String;
use alloc::vec::Vec;
use core::any::type_name;
use core::mem::needs_drop;
use core::ptr::{NonNull, slice_from_raw_parts};
use cowrt_abi::alloc::InlineKind;

/// The owner of a slice's elements, if they need dropping. The word after the last of them points back at it.
struct Elements<T>(NonNull<[T]>);

// SAFETY: it points at the slice, and stands for its elements.
unsafe impl<T: Trace> Trace for Elements<T> {
    const POINTERS: Pointers = Pointers::all::<Self>();
    const ONLY_FREES: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        // SAFETY: the slice lives as long as this does.
        visitor.items(unsafe { self.0.as_ref() });
    }
}

impl<T> Drop for Elements<T> {
    fn drop(&mut self) {
        // SAFETY: as above, and nothing else drops the elements.
        unsafe { self.0.drop_in_place() }
    }
}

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
    #[inline]
    pub fn from_fn(length: usize, mut element: impl FnMut(usize) -> T) -> Self {
        if const { needs_drop::<T>() } {
            return (0..length).map(element).collect();
        }
        // SAFETY: each element is written.
        unsafe {
            Self::filled(length, type_name::<[T]>(), |start| {
                (0..length).for_each(|index| start.add(index).write(element(index)))
            })
        }
    }

    /// # Safety
    ///
    /// `fill` writes `length` values.
    #[inline(always)]
    unsafe fn filled(length: usize, name: &'static str, fill: impl FnOnce(NonNull<T>)) -> Self {
        const WORD: usize = size_of::<usize>();
        let (bytes, align) =
            (size_of::<T>().wrapping_mul(length).next_multiple_of(WORD), align_of::<T>());
        let start = match const { needs_drop::<T>() } {
            true => allocate::untyped(
                InlineKind::Scan,
                (bytes + WORD).next_multiple_of(align),
                align,
                name,
            )
            .cast(),
            false => allocate::many::<T>(length, name),
        };
        fill(start);
        // SAFETY: `fill` has initialised every item, and an owner's word follows them.
        unsafe {
            if const { needs_drop::<T>() } {
                let owner = Gc::new(Elements(NonNull::slice_from_raw_parts(start, length)));
                start.byte_add(bytes).cast().write_volatile(owner);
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
            Self::filled(length, type_name::<[T]>(), |start| {
                start.as_ptr().copy_from_nonoverlapping(values.as_ptr(), length);
                values.set_len(0);
            })
        }
    }
}

impl<T: Trace, const N: usize> From<[T; N]> for Gc<[T]> {
    fn from(values: [T; N]) -> Self {
        // SAFETY: the values are moved.
        unsafe { Self::filled(N, type_name::<[T]>(), |start| start.cast().write(values)) }
    }
}

impl<T: Trace + Clone> From<&[T]> for Gc<[T]> {
    fn from(values: &[T]) -> Self {
        Self::from_fn(values.len(), |index| values[index].clone())
    }
}

impl<T: Trace> FromIterator<T> for Gc<[T]> {
    fn from_iter<I: IntoIterator<Item = T>>(values: I) -> Self {
        let mut values = values.into_iter();
        let (length, most) = values.size_hint();
        if const { needs_drop::<T>() } || most != Some(length) {
            return Vec::from_iter(values).into();
        }
        // The hint may be wrong either way.
        let mut count = 0;
        // SAFETY: the slice is cut to the values that are written, which need no dropping and so can be moved by a copy.
        unsafe {
            let start = allocate::many::<T>(length, type_name::<[T]>());
            for value in values.by_ref().take(length) {
                start.add(count).write(value);
                count += 1;
            }
            match (count == length).then(|| values.next()).flatten() {
                None => Self::from_ptr(slice_from_raw_parts(start.as_ptr(), count)),
                Some(next) => {
                    let written = (0..count).map(|index| start.add(index).read());
                    Vec::from_iter(written.chain([next]).chain(values)).into()
                }
            }
        }
    }
}

impl From<&str> for Gc<str> {
    fn from(text: &str) -> Self {
        // SAFETY: the bytes are copied, and are UTF-8.
        unsafe {
            let copy = |start: NonNull<u8>| {
                start.as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len())
            };
            Self::from_ptr(Gc::as_ptr(Gc::filled(text.len(), "str", copy)) as *const str)
        }
    }
}

impl From<String> for Gc<str> {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}
