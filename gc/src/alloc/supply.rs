//! Getting a span for collected objects: it asks the pacer whether to collect, then takes blocks.

use super::Attempt;
use crate::pacer::Pacer;
use crate::space::{Kind, Space, Span, Taken, duties};
use crate::{Error, Memory, Object};

/// What to make a span of.
#[derive(Clone, Copy)]
pub struct Shape {
    pub kind: Kind,
    /// For `Precise` spans and those of a layout's own pool, and else 0.
    pub layout: u32,
}

/// The source of collected spans for one attempt.
pub struct Supply<'a, M> {
    pub space: &'a mut Space<M>,
    pub pacer: &'a mut Pacer,
    pub attempt: Attempt,
}

impl<M: Memory> Supply<'_, M> {
    #[inline(always)]
    pub fn check_headroom(&mut self, bytes: usize) -> Result<(), Error> {
        if self.attempt == Attempt::First
            && (self.space.starved || self.pacer.refuses(bytes, self.space.explicit_growth()))
        {
            return Err(Error::NeedsCollection);
        }
        Ok(())
    }

    pub fn take(
        &mut self,
        bytes: usize,
        align: usize,
        shape: Shape,
        large: bool,
    ) -> Result<Taken, Error> {
        self.check_headroom(bytes)?;
        self.space.seek_reserve();
        let (owned_bytes, explicit_growth) = (self.space.owned_bytes, self.space.explicit_growth());
        let first = self.attempt == Attempt::First;
        let may_grow = !(first && self.pacer.prefers_collecting(owned_bytes, explicit_growth));
        // A sweep is about to make room.
        let ahead = || self.pacer.growth_step(owned_bytes, explicit_growth);
        let step = may_grow.then(|| if self.space.sweep_list.has_unswept() { 0 } else { ahead() });
        let Some(taken) = self.space.take_collected(bytes, align, shape.kind, large, step) else {
            self.pacer.ran_out(may_grow.then_some(self.space.owned_bytes), bytes);
            return Err(if first { Error::NeedsCollection } else { Error::OutOfMemory });
        };
        self.space.table.block(taken.start).layout.set(shape.layout);
        Ok(taken)
    }

    /// All ones if new objects are white, and else zero.
    #[inline(always)]
    pub fn young_mask(&self) -> u64 {
        u64::from(self.pacer.barriers).wrapping_neg()
    }

    /// Accounts for slots that were just claimed.
    #[inline(always)]
    pub fn count(&mut self, span: &Span, slots: u16) {
        self.pacer.claimed_bytes += (usize::from(slots) * span.slot_bytes.get()) as i64;
        self.pacer.claimed_slots += u64::from(slots);
        if self.pacer.has_barriers() {
            if span.unreached.replace(span.unreached.get() + slots) == 0 {
                self.space.table.set_filter(span, 1);
            }
            self.space.sweep_list.add(span);
            if self.space.has_handles() {
                self.space.table.add_duty(span.start.get(), duties::UNVISITED | duties::FRESH);
            }
        }
    }

    /// Allocates an object that has a span to itself.
    pub fn large(
        &mut self,
        size: usize,
        align: usize,
        shape: Shape,
        zero: bool,
    ) -> Result<Object, Error> {
        let Taken { start, dirty_bytes } = self.take(size, align, shape, true)?;
        let table = self.space.table;
        let span = table.block(start);
        span.format_large(size);
        span.bit(0).0.white.set(1 & self.young_mask());
        self.count(span, 1);
        // SAFETY: the span was just taken.
        unsafe { start.fill(if zero { dirty_bytes.min(size) } else { 0 }, 0) };
        Ok(Object(start))
    }
}
