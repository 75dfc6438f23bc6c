//! The end of marking: what weak references, ephemerons and finalizers make of the marks.
//!
//! 1. Ephemerons whose key and owner are marked mark their values. The others wait for one object
//!    each, and the marker wakes them, so a chain of any order takes linear time. Dependents do
//!    the same.
//! 2. References and links to what is still white are cleared.
//! 3. [Ordered](super::ordered) finalizers delay those that must wait for them. The objects with
//!    finalizers that are still white are marked, with all that they reach.
//! 4. Dependents whose keys are still white are marked, and queued for the embedder to free.
//! 5. Records whose owners are still white are freed.
//!
//! An incremental collection first [sifts](Sifting) the records in steps, so that its last pause visits
//! only those that may be dying or have changed. If many are dying, it leaves them to a [`Backlog`].

use cowrt_abi::part;

use super::{Marker, Roots, Tracer, ordered};
use crate::space::Space;
use crate::weak::{CLEARED, ClearingMode, RETIRED, Record, Records, Role};
use crate::{Memory, Word};

/// The work of one visit to a record, and of retiring one.
const RECORD_WORK: u64 = 32;
const RETIRE_WORK: u64 = 256;

/// The last pause takes at most this many dying records that could wait. It is more than the finalizers
/// that bring on a collection, so that those are not held up.
const MOST_AT_ONCE: u32 = 6 << 10;

/// The pass over all records before marking ends.
pub struct Sifting {
    /// The last record that has been sifted, or 0.
    at: u32,
    /// How many that could wait may be dying.
    dying: u32,
}

impl Sifting {
    pub const START: Self = Self { at: 0, dying: 0 };

    pub fn has_begun(&self) -> bool {
        self.at != 0
    }

    /// One that skips from the start, which tests the backlog.
    pub const SKIPPING: Self = Self { at: 0, dying: MOST_AT_ONCE };

    /// Whether it has left some dying records off the fresh list.
    pub fn has_skipped(&self) -> bool {
        self.dying > MOST_AT_ONCE
    }

    /// Goes on through the records. One whose owner and key are marked is done with, and any other becomes
    /// fresh, unless it is skipped. Says whether the budget lasted to the end.
    pub fn advance(&mut self, marker: &mut Marker, roots: &mut impl Roots) -> bool {
        while let Some((id, record)) = marker.records.after(self.at, true) {
            if marker.progress.work >= marker.work_limit {
                return false;
            }
            let may_die = marker.is_unmarked(record.owner) || marker.is_unmarked(record.key);
            // The program reads a link unseen, and what the others keep depends on the marks.
            let can_wait = match record.role {
                Role::Weak => record.value == Word::NULL,
                role => !matches!(role, Role::Link | Role::Dependent),
            };
            self.dying += u32::from(may_die && can_wait);
            if may_die && !(can_wait && self.has_skipped()) {
                marker.records.set(id, record);
            } else {
                examine(marker, roots, id, record);
            }
            (self.at, marker.progress.work) = (id, marker.progress.work + RECORD_WORK);
        }
        marker.finish()
    }
}

/// One pass over the records in steps 2 to 4. All that it marks is scanned before the next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Pass {
    Clear,
    MarkSuccessors,
    DecideOrdered,
    KeepDying,
    /// All orphans are found before any is marked, so a chain of them dies at once.
    FindOrphans,
    KeepOrphans,
}

impl Pass {
    #[inline(always)]
    fn next(self) -> Option<Self> {
        match self {
            Self::Clear if part::ordered_finalizers::is_linked() => Some(Self::MarkSuccessors),
            Self::MarkSuccessors => Some(Self::DecideOrdered),
            Self::Clear | Self::DecideOrdered => Some(Self::KeepDying),
            Self::KeepDying => part::dependents::is_linked().then_some(Self::FindOrphans),
            Self::FindOrphans => Some(Self::KeepOrphans),
            Self::KeepOrphans => None,
        }
    }

