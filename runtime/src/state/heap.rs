//! The one heap, which readies itself at its first use, since `malloc` may come before anything else.
#![allow(unsafe_code)]

use crate::platform::{fatal, image, linker};
use core::alloc::Layout;
use core::ops::Range;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};
use cowrt_abi::part;
use cowrt_gc::{LinearMemory, MallocMode};
use cowrt_sched::{Allocator, Memory, NoRoom};

/// The collector, over the module's memory.
pub type Heap = cowrt_gc::Heap<LinearMemory>;

/// It is no field of the runtime, because it is large and all zero, and so takes no room in a module.
/// The header's write barrier reads it by this name.
#[unsafe(export_name = "cowrt_heap")]
static mut HEAP: Heap = Heap::new(LinearMemory);

/// It is no field of the runtime, because root callbacks meet it while that is lent out.
static STAGE: AtomicU8 = AtomicU8::new(UNUSED);
const UNUSED: u8 = 0;
const READY: u8 = 1;
const MARKING: u8 = 2;

/// Whether a root callback is running.
#[inline(always)]
pub fn is_marking() -> bool {
    STAGE.load(Relaxed) == MARKING
}

#[inline(always)]
pub fn refuse_if_marking() {
    if is_marking() {
        fatal("a root callback used the heap: it may call only cowrt_trace_range");
    }
}

/// Runs the root callbacks, with the heap refusing them.
#[inline(always)]
pub fn while_marking(callbacks: impl FnOnce()) {
    STAGE.store(MARKING, Relaxed);
    callbacks();
    STAGE.store(READY, Relaxed);
}

/// The right to use the heap, which owns all of the runtime's memory. There is only one.
pub struct LazyHeap {
    /// Whether minor and incremental collection are on.
    pub barriers: bool,
}

impl LazyHeap {
    #[inline(always)]
    pub fn ready(&mut self) -> &mut Heap {
        if STAGE.load(Relaxed) != READY {
            self.prepare();
        }
        self.as_is()
    }

    /// For calls that take no new memory, and so are right on a heap that has never been used.
    #[inline(always)]
    pub fn as_is(&mut self) -> &mut Heap {
        let heap = &raw mut HEAP;
        // SAFETY: every reference to the heap borrows `self`.
        unsafe { &mut *heap }
    }

    #[cold]
    #[inline(never)]
    fn prepare(&mut self) {
        refuse_if_marking();
        STAGE.store(READY, Relaxed);
        let heap = self.as_is();
        if !part::collector::is_linked() || image::roots_published() {
            heap.malloc().set_mode(MallocMode::Unscanned);
        }
        #[cfg(feature = "initial-memory")]
        {
            let Range { start, end } = linker::initial_memory();
            // SAFETY: whoever turns the feature on has replaced the allocator that would use it.
            unsafe { heap.donate(cowrt_gc::Address(start), cowrt_gc::Address(end)) };
        }
    }
}

// SAFETY: every block is system memory of the one heap.
unsafe impl Allocator for LazyHeap {
    #[inline(never)]
    fn allocate(&mut self, layout: Layout) -> Result<NonNull<u8>, NoRoom> {
        self.ready().system().allocate(layout)
    }

    #[inline(never)]
    unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the block came from `allocate`, and so from the same system memory.
        unsafe { self.as_is().system().release(block, layout) }
    }
}

impl Memory for LazyHeap {
    #[inline(always)]
    fn has_barriers(&self) -> bool {
        self.barriers
    }

    #[inline(always)]
    unsafe fn wrote(&mut self, start: *const u8, bytes: usize) {
        if self.as_is().may_need_barrier(start.into(), bytes) && part::barriers::is_linked() {
            // SAFETY: the trait's caller gives a readable range within one object.
            unsafe { self.ready().write_range(start.into(), bytes) }
        }
    }
}

/// Whether the state is lent out. Only a Rust guest keeps track, since only there does the runtime share functions, and
/// so their write barriers, with the program.
static mut IS_LENT: bool = false;

#[inline(always)]
pub(super) fn set_lent(is_lent: bool) {
    if cfg!(feature = "owners") {
        // SAFETY: there is one thread, and no reference to the static.
        unsafe { IS_LENT = is_lent }
    }
}

#[inline(always)]
pub fn is_lent() -> bool {
    // SAFETY: there is one thread, and no reference to the static.
    unsafe { IS_LENT }
}

/// Lends out the heap for a write barrier, unless the store is a root callback's or the runtime's own. Those move no
/// pointer that the collector needs to know of.
///
/// In C the rest of the state may be lent out meanwhile, but the heap's own code calls nothing that has a barrier.
#[inline(always)]
pub fn with_heap_for_barrier(work: impl FnOnce(&mut Heap)) {
    // SAFETY: there is one thread, and no reference to the flag. None to the heap is in use, as the above says.
    unsafe {
        if cfg!(feature = "owners") && IS_LENT {
            return;
        }
        set_lent(true);
        if !is_marking() {
            let heap = &raw mut HEAP;
            work(&mut *heap);
        }
        set_lent(false);
    }
}

/// The table of the inline allocation path, which the heap starts with.
pub const RUNS: *const () = (&raw const HEAP).cast();

pub fn extent() -> Range<usize> {
    linker::extent(&raw const HEAP)
}
