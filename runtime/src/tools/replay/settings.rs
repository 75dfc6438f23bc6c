//! A replay's own settings, and the choice between an exact replay and a loose one.

use super::is_on;
use crate::platform::{fatal, journal};
use crate::settings::Settings;
use crate::state::{Runtime, parse_settings};
use cowrt_abi::journal::{Stamp, request};
use cowrt_gc::ClearingMode;

/// Far longer than a list of all keys.
const LIST_BYTES: usize = 1024;

/// Lays a replay's settings over those in the recorded environment, and says whether the collector
/// can still do as it did.
#[inline(always)]
pub fn overlay(settings: &mut Settings) -> bool {
    #[cold]
    #[inline(never)]
    fn keeps_pace(settings: &mut Settings) -> bool {
        let mut list = [0; LIST_BYTES];
        let length = journal::ask(request::SETTINGS, Stamp::NONE, &mut list);
        let list = list.get(..length).unwrap_or_else(|| fatal("COWRT is too long"));
        let recorded @ Settings { quantum, seed, max_stack_bytes, trace_gc, .. } = *settings;
        *settings = Settings { quantum, seed, max_stack_bytes, ..parse_settings(recorded, list) };
        Settings { trace_gc, ..*settings } == recorded
    }
    !journal::is_on() || keeps_pace(settings)
}

/// Readies the heap and the scheduler, once they have their settings.
#[inline(always)]
pub fn start(runtime: &mut Runtime, keeps_pace: bool) {
    #[cold]
    #[inline(never)]
    fn prepare(runtime: &mut Runtime, keeps_pace: bool) {
        // Every switch then goes through the driver, where it counts as a safepoint.
        runtime.scheduler.allow_fast_switches(false);
        runtime.heap.ready().weak().set_clearing_mode(ClearingMode::Listed);
        if !keeps_pace || journal::is_loose() {
            loosen(runtime);
        }
    }
    if is_on() {
        prepare(runtime, keeps_pace);
    }
}

/// The collector need not do as it did in the recording.
fn loosen(runtime: &mut Runtime) {
    let has_marks_in_allocations = journal::ask(request::LOOSEN, Stamp::NONE, &mut []) != 0;
    let heap = runtime.heap.ready();
    heap.weak().set_clearing_mode(ClearingMode::Embedder);
    heap.set_hard_limit(0);
    if has_marks_in_allocations {
        heap.allocator.claim_one_by_one();
    }
}
