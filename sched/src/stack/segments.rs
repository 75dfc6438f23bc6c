//! The linear stack of a goroutine: a list of segments that never move.
//!
//! ```text
//!             limit            left_at              top
//! ┌──────────┬────────────────┬────────────────────┐
//! │ Header   │ dead           │ live               │   an earlier segment
//! └─┬────────┴────────────────┴────────────────────┘
//!   ▼ later   limit       stack pointer             top
//! ┌──────────┬───────────┬─────────────────────────┐
//! │ Header   │ dead      │ live                    │   the current one; any later ones are spare
//! └──────────┴───────────┴─────────────────────────┘
//! ```
//!
//! Guest code returns to an earlier segment without calling the runtime, so only the stack limit
//! says which one is current. The header keeps one segment's top apart from the next one's limit,
//! so an address in `limit..=top` names one segment. Address 0 stands for the place before the
//! first.
//!
//! The first segment may be *borrowed*: it is then memory that the embedder owns, such as the one
//! contiguous stack of a thread.
#![allow(unsafe_code)]

use super::StackError;
use crate::copy::zero;
use crate::{Memory, RootVisitor};
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;
use cowrt_abi::frame::Scan;

const ALIGN: usize = 16;

/// The spare room in a first segment. A later one gets twice the size of the one before.
const FIRST_SPARE_BYTES: usize = 16;

/// A goroutine that outgrows its first segment is likely to go deeper.
const LEAST_LATER_SPARE_BYTES: usize = 384;

/// The most spare room in a segment.
const MOST_SPARE_BYTES: usize = 256 << 10;

/// Segments up to this size start zeroed, so that a slot which is never written does not keep
/// what an earlier goroutine pointed to. Larger ones are left to the allocator, which
/// knows whether their memory is fresh.
const ZEROED_BYTES: usize = 4 << 10;

/// A goroutine whose segments are larger than this in all keeps only one spare when it suspends.
const TRIM_BYTES: usize = 64 << 10;

#[repr(C, align(16))]
struct Header {
    earlier: Option<Segment>,
    later: Cell<Option<Segment>>,
    bytes: usize,
    /// The stack pointer when the goroutine last went on to the later segment.
    left_at: Cell<usize>,
    /// The live bytes in earlier segments, as of when this one was last entered.
    bytes_before: Cell<usize>,
    is_borrowed: bool,
}

/// Points to a header that is in a [`Segments`] list.
#[derive(Clone, Copy)]
struct Segment(NonNull<Header>);

impl Segment {
    /// # Safety
    ///
    /// `limit` is 0 or the limit of a segment in the list.
    unsafe fn with_limit(limit: usize) -> Option<Self> {
        NonNull::new(limit.saturating_sub(size_of::<Header>()) as *mut Header).map(Self)
    }

    fn header(&self) -> &Header {
        // SAFETY: a segment's header stays allocated while it is in a list.
        unsafe { self.0.as_ref() }
    }

    fn limit(self) -> usize {
        self.0.as_ptr() as usize + size_of::<Header>()
    }

    fn top(self) -> usize {
        self.limit() + self.header().bytes
    }

    fn and_earlier(first: Option<Self>) -> impl Iterator<Item = Self> {
        core::iter::successors(first, |segment| segment.header().earlier)
    }

    /// The segment that holds `address`: that with `limit`, or an earlier one.
    ///
    /// # Safety
    ///
    /// As [`with_limit`](Self::with_limit).
    unsafe fn holding(address: usize, limit: usize) -> Option<Self> {
        // SAFETY: `limit` is 0 or the limit of a segment in the list.
        Self::and_earlier(unsafe { Self::with_limit(limit) })
            .find(|segment| (segment.limit()..=segment.top()).contains(&address))
    }

    /// The live bytes of the whole stack when its pointer is here.
    fn depth_at(self, pointer: usize) -> usize {
        self.header().bytes_before.get() + (self.top() - pointer)
    }

    /// # Safety
    ///
    /// The block is aligned, holds a header and then `bytes`, and is used for nothing else.
    #[inline(always)]
    unsafe fn new(
        block: NonNull<u8>,
        bytes: usize,
        earlier: Option<Self>,
        is_borrowed: bool,
    ) -> Self {
        let (later, left_at, bytes_before) = Default::default();
        // SAFETY: the block has room for the header.
        unsafe {
            block.cast().write(Header { earlier, later, bytes, left_at, bytes_before, is_borrowed })
        };
        Self(block.cast())
    }

