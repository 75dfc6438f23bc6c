//! The `malloc` family. Small blocks are [slots](super::slots) when they are scanned and come from
//! the [arena](super::arena) when they are not. A large block has a span to itself either way, and
//! its `slot_bytes` is its size, which `realloc` may move up to the span's end.
//!
//! In scanned memory, every byte that the program has not written is zero.

use core::ptr::{NonNull, null_mut};

use cowrt_abi::part;

use super::arena::Arena;
use super::slots::Slots;
use crate::class::{MAX_SMALL_BYTES, SizeClass, aligned_size, is_small};
use crate::space::Kind;
use crate::{Error, Heap, Memory, raw};

/// The alignment of `max_align_t`.
pub const MALLOC_ALIGN: usize = 16;

/// Whether memory from `malloc` may hold the only pointer to a collected object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MallocMode {
    /// It may: it is a root until freed.
    Scanned,
    /// It may not.
    Unscanned,
}

pub struct Malloc {
    pub slots: Slots,
    /// Present in the unscanned mode.
    pub arena: Option<Arena>,
}

impl Malloc {
    pub const fn new() -> Self {
        Self { slots: Slots::new(), arena: None }
    }

    #[inline(always)]
    fn arena(&mut self) -> Option<&mut Arena> {
        self.arena.as_mut().filter(|_| part::arena::is_linked())
    }
}

fn or_null(address: Option<usize>) -> *mut u8 {
    address.map_or(null_mut(), raw::pointer)
}

impl<M: Memory> Heap<M> {
    /// Chooses how later calls of `malloc` are served. A heap starts as `Scanned`, and once it is
    /// `Unscanned` it stays so. Memory that was allocated before keeps its mode.
    pub fn set_malloc_mode(&mut self, mode: MallocMode) {
        if mode == MallocMode::Unscanned {
            part::arena::link();
            self.malloc.arena.get_or_insert_with(Arena::new);
        }
    }

    /// C's `malloc`: aligned to 16 bytes, distinct even if `size` is 0, and null if memory is short.
    #[inline]
    pub fn malloc(&mut self, size: usize) -> *mut u8 {
        or_null(if size <= MAX_SMALL_BYTES {
            self.malloc_small(size, MALLOC_ALIGN)
        } else {
            self.malloc_large(size, MALLOC_ALIGN, 0, false)
        })
    }

    /// C's `calloc`.
    pub fn calloc(&mut self, count: usize, size: usize) -> *mut u8 {
        let size = count.saturating_mul(size);
        if size > MAX_SMALL_BYTES {
            return or_null(self.malloc_large(size, MALLOC_ALIGN, 0, true));
        }
        let memory = self.malloc(size);
        if self.malloc.arena().is_some() && !memory.is_null() {
            // SAFETY: just allocated with this size.
            unsafe { memory.write_bytes(0, size) };
        }
        memory
    }

    /// C's `posix_memalign`, for any power of two.
    pub fn malloc_aligned(&mut self, align: usize, size: usize) -> Result<NonNull<u8>, Error> {
        let address = if is_small(aligned_size(size, align)?, align) {
            self.malloc_small(size, align.max(MALLOC_ALIGN))
        } else {
            self.malloc_large(size, align, 0, false)
        };
        NonNull::new(or_null(address)).ok_or(Error::OutOfMemory)
    }

    #[inline(always)]
    fn malloc_small(&mut self, size: usize, align: usize) -> Option<usize> {
        match self.malloc.arena() {
            Some(arena) => arena.alloc(size, align, &mut self.space),
            None => {
                let class = SizeClass::of((size.max(1) + align - 1) & !(align - 1));
                self.malloc.slots.alloc(class, &mut self.space)
            }
        }
    }

    /// Allocates a span, of `ample` bytes if that is more and they are at hand.
    #[inline(never)]
    fn malloc_large(
        &mut self,
        size: usize,
        align: usize,
        ample: usize,
        zero: bool,
    ) -> Option<usize> {
        let size = aligned_size(size, align.max(MALLOC_ALIGN)).ok()?;
        let kind = if self.malloc.arena().is_some() { Kind::MallocNoScan } else { Kind::Malloc };
        let taken = loop {
            let taken = match ample > size {
                true => self.space.take_ample(size, ample, kind),
                false => self.space.take_explicit(size, align, kind),
            };
            if taken.is_some() || !self.trim_arena() {
                break taken?;
            }
        };
        self.space.table.block(taken.start).format_large(size);
        if zero || kind == Kind::Malloc {
            // SAFETY: the span was just taken.
            unsafe { raw::fill(taken.start, taken.dirty_bytes.min(size), 0) };
        }
        Some(taken.start)
    }

    /// Takes back the arena's free segments, and says whether there were any.
    pub(crate) fn trim_arena(&mut self) -> bool {
        let before = self.space.explicit_bytes;
        if let Some(arena) = self.malloc.arena() {
            arena.trim(&mut self.space);
        }
        self.space.explicit_bytes != before
    }

