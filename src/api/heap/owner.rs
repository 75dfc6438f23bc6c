//! Owners: how an object becomes one, and what is known of it.

use super::{Visitor, allocate, census};
use crate::api::trace::{Pointers, Trace, trace_all};
use core::mem::offset_of;
use core::ptr::{NonNull, slice_from_raw_parts_mut};
use cowrt_runtime::owners::{Class, Owner, Standing, Words, ledger, with_system_memory};

/// Up to here a layout tells words apart, so a link adds no other word to what is scanned.
const MAX_LINKED_BYTES: usize = 31 * size_of::<usize>();

/// What the words of a `T` may hold.
pub const fn words_of<T: Trace>() -> Words {
    match T::POINTERS {
        pointers if pointers.has_references() => Words::References,
        pointers if pointers.is_none() => Words::Plain,
        _ => Words::Handles,
    }
}

/// The layout of an owner with a link.
#[repr(C)]
struct Linked<T> {
    value: T,
    link: usize,
}

// SAFETY: only its layout is used.
unsafe impl<T: Trace> Trace for Linked<T> {
    const POINTERS: Pointers =
        T::POINTERS.with_field(offset_of!(Self, link), Pointers::of_pointer::<usize>());

    fn trace(&self, visitor: &mut Visitor) {
        self.value.trace(visitor);
    }
}

const fn class<T: Trace>(link: Option<usize>) -> Class {
    Class {
        value_bytes: size_of::<T>(),
        words: words_of::<T>(),
        link,
        // SAFETY: the promise made to `adopt`.
        trace: |start, count, visitor| unsafe {
            trace_all(&*slice_from_raw_parts_mut(start.cast::<T>(), count), &mut *visitor.cast())
        },
        // SAFETY: as above, and an owner is dropped once.
        drop: |start, count| unsafe {
            slice_from_raw_parts_mut(start.cast::<T>(), count).drop_in_place()
        },
    }
}

/// Moves a value to a new owner. A safepoint, at which destructors may run.
#[inline(always)]
pub fn new<T: Trace>(value: T) -> NonNull<T> {
    census::before_owner();
    let (object, class) = if const { size_of::<T>() <= MAX_LINKED_BYTES } {
        let class = const { &class::<T>(Some(offset_of!(Linked<T>, link))) };
        (allocate::one::<Linked<T>>().cast(), class)
    } else {
        (allocate::one::<T>(), const { &class::<T>(None) })
    };
    // SAFETY: the object is of that class, and is too new to need a barrier.
    unsafe {
        object.write(value);
        adopt(object.as_ptr() as usize, 1, class);
    }
    object
}

/// As [`new`], for a value of which nothing is known but that it never changes and owns nothing.
#[inline]
pub fn new_copy<T: Copy + 'static>(value: T) -> NonNull<T> {
    static BYTES: Class = Class {
        value_bytes: 1,
        words: Words::Anything,
        link: None,
        // SAFETY: whoever calls a class's `trace` gives it a `Visitor`.
        trace: |_, _, visitor| unsafe { (*visitor.cast::<Visitor>()).anything() },
        drop: |_, _| {},
    };
    census::before_owner();
    let object = allocate::scanned::<T>();
    // SAFETY: as in `new`, and all its words are scanned.
    unsafe {
        object.write(value);
        adopt(object.as_ptr() as usize, size_of::<T>(), &BYTES);
    }
    object
}

/// Has the values of an object dropped when it dies.
///
/// # Safety
///
/// The object is `count` whole values, and no safepoint has passed since the last was written.
#[inline]
pub unsafe fn adopt_values<T: Trace>(start: NonNull<T>, count: usize) {
    // SAFETY: the class is that of the values.
    unsafe { adopt(start.as_ptr() as usize, count, const { &class::<T>(None) }) }
}

/// Makes an object an owner.
///
/// # Safety
///
/// The class's functions can be called with `start` and `count`, and keep [`Trace`]'s rules.
#[inline(never)]
pub unsafe fn adopt(start: usize, count: usize, class: &'static Class) {
    let owner = Owner { start, count, class, standing: Standing::PLAIN };
    ledger::with(|ledger| with_system_memory(|memory| ledger.owners.push(memory, owner)))
        .unwrap_or_else(|_| cowrt_runtime::fatal("out of memory"));
}
