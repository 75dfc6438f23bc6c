//! [`Trace`] for the types that own buffers.
//!
//! Only their public methods are used. Any of a container's own words may be its pointer, and a buffer is claimed by the
//! address of something in it.

use super::{Leaf, Pointers, Trace, Visitor};
use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;
use core::mem::{needs_drop, replace};
use core::ptr::from_ref;
use core::slice;

/// A vector's buffer, and the `items` that it starts with.
#[inline(always)]
fn buffer<T: Trace>(items: &[T], capacity: usize, visitor: &mut Visitor) {
    if size_of::<T>() != 0 && capacity != 0 {
        // SAFETY: the caller's collection owns the buffer, and visits all that is in it.
        unsafe { visitor.claim(items.as_ptr()) };
    }
    visitor.items(items);
}

/// The entries of a map, and its buffers. It has just one, unless it is made of `nodes`.
#[inline(always)]
fn entries<'a, M, K: Trace, V: Trace>(
    map: &M,
    entries: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
    nodes: bool,
    visitor: &mut Visitor,
) {
    if entries.len() == 0 || size_of::<(K, V)>() == 0 {
        return match entries.len() != 0 && needs_drop::<(K, V)>() {
            true => visitor.must_drop(),
            // SAFETY: the callers' maps have nothing else that needs dropping.
            false => unsafe { claim_by_dropping(map) },
        };
    }
    let mut after_last = core::ptr::null::<K>();
    for (key, value) in entries {
        let expected = replace(&mut after_last, from_ref(key).wrapping_add(1));
        // A key that directly follows another is in its node.
        let follows = size_of::<K>() != 0 && expected == from_ref(key);
        if expected.is_null() || nodes && !follows {
            // SAFETY: a map owns its buffers, and a value that has a size lies within one.
            unsafe { if size_of::<K>() != 0 { visitor.claim(key) } else { visitor.claim(value) } }
        } else if !nodes && const { !super::must_visit::<(K, V)>() } {
            break;
        }
        visitor.items(slice::from_ref(key));
        visitor.items(slice::from_ref(value));
    }
}

/// Claims the buffers of a collection that gives out no address in them. During a visit, the allocator takes a request to
/// free a buffer as a claim.
///
/// # Safety
///
/// To drop the collection does nothing but free its buffers.
unsafe fn claim_by_dropping<T>(collection: &T) {
    if cowrt_runtime::rust::is_visiting() {
        // SAFETY: the copy's drop changes nothing that the collection uses.
        drop(unsafe { from_ref(collection).read() });
    }
}

macro_rules! owners {
    ($(<$($parameter:ident),*> $type:ty: |$it:ident, $visitor:ident| $trace:expr;)*) => {$(
        // SAFETY: it claims its buffers and visits what is in them. To drop it only drops those.
        unsafe impl<$($parameter: Trace),*> Trace for $type {
            const POINTERS: Pointers = Pointers::all::<Self>();
            const ONLY_FREES: bool = true;

            #[inline]
            fn trace(&self, $visitor: &mut Visitor) {
                let $it = self;
                $trace
            }
        }
        // SAFETY: as its content.
        unsafe impl<$($parameter: Leaf),*> Leaf for $type {}
    )*};
}

