//! The heap, which holds every part of the collector and lends each out with the memory it needs.
#![allow(unsafe_code)]

use crate::collect::{Audit, Claims, Cycle, MarkBuffers, Orphans, RememberedSet, Schedule};
use crate::malloc::SmallBlocks;
use crate::registry::Registered;
use crate::weak::Records;
use crate::{Address, Allocator, Error, Malloc, Memory, Registry, Weak};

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

impl Stats {
    pub(crate) const ZERO: Self = Self {
        collections: 0,
        minor_collections: 0,
        allocated_bytes: 0,
        live_bytes: 0,
        live_objects: 0,
        scanned_bytes: 0,
        root_bytes: 0,
        used_bytes: 0,
        heap_bytes: 0,
    };
}

/// A garbage-collected heap over a [`Memory`].
///
/// It holds addresses of objects, so whoever scans the data around it must skip it. It must not
/// move once used.
#[repr(C)]
pub struct Heap<M> {
    /// It comes first, where inlined code finds its runs.
    pub allocator: Allocator<M>,
    pub(crate) small_blocks: SmallBlocks,
    pub(crate) registered: Registered,
    pub(crate) records: Records,
    pub(crate) cycle: Cycle,
    pub(crate) claims: Claims,
    pub(crate) orphans: Orphans,
    pub(crate) schedule: Schedule,
    pub(crate) mark_buffers: MarkBuffers,
    pub(crate) remembered: RememberedSet,
    pub(crate) audit: Audit,
}

impl<M: Memory> Heap<M> {
    /// A heap that has no memory yet. It is all zero, so a static one adds nothing to a module.
    pub const fn new(memory: M) -> Self {
        Self {
            allocator: Allocator::new(memory),
            small_blocks: SmallBlocks::new(),
            registered: Registered::new(),
            records: Records::new(),
            cycle: Cycle::new(),
            claims: Claims::new(),
            orphans: Orphans::new(),
            schedule: Schedule::new(),
            mark_buffers: MarkBuffers::new(),
            remembered: RememberedSet::new(),
            audit: Audit::NONE,
        }
    }

    /// Gives the heap a range to use before it grows. It need not be aligned or zero. A heap that
    /// already has memory ignores it.
    ///
    /// # Safety
    ///
    /// The range is writable, below all that the memory will grant, and the heap's from now on.
    pub unsafe fn donate(&mut self, start: Address, end: Address) {
        self.allocator.space.donate(start, end);
    }

    /// The `malloc` family.
    #[inline(always)]
    pub fn malloc(&mut self) -> Malloc<'_, M> {
        Malloc { small: &mut self.small_blocks, space: &mut self.allocator.space }
    }

    /// Gives back the buffers that are set aside for allocation, before the collector looks at any.
    #[inline(always)]
    pub(crate) fn close_buffer_runs(&mut self) {
        if self.allocator.space.has_handles() {
            self.malloc().close_runs();
        }
    }

    /// Memory for the runtime itself, which is neither zeroed nor scanned.
    #[inline(always)]
    pub fn system(&mut self) -> &mut impl cowrt_collections::Allocator {
        &mut self.allocator.space
    }

    /// As [`system`](Self::system), for a buffer of some KB that starts as zeros and is never released. It is aligned to 16 bytes.
    #[inline(always)]
    pub fn lasting_buffer(&mut self, bytes: usize) -> Option<core::ptr::NonNull<u8>> {
        self.allocator.space.take_zeroed(bytes)
    }

    /// Pins, retained objects and root ranges.
    #[inline(always)]
    pub fn registry(&mut self) -> Registry<'_, M> {
        Registry { roots: &mut self.registered, space: &mut self.allocator.space }
    }

    /// Weak references, finalizers and identity hashes.
    #[inline(always)]
    pub fn weak(&mut self) -> Weak<'_, M> {
        Weak { records: &mut self.records, allocator: &mut self.allocator }
    }

    /// Frees the collected object that starts at this address now. Null is ignored. An object that
    /// is pinned, or shares its span with one that a weak reference or a finalizer has named, is
    /// left to the collector.
    ///
    /// # Safety
    ///
    /// The object is not used again.
    pub unsafe fn free_object(&mut self, start: Address) -> Result<(), Error> {
        if !start.is_null() {
            let (object, bytes) = self.allocator.object_starting_at(start)?;
            if !self.registered.is_pinned(object) {
                // SAFETY: the allocator has just found the object, which is not used again.
                unsafe { self.allocator.free(object, bytes) };
            }
        }
        Ok(())
    }

    /// The counters as they are now.
    pub fn stats(&self) -> Stats {
        let [used_bytes, heap_bytes] = self.sizes();
        let allocated_bytes = self.allocator.allocated_bytes();
        Stats { allocated_bytes, used_bytes, heap_bytes, ..*self.schedule.stats() }
    }
}
