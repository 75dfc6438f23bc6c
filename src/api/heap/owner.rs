//! Owners: how an object becomes one, and what is known of it.

use super::{Visitor, allocate, census, ledger};
use crate::api::trace::{Pointers, Trace, trace_all};
use crate::guest::{self, WeakId};
use core::mem::offset_of;
use core::ops::Range;
use core::ptr::{NonNull, slice_from_raw_parts_mut};

/// Up to here a layout tells words apart, so a link adds no other word to what is scanned.
const MAX_LINKED_BYTES: usize = 31 * size_of::<usize>();

/// What can be done to an owner, given its address and its count of values.
pub struct Class {
    pub value_bytes: usize,
    pub words: Words,
    /// The offset of the word in which a census hangs the chain. Without one, it takes an ephemeron.
    pub link: Option<usize>,
    pub trace: unsafe fn(*mut u8, usize, &mut Visitor),
    pub drop: unsafe fn(*mut u8, usize),
}

/// What an owner's own words may hold.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Words {
    /// No pointer to an object.
    Plain,
    /// Aligned handles.
    Handles,
    /// Also `'static` references.
    References,
    /// Also handles at odd addresses. Such an owner has no destructor.
    Anything,
}

impl Words {
    pub const fn of<T: Trace>() -> Self {
        match T::POINTERS {
            pointers if pointers.has_references() => Self::References,
            pointers if pointers.is_none() => Self::Plain,
            _ => Self::Handles,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Owner {
    pub start: usize,
    pub count: usize,
    pub class: &'static Class,
    pub standing: Standing,
}

impl Owner {
    /// Is added to the start of one that a census has not reached, until the dead are gathered.
    pub const UNREACHED: usize = 1;

    pub fn extent(&self) -> Range<usize> {
        self.start..self.start + self.count * self.class.value_bytes
    }

    /// Whether it holds no pointer to an object, but for its chain.
    pub fn is_plain(&self) -> bool {
        self.class.words == Words::Plain && self.class.link.is_some()
    }

    /// Sets its link, and says whether it has one. Only a full collection may find a chain there.
    #[inline]
    pub fn set_link(&self, chain: usize) -> bool {
        let place = |offset| ((self.start & !Self::UNREACHED) + offset) as *mut usize;
        // SAFETY: the word is in the object, and past all that a reference covers.
        self.class.link.map(|offset| unsafe { place(offset).write(chain) }).is_some()
    }
}

/// What a census has found out about an owner: a constant, or the ephemeron that keeps its chain.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Standing(pub WeakId);

impl Standing {
    /// It has no chain.
    pub const PLAIN: Self = Self(WeakId(0));
    /// Its link holds its chain.
    pub const LINKED: Self = Self(WeakId(u32::MAX - 1));
    /// It could not be looked into, so it and its blocks are roots.
    pub const KEPT: Self = Self(WeakId(u32::MAX));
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
        words: Words::of::<T>(),
        link,
        // SAFETY: the promise made to `adopt`.
        trace: |start, count, visitor| unsafe {
            trace_all(&*slice_from_raw_parts_mut(start.cast::<T>(), count), visitor)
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
        trace: |_, _, visitor| visitor.anything(),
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
    ledger::with(|ledger| ledger.owners.push(owner))
        .unwrap_or_else(|_| guest::fatal("out of memory"));
}
