//! What pauses do to weak references, links and finalizers, as marks.

use super::Topic;
use super::allocation::next_allocation;
use crate::guest::mode;
use crate::guest::platform::journal;
use crate::guest::state::Runtime;
use cowrt_gc::Fate;

/// The most fates in one mark.
const BATCH: usize = 256;

/// Starts the finalizers that a pause has made due, and records all that it did.
#[inline(always)]
pub fn after_pause(runtime: &mut Runtime) {
    if !journal::is_loose() {
        let has_started = mode::start_finalizing(runtime);
        if journal::is_on() {
            report(runtime, has_started);
        }
    }
}

#[cold]
#[inline(never)]
fn report(runtime: &mut Runtime, has_started: bool) {
    if !runtime.heap.as_is().has_fates() && !has_started {
        return;
    }
    let allocation = if runtime.replay.in_allocation { next_allocation(runtime) } else { 0 };
    let (heap, replay) = (runtime.heap.as_is(), &runtime.replay);
    while heap.has_fates() {
        let (mut batch, mut count) = ([[0; 4]; BATCH], 0);
        while let Some(place) = batch.get_mut(count)
            && let Some(Fate(fate)) = heap.take_fate()
        {
            (*place, count) = (fate.to_le_bytes(), count + 1);
        }
        let filled = batch.get_mut(..count).unwrap_or_default();
        replay.mark(Topic::Fates, allocation, filled.as_flattened_mut());
    }
    if has_started {
        replay.mark(Topic::Finalizing, allocation, &mut []);
    }
}

/// In a loose replay, does what the recording's pauses did here.
#[inline(never)]
pub(super) fn carry_out(runtime: &mut Runtime, allocation: u64) {
    loop {
        if runtime.replay.is_due(Topic::Fates, allocation) {
            let mut batch = [[0; 4]; BATCH];
            let length = runtime.replay.mark(Topic::Fates, allocation, batch.as_flattened_mut());
            for &fate in batch.iter().take(length / 4) {
                runtime.heap.as_is().meet_fate(Fate(u32::from_le_bytes(fate)));
            }
        } else if runtime.replay.is_due(Topic::Finalizing, allocation) {
            runtime.replay.mark(Topic::Finalizing, allocation, &mut []);
            mode::start_finalizing(runtime);
        } else {
            return;
        }
    }
}
