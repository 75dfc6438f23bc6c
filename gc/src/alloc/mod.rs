//! Allocation of collected objects: from a request to a pool or a span.
#![allow(unsafe_code)]

mod layout;
mod pool;

use core::ptr::NonNull;

use cowrt_abi::alloc::{InlineKind, Run};
pub use layout::{LayoutId, Layouts, PointerMap};
pub use pool::{EMPTY_RUN, POOLS, Pool, pool_index};
use pool::{Shape, Supply, bump};

use crate::class::{MAX_SMALL_BYTES, SizeClass, aligned_size, is_small};
use crate::raw::{self, WORD};
use crate::space::{BLOCK_BYTES, Kind, Table};
use crate::{Error, Heap, Memory};

/// A layout gets its own spans once it has used this much of shared ones. A span that it then
/// leaves nearly empty wastes less than it has already allocated.
const OWN_POOL_BYTES: usize = 4 * BLOCK_BYTES;

/// What to allocate. The object is zeroed, and aligned to 8 bytes, or to 16 if its size is a
/// multiple of 16. A size of 0 gives a distinct object.
#[derive(Clone, Copy, Debug)]
pub enum Request {
    /// An object without a layout.
    Bytes {
        /// Whether it may hold pointers.
        kind: InlineKind,
        /// Its size in bytes.
        size: usize,
        /// A power of two; 1 asks for nothing more than the default.
        align: usize,
    },
    /// Structs side by side. A single struct is an array of one.
    Array {
        /// The layout of each.
        layout: LayoutId,
        /// How many.
        count: usize,
    },
}

/// Whether the caller of [`Heap::alloc`] can still collect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attempt {
    /// It can: the answer may be [`Error::NeedsCollection`].
    First,
    /// It just has, or cannot: the heap grows instead, or is [`Error::OutOfMemory`].
    Last,
}

#[inline(always)]
fn span_kind(kind: InlineKind) -> Kind {
    match kind {
        InlineKind::Scan => Kind::Scan,
        InlineKind::NoScan => Kind::NoScan,
    }
}

impl<M: Memory> Heap<M> {
    /// Allocates from slots that are already claimed. On `None`, call [`alloc`](Self::alloc).
    #[inline(always)]
    pub fn alloc_fast(&mut self, kind: InlineKind, size: usize) -> Option<NonNull<u8>> {
        self.bump_pooled(span_kind(kind), size)
    }

    /// As [`alloc_fast`](Self::alloc_fast), for [`Request::Array`].
    #[inline(always)]
    pub fn alloc_fast_array(&mut self, layout: LayoutId, count: usize) -> Option<NonNull<u8>> {
        let layout = self.layouts.get_mut(layout.0)?;
        let (kind, size) = (layout.kind, layout.size);
        match kind {
            Kind::Precise if count == 1 => bump(&mut layout.run, SizeClass::of(size).slot_bytes),
            Kind::Precise => None,
            _ => self.bump_pooled(kind, size.checked_mul(count)?),
        }
    }

    #[inline(always)]
    fn bump_pooled(&mut self, kind: Kind, size: usize) -> Option<NonNull<u8>> {
        if !(1..=MAX_SMALL_BYTES).contains(&size) {
            return None;
        }
        let class = SizeClass::of(size);
        let index = pool_index(kind, class);
        let run = &mut self.runs[index];
        if run.cursor == run.limit {
            self.pools[index].open_claimed(run, class.slot_bytes);
        }
        bump(run, class.slot_bytes)
    }

    /// Allocates a collected object. Never collects, but may answer that the caller should.
    #[inline(never)]
    pub fn alloc(&mut self, request: Request, attempt: Attempt) -> Result<NonNull<u8>, Error> {
        let (mut shape, exact_size, align, is_struct) = match request {
            Request::Bytes { kind, size, align } => {
                (Shape { kind: span_kind(kind), layout: 0 }, size, align, false)
            }
            Request::Array { layout: LayoutId(id), count } => {
                let layout = self.layouts.get_mut(id).ok_or(Error::UnknownLayout)?;
                let size = layout.size.checked_mul(count).ok_or(Error::TooLarge)?;
                (Shape { kind: layout.kind, layout: id }, size, 1, count == 1)
            }
        };
        let mut size = aligned_size(exact_size, align)?;
        if attempt == Attempt::First && self.pacer.stress_due() {
            return Err(Error::NeedsCollection);
        }
        let mut own_pool = None;
        if shape.kind == Kind::Precise
            && let Some(layout) = self.layouts.get_mut(shape.layout)
        {
            // Room for the tag, which must not spoil an alignment of 16.
            let tagged_size = exact_size + if exact_size.is_multiple_of(16) { 16 } else { WORD };
            if is_struct && layout.shared_bytes >= OWN_POOL_BYTES {
                own_pool = Some((&mut layout.pool, &mut layout.run));
            } else if is_small(tagged_size, align) {
                layout.shared_bytes += if is_struct { tagged_size } else { 0 };
                (shape.kind, size) = (Kind::Tagged, tagged_size);
            }
        }
        let supply = &mut Supply { space: &mut self.space, pacer: &mut self.pacer, attempt };
        let object = if is_small(size, align) && (shape.kind != Kind::Precise || own_pool.is_some())
        {
            let class = SizeClass::of(size);
            let (pool, run) = own_pool.unwrap_or_else(|| {
                let index = pool_index(shape.kind, class);
                (&mut self.pools[index], &mut self.runs[index])
            });
            let object = pool.alloc(run, class, shape, supply)?;
            if shape.kind == Kind::Tagged {
                // SAFETY: the last word of the new slot, which is past the object.
                unsafe { raw::store(object + class.slot_bytes - WORD, shape.layout as usize) };
            }
            object
        } else {
            supply.large(size, align, shape)?
        };
        NonNull::new(raw::pointer(object)).ok_or(Error::OutOfMemory)
    }

    /// Every pool with its run.
    pub(crate) fn all_pools(&self) -> impl Iterator<Item = (&Pool, &Run)> {
        let own = self.layouts.all.iter().map(|layout| (&layout.pool, &layout.run));
        self.pools.iter().zip(&self.runs).chain(own)
    }

    /// Gives back every slot that is claimed but not handed out.
    pub(crate) fn close_pools(&mut self) {
        let table: &Table = &self.space.table;
        let own = self.layouts.all.iter_mut().map(|layout| (&mut layout.pool, &mut layout.run));
        for (pool, run) in self.pools.iter_mut().zip(&mut self.runs).chain(own) {
            self.pacer.claimed_bytes -= pool.idle_bytes(run, table);
            pool.close(run, table);
        }
    }
}
