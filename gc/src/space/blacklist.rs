//! Keeping objects away from false pointers, at two scales.
//!
//! One false pointer can keep a whole large object, so the marker notes each free block that a word
//! *hits*, and large objects go between those. Small objects lose little to one word, but where
//! words are dense none of them ever dies. A *survey* of a sample of the scanned words finds such
//! regions, also far above the heap, and new blocks there are *blacklisted*: owned but never touched.
//! Both give way when memory cannot grow.
#![allow(unsafe_code)]

use super::{BLOCK_BYTES, Kind, Space, Table, Taken};
use crate::address::WORD;
use crate::{Address, Memory, PAGE_BYTES, Word};

/// A hit outlasts one full collection, so that it is still known while the next is marking.
const HIT_LIFE: u8 = 2;

/// How many free spans are searched for blocks without a hit.
const SEARCHED_SPANS: usize = 32;

/// A region has a bit for each of its pages.
const REGION_PAGES: usize = u64::BITS as usize;
const REGIONS: usize = 1024;

/// One round of marking in this many is surveyed. Nearly every page of a region is then seen once
/// its blocks have about 16 false pointers each.
const SURVEY_PERIOD: u32 = 31;
const DENSE_PAGES: u32 = 62;

/// At most this many times the live bytes are blacklisted.
const BLACKLISTED_PER_LIVE: usize = 16;

/// The first rounds of a full collection, which cover its roots or all of a small heap, are read
/// for hits above the table too.
const EARLY_ROUNDS: u32 = 64;

/// The pages that words have pointed at since the last full collection began.
pub struct Survey {
    rounds: u32,
    /// By the words of every [`SURVEY_PERIOD`]th round.
    sampled: [u64; REGIONS],
    /// By those, and the words of the early rounds.
    seen: [u64; REGIONS],
}

impl Survey {
    const fn new() -> Self {
        Self { rounds: 0, sampled: [0; REGIONS], seen: [0; REGIONS] }
    }

    pub fn clear(&mut self) {
        self.rounds = 0;
        self.sampled.fill(0);
        self.seen.fill(0);
    }

    /// Counts a round of marking, and says whether to [`note`](Self::note) its words.
    #[inline(always)]
    pub fn is_due(&mut self) -> bool {
        self.rounds = self.rounds.wrapping_add(1);
        self.rounds <= EARLY_ROUNDS || self.rounds.is_multiple_of(SURVEY_PERIOD)
    }

    /// # Safety
    ///
    /// The range is aligned and readable.
    #[inline(never)]
    pub unsafe fn note(&mut self, base: Address, start: Address, end: Address) {
        let is_sample = u64::from(self.rounds.is_multiple_of(SURVEY_PERIOD));
        for address in start.up_to(end, WORD) {
            // SAFETY: the address is an aligned word of the readable range.
            let page = unsafe { address.load() }.0.wrapping_sub(base.0) / PAGE_BYTES;
            if page / REGION_PAGES < REGIONS {
                self.seen[page / REGION_PAGES] |= 1 << (page % REGION_PAGES);
                self.sampled[page / REGION_PAGES] |= is_sample << (page % REGION_PAGES);
            }
        }
    }
}

pub struct Blacklist {
    pub survey: Survey,
    /// The size of the blacklisted spans.
    pub bytes: usize,
    /// The most that may be blacklisted.
    allowance: usize,
    /// Memory has run out once, so every block is needed.
    given_up: bool,
    dense: [bool; REGIONS],
}

impl Blacklist {
    pub const fn new() -> Self {
        let survey = Survey::new();
        Self { survey, bytes: 0, allowance: 0, given_up: false, dense: [false; REGIONS] }
    }

    /// Ends the survey, after a full collection. With `live_bytes` of 0, nothing more is blacklisted.
    pub fn conclude(&mut self, live_bytes: usize) {
        self.allowance =
            if self.given_up { 0 } else { live_bytes.saturating_mul(BLACKLISTED_PER_LIVE) };
        for (dense, region) in self.dense.iter_mut().zip(&self.survey.sampled) {
            *dense = region.count_ones() >= DENSE_PAGES;
        }
        // If false pointers are everywhere, no growth gets past them.
        if self.dense.iter().filter(|&&dense| dense).count() > REGIONS / 2 {
            self.allowance = 0;
        }
    }
}

