//! What collections do to records, as data, so that a replay can repeat it. One heap lists the
//! outcomes for its records. Another, which is given the same calls but collects at other times,
//! applies them.
//!
//! A record's number depends only on the order in which records were added and freed, so it is the
//! same in both heaps.

use super::records::{Record, Role};
use super::{Records, Weak};
use crate::Memory;

/// A record's number, with flags in the low bits that say what has become of it. Recordings store
/// it, so the encoding is fixed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome(pub u32);

/// The record's key has died.
pub const CLEARED: u32 = 1;
/// The record was freed or, if it is a finalizer, queued.
pub const RETIRED: u32 = 2;
const FLAGS: u32 = CLEARED | RETIRED;
const FLAG_BITS: u32 = FLAGS.count_ones();

/// Who clears, queues and frees records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClearingMode {
    /// The collector does.
    Collector,
    /// The collector does, and lists the outcomes. The embedder takes them after each pause, before
    /// any other call.
    Listed,
    /// The embedder does, by applying outcomes. Everything that a record names is a root.
    Embedder,
}

impl Records {
    /// Adds flags to a record's outcome.
    #[inline]
    pub fn record_outcome(&mut self, id: u32, flags: u32) {
        if self.clearing == ClearingMode::Listed
            && let Some(outcome) = self.outcome(id)
        {
            *outcome |= flags;
        }
    }

    /// Appends a record to the list if it has an outcome. An entry's `outcome` holds its flags, and
    /// above them the number of the next record.
    #[inline]
    pub fn list_outcome(&mut self, id: u32) {
        if self.clearing != ClearingMode::Listed || self.outcome(id).is_none_or(|it| *it == 0) {
            return;
        }
        let last = core::mem::replace(&mut self.last_outcome, id);
        if self.first_outcome == 0 {
            self.first_outcome = id;
        } else if let Some(outcome) = self.outcome(last) {
            *outcome |= id << FLAG_BITS;
        }
    }
}

impl<M: Memory> Weak<'_, M> {
    /// Chooses who clears records from now on.
    pub fn set_clearing_mode(&mut self, mode: ClearingMode) {
        self.records.clearing = mode;
    }

    /// Whether [`take_outcome`](Self::take_outcome) has one.
    pub fn has_outcomes(&self) -> bool {
        self.records.first_outcome != 0
    }

    /// Removes the first outcome from the list.
    pub fn take_outcome(&mut self) -> Option<Outcome> {
        let id = self.records.first_outcome;
        let outcome = core::mem::take(self.records.outcome(id)?);
        self.records.first_outcome = outcome >> FLAG_BITS;
        Some(Outcome(id << FLAG_BITS | outcome & FLAGS))
    }

    /// Does to a record what a collection of another heap did to its own.
    pub fn apply_outcome(&mut self, Outcome(outcome): Outcome) {
        let id = outcome >> FLAG_BITS;
        let Some(place) = self.records.get(id) else { return };
        let record = *place;
        if outcome & CLEARED != 0 && matches!(record.role, Role::Weak | Role::Link) {
            place.clear();
        }
        if outcome & RETIRED != 0 {
            let role = match record.role {
                Role::Finalizer => Role::Dying { ordered: false },
                Role::Ordered(_) => Role::Dying { ordered: true },
                Role::Dependent if record.description().is_none() => Role::Orphaned,
                role => role,
            };
            self.records.retire(id, Record { role, ..record }, &mut self.allocator.space);
        }
    }
}
