//! The heap: all of the collector's state, its set-up and its statistics.

use cowrt_abi::alloc::Run;

use crate::Memory;
use crate::alloc::{EMPTY_RUN, Layouts, POOLS, Pool};
use crate::collect::MarkBuffers;
use crate::explicit::{Malloc, System};
use crate::pacer::{MIN_HEADROOM_BYTES, Pacer};
use crate::roots::Registry;
use crate::space::Space;

/// A snapshot of the heap's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Collections so far.
    pub collections: u64,
    /// Collected memory handed out since the start, in whole slots.
    pub allocated_bytes: u64,
    /// Collected memory that the last collection kept, in whole slots.
    pub live_bytes: usize,
    /// The objects that the last collection kept.
    pub live_objects: usize,
    /// The bytes of collected objects that the last collection scanned for pointers.
    pub scanned_bytes: usize,
    /// The bytes of roots that the last collection scanned, memory from `malloc` included.
    pub root_bytes: usize,
    /// The memory in blocks that are not free.
    pub used_bytes: usize,
    /// All the memory that the heap owns, free or not.
    pub heap_bytes: usize,
}

/// A garbage-collected heap over a [`Memory`].
///
/// It starts with the table of inline runs that [`cowrt_abi::alloc`] describes. It holds addresses
/// of objects, so whoever scans the data around it must skip it. It must not move once used.
#[repr(C)]
pub struct Heap<M> {
    pub(crate) runs: [Run; POOLS],
    pub(crate) pools: [Pool; POOLS],
    pub(crate) space: Space<M>,
    pub(crate) pacer: Pacer,
    pub(crate) layouts: Layouts,
    pub(crate) registry: Registry,
    pub(crate) system: System,
    pub(crate) malloc: Malloc,
    /// As of the last collection.
    pub(crate) stats: Stats,
    pub(crate) mark_buffers: MarkBuffers,
}

impl<M: Memory> Heap<M> {
    /// A heap that has no memory yet. It is all zero, so a static one adds nothing to a module.
    pub const fn new(memory: M) -> Self {
        Self {
            runs: [EMPTY_RUN; POOLS],
            pools: [Pool::new(); POOLS],
            space: Space::new(memory),
            pacer: Pacer::new(),
            layouts: Layouts::new(),
            registry: Registry::new(),
            system: System::new(),
            malloc: Malloc::new(),
            stats: Stats {
                collections: 0,
                allocated_bytes: 0,
                live_bytes: 0,
                live_objects: 0,
                scanned_bytes: 0,
                root_bytes: 0,
                used_bytes: 0,
                heap_bytes: 0,
            },
            mark_buffers: MarkBuffers::new(),
        }
    }

    /// Gives the heap a range to use before it grows. It need not be aligned or zero. A heap that
    /// already has memory ignores it.
    ///
    /// # Safety
    ///
    /// The range is writable, below all that the memory will grant, and the heap's from now on.
    #[allow(unsafe_code)]
    pub unsafe fn donate(&mut self, start: usize, end: usize) {
        self.space.donate(start, end);
    }

    /// Sets `gcstress`: every `period`th [first attempt](crate::Attempt::First) asks for a
    /// collection, no allocation takes a fast path, and what is freed is poisoned. 0 turns it off.
    pub fn set_stress(&mut self, period: u32) {
        self.close_pools();
        self.pacer.set_stress(period);
    }

    /// Whether to collect at the next safepoint, because explicit memory, whose callers cannot
    /// collect, has run out or has used up the headroom while there may be garbage worth having.
    pub fn wants_collection(&self) -> bool {
        let collected_bytes = self.stats.live_bytes + self.pacer.claimed_bytes;
        if self.space.starved {
            return collected_bytes != 0;
        }
        collected_bytes >= MIN_HEADROOM_BYTES
            && self.pacer.remaining(self.space.explicit_bytes) == 0
    }

    /// The counters as they are now.
    pub fn stats(&self) -> Stats {
        let idle_bytes: usize =
            self.all_pools().map(|(pool, run)| pool.idle_bytes(run, &self.space.table)).sum();
        let new_bytes = self.pacer.claimed_bytes - idle_bytes;
        Stats {
            allocated_bytes: self.stats.allocated_bytes + new_bytes as u64,
            used_bytes: self.space.owned_bytes - self.space.free.bytes,
            heap_bytes: self.space.owned_bytes,
            ..self.stats
        }
    }
}
