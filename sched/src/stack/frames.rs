//! The saved frames of a goroutine: a list of chunks, each filled downwards.
//!
//! ```text
//! base            top                           end
//!  ┌───────────────┬───────────┬────────┬────────┬───────┐
//!  │ free          │ innermost │ caller │  ...   │ Below │──► the chunk of outer frames
//!  └───────────────┴───────────┴────────┴────────┴───────┘
//! ```
//!
//! A push and a pop touch only the frames that they move, so a switch costs the same at any depth.
//! No frame straddles chunks, and every chunk but the current one holds frames. The first chunk is
//! inline in the goroutine's record, and has no `Below`.
#![allow(unsafe_code)]

use super::StackError;
use crate::copy::{TAKE_LOOP_BYTES, take_words};
use crate::{Memory, RootVisitor};
use core::alloc::Layout;
use core::cell::Cell;
use core::marker::PhantomData;
use core::ptr::NonNull;
use cowrt_abi::frame::{Header, Scan};

/// The inline chunk holds one or two typical frames, which is all that most goroutines have.
pub const INLINE_BYTES: usize = 56;

/// A full chunk that holds up to this much is moved to a larger one; a fuller one stays below a
/// new one. It is also the most spare room that a new chunk gets.
const MOVE_BYTES: usize = 1024;

/// A chunk larger than this is replaced once three quarters of it are free.
const SHRINK_BYTES: usize = 4 * MOVE_BYTES;

/// Whole frames, innermost first, as unwinding leaves them.
#[derive(Clone, Copy, Debug)]
pub struct Frames {
    start: *mut u8,
    bytes: usize,
}

impl Frames {
    /// No frames.
    pub const NONE: Self = Self { start: core::ptr::null_mut(), bytes: 0 };

    /// The frames in the `bytes` at `start`.
    ///
    /// # Safety
    ///
    /// They are laid out as [`cowrt_abi::frame`] says, and stay readable and writable for as long
    /// as the result is used.
    #[inline(always)]
    pub unsafe fn new(start: *mut u8, bytes: usize) -> Self {
        Self { start, bytes }
    }

    /// Reports the frames' locals with at least the `least` scan, and returns the widest scan used.
    pub(crate) fn visit(self, least: Scan, visitor: &mut impl RootVisitor) -> Scan {
        let (mut offset, mut widest) = (0, least);
        while offset < self.bytes {
            // SAFETY: a whole frame starts at `offset`.
            unsafe {
                let frame = self.start.add(offset);
                let header = frame.cast::<Header>().read();
                let scan = header.scan().max(least);
                if scan != Scan::Published {
                    let start = frame as usize;
                    visitor.frame(header);
                    super::visit(
                        start + size_of::<Header>()..start + header.scanned_bytes(),
                        scan,
                        visitor,
                    );
                }
                widest = widest.max(scan);
                offset += header.bytes();
            }
        }
        widest
    }
}

#[derive(Clone, Copy)]
struct Chunk {
    base: *mut u8,
    end: *mut u8,
    /// A push that leaves more free bytes than this takes the slow path, to shrink the chunk.
    most_free: usize,
    /// The bytes in use in the chunks below. If it is not zero, a [`Below`] lies at `end`.
    bytes_below: usize,
}

#[derive(Clone, Copy)]
struct Below {
    chunk: Chunk,
    top: *mut u8,
}

impl Chunk {
    /// # Safety
    ///
    /// `capacity` bytes at `base` are the chunk's.
    unsafe fn new(base: *mut u8, capacity: usize, bytes_below: usize) -> Self {
        let most_free = if capacity > SHRINK_BYTES { capacity / 4 * 3 } else { capacity };
        // SAFETY: the chunk has `capacity` bytes at `base`, so its end is in bounds.
        Self { base, end: unsafe { base.add(capacity) }, most_free, bytes_below }
    }

    fn capacity(self) -> usize {
        self.end as usize - self.base as usize
    }

    fn layout(capacity: usize) -> Option<Layout> {
        Layout::from_size_align(capacity.checked_add(size_of::<Below>())?, align_of::<Below>()).ok()
    }

