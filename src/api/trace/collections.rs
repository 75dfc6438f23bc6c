//! [`Trace`] for the types that own blocks of the global allocator.
//!
//! A block is reported by an address in it. One that is not reported, such as an empty map's, stays
//! a root, and nothing can be borrowed from it.

use super::{Leaf, Pointers, Trace, Visitor, trace_all};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;

/// A vector's block, and the `items` in it.
fn buffer<'a, T: Trace>(
    (start, capacity): (*const T, usize),
    items: impl IntoIterator<Item = &'a T>,
    visitor: &mut Visitor,
) {
    if size_of::<T>() != 0 && capacity != 0 {
        // SAFETY: the caller's collection owns the block, and this is all that is in it.
        unsafe { visitor.block(start.cast()) };
    }
    trace_all(items, visitor);
}

/// The blocks of a map that these entries are in. The caller traces the entries.
fn nodes<'a, K: 'a, V: 'a>(entries: impl Iterator<Item = (&'a K, &'a V)>, visitor: &mut Visitor) {
    for (key, value) in entries {
        // SAFETY: a map owns its blocks, and a value that has a size lies within one.
        unsafe {
            match (size_of::<K>(), size_of::<V>()) {
                (0, 0) => visitor.keep(),
                (0, _) => visitor.block(core::ptr::from_ref(value).cast()),
                _ => visitor.block(core::ptr::from_ref(key).cast()),
            }
        }
    }
}

macro_rules! owners {
    ($(<$($parameter:ident),*> $type:ty: |$it:ident, $visitor:ident| $trace:expr;)*) => {$(
        // SAFETY: it reports its blocks and traces what is in them. To drop it only drops those.
        unsafe impl<$($parameter: Trace),*> Trace for $type {
            const POINTERS: Pointers = Pointers::NONE;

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
    <T> Box<T>: |it, visitor| buffer((&raw const **it, 1), [&**it], visitor);
    <T> Box<[T]>: |it, visitor| buffer((it.as_ptr(), it.len()), it.iter(), visitor);
    <> Box<str>: |it, visitor| buffer((it.as_ptr(), it.len()), [], visitor);
    <> String: |it, visitor| buffer((it.as_ptr(), it.capacity()), [], visitor);
    <T> Vec<T>: |it, visitor| buffer((it.as_ptr(), it.capacity()), it, visitor);
    <T> BinaryHeap<T>: |it, visitor| buffer((it.as_slice().as_ptr(), it.capacity()), it, visitor);
    <T> VecDeque<T>: |it, visitor| buffer((it.as_slices().0.as_ptr(), it.capacity()), it, visitor);
    <K> BTreeSet<K>: |it, visitor| {
        nodes(it.iter().map(|key| (key, &())), visitor);
        trace_all(it, visitor);
    };
    <K, V> BTreeMap<K, V>: |it, visitor| {
        nodes(it.iter(), visitor);
        trace_all(it.keys(), visitor);
        trace_all(it.values(), visitor);
    };
}

#[cfg(feature = "std")]
mod hashed {
    use super::{Leaf, Pointers, Trace, Visitor, nodes, trace_all};
    use std::collections::{HashMap, HashSet};

    // SAFETY: all entries are in one block, and only the hasher is outside it.
    unsafe impl<K: Trace, V: Trace, S: Trace> Trace for HashMap<K, V, S> {
        const POINTERS: Pointers =
            Pointers::NONE.with_field_anywhere(size_of::<Self>(), S::POINTERS);

        fn trace(&self, visitor: &mut Visitor) {
            nodes(self.iter().take(1), visitor);
            trace_all(self.keys(), visitor);
            trace_all(self.values(), visitor);
            self.hasher().trace(visitor);
        }
    }
    // SAFETY: as its content.
    unsafe impl<K: Leaf, V: Leaf, S: Leaf> Leaf for HashMap<K, V, S> {}

    // SAFETY: as a map.
    unsafe impl<K: Trace, S: Trace> Trace for HashSet<K, S> {
        const POINTERS: Pointers = HashMap::<K, (), S>::POINTERS;

        fn trace(&self, visitor: &mut Visitor) {
            nodes(self.iter().take(1).map(|key| (key, &())), visitor);
            trace_all(self, visitor);
            self.hasher().trace(visitor);
        }
    }
    // SAFETY: as its content.
    unsafe impl<K: Leaf, S: Leaf> Leaf for HashSet<K, S> {}
}
