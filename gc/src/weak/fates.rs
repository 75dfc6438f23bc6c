//! What collections make of records, as data. One heap lists the fates of its records. Another,
//! which is given the same calls but collects at other times, holds its records and meets those.
//!
//! A record's number depends only on the order in which records were added and freed, so it is the
//! same in both.
#![allow(unsafe_code)]

use super::records::{Record, Role};
use crate::{Heap, Memory, raw};

/// A record's number, and in the low bits what has become of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fate(pub u32);

/// Its key has died.
pub(super) const CLEARED: u32 = 1;
/// It was freed, or if it is a finalizer, queued.
pub(super) const RETIRED: u32 = 2;
const FLAGS: u32 = CLEARED | RETIRED;
const FLAG_BITS: u32 = FLAGS.count_ones();

/// Who decides what becomes of records.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Judge {
    Collector,
    /// The collector, which lists what it has decided.
    Listing,
    /// The embedder. All that a record names is a root.
    Embedder,
}

impl super::Records {
    /// Notes part of a record's fate.
    #[inline]
    pub(super) fn befall(&mut self, id: u32, flags: u32) {
        if self.judge == Judge::Listing
            && let Some(fate) = self.fate(id)
        {
            *fate |= flags;
        }
    }

    /// Ends the list with a record, if anything has befallen it. A record's `fate` has its flags,
    /// and above them the number of the next.
    #[inline]
    pub(super) fn list_fate(&mut self, id: u32) {
        if self.judge != Judge::Listing || self.fate(id).is_none_or(|fate| *fate == 0) {
            return;
        }
        let last = core::mem::replace(&mut self.last_fate, id);
        if self.first_fate == 0 {
            self.first_fate = id;
        } else if let Some(fate) = self.fate(last) {
            *fate |= id << FLAG_BITS;
        }
    }
}

impl<M: Memory> Heap<M> {
    /// From now on each pause lists fates, which the caller must take before any other call.
    pub fn list_fates(&mut self) {
        self.records.judge = Judge::Listing;
    }

    /// Whether [`take_fate`](Self::take_fate) has one.
    pub fn has_fates(&self) -> bool {
        self.records.first_fate != 0
    }

    /// The first fate on the list.
    pub fn take_fate(&mut self) -> Option<Fate> {
        let id = self.records.first_fate;
        let fate = core::mem::take(self.records.fate(id)?);
        self.records.first_fate = fate >> FLAG_BITS;
        Some(Fate(id << FLAG_BITS | fate & FLAGS))
    }

    /// From now on no collection clears, queues or frees a record, or frees an object that one names.
    pub fn hold_records(&mut self) {
        self.records.judge = Judge::Embedder;
    }

    /// Does to a held record what a collection of another heap did to its own.
    pub fn meet_fate(&mut self, Fate(fate): Fate) {
        let id = fate >> FLAG_BITS;
        let Some(place) = self.records.get(id) else { return };
        let record = *place;
        if fate & CLEARED != 0 && matches!(record.role, Role::Weak | Role::Link) {
            (place.key, place.value) = (0, 0);
            if record.role == Role::Link {
                // SAFETY: a link is writable while it is registered, and its owner is held.
                unsafe { raw::store(record.extra, 0) };
            }
        }
        if fate & RETIRED != 0 {
            let role = match record.role {
                Role::Finalizer => Role::Dying { ordered: false },
                Role::Ordered(_) => Role::Dying { ordered: true },
                role => role,
            };
            self.retire(id, Record { role, ..record });
        }
    }
}