    #[inline(never)]
    fn visit(self, marker: &mut Marker, id: u32, record: Record) {
        match (self, record.role) {
            (Self::Clear, _) => clear_if_dead(marker, id, record),
            (Self::MarkSuccessors, _) if part::ordered_finalizers::is_linked() => {
                ordered::mark_successors(marker, record);
            }
            (Self::DecideOrdered, _) if part::ordered_finalizers::is_linked() => {
                ordered::decide(marker, id, record);
            }
            (Self::KeepDying, Role::Dying { .. }) | (Self::KeepOrphans, Role::Orphaned) => {
                marker.word(record.key);
            }
            (Self::FindOrphans, Role::Dependent)
                if record.description().is_none() && marker.is_unmarked(record.key) =>
            {
                marker.records.get(id).into_iter().for_each(|place| place.role = Role::Orphaned);
            }
            _ => {}
        }
    }
}

/// Which records [`resolve`] visits.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Fresh,
    All,
    /// The fresh, and only as far as step 2. A [`Backlog`] then does the rest, for all.
    Deferring,
}

/// Steps 1 to 4. Returns the scope that it took, or nothing if the budget ended in step 1, in which case
/// only marks have changed.
pub fn resolve(marker: &mut Marker, roots: &mut impl Roots, mut scope: Scope) -> Option<Scope> {
    let examines_all = scope == Scope::All;
    for_each(marker, examines_all, |marker, id, record| examine(marker, roots, id, record));
    let settled = settle(marker, roots);
    if settled {
        marker.work_limit = u64::MAX;
        if scope == Scope::Deferring && !may_defer(marker) {
            scope = Scope::All;
        }
        let (before, mut next) = (marker.progress.marked_bytes, Some(Pass::Clear));
        while let Some(pass) = next {
            for_each(marker, scope == Scope::All, |marker, id, record| {
                pass.visit(marker, id, record)
            });
            settle(marker, roots);
            next = pass.next().filter(|_| scope != Scope::Deferring);
        }
        marker.progress.finalizing_bytes = marker.progress.marked_bytes.wrapping_sub(before);
    }
    marker.records.stop_waiting(examines_all);
    settled.then_some(scope)
}

/// Whether no record would have to be woken if a finalizer kept its object. A recording notes only what
/// pauses do, so it cannot have a reference cleared as it is read.
fn may_defer(marker: &mut Marker) -> bool {
    let mut may_defer = marker.records.clearing == ClearingMode::Collector;
    for_each(marker, false, |marker, _, Record { role, owner, key, value, .. }| {
        may_defer &= match role {
            Role::Dependent => !marker.is_unmarked(key),
            Role::Weak => {
                value == Word::NULL || marker.is_unmarked(key) || !marker.is_unmarked(owner)
            }
            _ => true,
        }
    });
    may_defer
}

/// Steps 2 to 5 for all records, in steps of their own before the sweep.
///
/// Marking has ended, so the program cannot reach an object that was white then, except through a weak
/// reference, and [reading one](Records::is_clearing) clears it. A fresh record has been set since, and may name a
/// new object, which is white too. So it is left alone.
#[derive(Clone, Copy)]
pub struct Backlog {
    is_due: bool,
    /// With none, the records are being retired.
    pass: Option<Pass>,
    at: u32,
}

impl Backlog {
    pub const NONE: Self = Self { is_due: false, pass: Some(Pass::Clear), at: 0 };
    pub const START: Self = Self { is_due: true, ..Self::NONE };

    pub fn is_due(&self) -> bool {
        self.is_due
    }

    /// Steps 2 to 4. Says whether the marker's budget lasted to their end.
    pub fn mark(&mut self, marker: &mut Marker) -> bool {
        while let Some(pass) = self.pass {
            while let Some((id, record)) = marker.records.after(self.at, true) {
                if marker.progress.work >= marker.work_limit {
                    return false;
                }
                if !marker.records.is_fresh(id) {
                    pass.visit(marker, id, record);
                }
                (self.at, marker.progress.work) = (id, marker.progress.work + RECORD_WORK);
            }
            marker.records.is_clearing = false;
            if !marker.finish() {
                return false;
            }
            (self.pass, self.at) = (pass.next(), 0);
        }
        true
    }

