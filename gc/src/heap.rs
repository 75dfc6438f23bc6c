//! The heap: all of the collector's state, its set-up and its statistics.

use cowrt_abi::alloc::{Run, STRUCT_RUN_WORDS, STRUCT_RUNS_OFFSET_WORDS};

use crate::Memory;
use crate::alloc::{EMPTY_RUN, Layouts, Observer, POOLS, Pool, STRUCT_RUNS, StructRun, Tripwire};
use crate::collect::{Cycle, Log, MarkBuffers};
use crate::explicit::{Malloc, System};
use crate::pacer::Pacer;
use crate::roots::Registry;
use crate::space::Space;
use crate::weak::Records;

static_assertions::const_assert_eq!(
    size_of::<[Run; POOLS]>(),
    STRUCT_RUNS_OFFSET_WORDS * size_of::<usize>()
);
static_assertions::const_assert_eq!(size_of::<StructRun>(), STRUCT_RUN_WORDS * size_of::<usize>());
static_assertions::const_assert_eq!(
    size_of::<[Run; POOLS]>() + size_of::<[StructRun; STRUCT_RUNS]>(),
    cowrt_abi::barrier::GUARDS_OFFSET_WORDS * size_of::<usize>()
);
#[cfg(target_arch = "wasm32")]
static_assertions::const_assert_eq!(
    core::mem::offset_of!(Heap<crate::LinearMemory>, space.table),
    cowrt_abi::barrier::GUARDS_OFFSET
);

/// A snapshot of the heap's counters.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Full collections so far, incremental ones included.
    pub collections: u64,
    /// Minor collections so far.
    pub minor_collections: u64,
    /// Collected memory handed out since the start, in whole slots.
    pub allocated_bytes: u64,
    /// Collected memory that the last full collection kept, in whole slots.
    pub live_bytes: usize,
    /// The objects that the last full collection kept.
    pub live_objects: usize,
    /// The bytes of collected objects that the last collection scanned for pointers.
    pub scanned_bytes: usize,
    /// The bytes of roots that the last collection scanned, memory from `malloc` included.
    pub root_bytes: usize,
    /// The memory in blocks that are in use.
    pub used_bytes: usize,
    /// All the memory that the heap owns, free or not.
    pub heap_bytes: usize,
}

/// A garbage-collected heap over a [`Memory`].
///
/// It starts with the table of inline runs that [`cowrt_abi::alloc`] describes, and then what
/// [`cowrt_abi::barrier`] reads. It holds addresses of objects,
/// so whoever scans the data around it must skip it. It must not move once used.
#[repr(C)]
pub struct Heap<M> {
    pub(crate) runs: [Run; POOLS],
    pub(crate) struct_runs: [StructRun; STRUCT_RUNS],
    pub(crate) space: Space<M>,
    pub(crate) pools: [Pool; POOLS],
    pub(crate) pacer: Pacer,
    pub(crate) layouts: Layouts,
    pub(crate) registry: Registry,
    pub(crate) system: System,
    pub(crate) malloc: Malloc,
    /// As of the last collection.
    pub(crate) stats: Stats,
    pub(crate) cycle: Cycle,
    pub(crate) records: Records,
    pub(crate) observer: Observer,
    pub(crate) tripwire: Tripwire,
    pub(crate) mark_buffers: MarkBuffers,
    pub(crate) log: Log,
}

impl<M: Memory> Heap<M> {
    /// A heap that has no memory yet. It is all zero, so a static one adds nothing to a module.
    pub const fn new(memory: M) -> Self {
        Self {
            runs: [EMPTY_RUN; POOLS],
            struct_runs: [StructRun::EMPTY; STRUCT_RUNS],
            pools: [Pool::new(); POOLS],
            space: Space::new(memory),
            pacer: Pacer::new(),
            layouts: Layouts::new(),
            registry: Registry::new(),
            system: System::new(),
            malloc: Malloc::new(),
            stats: Stats {
                collections: 0,
                minor_collections: 0,
                allocated_bytes: 0,
                live_bytes: 0,
                live_objects: 0,
                scanned_bytes: 0,
                root_bytes: 0,
                used_bytes: 0,
                heap_bytes: 0,
            },
            cycle: Cycle::new(),
            records: Records::new(),
            observer: Observer::new(),
            tripwire: Tripwire::NONE,
            mark_buffers: MarkBuffers::new(),
            log: Log::new(),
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

    /// Collected memory claimed since the start.
    pub fn total_claimed(&self) -> u64 {
        self.stats.allocated_bytes + self.pacer.claimed_bytes as u64
    }

    /// The collected memory handed out before the last collection, minor or full.
    pub fn allocated_before_collection(&self) -> u64 {
        self.stats.allocated_bytes
    }

    /// The counters as they are now.
    pub fn stats(&self) -> Stats {
        let idle = self.all_pools().map(|(pool, run)| pool.idle_bytes(run, &self.space.table));
        let idle_bytes = idle.sum::<usize>() + self.tripwire.hidden_bytes();
        Stats {
            allocated_bytes: self.total_claimed() - idle_bytes as u64,
            used_bytes: self.space.used_bytes(),
            heap_bytes: self.space.owned_bytes,
            ..self.stats
        }
    }
}
