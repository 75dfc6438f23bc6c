//! Finds the memory that false pointers may be keeping, and the words that keep most.
//!
//! A program mostly points at the start of an object, and a number seldom does. So this first marks
//! through pointers to starts alone. Then it follows each other word in turn, and credits that word with
//! all that only now gets marked. It comes between whitening and marking, and leaves every object white
//! again, so the run goes on as it would have.

use cowrt_abi::part;

use super::Marker;
use crate::collect::interior::Interior;
use crate::collect::sweep::drop_marks;
use crate::collect::{Roots, Tracer, UNBOUNDED, roots};
use crate::space::{Bits, Kind, cards};
use crate::{Address, Heap, Memory, Word};

/// A chain of inner pointers may run against the order of addresses, and need a pass for each link.
const MOST_PASSES: u32 = 4;

/// A word that points into the middle of an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Suspect {
    /// Where it is, or null for a local or a global.
    pub place: Address,
    /// What it holds.
    pub word: Word,
    /// The memory that it was the first to reach.
    pub bytes: usize,
}

/// What an [audit](Heap::want_audit) has found.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Retention {
    /// All the memory that it has reached.
    pub live_bytes: usize,
    /// The memory that no chain of pointers to the starts of objects reaches.
    pub bytes: usize,
    /// The words that keep most of it, the worst first. Unused places have no bytes.
    pub worst: [Suspect; 3],
}

/// Where the one audit stands that a heap may have.
#[derive(Clone, Copy)]
pub struct Audit {
    is_wanted: bool,
    is_done: bool,
    found: Retention,
}

impl Audit {
    pub const NONE: Self = Self {
        is_wanted: false,
        is_done: false,
        found: Retention {
            live_bytes: 0,
            bytes: 0,
            worst: [Suspect { place: Address::NULL, word: Word::NULL, bytes: 0 }; 3],
        },
    };
}

struct Auditor<'m, 'a> {
    marker: &'m mut Marker<'a>,
    /// It is absent while only pointers to starts are followed.
    found: Option<Retention>,
    /// Which words count where the auditor is reading.
    admitted: Interior,
}

impl Auditor<'_, '_> {
    #[inline(never)]
    fn follow(&mut self, place: Address, word: Word) {
        let marker = &mut *self.marker;
        let Some(object) = marker.table.white_object(word) else { return };
        let is_start = object.start() == Address(word.0);
        if !is_start && (self.found.is_none() || !self.admitted.admits(&marker.table, word)) {
            return;
        }
        let before = marker.progress.marked_bytes;
        marker.mark_word(word);
        marker.finish();
        let bytes = marker.progress.marked_bytes.wrapping_sub(before);
        let Some(found) = &mut self.found else { return };
        found.bytes += bytes;
        let mut suspect = Suspect { place, word, bytes };
        for held in &mut found.worst {
            if suspect.bytes > held.bytes {
                core::mem::swap(held, &mut suspect);
            }
        }
    }
}

impl Tracer for Auditor<'_, '_> {
    fn word(&mut self, word: Word) {
        self.follow(Address::NULL, word);
    }

    #[inline(never)]
    unsafe fn range(&mut self, start: Address, end: Address) {
        for place in start.words(end) {
            if !self.marker.numbers.is_some_and(|numbers| numbers.contains(place)) {
                // SAFETY: the word is aligned, and within the readable range.
                self.follow(place, unsafe { place.load() });
            }
        }
    }
}

impl<M: Memory> Heap<M> {
    /// Has the next full collection look for false pointers, which takes several times as long as its
    /// marking, in one pause.
    pub fn want_audit(&mut self) {
        self.audit.is_wanted = true;
    }

    /// What that has found. It says so once.
    pub fn take_audit(&mut self) -> Option<Retention> {
        core::mem::take(&mut self.audit.is_done).then_some(self.audit.found)
    }

    /// Whitening has just ended.
    #[inline(always)]
    pub(in crate::collect) fn audit_if_wanted(&mut self, roots: &mut impl Roots) {
        if part::observing::is_linked()
            && core::mem::take(&mut self.audit.is_wanted)
            && !self.allocator.space.sweep_list.is_empty()
            // No handle points at the start of its object.
            && !self.allocator.space.has_handles()
        {
            self.audit.found = self.audit(roots).unwrap_or_default();
            self.audit.found.live_bytes = self.mark_buffers.take_progress().marked_bytes;
            self.audit.is_done = true;
            let space = &mut self.allocator.space;
            space.blacklist.survey.clear();
            let collected = space.spans().filter(|span| span.kind.get().is_collected());
            collected.for_each(|span| drop_marks(&space.table, span));
        }
    }

    #[inline(never)]
    fn audit(&mut self, roots: &mut impl Roots) -> Option<Retention> {
        let Self { mark_buffers, allocator, records, registered, .. } = self;
        let (table, top) = (allocator.space.table, allocator.space.top);
        let marker = &mut Marker::new(mark_buffers, allocator, records, UNBOUNDED);
        (marker.guards, marker.notes_hits) = (None, false);
        let in_objects = core::mem::replace(&mut marker.interior, Interior::STARTS);
        let auditor = &mut Auditor { marker, found: None, admitted: Interior::ANYWHERE };
        for _ in 0..2 {
            roots.trace(auditor);
            roots::trace_registered(registered, auditor);
            let blocks = table.base()..top;
            roots::trace_cards(&table, blocks, cards::WRITTEN, auditor, |_, _, _| true);
            auditor.found.get_or_insert_default();
        }
        auditor.admitted = in_objects;
        for _ in 0..MOST_PASSES {
            let (mut at, before) = (table.base(), auditor.found?.bytes);
            while at < top {
                let span = table.block(at);
                at = span.end();
                if span.kind.get() == Kind::Scan {
                    // SAFETY: the range is part of the slots of one of the heap's spans.
                    span.for_each_stretch(Bits::marked, |start, end| unsafe {
                        auditor.range(start, end)
                    });
                }
            }
            if auditor.found?.bytes == before {
                break;
            }
        }
        auditor.found
    }
}
