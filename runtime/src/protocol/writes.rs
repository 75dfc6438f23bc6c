//! The host's stores into the guest's memory, which the inserted barrier cannot see.
#![allow(unsafe_code)]

use crate::platform::{image, journal};
use crate::{mode, state};
use cowrt_gc::Address;

/// The answer does not depend on the settings, so that it is the same in every replay.
pub(super) extern "C" fn report_writes(promises: u32) -> u32 {
    if !image::waits_for_host() {
        return 0;
    }
    // The heap is lent out, so the host must ask again.
    if state::is_marking() {
        return 1;
    }
    state::with(|runtime| {
        mode::configure(runtime);
        if promises == 0 {
            runtime.heap.barriers = false;
            runtime.heap.as_is().disable_barriers();
        } else if !journal::is_loose() {
            // In a loose replay, the addresses that the host has reported mean nothing.
            mode::enable_barriers(runtime);
        }
    });
    u32::from(promises != 0)
}

pub(super) extern "C" fn wrote(start: usize, bytes: usize) {
    if image::waits_for_host() && !state::is_marking() && !journal::is_loose() {
        let end = Address(start.saturating_add(bytes));
        // SAFETY: the host has just written the range, so it lies in memory.
        state::with(|runtime| unsafe { runtime.heap.as_is().write_anywhere(Address(start), end) });
    }
}