owners! {
    <T> Box<T>: |it, visitor| buffer(slice::from_ref(&**it), 1, visitor);
    <T> Box<[T]>: |it, visitor| buffer(it, it.len(), visitor);
    <> Box<str>: |it, visitor| buffer(it.as_bytes(), it.len(), visitor);
    <> String: |it, visitor| buffer(it.as_bytes(), it.capacity(), visitor);
    <T> Vec<T>: |it, visitor| buffer(it, it.capacity(), visitor);
    <T> BinaryHeap<T>: |it, visitor| buffer(it.as_slice(), it.capacity(), visitor);
    <T> VecDeque<T>: |it, visitor| match it.as_slices() {
        // SAFETY: it has no item to drop.
        ([], []) => unsafe { claim_by_dropping(it) },
        (front, back) => {
            buffer(if front.is_empty() { back } else { front }, 1, visitor);
            visitor.items(if front.is_empty() { front } else { back });
        }
    };
    <> CString: |it, visitor| buffer(it.as_bytes_with_nul(), 1, visitor);
    <T> LinkedList<T>: |it, visitor| match size_of::<T>() {
        // Its drop unlinks the nodes, which are all that it has.
        0 => visitor.must_drop(),
        _ => it.iter().for_each(|item| buffer(slice::from_ref(item), 1, visitor)),
    };
    <K> BTreeSet<K>: |it, visitor| entries(it, it.iter().map(|key| (key, &())), true, visitor);
    <K, V> BTreeMap<K, V>: |it, visitor| entries(it, it.iter(), true, visitor);
}

#[cfg(feature = "std")]
owners! {
    <> std::ffi::OsString: |it, visitor| buffer(it.as_encoded_bytes(), it.capacity(), visitor);
    <> std::path::PathBuf: |it, visitor| buffer(it.as_os_str().as_encoded_bytes(), it.capacity(), visitor);
}

// SAFETY: as the derive would have it.
unsafe impl<B: ?Sized + ToOwned<Owned: Trace>> Trace for Cow<'static, B> {
    const POINTERS: Pointers = Pointers::NONE
        .with_field_anywhere(size_of::<Self>(), <&B>::POINTERS)
        .with_field_anywhere(size_of::<Self>(), Pointers::of::<B::Owned>());
    const ONLY_FREES: bool = true;

    fn trace(&self, visitor: &mut Visitor) {
        match self {
            Cow::Borrowed(borrowed) => visitor.visit(borrowed),
            Cow::Owned(owned) => visitor.visit(owned),
        }
    }
}
// SAFETY: as its content.
unsafe impl<B: ?Sized + ToOwned<Owned: Leaf>> Leaf for Cow<'static, B> {}

#[cfg(feature = "std")]
mod hashed {
    use super::{Leaf, Pointers, Trace, Visitor, entries, needs_drop};
    use std::collections::{HashMap, HashSet};

    /// As [`entries`], for a map that has a hasher too.
    #[inline(always)]
    fn table<'a, M, K: Trace, V: Trace, S: Trace>(
        (map, hasher): (&M, &S),
        all: impl ExactSizeIterator<Item = (&'a K, &'a V)>,
        visitor: &mut Visitor,
    ) {
        visitor.visit(hasher);
        match needs_drop::<S>() && (all.len() == 0 || size_of::<(K, V)>() == 0) {
            true => visitor.must_drop(),
            false => entries(map, all, false, visitor),
        }
    }

    // SAFETY: all entries are in one buffer, and only the hasher is outside it.
    unsafe impl<K: Trace, V: Trace, S: Trace> Trace for HashMap<K, V, S> {
        const POINTERS: Pointers =
            Pointers::all::<Self>().with_field_anywhere(size_of::<Self>(), Pointers::of::<S>());
        const ONLY_FREES: bool = true;

        fn trace(&self, visitor: &mut Visitor) {
            table((self, self.hasher()), self.iter(), visitor);
        }
    }
    // SAFETY: as its content.
    unsafe impl<K: Leaf, V: Leaf, S: Leaf> Leaf for HashMap<K, V, S> {}

    // SAFETY: as a map.
    unsafe impl<K: Trace, S: Trace> Trace for HashSet<K, S> {
        const POINTERS: Pointers = HashMap::<K, (), S>::POINTERS;
        const ONLY_FREES: bool = true;

        fn trace(&self, visitor: &mut Visitor) {
            table((self, self.hasher()), self.iter().map(|key| (key, &())), visitor);
        }
    }
    // SAFETY: as its content.
    unsafe impl<K: Leaf, S: Leaf> Leaf for HashSet<K, S> {}
}
