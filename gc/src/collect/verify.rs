//! The heap verifier: the invariants of every structure, and a second, slow trace.
//!
//! The slow trace runs between marking and sweeping. It visits the same roots and then every
//! object that was marked, and requires that none of them points at an object left white; by
//! induction, nothing reachable is about to be freed. It shares no shortcut with the marker: no
//! filter, reciprocal, stack or round. It needs no memory.
//!
//! In a minor or incremental collection, a marked object that points at a white one was written
//! without a barrier. Stacks are not checked then: a stale word in one that did not change may
//! point at an object that was allocated since.
//!
//! A program that has promised nothing may keep numbers and text anywhere, and those can look like the
//! address of a young object. So its barrier is checked only under `gcstress`, where few objects are young, and only against their starts.
//!
//! In a Rust guest it is checked against their [handles](crate::handle) instead. A start would not do there: the padding of an
//! enum often holds the address of a buffer that was freed, and an object may come to start there. It may hold a
//! [stale handle](super::strays) too.

use cowrt_abi::part;

use super::gather::pointer_map;
use super::strays::Strays;
use super::{Roots, Tracer, roots};
use crate::address::WORD;
use crate::class::{CLASSES, SizeClass};
use crate::space::{BLOCK_BYTES, GROUP_SLOTS, Kind, Numbers, Span, Table, bin_of, cards};
use crate::{Address, HANDLE_TAG, Heap, Memory, Object, Word};

/// A broken invariant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    /// Which one.
    pub message: &'static str,
    /// The object, span or word that breaks it, or null.
    pub address: Address,
    /// If `address` is an object that was missed, the object that points at it.
    pub holder: Option<Holder>,
}

/// A word of a collected object, or a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// The object's start, or the root's address.
    pub object: Address,
    /// The word's distance from there, in bytes.
    pub offset: usize,
}

const UNMARKED: &str = "a reachable object was not marked";

fn require(holds: bool, message: &'static str, address: Address) -> Result<(), Fault> {
    if holds { Ok(()) } else { Err(Fault { message, address, holder: None }) }
}

/// Finds a word that points at a white object.
struct Checker<'a> {
    table: &'a Table,
    numbers: &'a Numbers,
    missed: Option<Address>,
    /// The last word of a range that pointed at a white object.
    place: Option<Address>,
    /// Whether all marking was done in this pause.
    at_once: bool,
    /// If there is one, only a pointer this far into an object counts.
    offset: Option<usize>,
    strays: &'a Strays,
}

/// Whether a word of a block points at free memory. It may come to point at a new object without being
/// written, which would look like a missed barrier if the block's card were clean.
///
/// # Safety
///
/// The block is readable.
#[cold]
#[inline(never)]
pub unsafe fn has_dangling_word(table: &Table, block: Address) -> bool {
    block.words(block + BLOCK_BYTES).any(|address| {
        // SAFETY: the word is aligned, and within the block.
        let word = unsafe { address.load() };
        match table.span(word) {
            span if span.kind.get().is_collected() => span.object_at(word).is_none(),
            span => span.kind.get() == Kind::Free,
        }
    })
}

impl Tracer for Checker<'_> {
    fn word(&mut self, word: Word) {
        let Some(span) = self.table.find(word).filter(|it| it.kind.get().is_collected()) else {
            return;
        };
        let slot =
            (Address(word.0) - span.start.get()).checked_div(span.slot_bytes.get()).unwrap_or(0);
        if slot < span.slots.get().into() {
            let (bits, mask) = span.bit(slot);
            let counts =
                self.offset.is_none_or(|it| span.slot_address(slot) + it == Address(word.0));
            let is_stray = || self.offset == Some(HANDLE_TAG) && self.strays.may_have(word);
            if bits.white.get() & mask != 0 && counts && !is_stray() {
                self.missed = Some(span.slot_address(slot));
            }
        }
    }

    unsafe fn range(&mut self, start: Address, end: Address) {
        for address in start.words(end).filter(|&it| !self.numbers.contains(it)) {
            // SAFETY: the word is aligned, and within the readable range.
            let (word, before) = (unsafe { address.load() }, self.missed.take());
            self.word(word);
            self.place = self.missed.map_or(self.place, |_| Some(address));
            self.missed = self.missed.or(before);
        }
    }

    fn is_unmarked(&mut self, word: Word) -> bool {
        self.table.white_object(word).is_some()
    }

    fn stack_word(&mut self, word: Word) {
        if self.at_once {
            self.word(word);
        }
    }
}

