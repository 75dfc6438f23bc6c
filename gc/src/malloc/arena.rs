//! Small unscanned blocks from `malloc`: `dlmalloc`, over segments that are `Arena` spans.
//!
//! `dlmalloc` aligns to two words, and C on wasm32 wants 16 bytes. Its chunks start two words
//! before their memory and cost one word, the size, just before it. So if a segment's first chunk
//! is aligned and every request is a word short of a multiple of 16, all chunks are aligned, at
//! no cost in time. Offsetting the segments also keeps `dlmalloc` from joining neighbouring spans.

use core::cell::Cell;
use core::ptr::null_mut;

use dlmalloc::{Allocator, Dlmalloc};

use super::MALLOC_ALIGN;
use crate::address::WORD;
use crate::space::{BLOCK_BYTES, Kind, Space};
use crate::{Address, Memory};

const SEGMENT_OFFSET: usize = 2 * MALLOC_ALIGN - 2 * WORD;
const MIN_SEGMENT_BYTES: usize = 128 << 10;

/// The low bits of a chunk's size word are flags.
const SIZE_FLAGS: usize = 7;

/// Passes segments to and from `dlmalloc`, which cannot borrow the space.
struct Segments {
    /// How much it last asked for in vain.
    wanted: Cell<usize>,
    /// The start and size of a span for its next request.
    offered: Cell<(Address, usize)>,
    /// The segments that it has let go, linked through their first words.
    returned: Cell<Address>,
}

// SAFETY: a segment is a span that nothing else uses until `free`, and is at least as large as
// the request, because `Arena::serve` sizes it from `wanted` and repeats the same call.
unsafe impl Allocator for Segments {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        self.wanted.set(size);
        match self.offered.take() {
            (Address::NULL, _) => (null_mut(), 0, 0),
            (start, bytes) => ((start + SEGMENT_OFFSET).pointer(), bytes - SEGMENT_OFFSET, 0),
        }
    }

    fn free(&self, segment: *mut u8, _: usize) -> bool {
        let start = Address::from(segment) - SEGMENT_OFFSET;
        // SAFETY: the word is in the span, before the segment.
        unsafe { start.store(self.returned.replace(start).into()) };
        true
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, _: *mut u8, _: usize, _: usize) -> bool {
        false
    }

    /// `dlmalloc` asks this before it frees whole segments too.
    fn can_release_part(&self, _: u32) -> bool {
        true
    }

    fn allocates_zeros(&self) -> bool {
        false
    }

    fn page_size(&self) -> usize {
        BLOCK_BYTES
    }
}

pub struct Arena {
    dlmalloc: Dlmalloc<Segments>,
    bytes: usize,
}

fn padded(size: usize) -> usize {
    (size + WORD).next_multiple_of(MALLOC_ALIGN) - WORD
}

impl Arena {
    pub fn new() -> Self {
        let (wanted, offered, returned) = Default::default();
        let mut dlmalloc = Dlmalloc::new_with_allocator(Segments { wanted, offered, returned });
        dlmalloc.set_granularity(BLOCK_BYTES / 2);
        Self { dlmalloc, bytes: 0 }
    }

    /// Makes a request of `dlmalloc`, and again with a new segment if it fails.
    #[inline(always)]
    fn serve<M: Memory>(
        &mut self,
        space: &mut Space<M>,
        request: impl Fn(&mut Dlmalloc<Segments>) -> *mut u8,
    ) -> Option<Address> {
        loop {
            let memory = request(&mut self.dlmalloc);
            if !memory.is_null() {
                return Some(memory.into());
            }
            self.offer_segment(space)?;
        }
    }

    /// Segments grow with the arena, since `dlmalloc` keeps them in a list that it searches.
    #[cold]
    #[inline(never)]
    fn offer_segment<M: Memory>(&mut self, space: &mut Space<M>) -> Option<()> {
        let wanted = self.dlmalloc.allocator().wanted.get() + SEGMENT_OFFSET;
        let start =
            space.take_ample(wanted, MIN_SEGMENT_BYTES.max(self.bytes / 32), Kind::Arena)?;
        let bytes = space.table.block(start.start).bytes.get();
        self.bytes += bytes;
        self.dlmalloc.allocator().offered.set((start.start, bytes));
        Some(())
    }

    /// Allocates a small size, with an alignment of at most a block.
    #[inline(never)]
    pub fn alloc<M: Memory>(
        &mut self,
        size: usize,
        align: usize,
        space: &mut Space<M>,
    ) -> Option<Address> {
        let align = if align > MALLOC_ALIGN { align } else { 1 };
        // SAFETY: the alignment is a power of two.
        self.serve(space, |dlmalloc| unsafe { dlmalloc.c_memalign(align, padded(size)) })
    }

    /// # Safety
    ///
    /// `address` is allocated in this arena, and `size` is small.
    pub unsafe fn realloc<M: Memory>(
        &mut self,
        address: Address,
        size: usize,
        space: &mut Space<M>,
    ) -> Option<Address> {
        // SAFETY: the block is this arena's, and a call that fails leaves it allocated.
        self.serve(space, |it| unsafe { it.c_realloc(address.pointer(), padded(size)) })
    }

    /// # Safety
    ///
    /// `address` is allocated in this arena, and is not used again.
    #[inline(never)]
    pub unsafe fn free<M: Memory>(&mut self, address: Address, space: &mut Space<M>) {
        // SAFETY: the block is this arena's, and is not used again.
        unsafe { self.dlmalloc.c_free(address.pointer()) };
        if self.dlmalloc.allocator().returned.get() != Address::NULL {
            self.release_returned(space);
        }
    }

    /// # Safety
    ///
    /// `address` is allocated in an arena.
    pub unsafe fn usable_size(address: Address) -> usize {
        // SAFETY: the size word of its chunk.
        (unsafe { (address - WORD).load() }.0 & !SIZE_FLAGS) - WORD
    }

    /// Gives back the segments that are wholly free.
    pub fn trim<M: Memory>(&mut self, space: &mut Space<M>) {
        // SAFETY: it touches only free chunks.
        unsafe { self.dlmalloc.trim(0) };
        self.release_returned(space);
    }

    #[cold]
    #[inline(never)]
    fn release_returned<M: Memory>(&mut self, space: &mut Space<M>) {
        let mut start = self.dlmalloc.allocator().returned.take();
        while !start.is_null() {
            self.bytes -= space.table.block(start).bytes.get();
            // SAFETY: `Segments::free` wrote the link, and the span is not released yet.
            let next = Address(unsafe { start.load() }.0);
            space.release_span(start);
            start = next;
        }
    }
}
