//! System memory: the runtime's own, never scanned, and freed with its size known.
//!
//! `talc` serves it from chunks of blocks, and a chunk goes back as soon as all of it is free.
//! A request that nearly fills whole blocks gets those directly.

use core::alloc::Layout;
use core::ptr::{NonNull, null_mut};

use talc::base::Talc;
use talc::base::binning::Binning;
use talc::source::Source;
use talc::wasm::WasmBinning;

use crate::space::{BLOCK_BYTES, Kind, Space};
use crate::{Heap, Memory, raw};

const CHUNK_BYTES: usize = 8 * BLOCK_BYTES;

/// More than `talc` keeps for itself in any chunk, its first included.
const CHUNK_OVERHEAD_BYTES: usize = 1024;

/// Tells [`System::free`] of a chunk that `talc` has let go.
#[derive(Debug)]
struct Chunks {
    /// An address in the chunk, or 0.
    emptied: usize,
}

// SAFETY: neither method touches an allocator, and `resize` keeps all of a chunk or none.
unsafe impl Source for Chunks {
    const TRACK_HEAP_END: bool = true;

    fn acquire<B: Binning>(_: &mut Talc<Self, B>, _: Layout) -> Result<(), ()> {
        Err(())
    }

    unsafe fn resize(&mut self, base: *mut u8, end: *mut u8, is_whole: bool) -> *mut u8 {
        if !is_whole {
            return end;
        }
        self.emptied = base.addr();
        base
    }
}

pub struct System {
    talc: Talc<Chunks, WasmBinning>,
}

fn gets_own_blocks(layout: Layout) -> bool {
    let unused = layout.size().wrapping_neg() % BLOCK_BYTES;
    unused <= layout.size() / 8 || layout.align() >= BLOCK_BYTES
}

/// `talc` takes no empty request.
fn non_empty(layout: Layout) -> Layout {
    if layout.size() != 0 {
        return layout;
    }
    Layout::from_size_align(1, layout.align()).unwrap_or(Layout::new::<u8>())
}

impl System {
    pub const fn new() -> Self {
        Self { talc: Talc::new(Chunks { emptied: 0 }) }
    }

    #[inline(never)]
    pub fn alloc<M: Memory>(
        &mut self,
        layout: Layout,
        space: &mut Space<M>,
    ) -> Option<NonNull<u8>> {
        let layout = non_empty(layout);
        if gets_own_blocks(layout) {
            let taken = space.take_explicit(layout.size(), layout.align(), Kind::System)?;
            return NonNull::new(raw::pointer(taken.start));
        }
        loop {
            // SAFETY: the size is not zero.
            if let Some(memory) = unsafe { self.talc.try_allocate(layout) } {
                return Some(memory);
            }
            self.add_chunk(layout, space)?;
        }
    }

    #[cold]
    fn add_chunk<M: Memory>(&mut self, layout: Layout, space: &mut Space<M>) -> Option<()> {
        let bytes = layout.size() + layout.align() + CHUNK_OVERHEAD_BYTES;
        let start = space.take_ample(bytes, CHUNK_BYTES.max(4 * bytes), Kind::System)?.start;
        // SAFETY: the span was just taken, and stays `talc`'s until it lets go.
        unsafe { self.talc.claim(raw::pointer(start), space.table.block(start).bytes.get()) }
            .map(drop)
    }

    /// # Safety
    ///
    /// As for [`Heap::system_free`].
    #[inline(never)]
    pub unsafe fn free<M: Memory>(
        &mut self,
        memory: *mut u8,
        layout: Layout,
        space: &mut Space<M>,
    ) {
        let layout = non_empty(layout);
        if gets_own_blocks(layout) {
            space.release(memory.addr());
            return;
        }
        // SAFETY: with this layout, `alloc` had it from `talc`.
        unsafe { self.talc.deallocate(memory, layout) };
        if self.talc.source.emptied != 0 {
            let emptied = core::mem::take(&mut self.talc.source.emptied);
            space.release(space.table.span(emptied).start.get());
        }
    }
}

impl<M: Memory> Heap<M> {
    /// Allocates memory for the runtime itself, neither zeroed nor scanned. Returns null if there
    /// is none. Never collects.
    #[inline]
    pub fn system_alloc(&mut self, layout: Layout) -> *mut u8 {
        self.system.alloc(layout, &mut self.space).map_or(null_mut(), NonNull::as_ptr)
    }

    /// Frees memory from [`system_alloc`](Self::system_alloc).
    ///
    /// # Safety
    ///
    /// This heap allocated `memory` with this `layout`, and it is not used again.
    #[inline]
    pub unsafe fn system_free(&mut self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            if self.pacer.stressed() {
                memory.write_bytes(raw::POISON, layout.size());
            }
            self.system.free(memory, layout, &mut self.space);
        }
    }
}