impl<M: Memory> Heap<M> {
    /// Collects as [`collect`](Self::collect) does, and checks the heap before, during and after.
    /// After a fault the heap must not be used again.
    pub fn verify(&mut self, roots: &mut impl Roots) -> Result<(), Fault> {
        self.check_structure()?;
        if self.is_disabled() {
            return Ok(());
        }
        self.whiten(roots);
        self.mark(roots);
        self.check_marks(roots, true)?;
        self.sweep(roots);
        self.check_structure()
    }

    pub(crate) fn check_marks(&self, roots: &mut impl Roots, at_once: bool) -> Result<(), Fault> {
        let space = &self.allocator.space;
        let offset = (!at_once && self.allocator.pacer.is_unpromised)
            .then_some(if space.has_handles() { HANDLE_TAG } else { 0 });
        if offset.is_some() && !self.allocator.pacer.stressed() {
            return Ok(());
        }
        let mut checker = Checker {
            table: &space.table,
            numbers: &space.numbers,
            missed: None,
            place: None,
            at_once,
            offset,
            strays: &self.mark_buffers.strays,
        };
        roots.trace(&mut checker);
        roots::trace_registered(&self.registered, &mut checker);
        let blocks = space.table.base()..space.top;
        let flag = if at_once { cards::WRITTEN } else { cards::IN_USE };
        roots::trace_cards(&space.table, blocks, flag, &mut checker, |_, _, _| true);
        if part::weak::is_linked() && !self.records.is_clearing {
            self.records.iter().flat_map(|it| it.words()).for_each(|word| checker.word(word));
        }
        let missed_root = checker.missed.take();
        for span in space.spans().filter(|span| span.kind.get().is_collected()) {
            let start = span.start.get();
            let mut white = 0;
            for slot in 0..span.slots.get().into() {
                let (bits, mask) = span.bit(slot);
                let (is_taken, is_white) = (bits.taken.get() & mask, bits.white.get() & mask);
                require(is_white & !is_taken == 0, "a reached object was never scanned", start)?;
                white += u16::from(is_white != 0);
                if is_taken & !is_white != 0 && span.kind.get() != Kind::NoScan {
                    self.check_object(span, span.slot_address(slot), &mut checker)?;
                }
            }
            require(white == span.unreached.get(), "a span miscounts its marks", start)?;
        }
        let message = if at_once { UNMARKED } else { "a root that changed was not scanned again" };
        let holder = checker.place.map(|object| Holder { object, offset: 0 });
        missed_root.map_or(Ok(()), |address| Err(Fault { message, address, holder }))
    }

    fn check_object(
        &self,
        span: &Span,
        object: Address,
        checker: &mut Checker,
    ) -> Result<(), Fault> {
        let kind = span.kind.get();
        let map = pointer_map(&self.allocator.layouts, span, Object(object));
        require(map.is_some() || kind == Kind::Scan, "an object's layout is overwritten", object)?;
        for index in 0..span.slot_bytes.get() / WORD - usize::from(kind == Kind::Tagged) {
            if map.is_none_or(|map| map.is_pointer(index.checked_rem(map.words).unwrap_or(0))) {
                let slot = object + index * WORD;
                // SAFETY: it is a word of the object's slot.
                let word = unsafe { slot.load() };
                if !checker.numbers.contains(slot)
                    && self.mark_buffers.interior.admits(checker.table, word)
                {
                    checker.word(word);
                }
            }
            if let Some(address) = checker.missed {
                let message = if checker.at_once { UNMARKED } else { "a write barrier was missed" };
                let holder = Some(Holder { object, offset: index * WORD });
                return Err(Fault { message, address, holder });
            }
        }
        Ok(())
    }

