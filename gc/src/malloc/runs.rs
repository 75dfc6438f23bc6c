//! The fast path for small [buffers](super::buffers).
//!
//! A *run* takes all the free slots of one group at once, as white buffers, and then hands them out without touching
//! their span. The collector must not see those that are left, so the runs are closed before it works.

use cowrt_abi::alloc::GRANULE_BYTES;

use super::Malloc;
use crate::class::SizeClass;
use crate::space::{Contents, GROUP_SLOTS};
use crate::{Address, Memory};

/// Up to this size, the classes are a granule apart.
const MOST_BYTES: usize = 128;
const CLASSES: usize = MOST_BYTES / GRANULE_BYTES;

#[derive(Clone, Copy)]
struct Run {
    /// A bit for each slot that is left.
    free: u64,
    /// The slot that bit 0 stands for.
    start: Address,
}

/// By class, for buffers of words and then for those of bytes.
pub struct Runs([[Run; CLASSES]; 2]);

impl Runs {
    pub const fn new() -> Self {
        Self([[Run { free: 0, start: Address::NULL }; _]; _])
    }

    #[inline(always)]
    fn of(&mut self, size: usize, contents: Contents) -> Option<&mut Run> {
        self.0[usize::from(contents == Contents::Bytes)]
            .get_mut(size.wrapping_sub(1) / GRANULE_BYTES)
    }

    /// A buffer that is aligned to a granule, if a run has one.
    #[inline(always)]
    pub(super) fn take(&mut self, size: usize, contents: Contents) -> Option<Address> {
        let run = self.of(size, contents).filter(|run| run.free != 0)?;
        let slot = run.free.trailing_zeros() as usize;
        run.free &= run.free - 1;
        Some(run.start + slot * (((size - 1) | (GRANULE_BYTES - 1)) + 1))
    }
}

impl<M: Memory> Malloc<'_, M> {
    /// Allocates a small buffer that no run has, unless that needs a new span. Its run, if it has one, gets its neighbours.
    #[inline(always)]
    pub(super) fn refill_run(self, size: usize, contents: Contents) -> Option<Address> {
        let (table, class) = (&self.space.table, SizeClass::of(size));
        let Some(run) = self.small.runs.of(size, contents) else {
            return self.small.slots.alloc_listed(class, contents, table);
        };
        (run.start, run.free) = self.small.slots.take_listed::<true>(class, contents, table)?;
        self.small.runs.take(size, contents)
    }

    /// Frees the slots that are left in the runs.
    #[inline(never)]
    pub(crate) fn close_runs(self) {
        for run in self.small.runs.0.as_flattened_mut().iter_mut().filter(|run| run.free != 0) {
            let (table, free) = (self.space.table, core::mem::take(&mut run.free));
            let span = table.span(run.start);
            let first = span.slot_of(run.start);
            let bits = span.bit(first).0;
            bits.taken.update(|taken| taken & !free);
            bits.white.update(|white| white & !free);
            span.first_free_group.update(|group| group.min((first / GROUP_SLOTS) as u8));
            self.small.slots.count_freed(span, free.count_ones() as u16, self.space);
        }
    }
}
