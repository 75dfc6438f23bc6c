//! How roots are reported: the embedder's through [`Roots`], and the heap's own.

use core::ops::Range;

use cowrt_abi::roots::{RootFrame, RootMap};

use super::{Marker, Owners};
use crate::address::WORD;
use crate::registry::Registered;
use crate::space::{BLOCK_BYTES, Bits, Contents, Span, Table};
use crate::{Address, Memory, Word};

/// Receives roots.
pub trait Tracer {
    /// Keeps the object that `word` points into, if there is one.
    fn word(&mut self, word: Word);

    /// As [`word`](Self::word), for one from a stack or a saved frame, which may be stale.
    #[inline(always)]
    fn stack_word(&mut self, word: Word) {
        self.word(word);
    }

    /// Has [`next_marked`](Self::next_marked) give `token` once the roots lead to the object that `word` points into.
    /// Only [`Heap::collect`](crate::Heap::collect) agrees to that, for an object that is not marked yet, and as often
    /// as was [reserved](crate::Weak::reserve).
    fn await_mark(&mut self, _word: Word, _token: u32) -> bool {
        false
    }

    /// One such token. It must be called until there is none, which forgets the others.
    fn next_marked(&mut self) -> Option<u32> {
        None
    }

    /// Counts the work of finding roots, as that of reading this many bytes of them.
    #[inline(always)]
    fn charge(&mut self, _bytes: usize) {}

    /// Whether a word points into a collected object that has not been marked so far.
    #[inline(always)]
    fn is_unmarked(&mut self, _word: Word) -> bool {
        false
    }

    /// Calls `user` if this is the marker, and not a check of its work. Code that cannot be
    /// generic reports through that.
    fn as_marker(&mut self, _user: impl FnOnce(&mut Marker)) {}

    /// Takes every aligned word within `start..end` as a root.
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn range(&mut self, start: Address, end: Address) {
        for address in start.words(end) {
            // SAFETY: the word is aligned, and within the readable range.
            self.word(unsafe { address.load() });
        }
    }

    /// As [`range`](Self::range), for a variable that may have been given to
    /// [`Heap::watch_static`](crate::Heap::watch_static).
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn large_static(&mut self, start: Address, end: Address) {
        // SAFETY: the range is readable.
        unsafe { self.range(start, end) }
    }

    /// Has the barrier see every store to the system memory at this address from now on, if it can.
    fn watch_stack(&mut self, _address: Address) -> bool {
        false
    }

    /// As [`range`](Self::range), for a stack or saved frames. A loop may hold only a pointer to
    /// an object's end, so a word there also keeps the object that ends at that address.
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn stack(&mut self, start: Address, end: Address) {
        for address in start.words(end) {
            // SAFETY: the word is aligned, and within the readable range.
            let word = unsafe { address.load() };
            self.stack_word(word);
            // Slots end on multiples of 8: anywhere else, the byte before is in the same slot.
            if word != Word::NULL && word.0.is_multiple_of(8) {
                self.stack_word(Word(word.0 - 1));
            }
        }
    }

    /// Takes the roots of every frame of a root chain.
    ///
    /// # Safety
    ///
    /// `head` is null, or the address of a chain of valid frames as in [`cowrt_abi::roots`].
    unsafe fn chain(&mut self, head: Address) {
        let mut address = head;
        while !address.is_null() {
            // SAFETY: a valid frame has a map, and as many roots as the map says.
            unsafe {
                let frame = address.pointer::<RootFrame>().read();
                let count = (*Address(frame.map).pointer::<RootMap>()).root_count as usize;
                for index in 0..count {
                    self.word((address + size_of::<RootFrame>() + index * WORD).load());
                }
                address = Address(frame.next);
            }
        }
    }
}

/// The embedder's roots. The heap adds pins, registered ranges and scanned memory from `malloc`.
///
/// With barriers, an embedder that has many roots can divide them into *units*, such as goroutines.
/// A unit is *dirty* from when it is made or changed until it is reported by
/// [`trace_some`](Self::trace_some) or [`trace_changed`](Self::trace_changed). The defaults treat
/// all roots as one unit that is always dirty.
pub trait Roots {
    /// Reports every root, and cleans no unit. [`Heap::verify`](crate::Heap::verify) calls it twice, and must be told
    /// the same.
    fn trace(&mut self, tracer: &mut impl Tracer);

    /// Makes every unit dirty, because all marks were dropped. It should take constant time.
    fn restart(&mut self) {}

    /// Marking has ended, and the sweep is about to begin.
    fn marked(&mut self) {}

    /// Reports dirty units of about `bytes` in all. Says whether no dirty unit is left.
    fn trace_some(&mut self, _tracer: &mut impl Tracer, _bytes: usize) -> bool {
        true
    }

    /// Reports every dirty unit, and every root that is in no unit.
    fn trace_changed(&mut self, tracer: &mut impl Tracer) {
        self.trace(tracer);
    }

    /// Reports the roots that [depend](crate::Weak::add_dependent) on an object, which is now marked.
    /// The other methods may leave them out while it [is not](Tracer::is_unmarked).
    fn trace_dependent(&mut self, _tracer: &mut impl Tracer, _object: Word, _token: usize) {}

    /// Reports the pointers of an object that has a [description](crate::Weak::describe), and is now marked.
    fn trace_described(&mut self, _tracer: &mut impl Tracer, _object: Word, _description: usize) {}

    /// Visits [owners](Owners) for as long as there is a [batch](Owners::next_batch) of them.
    fn visit_owners<M: Memory>(&mut self, owners: &mut Owners<M>) {
        while owners.next_batch().is_some() {}
    }
}

/// Reports the pins, the retained objects and the ranges.
#[inline(always)]
pub fn trace_registered(registered: &Registered, tracer: &mut impl Tracer) {
    registered.for_each_object(|object| tracer.word(object));
    for (start, end) in registered.ranges() {
        // SAFETY: whoever registered the range keeps it readable until it is removed.
        unsafe { tracer.range(start, end) };
    }
}

/// Reports the roots and the marked buffers of words from `malloc` in the blocks from `start` to `top` whose cards have `flag`,
/// for as long as `goes_on`, which is told of each block that has been read. Returns where it stopped.
#[inline(never)]
pub fn trace_cards<T: Tracer>(
    table: &Table,
    Range { mut start, end: top }: Range<Address>,
    flag: u8,
    tracer: &mut T,
    mut goes_on: impl FnMut(&mut T, &Span, Address) -> bool,
) -> Address {
    while let Some(block) = table.find_card(start, top, flag) {
        let span = table.span(block);
        start = block + BLOCK_BYTES;
        if span.contents() != Contents::Bytes {
            // SAFETY: the range is part of the slots of one of the heap's spans.
            span.for_each_stretch_in(block, Bits::marked, |start, end| unsafe {
                tracer.range(start, end)
            });
        }
        if !goes_on(tracer, span, block) {
            return start;
        }
    }
    top
}
