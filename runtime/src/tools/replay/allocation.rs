//! The marks of allocation: pauses in it, refusals, and the samples that a program is told of.
//!
//! Inlined code allocates unseen, so a recording takes an allocation's number from the heap. A loose
//! replay that has such marks sends every allocation down the slow path, where it looks for them.

use super::{Topic, count_moment, is_due, is_loose, is_on, mark, outcomes, with_replay};
use crate::platform::journal;
use crate::state::{self, Runtime};
use cowrt_gc::Sample;

/// The number of the allocation that is about to be made.
#[inline(never)]
pub(super) fn next_allocation(runtime: &mut Runtime) -> u64 {
    runtime.heap.as_is().allocator.allocations() + 1
}

/// The same in a loose replay, if the next mark may be in that allocation.
fn awaited_allocation(runtime: &mut Runtime) -> Option<u64> {
    (journal::due().allocation != 0).then(|| next_allocation(runtime))
}

/// The pause that follows is for an allocation.
#[inline(always)]
pub fn before_pause_for_allocation() {
    if is_on() {
        with_replay(|replay| replay.in_allocation = true);
    }
}

/// Comes before each attempt at a collected object, and says whether that must fail.
#[inline(always)]
pub fn refuses_object(runtime: &mut Runtime) -> bool {
    #[cold]
    #[inline(never)]
    fn refuses(runtime: &mut Runtime) -> bool {
        let Some(allocation) = awaited_allocation(runtime) else { return false };
        outcomes::apply(runtime, allocation);
        let refuses = is_due(Topic::Refusal, allocation);
        with_replay(|replay| replay.has_refused = refuses);
        refuses
    }
    is_loose() && refuses(runtime)
}

/// Comes after an attempt that failed, and says whether collecting has been of no use: because the
/// heap `is_exhausted`, or was in the recording.
#[inline(always)]
pub fn gives_up(runtime: &mut Runtime, is_exhausted: bool) -> bool {
    #[cold]
    #[inline(never)]
    fn refuses(runtime: &mut Runtime, is_exhausted: bool) -> bool {
        let has_refused = with_replay(|replay| core::mem::take(&mut replay.has_refused));
        let refuses = if journal::is_loose() { has_refused } else { is_exhausted };
        if refuses {
            let allocation = next_allocation(runtime);
            mark(Topic::Refusal, allocation, &mut []);
            // The next allocation has the same number.
            count_moment(runtime);
        }
        refuses
    }
    is_on() && refuses(runtime, is_exhausted) || is_exhausted
}

/// Comes before a call of `malloc`'s family, and says whether that gave null in the recording.
#[inline(always)]
pub fn refuses_block() -> bool {
    #[inline(never)]
    fn is_refused() -> bool {
        state::with(|runtime| {
            count_moment(runtime);
            journal::is_loose() && is_due(Topic::Refusal, 0)
        })
    }
    is_on() && is_refused()
}

/// Such a call gives null.
#[inline(always)]
pub fn note_refused_block() {
    if is_on() {
        mark(Topic::Refusal, 0, &mut []);
    }
}

/// The sample that the program's observer is to be told of, now that an object has been made.
#[inline(always)]
pub fn sample(runtime: &mut Runtime, taken: Option<Sample>) -> Option<Sample> {
    #[cold]
    #[inline(never)]
    fn exchange(runtime: &mut Runtime, taken: Option<Sample>) -> Option<Sample> {
        let (allocation, fields) = if journal::is_loose() {
            let allocation = awaited_allocation(runtime)? - 1;
            is_due(Topic::Sample, allocation).then_some((allocation, [0; 2]))?
        } else {
            let Sample { size, weight } = taken?;
            (next_allocation(runtime) - 1, [size as u64, weight])
        };
        let mut bytes = fields.map(u64::to_le_bytes);
        mark(Topic::Sample, allocation, bytes.as_flattened_mut());
        let [size, weight] = bytes.map(u64::from_le_bytes);
        Some(Sample { size: size as usize, weight })
    }
    if is_on() { exchange(runtime, taken) } else { taken }
}

/// Comes before an allocation that has missed the fast path, if the program would notice that it
/// has. Says whether it did in the recording.
#[inline(always)]
pub fn takes_slow_path() -> bool {
    #[cold]
    #[inline(never)]
    fn is_marked(runtime: &mut Runtime) -> bool {
        let allocation = match journal::is_loose() {
            true => awaited_allocation(runtime).filter(|&it| is_due(Topic::SlowPath, it)),
            false => Some(next_allocation(runtime)),
        };
        allocation.map(|number| mark(Topic::SlowPath, number, &mut [])).is_some()
    }
    !is_on() || state::with(is_marked)
}
