//! Buffers that a cancelled call has left behind.
//!
//! No destructor runs in a call that the host cancels, so nothing frees what its locals owned. A guest that can be called
//! therefore *tags* each buffer with the call that it belongs to, in the last bytes of its slot. A buffer of a cancelled
//! call is an *orphan*. Unlike any other, it is freed once nothing points at it.
//!
//! Marking would miss a `Box` in a packed struct. So the pause that is about to free orphans first searches all memory
//! without a layout for pointers into them, at every byte.
//!
//! Read in that way, most data is *noise*: words that look like addresses. If noise would hit an orphan of some size more often
//! than not, such orphans would pile up without bound. So for those only a pointer to the start counts.

use cowrt_collections::Vector;

use super::{Marker, Roots, Tracer};
use crate::address::WORD;
use crate::space::{Bits, Contents, Kind, Span, Table, duties};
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
    /// The noise that the last search met in each [`Source`].
    noise: Noise,
}

/// Counts of the words that point above the heap, by no more than its size.
type Noise = [u32; 2];

/// Packed structs are mostly in the first kind of memory, and noise is mostly in the second.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Source {
    /// Static data, and buffers of [bytes](Contents::Bytes).
    Bytes,
    Words,
}

impl Source {
    fn of(span: &Span) -> Self {
        if span.has_buffers() && span.contents() == Contents::Bytes {
            Self::Bytes
        } else {
            Self::Words
        }
    }
}

impl Orphans {
    pub const fn new() -> Self {
        Self { recent: Vector::new(), earlier: Vector::new(), noise: [0; _] }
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

/// The search for pointers into claimed orphans. One that is found is white again.
struct Search<'a> {
    table: Table,
    orphans: &'a Orphans,
    /// The end of the heap, and how far above that noise is counted.
    top: Address,
    reach: usize,
    noise: Noise,
    has_found: bool,
}

impl Search<'_> {
    /// Reads the words at odd addresses, and the `aligned` ones if asked.
    ///
    /// # Safety
    ///
    /// The range is readable.
    unsafe fn read(&mut self, start: Address, end: Address, source: Source, aligned: bool) {
        for at in (start.0..end.0.saturating_sub(WORD - 1)).filter(|at| aligned || at % WORD != 0) {
            // SAFETY: the word is within the range.
            let word = unsafe { Address(at).pointer::<Word>().read_unaligned() };
            if word.0.wrapping_sub(self.top.0) < self.reach {
                self.noise[source as usize] += 1;
            } else if self.table.filter(word).get() != 0 {
                self.rescue(word, source);
            }
        }
    }

    fn rescue(&mut self, word: Word, source: Source) {
        let span = self.table.span(word);
        if !span.has_buffers() {
            return;
        }
        let slot = span.slot_of(word);
        let (bits, mask) = span.bit(slot);
        let hits = u64::from(self.orphans.noise[source as usize]) * span.slot_bytes.get() as u64;
        let counts = hits <= self.reach as u64 / 2 || span.slot_address(slot) == Address(word.0);
        if counts && bits.claimed() & mask != 0 && self.orphans.has(span, slot) {
            bits.taken.update(|taken| taken | mask);
            self.table.note_white_buffers(span);
            self.has_found = true;
        }
    }

    /// Marks the orphans that have been found, which are the only white buffers, and searches them in turn.
    fn follow(&mut self, marker: &mut Marker) {
        let (table, top, mut next) = (self.table, self.top, Address::NULL);
        let white = |from| table.take_duty(from, top, duties::WHITE);
        while let Some(first) = white(next).or_else(|| white(Address::NULL)) {
            let span = table.block(first);
            span.for_each_stretch(Bits::unmarked, |start, end| {
                start.up_to(end, span.slot_bytes.get()).for_each(|it| marker.mark_word(it.into()));
                // SAFETY: these are slots of the span.
                unsafe { self.read(start, end, Source::of(span), true) };
            });
            next = first;
        }
    }
}

impl Tracer for Search<'_> {
    fn word(&mut self, _: Word) {}

    unsafe fn range(&mut self, start: Address, end: Address) {
        // SAFETY: the range is readable.
        unsafe { self.read(start, end, Source::Bytes, false) }
    }
}

impl<M: Memory> Heap<M> {
    /// Marks the orphans that packed structs point into, and says whether there were any. The claims must then be made anew.
    #[inline(never)]
    pub(super) fn rescue_orphans(&mut self, roots: &mut impl Roots) -> bool {
        let Self { mark_buffers, allocator, records, orphans, .. } = self;
        let (table, top) = (allocator.space.table, allocator.space.top);
        let reach = (top - table.base()).min(!top.0);
        let mut search = Search { table, orphans, top, reach, noise: [0; _], has_found: false };
        roots.trace(&mut search);
        let mut at = table.base();
        while at < top {
            let span = table.block(at);
            at = span.end();
            if matches!(span.kind.get(), Kind::Scan | Kind::Malloc) {
                let source = Source::of(span);
                let select = if span.has_buffers() { Bits::marked } else { Bits::allocated };
                // SAFETY: these are slots of the span. Marking has read the aligned words of all but bytes.
                span.for_each_stretch(select, |start, end| unsafe {
                    search.read(start, end, source, source == Source::Bytes)
                });
            }
        }
        search.follow(&mut Marker::new(mark_buffers, allocator, records, 0));
        let Search { noise, has_found, .. } = search;
        orphans.noise = noise;
        has_found
    }

    /// Tags a buffer that was just allocated. 0 is the tag of no call.
    ///
    /// # Safety
    ///
    /// It is a buffer, and every buffer was asked for with [`TAG_BYTES`] to spare.
    #[inline(always)]
    pub unsafe fn tag_new_buffer(&mut self, start: Address, tag: u64) {
        let span = self.allocator.space.table.span(start);
        // SAFETY: those bytes of the slot are to spare.
        unsafe { tag_of(span, span.slot_of(start)).write(!tag) };
    }

    /// Changes the tag of the buffer that a word points into, if there is one.
    ///
    /// # Safety
    ///
    /// Every buffer was asked for with [`TAG_BYTES`] to spare.
    #[inline(always)]
    pub unsafe fn retag_buffer(&mut self, word: Word, change: impl FnOnce(u64) -> u64) {
        let span = self.allocator.space.table.find(word).filter(|span| span.has_buffers());
        let Some(span) = span.filter(|span| span.object_at(word).is_some()) else { return };
        let slot = span.slot_of(word);
        let (bits, mask) = span.bit(slot);
        if bits.claimed() & mask != 0 && self.orphans.has(span, slot) {
            // No search would take back the claim of a buffer that has ceased to be an orphan.
            self.claims.disturb();
        }
        // SAFETY: those bytes of the slot are to spare.
        unsafe { tag_of(span, slot).write(!change(!tag_of(span, slot).read())) };
    }

    /// Makes orphans of the buffers with this tag. Every buffer has been [tagged](Self::tag_new_buffer).
    pub fn orphan_buffers(&mut self, tag: u64) -> Result<(), Error> {
        if !self.orphans.are_any() {
            // Visits take more care once there are orphans.
            self.claims.disturb();
        }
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
        let Orphans { recent, earlier, .. } = &mut self.orphans;
        if recent.len() >= LEAST_KEPT {
            core::mem::swap(recent, earlier);
            recent.truncate(0);
        }
    }
}
