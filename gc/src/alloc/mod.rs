//! The allocator of collected objects, which takes a request to a pool or to a span of its own.
#![allow(unsafe_code)]

mod layout;
mod object;
mod pool;
mod sampler;
mod supply;
mod tripwire;

use core::ptr::NonNull;

use cowrt_abi::alloc::{
    GRANULE_BYTES, InlineKind, Run, STRUCT_RUN_WORDS, STRUCT_RUNS, STRUCT_RUNS_OFFSET_WORDS,
};
use cowrt_abi::barrier::{FILTER_BITS, FILTER_OFFSET_WORDS, GUARDS_OFFSET_WORDS};
use cowrt_abi::part;
use layout::StructRun;
pub use layout::{LayoutId, Layouts, PointerMap, Type};
pub use object::Resize;
use pool::{EMPTY_RUN, POOLS, Pool, bump, pool_index};
pub use sampler::Sample;
use sampler::Sampler;
use static_assertions::const_assert_eq;
use supply::{Shape, Supply};
use tripwire::Tripwire;

use crate::address::WORD;
use crate::class::{MAX_SMALL_BYTES, SizeClass, aligned_size, is_small};
use crate::pacer::Pacer;
use crate::space::{BLOCK_BYTES, Kind, Space, Span, Table};
use crate::{Address, Error, Memory, Word};

/// A layout gets its own spans once it has used this much of shared ones. A span that it then
/// leaves nearly empty wastes less than it has already allocated.
const OWN_POOL_BYTES: usize = 4 * BLOCK_BYTES;

/// What to allocate. The object is zeroed unless it says otherwise, and is aligned to 8 bytes, or to
/// 16 if its size is a multiple of 16. A size of 0 gives a distinct object.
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
    /// An object that holds no pointers, and may start with any bytes.
    Unzeroed {
        /// Its size in bytes.
        size: usize,
    },
    /// Structs side by side. A single struct is an array of one.
    Array {
        /// The layout of each.
        layout: LayoutId,
        /// How many.
        count: usize,
    },
}

/// Whether the caller of [`Allocator::alloc`] can still collect.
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

/// The allocator of collected objects.
///
/// It starts with the table of inline runs that [`cowrt_abi::alloc`] describes, and then what
/// [`cowrt_abi::barrier`] reads.
#[repr(C)]
pub struct Allocator<M> {
    pub(crate) runs: [Run; POOLS],
    struct_runs: [StructRun; STRUCT_RUNS],
    pub(crate) space: Space<M>,
    pub(crate) pacer: Pacer,
    pub(crate) layouts: Layouts,
    pools: [Pool; POOLS],
    sampler: Sampler,
    tripwire: Tripwire,
}

const_assert_eq!(size_of::<[Run; POOLS]>(), STRUCT_RUNS_OFFSET_WORDS * WORD);
const_assert_eq!(size_of::<StructRun>(), STRUCT_RUN_WORDS * WORD);
const_assert_eq!(core::mem::offset_of!(Allocator<()>, space.table), GUARDS_OFFSET_WORDS * WORD);
const_assert_eq!(core::mem::offset_of!(Allocator<()>, space.guards), FILTER_OFFSET_WORDS * WORD);
const_assert_eq!(
    core::mem::offset_of!(Allocator<()>, space.numbers),
    FILTER_OFFSET_WORDS * WORD + (1 << FILTER_BITS)
);

impl<M: Memory> Allocator<M> {
    pub(crate) const fn new(memory: M) -> Self {
        Self {
            runs: [EMPTY_RUN; POOLS],
            struct_runs: [StructRun::EMPTY; STRUCT_RUNS],
            space: Space::new(memory),
            pacer: Pacer::new(),
            layouts: Layouts::new(),
            pools: [Pool::new(); POOLS],
            sampler: Sampler::new(0, 0),
            tripwire: Tripwire::NONE,
        }
    }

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
            Request::Unzeroed { size } => (Shape { kind: Kind::NoScan, layout: 0 }, size, 1, false),
            Request::Array { .. } if !part::layouts::is_linked() => {
                return Err(Error::UnknownLayout);
            }
            Request::Array { layout: LayoutId(id), count } => {
                let layout = self.layouts.get_mut(id).ok_or(Error::UnknownLayout)?;
                let size = layout.size.checked_mul(count).ok_or(Error::TooLarge)?;
                (Shape { kind: layout.kind, layout: id }, size, layout.align, count == 1)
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
                unsafe { (object.start() + class.slot_bytes - WORD).store(Word(tag)) };
            }
            object
        } else {
            supply.large(size, align, shape, !matches!(request, Request::Unzeroed { .. }))?
        };
        // This is counted on success only, since the number of attempts depends on collections.
        if let Some(layout) = self.layouts.get_mut(tag as u32) {
            layout.shared_bytes += shared_bytes;
        }
        self.sampler.offer(exact_size, self.pacer.total_claimed());
        NonNull::new(object.start().pointer()).ok_or(Error::OutOfMemory)
    }

    /// Whether padded allocators add their byte. It is kept here for their inline path.
    #[inline(always)]
    pub fn pads(&self) -> bool {
        self.struct_runs[0].spare == 0
    }

    /// Sets [`pads`](Self::pads), which starts as true.
    pub fn set_pads(&mut self, pads: bool) {
        self.struct_runs[0].spare = if pads { 0 } else { GRANULE_BYTES };
    }

    /// Sets `gcstress`: every `period`th [first attempt](Attempt::First) asks for a collection, no
    /// allocation takes a fast path, and what is freed is poisoned. 0 turns it off.
    pub fn set_stress(&mut self, period: u32) {
        self.close_pools();
        self.pacer.set_stress(period);
        self.space.poisons = period != 0;
    }

    /// Counts an allocation that is not of a collected object, and says whether `gcstress` wants a collection before it.
    #[inline(always)]
    pub fn is_stress_due(&mut self) -> bool {
        self.pacer.stress_due() && !self.pacer.is_disabled()
    }

    /// Samples one allocation in about every `bytes`. 1 samples all, and 0 none.
    pub fn set_sample_period(&mut self, bytes: usize) {
        part::allocation_callbacks::link();
        self.close_pools();
        self.sampler = Sampler::new(bytes, self.total_claimed());
        self.pacer.samples_all = self.sampler.sees_all();
    }

    /// The sample, if the object that [`alloc`](Self::alloc) has just returned is one.
    #[inline]
    pub fn take_sample(&mut self) -> Option<Sample> {
        self.sampler.take()
    }

    /// Collected memory claimed since the start.
    pub fn total_claimed(&self) -> u64 {
        self.pacer.total_claimed()
    }

    /// Collected memory handed out since the start, in whole slots.
    pub fn allocated_bytes(&self) -> u64 {
        let idle = self.all_pools().map(|(pool, run)| pool.idle_bytes(run, &self.space.table));
        self.total_claimed() - (idle.sum::<usize>() + self.tripwire.hidden_bytes()) as u64
    }

    /// Collected memory handed out before the last collection, minor or full.
    pub fn allocated_before_collection(&self) -> u64 {
        self.pacer.earlier_bytes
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
        self.pacer.counts_all = true;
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
        self.pools.iter_mut().chain(own).for_each(|pool| pool.first_span = Address::NULL);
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
