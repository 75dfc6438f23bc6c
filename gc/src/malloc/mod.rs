//! The `malloc` family. Its memory comes from the same blocks as collected objects, so a collection
//! can make room for it. Nothing here collects: when memory cannot grow, it spends the emergency
//! reserve, and [`Heap::wants_collection`](crate::Heap::wants_collection) becomes true.
//!
//! Small blocks are [slots] when they are scanned, and come from the [arena] when they are not. A
//! large block has a span to itself either way. Its `slot_bytes` is its size, which `realloc` may
//! move up to the span's end.
//!
//! In scanned memory, no byte that the program has not written is part of a stale pointer. It is zero,
//! or was left in a [blank](crate::space::cards) block.
#![allow(unsafe_code)]

mod arena;
mod buffers;
mod runs;
mod slots;

use core::ptr::{NonNull, null_mut};

use arena::Arena;
use cowrt_abi::part;
use runs::Runs;
use slots::Slots;

use crate::address::POISON;
use crate::class::{MAX_SMALL_BYTES, SizeClass, aligned_size, is_small};
use crate::space::{Contents, Kind, Space};
use crate::{Address, Error, Memory};

/// The alignment of `max_align_t`.
pub const MALLOC_ALIGN: usize = 16;

/// `realloc` keeps the size of a large block at a multiple of this, so that most small growths find room.
const RESIZE_STEP_BYTES: usize = 1 << 10;

/// A block that `realloc` makes larger than this gets a span, where it can grow in place.
const MOST_MOVED_BYTES: usize = 6 << 10;

/// Whether memory from `malloc` may hold the only pointer to a collected object.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MallocMode {
    /// It may: it is a root until freed.
    Scanned,
    /// It may not.
    Unscanned,
}

/// Where small blocks come from.
pub struct SmallBlocks {
    pub slots: Slots,
    runs: Runs,
    /// It is present in the unscanned mode.
    arena: Option<Arena>,
    resized: Resized,
}

/// The block that `realloc` last kept in place, until any is freed. Only this tells a growth within its
/// room, which needs no work, from a cut, which must erase the tail.
struct Resized {
    start: Address,
    size: usize,
    room: usize,
}

impl SmallBlocks {
    pub const fn new() -> Self {
        let resized = Resized { start: Address::NULL, size: 0, room: 0 };
        Self { slots: Slots::new(), runs: Runs::new(), arena: None, resized }
    }

    #[inline(always)]
    fn arena(&mut self) -> Option<&mut Arena> {
        self.arena.as_mut().filter(|_| part::arena::is_linked())
    }
}

fn or_null(address: Option<Address>) -> *mut u8 {
    address.map_or(null_mut(), Address::pointer)
}

/// The `malloc` family of a heap. Its methods take it by value, which keeps it in registers.
pub struct Malloc<'a, M> {
    pub(crate) small: &'a mut SmallBlocks,
    pub(crate) space: &'a mut Space<M>,
}

