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
//! An incremental collection first [sifts](sift) the records in steps, so that its last pause visits
//! only those that may be dying or have changed.

use cowrt_abi::part;

use super::{Marker, Roots, Tracer};
use crate::space::Space;
use crate::weak::{CLEARED, ClearingMode, RETIRED, Record, Records, Role};
use crate::{Memory, Word};

/// The work of sifting one record.
const RECORD_WORK: u64 = 32;

/// Goes on through the records after the number `at`. One whose owner and key are marked is done with,
/// and any other becomes fresh. Says whether the budget lasted to the end.
pub fn sift(marker: &mut Marker, roots: &mut impl Roots, at: &mut u32) -> bool {
    while let Some((id, record)) = marker.records.after(*at, true) {
        if marker.progress.work >= marker.work_limit {
            return false;
        }
        if marker.is_unmarked(record.owner) || marker.is_unmarked(record.key) {
            marker.records.set(id, record);
        } else {
            examine(marker, roots, id, record);
        }
        (*at, marker.progress.work) = (id, marker.progress.work + RECORD_WORK);
    }
    marker.finish()
}

/// Steps 1 to 4, for `all` records or the fresh. If the budget ends in step 1, nothing has changed
/// but marks, and the answer is false.
pub fn resolve(marker: &mut Marker, roots: &mut impl Roots, all: bool) -> bool {
    for_each(marker, all, |marker, id, record| examine(marker, roots, id, record));
    let settled = settle(marker, roots);
    if settled {
        marker.work_limit = u64::MAX;
        for_each(marker, all, clear_if_dead);
        if part::ordered_finalizers::is_linked() {
            super::ordered::decide(marker, roots, all);
        }
        let before = marker.progress.marked_bytes;
        for_each(marker, all, |marker, _, record| {
            if matches!(record.role, Role::Dying { .. }) {
                marker.word(record.key);
            }
        });
        settle(marker, roots);
        if part::dependents::is_linked() {
            keep_orphans(marker, roots, all);
        }
        marker.progress.finalizing_bytes = marker.progress.marked_bytes.wrapping_sub(before);
    }
    marker.records.stop_waiting(all);
    settled
}

pub(super) fn for_each(
    marker: &mut Marker,
    all: bool,
    mut visit: impl FnMut(&mut Marker, u32, Record),
) {
    let mut at = 0;
    while let Some((id, record)) = marker.records.after(at, all) {
        visit(marker, id, record);
        at = id;
    }
}

/// Step 4. All orphans are found before any is marked, so a chain of them dies at once.
fn keep_orphans(marker: &mut Marker, roots: &mut impl Roots, all: bool) {
    for_each(marker, all, |marker, id, record| {
        let is_orphan =
            record.role == Role::Dependent && marker.table.white_object(record.key).is_some();
        if let Some(place) = marker.records.get(id).filter(|_| is_orphan) {
            place.role = Role::Orphaned;
        }
    });
    for_each(marker, all, |marker, _, record| {
        if record.role == Role::Orphaned {
            marker.word(record.key);
        }
    });
    settle(marker, roots);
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
            roots.trace_dependent(marker, record.key, record.value.0);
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
pub(super) fn settle(marker: &mut Marker, roots: &mut impl Roots) -> bool {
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
        Role::Ordered(_) | Role::Dependent => {}
        _ => {
            place.clear();
            marker.records.record_outcome(id, CLEARED);
        }
    }
}

/// Step 5, which also queues the finalizers that are due. It may move the block table.
pub fn retire<M: Memory>(records: &mut Records, space: &mut Space<M>, all: bool) {
    let mut at = 0;
    while records.clearing != ClearingMode::Embedder
        && let Some((id, record)) = records.after(at, all)
    {
        if matches!(record.role, Role::Dying { .. } | Role::Orphaned)
            || record.role == Role::Link && record.key == Word::NULL
            || space.table.white_object(record.owner).is_some()
        {
            records.record_outcome(id, RETIRED);
            records.retire(id, record, space);
        }
        records.list_outcome(id);
        at = id;
    }
    records.clear_fresh();
}
