//! What the safe Rust API needs beside the calls of the C ABI.
#![cfg(feature = "owners")]

use super::control::with_heap;
use crate::platform::{journal, or_fatal};
use crate::state::{self, LazyHeap};
use cowrt_gc::WeakId;

pub use cowrt_sched::Vector;

pub use crate::roots::owners::owner::{Class, Owner, Standing, Words};
pub use crate::roots::owners::{handle, ledger};
pub use crate::state::{Heap, RUNS};
pub use crate::tools::{Topic, happens_first, reveal, reveal_flag, takes_slow_path};

/// Lends out the heap for a call that takes no memory. `work` must not call the runtime.
#[inline(always)]
pub fn with_heap_as_is<T>(work: impl FnOnce(&mut Heap) -> T) -> T {
    state::with(|runtime| work(runtime.heap.as_is()))
}

/// Lends out the runtime's own memory, which is not scanned. `work` must not call the runtime.
#[inline(always)]
pub fn with_system_memory<T>(work: impl FnOnce(&mut LazyHeap) -> T) -> T {
    state::with(|runtime| work(&mut runtime.heap))
}

/// Whether minor and incremental collection are on.
#[inline(always)]
pub fn has_barriers() -> bool {
    state::with(|runtime| runtime.heap.barriers)
}

/// Whether `gcstress` is set.
#[inline(always)]
pub fn is_stressed() -> bool {
    state::with(|runtime| runtime.settings.gc_stress != 0)
}

/// Whether the run is being recorded or replayed.
#[inline(always)]
pub fn is_recorded() -> bool {
    journal::is_on()
}

/// The record of a `Weak`, which the calls for weak references do not accept.
pub fn new_sealed_weak(owner: *const u8, key: *const u8) -> WeakId {
    or_fatal(with_heap(|heap| heap.weak().add_sealed(owner.into(), key.into())))
}
