//! Allocation of collected objects: from a request to a pool or a span.
#![allow(unsafe_code)]

mod layout;
mod object;
mod observer;
mod pool;
mod supply;
mod tripwire;

use core::ptr::NonNull;

use cowrt_abi::alloc::{InlineKind, Run};
pub use layout::{LayoutId, Layouts, PointerMap, STRUCT_RUNS, STRUCT_RUNS_OFFSET, StructRun};
pub use object::Resize;
pub use observer::{Observer, Sample};
pub use pool::{EMPTY_RUN, POOLS, Pool, bump, pool_index};
use supply::{Shape, Supply};
pub use tripwire::Tripwire;

use cowrt_abi::part;

use crate::class::{MAX_SMALL_BYTES, SizeClass, aligned_size, is_small};
use crate::raw::{self, WORD};
use crate::space::{BLOCK_BYTES, Kind, Span, Table};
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
pub fn span_kind(kind: InlineKind) -> Kind {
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
        if count == 1 {
            return self.alloc_fast_struct(layout);
        }
        let layout = self.layouts.get_mut(layout.0).filter(|it| it.kind != Kind::Precise)?;
        let (kind, size) = (layout.kind, layout.size);
        self.bump_pooled(kind, size.checked_mul(count)?)
    }

    /// As [`alloc_fast_array`](Self::alloc_fast_array), for one struct.
    #[inline(always)]
    pub fn alloc_fast_struct(&mut self, layout: LayoutId) -> Option<NonNull<u8>> {
        let fixed = self.struct_runs.get_mut(layout.0 as usize);
        fixed.and_then(|it| bump(&mut it.run, it.slot_bytes)).or_else(|| self.refill_struct(layout))
    }

    /// Out of line, so that its caller stays small.
    #[inline(never)]
    fn refill_struct(&mut self, layout: LayoutId) -> Option<NonNull<u8>> {
        let (pool, own) = self.layouts.own_pool(layout.0, &mut self.struct_runs)?;
        if own.run.cursor == own.run.limit {
            pool.open_claimed(&mut own.run, own.slot_bytes);
        }
        bump(&mut own.run, own.slot_bytes)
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
            Request::Array { .. } if !part::layouts::is_linked() => {
                return Err(Error::UnknownLayout);
            }
            Request::Array { layout: LayoutId(id), count } => {
                let layout = self.layouts.get_mut(id).ok_or(Error::UnknownLayout)?;
                let size = layout.size.checked_mul(count).ok_or(Error::TooLarge)?;
                (Shape { kind: layout.kind, layout: id }, size, 1, count == 1)
            }
        };
        let mut size = aligned_size(exact_size, align)?;
        let attempt = if self.pacer.is_disabled() { Attempt::Last } else { attempt };
        if attempt == Attempt::First && self.pacer.stress_due() {
            return Err(Error::NeedsCollection);
        }
        let (mut own_pool, mut shared_bytes) = (None, 0);
        if let Some(layout) = self.layouts.get_mut(shape.layout)
            && part::layouts::is_linked()
        {
            // Room for the tag, which must not spoil an alignment of 16.
            let tagged_size = exact_size + if exact_size.is_multiple_of(16) { 16 } else { WORD };
            if is_struct && exact_size != 0 && layout.shared_bytes >= OWN_POOL_BYTES {
                let own = self.layouts.own_pool(shape.layout, &mut self.struct_runs);
                own_pool = own.map(|(pool, own)| (pool, &mut own.run));
            } else if is_small(tagged_size, align) {
                if shape.kind == Kind::Precise {
                    (shape.kind, size) = (Kind::Tagged, tagged_size);
                }
                shared_bytes = if is_struct && exact_size != 0 { size } else { 0 };
            }
        }
        let tag = shape.layout as usize;
        if own_pool.is_none() && shape.kind != Kind::Precise {
            shape.layout = 0;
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
                unsafe { raw::store(object + class.slot_bytes - WORD, tag) };
            }
            object
        } else {
            supply.large(size, align, shape)?
        };
        // Only now, since how many attempts it took depends on when the heap collects.
        if let Some(layout) = self.layouts.get_mut(tag as u32) {
            layout.shared_bytes += shared_bytes;
        }
        self.observe(object, exact_size);
        NonNull::new(raw::pointer(object)).ok_or(Error::OutOfMemory)
    }

    /// How many collected objects have been allocated since the start.
    pub fn allocations(&self) -> u64 {
        if self.pacer.one_by_one() {
            return self.pacer.claimed_slots;
        }
        let idle = self.all_pools().map(|(pool, run)| pool.idle_slots(run, &self.space.table));
        self.pacer.claimed_slots - idle.sum::<u64>() - self.tripwire.hidden_slots()
    }

    /// From now on no allocation takes a fast path.
    pub fn claim_one_by_one(&mut self) {
        self.close_pools();
        self.pacer.counted_closely = true;
    }

    /// Every pool with its run.
    pub(crate) fn all_pools(&self) -> impl Iterator<Item = (&Pool, &Run)> {
        let own = self.layouts.all.iter().enumerate().map(|(index, layout)| {
            (&layout.pool, &self.struct_runs.get(index + 1).unwrap_or(&layout.run).run)
        });
        self.pools.iter().zip(&self.runs).chain(own)
    }

    /// The pool that a small collected span belongs to, with its run.
    pub(crate) fn pool_of(&mut self, span: &Span) -> Option<(&mut Pool, &mut Run)> {
        if span.is_large() {
            return None;
        }
        if span.layout.get() != 0 && part::layouts::is_linked() {
            let own = self.layouts.own_pool(span.layout.get(), &mut self.struct_runs);
            return own.map(|(pool, own)| (pool, &mut own.run));
        }
        let index = pool_index(span.kind.get(), SizeClass::of(span.slot_bytes.get()));
        Some((&mut self.pools[index], &mut self.runs[index]))
    }

    /// Empties every pool's list, for a sweep that visits all spans and lists them afresh.
    pub(crate) fn forget_pool_lists(&mut self) {
        let own = self.layouts.all.iter_mut().map(|layout| &mut layout.pool);
        self.pools.iter_mut().chain(own).for_each(|pool| pool.first_span = 0);
    }

    /// Gives back every slot that is claimed but not handed out.
    pub(crate) fn close_pools(&mut self) {
        self.lift_tripwire();
        let table: &Table = &self.space.table;
        let mut fixed = self.struct_runs.iter_mut().skip(1);
        let own = self
            .layouts
            .all
            .iter_mut()
            .map(|layout| (&mut layout.pool, &mut fixed.next().unwrap_or(&mut layout.run).run));
        for (pool, run) in self.pools.iter_mut().zip(&mut self.runs).chain(own) {
            self.pacer.claimed_bytes -= pool.idle_bytes(run, table) as i64;
            self.pacer.claimed_slots -= pool.idle_slots(run, table);
            pool.close(run, table);
        }
    }
}