impl<M: Memory> Malloc<'_, M> {
    #[inline(always)]
    fn reborrow(&mut self) -> Malloc<'_, M> {
        Malloc { small: self.small, space: self.space }
    }

    /// Chooses how later calls of `malloc` are served. A heap starts as `Scanned`, and once it is
    /// `Unscanned` it stays so. Memory that was allocated before keeps its mode.
    pub fn set_mode(self, mode: MallocMode) {
        if mode == MallocMode::Unscanned {
            part::arena::link();
            self.small.arena.get_or_insert_with(Arena::new);
        }
    }

    /// C's `malloc`: aligned to 16 bytes, distinct even if `size` is 0, and null if memory is short.
    #[inline]
    pub fn alloc(self, size: usize) -> *mut u8 {
        or_null(if size <= MAX_SMALL_BYTES {
            self.alloc_small(size, MALLOC_ALIGN, Contents::Roots)
        } else {
            self.alloc_large(size, MALLOC_ALIGN, 0, false, Contents::Roots)
        })
    }

    /// As [`alloc`](Self::alloc), if that is quick. A heap that has never been used says no.
    #[inline(always)]
    pub fn alloc_quickly(self, size: usize) -> Option<NonNull<u8>> {
        let class = (size.wrapping_sub(1) < MAX_SMALL_BYTES && self.small.arena().is_none())
            .then(|| SizeClass::of(size.next_multiple_of(MALLOC_ALIGN)))?;
        NonNull::new(
            self.small.slots.alloc_listed(class, Contents::Roots, &self.space.table)?.pointer(),
        )
    }

    /// C's `calloc`.
    pub fn alloc_zeroed(mut self, count: usize, size: usize) -> *mut u8 {
        let size = count.saturating_mul(size);
        if size > MAX_SMALL_BYTES {
            return or_null(self.alloc_large(size, MALLOC_ALIGN, 0, true, Contents::Roots));
        }
        let memory = self.reborrow().alloc(size);
        if !memory.is_null() {
            // SAFETY: the block is aligned, and has room for the size in whole multiples of 8.
            unsafe {
                match self.small.arena() {
                    Some(_) => memory.write_bytes(0, size),
                    None => Address::from(memory).zero_slots(size.max(1).next_multiple_of(8)),
                }
            }
        }
        memory
    }

    /// C's `posix_memalign`, for any power of two.
    pub fn alloc_aligned(self, align: usize, size: usize) -> Result<NonNull<u8>, Error> {
        let address = if is_small(aligned_size(size, align)?, align) {
            self.alloc_small(size, align.max(MALLOC_ALIGN), Contents::Roots)
        } else {
            self.alloc_large(size, align, 0, false, Contents::Roots)
        };
        NonNull::new(or_null(address)).ok_or(Error::OutOfMemory)
    }

    #[inline(always)]
    fn alloc_small(self, size: usize, align: usize, contents: Contents) -> Option<Address> {
        match self.small.arena() {
            Some(arena) => arena.alloc(size, align, self.space),
            None => {
                let class = SizeClass::of((size.max(1) + align - 1) & !(align - 1));
                self.small.slots.alloc(class, contents, self.space)
            }
        }
    }

    /// Allocates a span, of `ample` bytes if that is more and they are at hand.
    #[inline(never)]
    fn alloc_large(
        mut self,
        size: usize,
        align: usize,
        ample: usize,
        zero: bool,
        contents: Contents,
    ) -> Option<Address> {
        let size = aligned_size(size, align.max(MALLOC_ALIGN)).ok()?;
        let kind = if self.small.arena().is_some() { Kind::MallocNoScan } else { Kind::Malloc };
        let taken = loop {
            let taken = match ample > size {
                true => self.space.take_ample(size, ample, kind),
                false => self.space.take_explicit(size, align, kind),
            };
            if taken.is_some() || !self.reborrow().trim_arena() {
                break taken?;
            }
        };
        let span = self.space.table.block(taken.start);
        span.format_large(size);
        span.layout.set(contents as u32);
        if span.has_buffers() {
            self.space.table.whiten_buffers(span, true);
        }
        if kind == Kind::Malloc {
            self.space.blank(taken, zero);
        } else if zero {
            // SAFETY: the span was just taken.
            unsafe { taken.start.fill(taken.dirty_bytes.min(size), 0) };
        }
        Some(taken.start)
    }

    /// Takes back the arena's free segments, and says whether there were any.
    pub(crate) fn trim_arena(self) -> bool {
        let before = self.space.explicit_bytes;
        if let Some(arena) = self.small.arena() {
            arena.trim(self.space);
        }
        self.space.explicit_bytes != before
    }

    /// C's `free`. Null is ignored.
    ///
    /// # Safety
    ///
    /// `memory` is not used again. If it points among small unscanned blocks it must be an
    /// allocated one; any other address that `malloc` has not handed out is an error.
    #[inline(always)]
    pub unsafe fn free(self, memory: *mut u8) -> Result<(), Error> {
        self.small.resized.room = 0;
        let table = self.space.table;
        match table.exists().then(|| table.block(memory)) {
            Some(span)
                if span.kind.get() == Kind::Malloc && !span.is_large() && !self.space.poisons =>
            {
                self.small.slots.free(span, memory.into(), self.space)
            }
            // SAFETY: this method has the same conditions.
            _ => unsafe { self.free_any(memory) },
        }
    }

    #[inline(never)]
    unsafe fn free_any(mut self, memory: *mut u8) -> Result<(), Error> {
        let address = Address::from(memory);
        if memory.is_null() {
            return Ok(());
        }
        if self.space.poisons {
            // SAFETY: the block is being freed, so nothing reads it again.
            unsafe { self.reborrow().poison(memory) };
        }
        let table = self.space.table;
        let span = table.find(address).ok_or(Error::BadFree)?;
        match span.kind.get() {
            Kind::Malloc if !span.is_large() => self.small.slots.free(span, address, self.space)?,
            // SAFETY: an address in the arena is an allocated block, which is not used again.
            Kind::Arena if let Some(arena) = self.small.arena() => unsafe {
                arena.free(address, self.space)
            },
            Kind::Malloc | Kind::MallocNoScan if span.start.get() == address => {
                self.space.release_span(address);
            }
            _ => return Err(Error::BadFree),
        }
        Ok(())
    }

    #[cold]
    #[inline(never)]
    unsafe fn poison(self, memory: *mut u8) {
        // SAFETY: the caller is freeing the block, and a bad address has no size.
        unsafe { memory.write_bytes(POISON, self.usable_size(memory).unwrap_or(0)) };
    }

    /// C's `malloc_usable_size`: 0 for null.
    ///
    /// # Safety
    ///
    /// As for the address given to [`free`](Self::free).
    pub unsafe fn usable_size(self, memory: *mut u8) -> Result<usize, Error> {
        let address = Address::from(memory);
        if memory.is_null() {
            return Ok(0);
        }
        let span = self.space.table.find(address).ok_or(Error::BadFree)?;
        match span.kind.get() {
            // SAFETY: an address in the arena is an allocated block.
            Kind::Arena => Ok(unsafe { Arena::usable_size(address) }),
            Kind::Malloc | Kind::MallocNoScan
                if span.object_at(address.into()).is_some_and(|it| it.start() == address) =>
            {
                Ok(span.slot_bytes.get())
            }
            _ => Err(Error::BadFree),
        }
    }

    /// Does what [`realloc`](Self::realloc) would if that is known to need no work, and says whether it did.
    #[inline(always)]
    pub fn grow_within_room(self, memory: *mut u8, size: usize) -> bool {
        let Resized { start, size: old_size, room } = self.small.resized;
        let has_room = start == memory.into() && old_size <= size && size < room;
        if has_room {
            self.small.resized.size = size;
        }
        has_room
    }

    /// C's `realloc`. If memory is short the result is null and `memory` is as it was. A size of 0
    /// keeps a block. Room grows geometrically, so growing by small steps takes linear time.
    ///
    /// # Safety
    ///
    /// As for [`free`](Self::free), unless the result is null.
    #[inline(always)]
    pub unsafe fn realloc(mut self, memory: *mut u8, size: usize) -> Result<*mut u8, Error> {
        if self.reborrow().grow_within_room(memory, size) {
            return Ok(memory);
        }
        // SAFETY: this method has the same conditions.
        unsafe { self.resize(memory, size) }
    }

    #[inline(never)]
    unsafe fn resize(mut self, memory: *mut u8, size: usize) -> Result<*mut u8, Error> {
        if memory.is_null() {
            return Ok(self.alloc(size));
        }
        // SAFETY: an address in the arena is an allocated block.
        let old_size = unsafe { self.reborrow().usable_size(memory) }?;
        let Ok(rounded) = aligned_size(size, MALLOC_ALIGN) else { return Ok(null_mut()) };
        let address = Address::from(memory);
        let table = self.space.table;
        let span = table.span(address);
        let (kind, class_bytes) = (span.kind.get(), SizeClass::of(rounded).slot_bytes);
        let is_large = kind != Kind::Arena && span.is_large();
        let wants_span = is_large || kind == Kind::Malloc && size > old_size;
        let small = rounded <= if wants_span { MOST_MOVED_BYTES } else { MAX_SMALL_BYTES };
        if is_large && rounded > span.bytes.get() {
            self.space.extend(address, rounded);
        }
        let room = span.bytes.get();
        let fits = match kind {
            Kind::Arena => size <= old_size && old_size <= class_bytes + 2 * MALLOC_ALIGN,
            _ if span.is_large() => !small && rounded <= room,
            _ => (old_size / 2..=old_size).contains(&rounded),
        };
        if fits {
            if kind == Kind::Arena {
                return Ok(memory);
            }
            let mut new_size = old_size;
            if span.is_large() {
                new_size = rounded.next_multiple_of(RESIZE_STEP_BYTES);
                span.slot_bytes.set(new_size);
                if rounded <= room / 2 {
                    self.space.truncate(address, rounded);
                }
            }
            if kind == Kind::Malloc {
                let end = self.space.table.span(address).end().min(address + old_size);
                // SAFETY: these are the bytes that the block gives up, as far as its span still has them.
                unsafe { self.space.erase(address + size, end) };
            }
            self.small.resized = Resized { start: address, size, room: new_size };
            return Ok(memory);
        }
        if let (Kind::Arena, true, Some(arena)) = (kind, small, self.small.arena()) {
            // SAFETY: the block is allocated in the arena, and the new size is small.
            return Ok(or_null(unsafe { arena.realloc(address, class_bytes, self.space) }));
        }
        let contents = if kind == Kind::Malloc { span.contents() } else { Contents::Roots };
        let ample = old_size + old_size / 2;
        let moved = or_null(match small {
            true => {
                let size = if size > old_size { size.max(ample) } else { size };
                self.reborrow().alloc_small(size.min(MAX_SMALL_BYTES), MALLOC_ALIGN, contents)
            }
            false => self.reborrow().alloc_large(size, 1, ample, false, contents),
        });
        if moved.is_null() {
            return Ok(if size <= old_size { memory } else { moved });
        }
        let copied = size.min(old_size);
        if self.space.may_hold_pointers(address, address + copied) {
            self.space.note_write(moved.into(), Address::from(moved) + copied);
        }
        // SAFETY: the blocks differ, and each is at least this long. The old one is not used again.
        unsafe {
            moved.copy_from_nonoverlapping(memory, copied);
            self.small.resized.room = 0;
            self.free_any(memory)?;
        }
        Ok(moved)
    }
}
