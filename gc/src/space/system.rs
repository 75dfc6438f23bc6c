//! System memory: the runtime's own, never scanned, and freed with its size known.
//!
//! `talc` serves it from chunks of blocks, and a chunk goes back as soon as all of it is free.
//! A request that nearly fills whole blocks gets those directly.
#![allow(unsafe_code)]

use core::alloc::Layout;
use core::ptr::NonNull;

use cowrt_collections::{Allocator, NoRoom};
use talc::base::Talc;
use talc::base::binning::Binning;
use talc::source::Source;
use talc::wasm::WasmBinning;

use super::{BLOCK_BYTES, Kind, Space, Taken};
use crate::address::POISON;
use crate::{Address, Memory};

const CHUNK_BYTES: usize = 8 * BLOCK_BYTES;

/// More than `talc` keeps for itself in any chunk, its first included.
const CHUNK_OVERHEAD_BYTES: usize = 1024;

/// A request of this size is most likely for a stack that is growing fast.
const CUSHIONED_BYTES: usize = 128 << 10;

/// An address in a chunk that `talc` has just let go, or null.
#[derive(Debug)]
struct Emptied(Address);

// SAFETY: neither method touches an allocator, and `resize` keeps all of a chunk or none.
unsafe impl Source for Emptied {
    const TRACK_HEAP_END: bool = true;

    fn acquire<B: Binning>(_: &mut Talc<Self, B>, _: Layout) -> Result<(), ()> {
        Err(())
    }

    unsafe fn resize(&mut self, base: *mut u8, end: *mut u8, is_whole: bool) -> *mut u8 {
        if !is_whole {
            return end;
        }
        self.0 = base.into();
        base
    }
}

/// The chunks from which small requests are served.
pub struct Chunks(Talc<Emptied, WasmBinning>);

impl Chunks {
    pub const fn new() -> Self {
        Self(Talc::new(Emptied(Address::NULL)))
    }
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

impl<M: Memory> Space<M> {
    /// Zeroed blocks that are never released. It touches no fresh page, since that costs a new instance a fault.
    pub fn take_zeroed(&mut self, bytes: usize) -> Option<NonNull<u8>> {
        let Taken { start, dirty_bytes } = self.take_explicit(bytes.max(1), 1, Kind::System)?;
        // SAFETY: the span was just taken.
        unsafe { start.fill(dirty_bytes, 0) };
        NonNull::new(start.pointer())
    }
}

// SAFETY: a block is a span of its own or comes from `talc`, whose chunks are spans. The space gives
// a span to no one else until it is released.
unsafe impl<M: Memory> Allocator for Space<M> {
    #[inline(never)]
    fn allocate(&mut self, layout: Layout) -> Result<NonNull<u8>, NoRoom> {
        let layout = non_empty(layout);
        if gets_own_blocks(layout) {
            let taken = self.take_explicit(layout.size(), layout.align(), Kind::System);
            // A stack is scanned, and its frames may leave gaps in which stale pointers would show.
            if let Some(Taken { start, dirty_bytes }) = taken.filter(|_| self.has_objects()) {
                // SAFETY: the span was just taken.
                unsafe { start.fill(dirty_bytes, 0) };
            }
            if layout.size() >= CUSHIONED_BYTES && self.has_objects() {
                self.keep_cushion();
            }
            return taken.and_then(|it| NonNull::new(it.start.pointer())).ok_or(NoRoom);
        }
        loop {
            // SAFETY: the size is not zero.
            if let Some(block) = unsafe { self.chunks.0.try_allocate(layout) } {
                return Ok(block);
            }
            add_chunk(self, layout).ok_or(NoRoom)?;
        }
    }

    #[inline(never)]
    unsafe fn release(&mut self, block: NonNull<u8>, layout: Layout) {
        if self.poisons {
            // SAFETY: the block has this size, and is not used again.
            unsafe { block.write_bytes(POISON, layout.size()) };
        }
        let layout = non_empty(layout);
        let mut emptied = Address::from(block.as_ptr());
        if !gets_own_blocks(layout) {
            // SAFETY: `allocate` got a block with this layout from `talc`.
            unsafe { self.chunks.0.deallocate(block.as_ptr(), layout) };
            emptied = core::mem::take(&mut self.chunks.0.source.0);
        }
        if !emptied.is_null() {
            self.release_span(self.table.span(emptied).start.get());
        }
    }
}

#[cold]
fn add_chunk<M: Memory>(space: &mut Space<M>, layout: Layout) -> Option<()> {
    let bytes = layout.size() + layout.align() + CHUNK_OVERHEAD_BYTES;
    let start = space.take_ample(bytes, CHUNK_BYTES.max(4 * bytes), Kind::System)?.start;
    let bytes = space.table.block(start).bytes.get();
    // SAFETY: the span was just taken, and is not released until `talc` has let it go.
    unsafe { space.chunks.0.claim(start.pointer(), bytes) }.map(drop)
}