    fn layout(bytes: usize) -> Option<Layout> {
        Layout::from_size_align(bytes.checked_add(size_of::<Header>())?, ALIGN).ok()
    }
}

/// Where a linear stack goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Room {
    /// The address below which the bytes asked for are free.
    pub top: usize,
    /// The limit of the segment that holds them.
    pub limit: usize,
}

impl Room {
    /// The bytes of a segment's memory that lie below its limit.
    pub const OVERHEAD_BYTES: usize = size_of::<Header>();
}

/// One goroutine's segments. A segment leaves the list only when it is spare.
#[derive(Default)]
pub struct Segments {
    first: Cell<Option<Segment>>,
    /// The size of all segments that are not borrowed, spare ones too.
    bytes: Cell<usize>,
}

impl Segments {
    /// Finds room for `bytes` at or after `base`. `allowance` gives the most live bytes that the
    /// stack may have.
    ///
    /// # Safety
    ///
    /// The limit is 0 or that of a segment that is still in this list.
    #[inline]
    pub unsafe fn grow(
        &self,
        memory: &mut impl Memory,
        Room { top: base, limit }: Room,
        bytes: usize,
        allowance: impl FnOnce() -> usize,
    ) -> Result<Room, StackError> {
        // SAFETY: `limit` is 0 or names a segment that is still in this list.
        let current = unsafe { Segment::holding(base, limit) };
        if current.is_none() && base != 0 {
            return Err(StackError::Stray);
        }
        let limit = current.map_or(0, Segment::limit);
        if bytes <= current.map_or(0, |_| base - limit) {
            return Ok(Room { top: base, limit });
        }
        let depth = current.map_or(0, |segment| segment.depth_at(base));
        let next = match self.link_after(&current).get() {
            Some(spare) if bytes <= spare.header().bytes => spare,
            _ => self.extend(memory, current, bytes, allowance().saturating_sub(depth))?,
        };
        if let Some(current) = current {
            current.header().left_at.set(base);
        }
        next.header().bytes_before.set(depth);
        Ok(Room { top: next.top(), limit: next.limit() })
    }

    /// Makes `block` the first segment of a stack that is empty, and gives its room.
    ///
    /// # Safety
    ///
    /// The block has more than [`Room::OVERHEAD_BYTES`], both its ends are multiples of 16, and nothing else
    /// uses it until the goroutine has ended.
    #[inline]
    pub unsafe fn borrow(&self, memory: &mut impl Memory, block: NonNull<[u8]>) -> Room {
        if self.first.get().is_some() {
            self.release_after(memory, None);
        }
        let bytes = block.len() - Room::OVERHEAD_BYTES;
        // SAFETY: the block is aligned, holds a header and then `bytes`, and is ours for now.
        self.first.set(Some(unsafe { Segment::new(block.cast(), bytes, None, true) }));
        self.first_room()
    }

    fn link_after<'a>(&'a self, segment: &'a Option<Segment>) -> &'a Cell<Option<Segment>> {
        segment.as_ref().map_or(&self.first, |segment| &segment.header().later)
    }

    /// Replaces the segments after `current` with one that holds `needed` bytes.
    #[cold]
    #[inline(never)]
    fn extend(
        &self,
        memory: &mut impl Memory,
        current: Option<Segment>,
        needed: usize,
        allowance: usize,
    ) -> Result<Segment, StackError> {
        let beyond = allowance.checked_sub(needed).ok_or(StackError::Overflow)?;
        // A spare that proved too small counts too, or a growing alloca would replace it each time.
        let larger = self.link_after(&current).get().into_iter().chain(current);
        let doubled = larger.map(|segment| 2 * segment.header().bytes).max();
        let spare = doubled
            .map_or(FIRST_SPARE_BYTES, |it| it.max(LEAST_LATER_SPARE_BYTES))
            .min(MOST_SPARE_BYTES)
            .min(beyond);
        let bytes = (needed + spare).checked_next_multiple_of(ALIGN).ok_or(StackError::Overflow)?;
        let layout = Segment::layout(bytes).ok_or(StackError::Overflow)?;
        self.release_after(memory, current);
        let block = memory.allocate(layout)?;
        // SAFETY: the block is fresh, and holds a header and then `bytes`.
        let segment = unsafe {
            if bytes <= ZEROED_BYTES {
                zero(block.as_ptr().add(size_of::<Header>()), bytes);
            }
            Segment::new(block, bytes, current, false)
        };
        self.link_after(&current).set(Some(segment));
        self.bytes.set(self.bytes.get() + bytes);
        Ok(segment)
    }

