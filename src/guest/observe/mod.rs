//! What the runtime tells of itself: `tracegc` on standard error, and the
//! [log](cowrt_abi::observe) that a host can ask for.
//!
//! Observing must not change a run. So nothing here takes memory from the heap, spends a poll,
//! unwinds a goroutine or starts a collection, all state is in [`Runtime`](super::state::Runtime),
//! which is not scanned, and every host call goes past a recorder. The host makes the formats.
//!
//! The rest of the runtime has only tests of a flag, on slow paths. Each function behind those is
//! never inlined and calls `only_if_observing`, so that the pass can leave all of this out.

#[cfg(feature = "pass")]
mod allocations;
#[cfg(feature = "pass")]
mod control;
#[cfg(feature = "pass")]
pub mod cpu;
#[cfg(feature = "pass")]
mod log;
#[cfg(feature = "pass")]
pub mod snapshot;
#[cfg(feature = "pass")]
pub mod timeline;
mod tracegc;

#[cfg(feature = "pass")]
pub use control::observe;

use super::collection::Cause;
use super::mode::only_if_observing;
use super::platform::fatal;
use super::state::{Heap, Runtime};
use core::ptr::NonNull;
use cowrt_gc::{Attempt, Error, Request};

/// The slow path of allocation.
#[inline(always)]
pub fn alloc(runtime: &mut Runtime, request: Request, turn: Attempt) -> Result<NonNull<u8>, Error> {
    #[cfg(feature = "pass")]
    if runtime.tools.logged.allocations.is_on() {
        return allocations::alloc(runtime, request, turn);
    }
    runtime.heap.ready().alloc(request, turn)
}

/// Tells the allocation profile of a new block from `malloc`, and says whether there is such a profile.
#[inline(always)]
pub fn count_block(_size: usize) -> bool {
    #[cfg(feature = "pass")]
    if super::state::with(|runtime| runtime.tools.logged.allocations.is_on()) {
        allocations::count_malloc(_size);
        return true;
    }
    false
}

/// Part of the runtime's state.
pub struct Tools {
    tracegc: tracegc::Tracing,
    /// The heap's counts of collections when the pause began.
    collections: (u64, u64),
    #[cfg(feature = "pass")]
    pub logged: control::Logged,
}

impl Tools {
    pub const OFF: Self = Self {
        tracegc: tracegc::Tracing::OFF,
        collections: (0, 0),
        #[cfg(feature = "pass")]
        logged: control::Logged::NOTHING,
    };

    /// Acts on the setting `tracegc`.
    #[inline(always)]
    pub fn start_tracing(&mut self) {
        self.tracegc.start();
        if !self.tracegc.is_on {
            fatal("tracegc needs a module that was linked without --no-observe");
        }
    }

    /// Whether to call [`begin_pause`](Self::begin_pause) and [`end_pause`](Self::end_pause).
    #[inline(always)]
    pub fn watch_pauses(&self) -> bool {
        #[cfg(feature = "pass")]
        return self.tracegc.is_on || self.logged.times;
        #[cfg(not(feature = "pass"))]
        self.tracegc.is_on
    }

    #[inline(never)]
    pub fn begin_pause(&mut self, heap: &Heap, cause: Cause) {
        only_if_observing();
        self.collections = heap.collections();
        #[cfg(feature = "pass")]
        timeline::begin_pause(&mut self.logged, heap, cause);
        self.tracegc.begin_pause(heap, cause);
    }

    #[inline(never)]
    pub fn end_pause(&mut self, heap: &Heap, cause: Cause) {
        only_if_observing();
        let (full, minor) = heap.collections();
        let ended = [minor - self.collections.1, full - self.collections.0];
        self.tracegc.end_pause(heap, cause, ended);
        #[cfg(feature = "pass")]
        timeline::end_pause(&mut self.logged, heap, ended);
    }
}