    fn below(self) -> Option<Below> {
        // SAFETY: `change_chunk` writes a `Below` at the end of each chunk with bytes below it.
        (self.bytes_below != 0).then(|| unsafe { self.end.cast::<Below>().read() })
    }

    /// # Safety
    ///
    /// The chunk is not used again.
    unsafe fn release(self, memory: &mut impl Memory) {
        if self.capacity() > INLINE_BYTES
            && let (Some(block), Some(layout)) =
                (NonNull::new(self.base), Self::layout(self.capacity()))
        {
            // SAFETY: every chunk larger than the inline one was allocated with this layout.
            unsafe { memory.release(block, layout) }
        }
    }
}

pub struct FrameStack {
    top: Cell<*mut u8>,
    chunk: Cell<Chunk>,
}

impl FrameStack {
    /// # Safety
    ///
    /// `inline` is [`INLINE_BYTES`] long and aligned to a word, and lives as long as the stack.
    pub unsafe fn new(inline: *mut u8) -> Self {
        // SAFETY: `inline` is that long, and only this stack uses it.
        let chunk = unsafe { Chunk::new(inline, INLINE_BYTES, 0) };
        Self { top: Cell::new(chunk.end), chunk: Cell::new(chunk) }
    }

    /// The bytes of all frames.
    pub fn bytes(&self) -> usize {
        self.chunk.get().bytes_below + self.in_chunk().bytes
    }

    fn in_chunk(&self) -> Frames {
        let start = self.top.get();
        Frames { start, bytes: self.chunk.get().end as usize - start as usize }
    }

    /// Moves `frames` here and zeroes where they were, if they are short and that needs no change
    /// of chunk. Makes no call.
    #[inline(always)]
    pub fn try_push(&self, frames: Frames) -> bool {
        let chunk = self.chunk.get();
        // Too little room wraps around, so one comparison also finds too much.
        let free = (self.top.get() as usize - chunk.base as usize).wrapping_sub(frames.bytes);
        let usual = free <= chunk.most_free && frames.bytes <= TAKE_LOOP_BYTES;
        if usual {
            // SAFETY: the chunk has room.
            unsafe { self.place(frames) };
        }
        usual
    }

    /// As [`try_push`](Self::try_push), where that failed. All frames may take `allowance` bytes.
    pub fn push(
        &self,
        memory: &mut impl Memory,
        frames: Frames,
        allowance: usize,
    ) -> Result<(), StackError> {
        if self.bytes().saturating_add(frames.bytes) > allowance {
            return Err(StackError::Overflow);
        }
        let chunk = self.chunk.get();
        match (self.top.get() as usize - chunk.base as usize).checked_sub(frames.bytes) {
            None => self.change_chunk(memory, frames.bytes, self.in_chunk().bytes > MOVE_BYTES)?,
            // Failing to shrink does no harm.
            Some(free) if free > chunk.most_free => {
                _ = self.change_chunk(memory, frames.bytes, false)
            }
            Some(_) => {}
        }
        // SAFETY: the old chunk or the new one has room.
        unsafe { self.place(frames) };
        Ok(())
    }

