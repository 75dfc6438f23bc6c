//! Buffers that a cancelled call has left behind.
//!
//! No destructor runs in a call that the host cancels, so nothing frees what its locals owned. A guest that can be called
//! therefore *tags* each buffer with the call that allocated it, in the last bytes of its slot. A buffer of a cancelled
//! call is an *orphan*. Unlike any other, it is freed once nothing points at it.
//!
//! Marking would miss a `Box` in a packed struct. So the pause that is about to free orphans first searches all memory
//! without a layout for their addresses, at every byte.

use cowrt_collections::Vector;

use super::{Roots, Tracer};
use crate::address::WORD;
use crate::space::{Bits, Contents, Kind, Span, Table};
use crate::{Address, Error, Heap, Memory, Word};

/// What a tag adds to a buffer.
pub const TAG_BYTES: usize = size_of::<u64>();

/// A call is forgotten no sooner than this many later ones, and a whole full collection after it.
const LEAST_KEPT: usize = 1024;

/// What a cancelled call adds to the heap's growth, so that the list of them is bounded.
const CALL_BYTES: i64 = 256;

/// The tags of cancelled calls, in two sorted lists.
pub struct Orphans {
    recent: Vector<u64>,
    earlier: Vector<u64>,
}

impl Orphans {
    pub const fn new() -> Self {
        Self { recent: Vector::new(), earlier: Vector::new() }
    }

    /// Whether a call has ever been cancelled.
    #[inline(always)]
    pub fn are_any(&self) -> bool {
        !(self.recent.is_empty() && self.earlier.is_empty())
    }

    fn has(&self, span: &Span, slot: usize) -> bool {
        // SAFETY: the slot is in the span, and is aligned to 8.
        let tag = unsafe { !tag_of(span, slot).read() };
        [&self.recent, &self.earlier].iter().any(|list| list.binary_search(&tag).is_ok())
    }

    /// Claims the white orphans of a span, which marking can still revive. Says whether there were any.
    pub fn claim(&self, span: &Span) -> bool {
        let mut has_any = false;
        for slot in (0..span.slots.get().into()).filter(|_| self.are_any()) {
            let (bits, mask) = span.bit(slot);
            if bits.unmarked() & mask != 0 && self.has(span, slot) {
                bits.taken.update(|taken| taken & !mask);
                has_any = true;
            }
        }
        has_any
    }
}

/// It holds the tag inverted, so that it looks like no address.
#[inline(always)]
fn tag_of(span: &Span, slot: usize) -> *mut u64 {
    (span.slot_address(slot) + (span.slot_bytes.get() - TAG_BYTES)).pointer()
}

/// The search for the addresses of claimed orphans. One that is found is white again, and no orphan any more.
struct Search<'a> {
    table: Table,
    orphans: &'a Orphans,
    /// Those that are yet to be searched themselves are linked through their tags.
    found: Address,
}

impl Search<'_> {
    /// Marking has seen the aligned words, unless they are `bytes`.
    unsafe fn read(&mut self, start: Address, end: Address, bytes: bool) {
        for at in (start.0..end.0.saturating_sub(WORD - 1)).filter(|at| bytes || at % WORD != 0) {
            // SAFETY: the caller's range is readable.
            let word = unsafe { Address(at).pointer::<Word>().read_unaligned() };
            if word.0.is_multiple_of(TAG_BYTES) && self.table.filter(word).get() != 0 {
                self.rescue(Address(word.0));
            }
        }
    }

    fn rescue(&mut self, address: Address) {
        let span = self.table.span(address);
        if !span.has_buffers() || span.slot_address(span.slot_of(address)) != address {
            return;
        }
        let slot = span.slot_of(address);
        let (bits, mask) = span.bit(slot);
        if bits.claimed() & mask != 0 && self.orphans.has(span, slot) {
            bits.taken.update(|taken| taken | mask);
            self.table.note_white_buffers(span);
            // SAFETY: those bytes of the slot are to spare.
            unsafe { tag_of(span, slot).write(self.found.0 as u64) };
            self.found = address;
        }
    }
}

impl Tracer for Search<'_> {
    fn word(&mut self, _: Word) {}

    unsafe fn range(&mut self, start: Address, end: Address) {
        // SAFETY: the range is readable.
        unsafe { self.read(start, end, false) }
    }
}

impl<M: Memory> Heap<M> {
    /// Takes back the claims of the orphans whose addresses are in packed structs. Says whether there were any.
    #[inline(never)]
    pub(super) fn rescue_orphans(&mut self, roots: &mut impl Roots) -> bool {
        let (table, top) = (self.allocator.space.table, self.allocator.space.top);
        let mut search = Search { table, orphans: &self.orphans, found: Address::NULL };
        roots.trace(&mut search);
        let mut at = table.base();
        while at < top {
            let span = table.block(at);
            at = span.end();
            if matches!(span.kind.get(), Kind::Scan | Kind::Malloc) {
                let bytes = span.has_buffers() && span.contents() == Contents::Bytes;
                let select = if span.has_buffers() { Bits::marked } else { Bits::allocated };
                // SAFETY: these are slots of the span.
                span.for_each_stretch(select, |start, end| unsafe {
                    search.read(start, end, bytes)
                });
            }
        }
        let has_found = !search.found.is_null();
        while !search.found.is_null() {
            let (start, span) = (search.found, table.span(search.found));
            // SAFETY: it is a buffer, whose tag holds the link.
            unsafe {
                search.found = Address(tag_of(span, span.slot_of(start)).replace(!0) as usize);
                search.read(start, start + span.slot_bytes.get(), true);
            }
        }
        has_found
    }

    /// Tags the buffer that a word points into, if there is one. 0 is the tag of no call.
    ///
    /// # Safety
    ///
    /// Every buffer was asked for with [`TAG_BYTES`] to spare.
    #[inline(always)]
    pub unsafe fn tag_buffer(&mut self, word: Word, tag: u64) {
        if let Some(span) = self.allocator.space.table.find(word).filter(|span| span.has_buffers())
            && span.object_at(word).is_some()
        {
            // SAFETY: those bytes of the slot are to spare.
            unsafe { tag_of(span, span.slot_of(Address(word.0))).write(!tag) };
        }
    }

    /// Makes orphans of the buffers with this tag. Every buffer has been [tagged](Self::tag_buffer).
    pub fn orphan_buffers(&mut self, tag: u64) -> Result<(), Error> {
        let recent = &mut self.orphans.recent;
        let place = recent.partition_point(|&other| other < tag);
        recent.push(&mut self.allocator.space, tag)?;
        for index in (place + 1..recent.len()).rev() {
            recent.swap(index - 1, index);
        }
        self.allocator.pacer.add_outside(CALL_BYTES);
        Ok(())
    }

    /// A full collection has ended.
    pub(super) fn age_orphans(&mut self) {
        let Orphans { recent, earlier } = &mut self.orphans;
        if recent.len() >= LEAST_KEPT {
            core::mem::swap(recent, earlier);
            recent.truncate(0);
        }
    }
}
