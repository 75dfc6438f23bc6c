//! [`Trace`] for the types that own blocks of the global allocator.
//!
//! A block is reported by an address in it. An emptied map gives out no address, and yet reads its
//! block when it is searched or cloned. So that address is taken from the map's own words.

use super::{Leaf, Pointers, Trace, Visitor, trace_all};
use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use alloc::ffi::CString;
use alloc::string::String;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use cowrt_gc::Word;
use cowrt_runtime::owners;

const WORD: usize = size_of::<usize>();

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

/// An empty map's block, if `address` is in one.
///
/// # Safety
///
/// It is the address that the map holds, or in no block.
unsafe fn unused_block(address: usize, visitor: &mut Visitor) {
    if owners::with_heap_as_is(|heap| heap.malloc().scanned_block(Word(address))).is_some() {
        // SAFETY: the collection alone owns the block, and nothing is in it.
        unsafe { visitor.block(address as *const u8) };
    }
}

/// The node that an empty `BTreeMap` or `BTreeSet` may have kept.
fn empty_tree<T>(tree: &T, visitor: &mut Visitor) {
    const { assert!(size_of::<T>() == 3 * WORD, "a tree is a root, a height and a length") };
    // SAFETY: that word is null or the root, whatever the keys and values are.
    unsafe { unused_block(*core::ptr::from_ref(tree).cast::<usize>().add(root_word()), visitor) }
}

/// Which word of a tree is its root. Without one the height is any number, so a sample must tell.
fn root_word() -> usize {
    const UNKNOWN: usize = usize::MAX;
    static FOUND: AtomicUsize = AtomicUsize::new(UNKNOWN);
    if FOUND.load(Relaxed) == UNKNOWN {
        let mut sample = BTreeSet::new();
        sample.insert(());
        // SAFETY: a tree with a root has no padding.
        let words: [usize; 3] = unsafe { core::mem::transmute_copy(&sample) };
        FOUND.store(words.iter().take_while(|&&word| word <= sample.len()).count(), Relaxed);
    }
    FOUND.load(Relaxed)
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
    <> CString: |it, visitor| buffer((it.as_ptr(), 1), [], visitor);
    <T> LinkedList<T>: |it, visitor| {
        nodes(it.iter().map(|item| (item, &())), visitor);
        trace_all(it, visitor);
    };
    <K> BTreeSet<K>: |it, visitor| {
        if it.is_empty() {
            empty_tree(it, visitor);
        }
        nodes(it.iter().map(|key| (key, &())), visitor);
        trace_all(it, visitor);
    };
    <K, V> BTreeMap<K, V>: |it, visitor| {
        if it.is_empty() {
            empty_tree(it, visitor);
        }
        nodes(it.iter(), visitor);
        trace_all(it.keys(), visitor);
        trace_all(it.values(), visitor);
    };
}

#[cfg(feature = "std")]
owners! {
    <> std::ffi::OsString: |it, visitor| {
        buffer((it.as_encoded_bytes().as_ptr(), it.capacity()), [], visitor)
    };
    <> std::path::PathBuf: |it, visitor| {
        buffer((it.as_os_str().as_encoded_bytes().as_ptr(), it.capacity()), [], visitor)
    };
}

// SAFETY: as the derive would have it.
unsafe impl<B: ?Sized + ToOwned<Owned: Trace>> Trace for Cow<'static, B> {
    const POINTERS: Pointers = Pointers::NONE
        .with_field_anywhere(size_of::<Self>(), <&B>::POINTERS)
        .with_field_anywhere(size_of::<Self>(), B::Owned::POINTERS);

    fn trace(&self, visitor: &mut Visitor) {
        match self {
            Cow::Borrowed(borrowed) => Trace::trace(borrowed, visitor),
            Cow::Owned(owned) => owned.trace(visitor),
        }
    }
}
// SAFETY: as its content.
unsafe impl<B: ?Sized + ToOwned<Owned: Leaf>> Leaf for Cow<'static, B> {}

#[cfg(feature = "std")]
mod hashed {
    use super::{Leaf, Pointers, Trace, Visitor, WORD, nodes, trace_all, unused_block};
    use core::ptr::from_ref;
    use std::collections::{HashMap, HashSet};

    /// The block that an empty `HashMap` or `HashSet` may have kept. Beside its hasher it has four
    /// words: the address, an odd or zero mask, its capacity and its length.
    fn empty_table<T, S>(table: &T, hasher: &S, capacity: usize, visitor: &mut Visitor) {
        let (start, hasher) = (from_ref(table).cast::<usize>(), from_ref(hasher).addr());
        let others =
            (0..size_of::<T>() / WORD).map(|index| start.wrapping_add(index)).filter(|it| {
                size_of::<S>() == 0
                    || it.addr() + WORD <= hasher
                    || it.addr() >= hasher + size_of::<S>()
            });
        if others.clone().count() != 4 {
            return visitor.keep();
        }
        // SAFETY: none of the four is padding, and only the address or a zero passes the test.
        unsafe {
            let words = others.map(|place| *place).filter(|&it| it % 2 == 0 && it != capacity);
            words.for_each(|word| unused_block(word, visitor));
        }
    }

    // SAFETY: all entries are in one block, and only the hasher is outside it.
    unsafe impl<K: Trace, V: Trace, S: Trace> Trace for HashMap<K, V, S> {
        const POINTERS: Pointers =
            Pointers::NONE.with_field_anywhere(size_of::<Self>(), S::POINTERS);

        fn trace(&self, visitor: &mut Visitor) {
            if self.is_empty() {
                empty_table(self, self.hasher(), self.capacity(), visitor);
            }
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
            if self.is_empty() {
                empty_table(self, self.hasher(), self.capacity(), visitor);
            }
            nodes(self.iter().take(1).map(|key| (key, &())), visitor);
            trace_all(self, visitor);
            self.hasher().trace(visitor);
        }
    }
    // SAFETY: as its content.
    unsafe impl<K: Leaf, S: Leaf> Leaf for HashSet<K, S> {}
}