    /// Checks what must hold between pauses.
    pub(crate) fn check_structure(&self) -> Result<(), Fault> {
        let (space, table) = (&self.allocator.space, &self.allocator.space.table);
        let (mut owned, mut free, mut explicit, mut open_malloc) = (0, 0, 0, 0);
        let (mut at, mut previous) = (table.base(), Kind::Foreign);
        while at < space.top {
            let span = table.block(at);
            let (kind, bytes) = (span.kind.get(), span.bytes.get());
            let tiles = span.start.get() == at && (1..=space.top - at).contains(&bytes);
            require(tiles && kind != Kind::Tail, "spans do not tile the heap", at)?;
            require((previous, kind) != (Kind::Free, Kind::Free), "free spans are not merged", at)?;
            if kind != Kind::Foreign {
                check_blocks(table, span)?;
                owned += bytes;
            }
            if kind.has_slots() {
                check_slots(span)?;
            }
            if kind.is_collected() && span.unreached.get() != 0 {
                let mut blocks = at.up_to(span.end(), BLOCK_BYTES);
                let seen =
                    span.sweep_link.get() != 0 && blocks.all(|it| table.filter(it).get() == 1);
                require(seen, "a white object is hidden from the collector", at)?;
            }
            free += if kind == Kind::Free { bytes } else { 0 };
            explicit += if kind.is_explicit() { bytes } else { 0 };
            open_malloc += if kind == Kind::Malloc && !span.is_full() { bytes } else { 0 };
            (at, previous) = (at + bytes, kind);
        }
        let totals = (space.owned_bytes, space.free.bytes, space.explicit_bytes);
        require(totals == (owned, free, explicit), "the byte totals are wrong", Address::NULL)?;

        for (bin, &head) in space.free.heads.iter().enumerate() {
            let flagged = space.free.occupied >> bin & 1 != 0;
            require(flagged != head.is_null(), "a free list's flag is wrong", head)?;
            let belongs = |it: &Span| it.kind.get() == Kind::Free && bin_of(it.bytes.get()) == bin;
            free = free.wrapping_sub(self.check_list(head, belongs)?);
        }
        require(free == 0, "a free span is not listed", Address::NULL)?;
        for (index, &head) in self.small_blocks.slots.lists.as_flattened().iter().enumerate() {
            open_malloc = open_malloc.wrapping_sub(self.check_list(head, |span| {
                span.kind.get() == Kind::Malloc
                    && !span.is_full()
                    && span.contents() as usize * CLASSES
                        + SizeClass::of(span.slot_bytes.get()).index
                        == index
            })?);
        }
        require(open_malloc == 0, "a malloc span with room is not listed", Address::NULL)?;
        self.check_pools()
    }

    fn check_pools(&self) -> Result<(), Fault> {
        for (pool, run) in self.allocator.all_pools() {
            self.check_list(pool.first_span, |it| it.kind.get().is_collected() && !it.is_full())?;
            let (cursor, limit) = (Address(run.cursor), Address(run.limit));
            if cursor == limit {
                continue;
            }
            let in_a_span = self.allocator.space.table.find(cursor).is_some_and(|span| {
                span.kind.get().is_collected()
                    && span.object_at(cursor.into()) == Some(Object(cursor))
                    && (cursor..=span.end()).contains(&limit)
            });
            require(in_a_span, "a run is not made of claimed slots", cursor)?;
            for address in cursor.words(limit) {
                // SAFETY: within a span, as was just checked.
                let word = unsafe { address.load() };
                require(word == Word::NULL, "memory was written before it was allocated", address)?;
            }
        }
        Ok(())
    }

    /// Checks a list of spans, and returns their bytes.
    fn check_list(&self, head: Address, belongs: impl Fn(&Span) -> bool) -> Result<usize, Fault> {
        let (mut at, mut bytes) = (head, 0);
        while !at.is_null() {
            let span = self.allocator.space.table.block(at);
            require(span.start.get() == at && belongs(span), "a span is on the wrong list", at)?;
            require(
                span.bytes.get() <= self.allocator.space.owned_bytes - bytes,
                "a list is a loop",
                at,
            )?;
            bytes += span.bytes.get();
            at = span.next.get();
        }
        Ok(bytes)
    }
}

fn check_blocks(table: &Table, span: &Span) -> Result<(), Fault> {
    let (start, is_free) = (span.start.get(), span.kind.get() == Kind::Free);
    for at in start.up_to(span.end(), BLOCK_BYTES) {
        let block = table.block(at);
        let agrees = match is_free {
            true if at + BLOCK_BYTES != span.end() => block.kind.get() == Kind::Free,
            true => block.kind.get() == Kind::Free && block.start.get() == start,
            false => at == start || (block.kind.get() == Kind::Tail && block.start.get() == start),
        };
        require(agrees, "a block does not belong to its span", at)?;
    }
    Ok(())
}

fn check_slots(span: &Span) -> Result<(), Fault> {
    let start = span.start.get();
    let slots = usize::from(span.slots.get());
    let fit = (1..=span.groups().len() * GROUP_SLOTS).contains(&slots)
        && (1..=span.bytes.get()).contains(&span.slot_bytes.get().saturating_mul(slots));
    require(fit, "a span's slots do not fit it", start)?;
    let mut used = 0;
    for (group, bits) in span.groups().iter().enumerate() {
        let stray = bits.allocated() & !span.slot_mask(group);
        require(stray == 0, "a span's bitmap is overwritten", start)?;
        used += bits.allocated().count_ones();
    }
    require(used == span.used.get().into(), "a span miscounts its objects", start)
}