impl Table {
    /// Notes a word that passed the filter and is in no collected span. One is enough for a block.
    #[cold]
    #[inline(never)]
    pub fn note_false_pointer(&self, word: Word) {
        self.filter(word).set(0);
        self.hit(word).set(HIT_LIFE);
    }

    /// Ages the hit of a block that is not in use, and has the marker look out for another.
    pub fn expect_false_pointer(&self, block: Address) {
        self.filter(block).set(1);
        self.hit(block).update(|life| life.saturating_sub(1));
    }
}

impl<M: Memory> Space<M> {
    fn is_dense(&self, address: Address) -> bool {
        let region = (address - self.table.base()) / (REGION_PAGES * PAGE_BYTES);
        self.blacklist.allowance != 0 && self.blacklist.dense.get(region) == Some(&true)
    }

    /// Gives new blocks that the marker has not watched what the survey knows of their pages.
    pub(super) fn guess_hits(&self, start: Address, end: Address) {
        for block in start.up_to(end, BLOCK_BYTES) {
            let page = (block - self.table.base()) / PAGE_BYTES;
            let region = self.blacklist.survey.seen.get(page / REGION_PAGES).unwrap_or(&0);
            if region >> (page % REGION_PAGES) & 1 != 0 && self.table.filter(block).get() == 0 {
                self.table.hit(block).set(HIT_LIFE);
            }
        }
    }

    /// As [`take`](Self::take), for collected objects: one that is `large`, or slots.
    pub fn take_collected(
        &mut self,
        bytes: usize,
        align: usize,
        kind: Kind,
        large: bool,
        step: Option<usize>,
    ) -> Option<Taken> {
        loop {
            let taken = match large && align <= BLOCK_BYTES {
                true => self.take_unhit(bytes.next_multiple_of(BLOCK_BYTES), kind, step),
                false => self.take(bytes, align, kind, step),
            }?;
            // True pointers make used memory look dense, so the survey counts only for new memory.
            let span = self.table.block(taken.start);
            let blacklisted_bytes = self.blacklist.bytes + span.bytes.get();
            if taken.dirty_bytes != 0
                || blacklisted_bytes > self.blacklist.allowance
                || !self.is_dense(taken.start)
            {
                return Some(taken);
            }
            span.kind.set(Kind::Blacklisted);
            self.blacklist.bytes = blacklisted_bytes;
        }
    }

    /// Prefers blocks without a hit, and grows for them as long as most of the heap is in use.
    fn take_unhit(&mut self, bytes: usize, kind: Kind, step: Option<usize>) -> Option<Taken> {
        let mut place = self.find_unhit(bytes);
        if place.is_none() {
            let step = step?;
            let fits = self.free.find(&self.table, bytes, SEARCHED_SPANS).is_some();
            if (!fits || self.free.bytes < self.owned_bytes / 2) && self.grow(bytes, step) {
                place = self.find_unhit(bytes);
            }
        }
        match place {
            Some((found, start)) => Some(self.carve(found, start, bytes, kind)),
            None => self.take(bytes, 1, kind, step),
        }
    }

    /// A free span, and the start of `bytes` in it that no false pointer hits.
    fn find_unhit(&self, bytes: usize) -> Option<(Address, Address)> {
        for found in self.free.candidates(&self.table, bytes).take(SEARCHED_SPANS) {
            let (mut start, end) = (found, self.table.block(found).end());
            while end - start >= bytes {
                // From the back, so that a hit rules out as much as it can.
                let mut clean = start + bytes;
                while clean != start && self.table.hit(clean - 1).get() == 0 {
                    clean = clean - BLOCK_BYTES;
                }
                if clean == start {
                    return Some((found, start));
                }
                start = clean;
            }
        }
        None
    }

    /// Frees a blacklisted span if its false pointers have gone. Says whether it did.
    pub fn review_blacklisted(&mut self, start: Address) -> bool {
        let release = !self.is_dense(start);
        if release {
            self.blacklist.bytes -= self.table.block(start).bytes.get();
            self.release_span(start);
        }
        release
    }

    /// Frees every blacklisted span, and blacklists no more. Says whether there were any.
    #[cold]
    pub(super) fn stop_blacklisting(&mut self) -> bool {
        if self.blacklist.bytes == 0 {
            return false;
        }
        (self.blacklist.given_up, self.blacklist.allowance) = (true, 0);
        for block in self.table.base().up_to(self.top, BLOCK_BYTES) {
            if self.table.block(block).kind.get() == Kind::Blacklisted {
                self.review_blacklisted(block);
            }
        }
        true
    }
}