    /// Makes a chunk with room for `more` bytes current. The old one `stays` below it, or is moved.
    fn change_chunk(
        &self,
        memory: &mut impl Memory,
        more: usize,
        stays: bool,
    ) -> Result<(), StackError> {
        let (old, held) = (self.chunk.get(), self.in_chunk());
        let (moved, below, bytes_below) = if stays {
            (Frames::NONE, Some(Below { chunk: old, top: held.start }), self.bytes())
        } else {
            (held, old.below(), old.bytes_below)
        };
        let needed = moved.bytes + more;
        let spare = (bytes_below + needed / 2).min(MOVE_BYTES);
        let capacity = (needed + spare).max(2 * INLINE_BYTES).next_multiple_of(align_of::<Below>());
        let block = memory.allocate(Chunk::layout(capacity).ok_or(StackError::Overflow)?)?;
        // SAFETY: the block holds `capacity` bytes and then an aligned `Below`. The old chunk is
        // released only when nothing points to it.
        unsafe {
            let chunk = Chunk::new(block.as_ptr(), capacity, bytes_below);
            if let Some(below) = below {
                chunk.end.cast::<Below>().write(below);
            }
            self.chunk.set(chunk);
            self.top.set(chunk.end);
            self.place(moved);
            if !stays {
                old.release(memory);
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// The current chunk has room.
    #[inline(always)]
    unsafe fn place(&self, frames: Frames) {
        // SAFETY: the chunk has room below its top, and `Frames` are writable and lie outside it.
        unsafe {
            let top = self.top.get().sub(frames.bytes);
            self.top.set(top);
            take_words(frames.start, top, frames.bytes);
        }
    }

    /// Removes the innermost frame. It stays readable until the stack next changes.
    #[inline(always)]
    pub fn pop(&self, memory: &mut impl Memory) -> Option<*const u8> {
        // SAFETY: the chunk holds a frame, as every chunk below it does.
        (self.can_pop_in_place() || self.descend(memory)).then(|| unsafe { self.pop_in_place() })
    }

    /// Whether the current chunk holds a frame.
    #[inline(always)]
    pub fn can_pop_in_place(&self) -> bool {
        self.top.get() != self.chunk.get().end
    }

    /// # Safety
    ///
    /// The current chunk holds a frame.
    #[inline(always)]
    pub unsafe fn pop_in_place(&self) -> *const u8 {
        let frame = self.top.get();
        // SAFETY: a whole frame starts at the top.
        self.top.set(unsafe { frame.add((*frame.cast::<Header>()).bytes()) });
        frame
    }

    /// Drops the current chunk for the one below, if there is one.
    #[inline(never)]
    fn descend(&self, memory: &mut impl Memory) -> bool {
        let Some(below) = self.chunk.get().below() else { return false };
        self.top.set(below.top);
        // SAFETY: nothing points to the replaced chunk.
        unsafe { self.chunk.replace(below.chunk).release(memory) };
        true
    }

    /// The headers of `unsaved`, then of all frames here.
    pub fn headers(&self, unsaved: Frames) -> Headers<'_> {
        let below = Some(Below { chunk: self.chunk.get(), top: self.top.get() });
        Headers { frames: unsaved, below, stack: PhantomData }
    }

    /// The frames of each chunk, innermost first.
    #[inline(always)]
    fn runs(&self) -> impl Iterator<Item = Frames> {
        let first = Below { chunk: self.chunk.get(), top: self.top.get() };
        core::iter::successors(Some(first), |run| run.chunk.below()).map(|Below { chunk, top }| {
            Frames { start: top, bytes: chunk.end as usize - top as usize }
        })
    }

    /// As [`Frames::visit`], for all frames.
    pub fn visit(&self, least: Scan, visitor: &mut impl RootVisitor) -> Scan {
        self.runs().fold(least, |widest, frames| widest.max(frames.visit(least, visitor)))
    }

    /// Reports every byte of every frame.
    pub fn visit_whole(&self, visitor: &mut impl RootVisitor) {
        for Frames { start, bytes } in self.runs() {
            // SAFETY: the frames are readable.
            unsafe { visitor.stack(start as usize, start as usize + bytes) };
        }
    }

    /// # Safety
    ///
    /// The stack is not used again.
    pub unsafe fn release(&self, memory: &mut impl Memory) {
        while self.descend(memory) {}
        // SAFETY: the stack is not used again, so neither is its last chunk.
        unsafe { self.chunk.get().release(memory) }
    }
}

/// The headers of a goroutine's frames, innermost first.
#[derive(Clone)]
pub struct Headers<'a> {
    frames: Frames,
    below: Option<Below>,
    stack: PhantomData<&'a ()>,
}

impl Iterator for Headers<'_> {
    type Item = Header;

    #[inline(never)]
    fn next(&mut self) -> Option<Header> {
        while self.frames.bytes == 0 {
            let Below { chunk, top } = self.below?;
            self.frames = Frames { start: top, bytes: chunk.end as usize - top as usize };
            self.below = chunk.below();
        }
        let Frames { start, bytes } = self.frames;
        // SAFETY: a whole frame starts there, in a stack that is borrowed.
        unsafe {
            let header = start.cast::<Header>().read();
            self.frames =
                Frames { start: start.add(header.bytes()), bytes: bytes - header.bytes() };
            Some(header)
        }
    }
}
