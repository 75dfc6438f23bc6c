//! Keeping objects away from false pointers, at two scales.
//!
//! One false pointer can keep a whole large object, so the marker notes each free block that a word
//! *hits*, and large objects go between those. Small objects lose little to one word, but where
//! words are dense none of them ever dies. A *survey* of a sample of the scanned words finds such
//! regions, also far above the heap, and new blocks there are *shunned*: owned but never touched.
//! Both give way when memory cannot grow.
#![allow(unsafe_code)]

use super::{BLOCK_BYTES, Kind, Space, Table, Taken};
use crate::memory::{Memory, PAGE_BYTES};
use crate::raw::{self, WORD};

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

/// At most this many times the live bytes are shunned.
const SHUNNED_PER_LIVE: usize = 16;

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
    pub unsafe fn note(&mut self, base: usize, start: usize, end: usize) {
        let is_sample = u64::from(self.rounds.is_multiple_of(SURVEY_PERIOD));
        for address in (start..end).step_by(WORD) {
            // SAFETY: the caller's promise.
            let page = unsafe { raw::load(address) }.wrapping_sub(base) / PAGE_BYTES;
            if page / REGION_PAGES < REGIONS {
                self.seen[page / REGION_PAGES] |= 1 << (page % REGION_PAGES);
                self.sampled[page / REGION_PAGES] |= is_sample << (page % REGION_PAGES);
            }
        }
    }
}

pub struct Blacklist {
    pub survey: Survey,
    pub shunned_bytes: usize,
    /// The most that may be shunned.
    allowance: usize,
    /// Memory has run out once, so every block is needed.
    given_up: bool,
    dense: [bool; REGIONS],
}

impl Blacklist {
    pub const fn new() -> Self {
        let survey = Survey::new();
        Self { survey, shunned_bytes: 0, allowance: 0, given_up: false, dense: [false; REGIONS] }
    }

    /// Ends the survey, after a full collection. With `live_bytes` of 0, nothing more is shunned.
    pub fn conclude(&mut self, live_bytes: usize) {
        self.allowance =
            if self.given_up { 0 } else { live_bytes.saturating_mul(SHUNNED_PER_LIVE) };
        for (dense, region) in self.dense.iter_mut().zip(&self.survey.sampled) {
            *dense = region.count_ones() >= DENSE_PAGES;
        }
    }
}

impl Table {
    /// Notes a word that passed the filter and is in no collected span. One is enough for a block.
    #[cold]
    #[inline(never)]
    pub fn note_false_pointer(&self, word: usize) {
        self.filter(word).set(0);
        self.hit(word).set(HIT_LIFE);
    }

    /// Ages the hit of a block that is not in use, and has the marker look out for another.
    pub fn expect_false_pointer(&self, block: usize) {
        self.filter(block).set(1);
        self.hit(block).update(|life| life.saturating_sub(1));
    }
}

impl<M: Memory> Space<M> {
    fn is_dense(&self, address: usize) -> bool {
        let region = (address - self.table.base()) / (REGION_PAGES * PAGE_BYTES);
        self.blacklist.allowance != 0 && self.blacklist.dense.get(region) == Some(&true)
    }

    /// Gives new blocks that the marker has not watched what the survey knows of their pages.
    pub(super) fn guess_hits(&self, start: usize, end: usize) {
        for block in (start..end).step_by(BLOCK_BYTES) {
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
            // True pointers make used memory dense, so the survey speaks only of the rest.
            let span = self.table.block(taken.start);
            let shunned_bytes = self.blacklist.shunned_bytes + span.bytes.get();
            if taken.dirty_bytes != 0
                || shunned_bytes > self.blacklist.allowance
                || !self.is_dense(taken.start)
            {
                return Some(taken);
            }
            span.kind.set(Kind::Shunned);
            self.blacklist.shunned_bytes = shunned_bytes;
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
    fn find_unhit(&self, bytes: usize) -> Option<(usize, usize)> {
        for found in self.free.candidates(&self.table, bytes).take(SEARCHED_SPANS) {
            let (mut start, end) = (found, self.table.block(found).end());
            while end - start >= bytes {
                // From the back, so that a hit rules out as much as it can.
                let mut clean = start + bytes;
                while clean != start && self.table.hit(clean - 1).get() == 0 {
                    clean -= BLOCK_BYTES;
                }
                if clean == start {
                    return Some((found, start));
                }
                start = clean;
            }
        }
        None
    }

    /// Frees a shunned span if its false pointers have gone. Says whether it did.
    pub fn review_shunned(&mut self, start: usize) -> bool {
        let release = !self.is_dense(start);
        if release {
            self.blacklist.shunned_bytes -= self.table.block(start).bytes.get();
            self.release(start);
        }
        release
    }

    /// Frees every shunned span, and shuns no more. Says whether there were any.
    #[cold]
    pub(super) fn stop_shunning(&mut self) -> bool {
        if self.blacklist.shunned_bytes == 0 {
            return false;
        }
        (self.blacklist.given_up, self.blacklist.allowance) = (true, 0);
        for block in (self.table.base()..self.top).step_by(BLOCK_BYTES) {
            if self.table.block(block).kind.get() == Kind::Shunned {
                self.review_shunned(block);
            }
        }
        true
    }
}
