//! Sending one chosen allocation down the slow path, at no cost to the fast one.
//!
//! The slow path sees only the first object of each run, and in a regular program that may always
//! come from the same caller. A tripwire cuts a run short just before a later slot. Lifting it gives
//! the rest back, so every object still gets the address that it would have had.
//!
//! Whatever reads a run's limit lifts the wire first, or adds what it hides.

use cowrt_abi::alloc::Run;

use super::Allocator;
use crate::{Address, Memory};

/// `slots` from `start` to `end` are hidden from their run. `start` is null if there is no wire.
#[derive(Clone, Copy)]
pub struct Tripwire {
    start: Address,
    end: Address,
    slots: usize,
}

impl Tripwire {
    pub const NONE: Self = Self { start: Address::NULL, end: Address::NULL, slots: 0 };

    pub fn hidden_bytes(self) -> usize {
        self.end - self.start
    }

    pub fn hidden_slots(self) -> u64 {
        self.slots as u64
    }
}

impl<M: Memory> Allocator<M> {
    /// The run that serves the span of `address`, unless that has further slots claimed: the fast
    /// path would go on to those.
    #[inline(never)]
    fn lone_run(&mut self, address: Address) -> Option<&mut Run> {
        let table = self.space.table;
        let span = table.find(address).filter(|span| span.kind.get().is_collected())?;
        let (pool, run) = self.pool_of(span)?;
        (!pool.has_claimed()).then_some(run)
    }

    /// Given the object that [`alloc`](Self::alloc) has just returned, picks it or one that will
    /// follow it in its run, evenly if `choice` is random. Gives that address, and its slot's size.
    pub fn choose_in_run(&mut self, object: Address, choice: usize) -> (Address, usize) {
        let slot_bytes = self.space.table.span(object).slot_bytes.get().max(1);
        let run = self.lone_run(object).filter(|run| run.cursor == object.0 + slot_bytes);
        let later = run.map_or(0, |run| (run.limit - run.cursor) / slot_bytes);
        (object + choice.checked_rem(later + 1).unwrap_or(0) * slot_bytes, slot_bytes)
    }

    /// Makes the fast path fail when it comes to `slot`, if that is in a run. The caller must
    /// [lift](Self::lift_tripwire) the wire before it next calls [`alloc`](Self::alloc).
    pub fn set_tripwire(&mut self, slot: Address) {
        self.lift_tripwire();
        let table = self.space.table;
        if let Some(span) = table.find(slot)
            && let Some(run) = self.lone_run(slot)
            && (run.cursor..run.limit).contains(&slot.0)
            && span.object_of(slot).start() == slot
        {
            let end = Address(core::mem::replace(&mut run.limit, slot.0));
            self.tripwire = Tripwire {
                start: slot,
                end,
                slots: span.slot_of(end - 1) + 1 - span.slot_of(slot),
            };
        }
    }

    /// Gives the run back the slots that a wire hides.
    #[inline(never)]
    pub fn lift_tripwire(&mut self) {
        let Tripwire { start, end, .. } = core::mem::replace(&mut self.tripwire, Tripwire::NONE);
        let table = self.space.table;
        if !start.is_null()
            && let Some((_, run)) = self.pool_of(table.span(start))
        {
            run.limit = end.0;
        }
    }
}
