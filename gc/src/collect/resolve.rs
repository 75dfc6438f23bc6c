//! The end of marking: what weak references, ephemerons and finalizers make of the marks.
//!
//! 1. Ephemerons whose key and owner are marked mark their values. The others wait for one object
//!    each, and the marker wakes them, so a chain of any order takes linear time.
//! 2. References and links to what is still white are cleared.
//! 3. [Ordered](super::ordered) finalizers delay those that must wait for them. The objects with
//!    finalizers that are still white are marked, with all that they reach.
//! 4. Records whose owners are still white are freed.

use cowrt_abi::part;

use super::{Marker, Tracer};
use crate::space::Space;
use crate::weak::{CLEARED, ClearingMode, RETIRED, Record, Records, Role};
use crate::{Memory, Word};

/// Steps 1 to 3, for `all` records or the fresh. If the budget ends in step 1, nothing has changed
/// but marks, and the answer is false.
pub fn resolve(marker: &mut Marker, all: bool) -> bool {
    for_each(marker, all, examine);
    let settled = settle(marker);
    if settled {
        marker.work_limit = u64::MAX;
        for_each(marker, all, clear_if_dead);
        if part::ordered_finalizers::is_linked() {
            super::ordered::decide(marker, all);
        }
        let before = marker.progress.marked_bytes;
        for_each(marker, all, |marker, _, record| {
            if matches!(record.role, Role::Dying { .. }) {
                marker.word(record.key);
            }
        });
        settle(marker);
        marker.progress.finalizing_bytes = marker.progress.marked_bytes.wrapping_sub(before);
    }
    marker.records.stop_waiting(all);
    settled
}

pub(super) fn for_each(marker: &mut Marker, all: bool, visit: impl Fn(&mut Marker, u32, Record)) {
    let mut at = 0;
    while let Some((id, record)) = marker.records.after(at, all) {
        visit(marker, id, record);
        at = id;
    }
}

/// Marks what a record keeps alive, or has it wait.
fn examine(marker: &mut Marker, id: u32, record: Record) {
    match record.role {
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
        }
        _ => {}
    }
}

/// Marks until no ephemeron wakes. Says whether the budget lasted.
pub(super) fn settle(marker: &mut Marker) -> bool {
    while marker.finish() {
        let Some((id, record)) = marker.records.pop_woken() else { return true };
        examine(marker, id, record);
    }
    false
}

/// Acts on the death of a record's key.
fn clear_if_dead(marker: &mut Marker, id: u32, record: Record) {
    let dead = marker.table.white_object(record.key).is_some();
    let Some(place) = marker.records.get(id).filter(|_| dead) else { return };
    match record.role {
        Role::Finalizer => place.role = Role::Dying { ordered: false },
        Role::Ordered(_) => {}
        _ => {
            place.clear();
            marker.records.record_outcome(id, CLEARED);
        }
    }
}

/// Step 4, which also queues the finalizers that are due. It may move the block table.
pub fn retire<M: Memory>(records: &mut Records, space: &mut Space<M>, all: bool) {
    let mut at = 0;
    while records.clearing != ClearingMode::Embedder
        && let Some((id, record)) = records.after(at, all)
    {
        if matches!(record.role, Role::Dying { .. })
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
    if all {
        records.new_finalizers = 0;
    }
}