    fn release_after(&self, memory: &mut impl Memory, last: Option<Segment>) {
        let mut next = self.link_after(&last).take();
        while let Some(segment) = next {
            let bytes = segment.header().bytes;
            next = segment.header().later.get();
            if segment.header().is_borrowed {
                continue;
            }
            self.bytes.set(self.bytes.get() - bytes);
            if let Some(layout) = Segment::layout(bytes) {
                // SAFETY: it was allocated with this layout, and has left the list.
                unsafe { memory.release(segment.0.cast(), layout) };
            }
        }
    }

    /// Whether the segments are large enough to be worth trimming.
    #[inline(always)]
    pub fn is_large(&self) -> bool {
        self.bytes.get() > TRIM_BYTES
    }

    /// Releases the spare segments, except the first if `keep_one`. A `limit` of 0 and no
    /// `keep_one` releases all.
    ///
    /// # Safety
    ///
    /// `limit` is 0 or that of a segment that is still in this list.
    #[inline(never)]
    pub unsafe fn trim(&self, memory: &mut impl Memory, limit: usize, keep_one: bool) {
        // SAFETY: `limit` is 0 or names a segment that is still in this list.
        let current = unsafe { Segment::with_limit(limit) };
        let kept = self.link_after(&current).get().filter(|_| keep_one);
        self.release_after(memory, kept.or(current));
    }

    /// Prepares the segments of an ended goroutine for reuse. A small first one is zeroed and kept.
    #[inline]
    pub fn recycle(&self, memory: &mut impl Memory) {
        match self.first.get() {
            Some(first) if first.header().is_borrowed && self.bytes.get() == 0 => {
                self.first.set(None)
            }
            Some(first) => self.recycle_from(memory, first),
            None => {}
        }
    }

    #[inline(never)]
    fn recycle_from(&self, memory: &mut impl Memory, first: Segment) {
        let kept =
            Some(first).filter(|it| it.header().bytes <= ZEROED_BYTES && !it.header().is_borrowed);
        self.release_after(memory, kept);
        if let Some(kept) = kept {
            // A plain store would become `memory.fill`, which on Wasmtime is a call to the host.
            for index in 0..kept.header().bytes / ALIGN {
                // SAFETY: that many bytes follow the header, which is as aligned as they are.
                unsafe { kept.0.add(1).cast::<u128>().add(index).write_volatile(0) };
            }
        }
    }

    /// Where a stack that is empty goes on: at the top of its first segment, if it has one.
    #[inline]
    pub fn first_room(&self) -> Room {
        let room = |first: Segment| Room { top: first.top(), limit: first.limit() };
        self.first.get().map_or(Room { top: 0, limit: 0 }, room)
    }

    /// The live bytes.
    ///
    /// # Safety
    ///
    /// `limit` is 0 or that of a segment that is still in this list.
    pub unsafe fn depth(&self, pointer: usize, limit: usize) -> usize {
        // SAFETY: `limit` is 0 or names a segment that is still in this list.
        unsafe { Segment::holding(pointer, limit) }.map_or(0, |segment| segment.depth_at(pointer))
    }

    /// Has the visitor watch every segment, and says whether it does.
    pub fn watch(&self, visitor: &mut impl RootVisitor) -> bool {
        core::iter::successors(self.first.get(), |segment| segment.header().later.get())
            .all(|segment| visitor.watch_stack(segment.limit()))
    }

    /// Reports the live part of each segment.
    ///
    /// # Safety
    ///
    /// `limit` is 0 or that of a segment that is still in this list.
    pub unsafe fn visit(
        &self,
        pointer: usize,
        limit: usize,
        scan: Scan,
        visitor: &mut impl RootVisitor,
    ) {
        let mut pointer = Some(pointer);
        // SAFETY: `limit` is 0 or names a segment that is still in this list.
        let current = pointer.and_then(|pointer| unsafe { Segment::holding(pointer, limit) });
        for segment in Segment::and_earlier(current) {
            let start = pointer.take().unwrap_or(segment.header().left_at.get());
            // SAFETY: the range lies in the segment.
            unsafe { super::visit(start..segment.top(), scan, visitor) };
        }
    }
}
