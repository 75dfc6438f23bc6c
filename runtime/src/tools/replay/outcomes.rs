//! What pauses do to weak references, links and finalizers, as marks.

use super::allocation::next_allocation;
use super::{Topic, is_due, is_on, mark, with_replay};
use crate::platform::journal;
use crate::state::Runtime;
use cowrt_abi::part;
use cowrt_gc::Outcome;

/// The most outcomes in one mark.
const BATCH: usize = 256;

/// Starts the finalizers that a pause has made due, and records all that it did.
#[inline(always)]
pub fn after_pause(runtime: &mut Runtime) {
    if part::weak::is_linked() && !journal::is_loose() {
        let has_started = runtime.start_finalizers();
        if is_on() {
            report(runtime, has_started);
        }
    }
}

#[cold]
#[inline(never)]
fn report(runtime: &mut Runtime, has_started: bool) {
    if !runtime.heap.as_is().weak().has_outcomes() && !has_started {
        return;
    }
    let allocation =
        if with_replay(|replay| replay.in_allocation) { next_allocation(runtime) } else { 0 };
    let heap = runtime.heap.as_is();
    while heap.weak().has_outcomes() {
        let (mut batch, mut count) = ([[0; 4]; BATCH], 0);
        while let Some(place) = batch.get_mut(count)
            && let Some(Outcome(outcome)) = heap.weak().take_outcome()
        {
            (*place, count) = (outcome.to_le_bytes(), count + 1);
        }
        let filled = batch.get_mut(..count).unwrap_or_default();
        mark(Topic::Outcomes, allocation, filled.as_flattened_mut());
    }
    if has_started {
        mark(Topic::Finalizing, allocation, &mut []);
    }
}

/// In a loose replay, does what the recording's pauses did here.
#[inline(never)]
pub(super) fn apply(runtime: &mut Runtime, allocation: u64) {
    while part::weak::is_linked() {
        if is_due(Topic::Outcomes, allocation) {
            let mut batch = [[0; 4]; BATCH];
            let length = mark(Topic::Outcomes, allocation, batch.as_flattened_mut());
            for &outcome in batch.iter().take(length / 4) {
                runtime.heap.as_is().weak().apply_outcome(Outcome(u32::from_le_bytes(outcome)));
            }
        } else if is_due(Topic::Finalizing, allocation) {
            mark(Topic::Finalizing, allocation, &mut []);
            runtime.start_finalizers();
        } else {
            return;
        }
    }
}