    /// C's `free`. Null is ignored.
    ///
    /// # Safety
    ///
    /// `memory` is not used again. If it points among small unscanned blocks it must be an
    /// allocated one; any other address that `malloc` has not handed out is an error.
    #[inline]
    pub unsafe fn free(&mut self, memory: *mut u8) -> Result<(), Error> {
        let address = memory.addr();
        if address == 0 {
            return Ok(());
        }
        if self.pacer.stressed() {
            // SAFETY: the caller's promise.
            unsafe { self.poison(memory) };
        }
        let span = self.space.table.find(address).ok_or(Error::BadFree)?;
        match span.kind.get() {
            Kind::Malloc if !span.is_large() => {
                if self.malloc.slots.free(&self.space.table, span, address)? {
                    self.space.release(span.start.get());
                }
            }
            // SAFETY: the caller's promise.
            Kind::Arena if let Some(arena) = self.malloc.arena() => unsafe {
                arena.free(address, &mut self.space)
            },
            Kind::Malloc | Kind::MallocNoScan if span.start.get() == address => {
                self.space.release(address);
            }
            _ => return Err(Error::BadFree),
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    unsafe fn poison(&mut self, memory: *mut u8) {
        // SAFETY: the caller is freeing the block, and a bad address has no size.
        unsafe { memory.write_bytes(raw::POISON, self.usable_size(memory).unwrap_or(0)) };
    }

    /// C's `malloc_usable_size`: 0 for null.
    ///
    /// # Safety
    ///
    /// As for the address given to [`free`](Self::free).
    pub unsafe fn usable_size(&self, memory: *mut u8) -> Result<usize, Error> {
        let address = memory.addr();
        if address == 0 {
            return Ok(0);
        }
        let span = self.space.table.find(address).ok_or(Error::BadFree)?;
        match span.kind.get() {
            // SAFETY: the caller's promise.
            Kind::Arena => Ok(unsafe { Arena::usable_size(address) }),
            Kind::Malloc | Kind::MallocNoScan if span.object_at(address) == Some(address) => {
                Ok(span.slot_bytes.get())
            }
            _ => Err(Error::BadFree),
        }
    }

    /// The scanned block that `address` is in.
    pub fn scanned_block(&self, address: usize) -> Option<core::ops::Range<usize>> {
        let span = self.space.table.find(address).filter(|it| it.kind.get() == Kind::Malloc)?;
        span.object_at(address).map(|start| start..start + span.slot_bytes.get())
    }

    /// C's `realloc`. If memory is short the result is null and `memory` is as it was. A size of 0
    /// keeps a block. Room grows geometrically, so growing by small steps takes linear time.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free), unless the result is null.
    pub unsafe fn realloc(&mut self, memory: *mut u8, size: usize) -> Result<*mut u8, Error> {
        if memory.is_null() {
            return Ok(self.malloc(size));
        }
        // SAFETY: the caller's promise.
        let old_size = unsafe { self.usable_size(memory) }?;
        let Ok(rounded) = aligned_size(size, MALLOC_ALIGN) else { return Ok(null_mut()) };
        let address = memory.addr();
        let span = self.space.table.span(address);
        let (kind, room) = (span.kind.get(), span.bytes.get());
        let class_bytes = SizeClass::of(rounded).slot_bytes;
        let small = rounded <= MAX_SMALL_BYTES;
        let fits = match kind {
            Kind::Arena => size <= old_size && old_size <= class_bytes + 2 * MALLOC_ALIGN,
            _ if span.is_large() => !small && rounded <= room,
            _ => class_bytes == old_size,
        };
        if fits {
            let mut stale_end = old_size;
            if kind != Kind::Arena && span.is_large() {
                span.slot_bytes.set(rounded);
                stale_end = rounded;
                if rounded <= room / 2 {
                    self.space.truncate(address, rounded);
                }
            }
            if kind == Kind::Malloc {
                let kept = size.min(old_size);
                // SAFETY: within the block, past the bytes that it keeps.
                unsafe { raw::fill(address + kept, stale_end - kept, 0) };
            }
            return Ok(memory);
        }
        if let (Kind::Arena, true, Some(arena)) = (kind, small, self.malloc.arena()) {
            // SAFETY: the caller's promise.
            return Ok(or_null(unsafe { arena.realloc(address, class_bytes, &mut self.space) }));
        }
        let moved = match small {
            true => self.malloc(size),
            false => or_null(self.malloc_large(size, 1, old_size + old_size / 2, false)),
        };
        if moved.is_null() {
            return Ok(if size <= old_size { memory } else { moved });
        }
        // SAFETY: two different blocks, each at least this long; then the caller's promise.
        unsafe {
            moved.copy_from_nonoverlapping(memory, size.min(old_size));
            self.free(memory)?;
        }
        Ok(moved)
    }
}