    /// Step 5, for up to `budget` of work. It may move the block table.
    pub fn retire<M: Memory>(&mut self, records: &mut Records, space: &mut Space<M>, budget: u64) {
        let mut work = 0;
        while work < budget {
            let Some((id, record)) = records.after(self.at, true) else {
                return *self = Self::NONE;
            };
            let retires = !records.is_fresh(id) && is_over(record, space, true);
            if retires {
                records.retire(id, record, space);
            }
            (self.at, work) = (id, work + if retires { RETIRE_WORK } else { RECORD_WORK });
        }
    }
}

fn for_each(marker: &mut Marker, all: bool, mut visit: impl FnMut(&mut Marker, u32, Record)) {
    let mut at = 0;
    while let Some((id, record)) = marker.records.after(at, all) {
        visit(marker, id, record);
        at = id;
    }
}

/// Marks what a record keeps alive, or has it wait.
fn examine(marker: &mut Marker, roots: &mut impl Roots, id: u32, record: Record) {
    match record.role {
        Role::Dependent | Role::Orphaned if part::dependents::is_linked() => {
            let may_die =
                record.role == Role::Dependent && marker.records.clearing != ClearingMode::Embedder;
            if let Some(object) = marker.table.white_object(record.key).filter(|_| may_die) {
                return marker.records.wait(id, object);
            }
            marker.word(record.key);
            match record.description() {
                Some(description) => roots.trace_described(marker, record.key, description),
                None => roots.trace_dependent(marker, record.key, record.value.0),
            }
        }
        _ if marker.records.clearing == ClearingMode::Embedder => {
            record.words().into_iter().for_each(|it| marker.word(it));
        }
        Role::Weak if record.value != Word::NULL => {
            let white = |word| marker.table.white_object(word);
            match white(record.key).or_else(|| white(record.owner)) {
                Some(object) => marker.records.wait(id, object),
                None => marker.word(record.value),
            }
        }
        Role::Finalizer | Role::Ordered(_) => marker.word(record.value),
        Role::Queued => {
            marker.word(record.key);
            marker.word(record.value);
            if record.extra == 0 && part::dependents::is_linked() {
                roots.trace_dependent(marker, record.key, record.value.0);
            }
        }
        _ => {}
    }
}

/// Marks until no ephemeron wakes. Says whether the budget lasted.
fn settle(marker: &mut Marker, roots: &mut impl Roots) -> bool {
    while marker.finish() {
        let Some((id, record)) = marker.records.pop_woken() else { return true };
        examine(marker, roots, id, record);
    }
    false
}

/// Acts on the death of a record's key.
fn clear_if_dead(marker: &mut Marker, id: u32, record: Record) {
    let dead = marker.table.white_object(record.key).is_some();
    let Some(place) = marker.records.get(id).filter(|_| dead) else { return };
    match record.role {
        Role::Finalizer => place.role = Role::Dying { ordered: false },
        Role::Ordered(_) | Role::Dependent | Role::Dying { .. } => {}
        _ => {
            place.clear();
            marker.records.record_outcome(id, CLEARED);
        }
    }
}

/// Whether a record is a cleared link or sealed reference or, once all marks `are_final`, is dying or has a dead owner.
fn is_over<M: Memory>(record: Record, space: &Space<M>, are_final: bool) -> bool {
    (record.role == Role::Link || record.is_sealed()) && record.key == Word::NULL
        || are_final
            && (matches!(record.role, Role::Dying { .. } | Role::Orphaned)
                || space.table.white_object(record.owner).is_some())
}

/// Step 5, which also queues the finalizers that are due. It may move the block table.
pub fn retire<M: Memory>(records: &mut Records, space: &mut Space<M>, scope: Scope) {
    let mut at = 0;
    while records.clearing != ClearingMode::Embedder
        && let Some((id, record)) = records.after(at, scope == Scope::All)
    {
        if is_over(record, space, scope != Scope::Deferring) {
            records.record_outcome(id, RETIRED);
            records.retire(id, record, space);
        }
        records.list_outcome(id);
        at = id;
    }
    records.clear_fresh();
    records.is_clearing = scope == Scope::Deferring;
}
