//! Collecting in a nested call, below which wasm frames wait for an import and cannot be scanned.
//!
//! Those frames point at no object that is newer than their call of the import. So at some moment
//! after that call the runtime *freezes* the heap: it lists every object, and those are roots until
//! the import has returned. All that is allocated later is collected as usual.

use super::Heap;
use super::thread::Thread;
use cowrt_abi::host::caller;
use cowrt_abi::observe::shape;
use cowrt_gc::{Tracer, Word};
use cowrt_sched::Vector;

/// A freeze costs a walk of the heap, and keeps the garbage that there is. So it waits until the
/// calls under one import have allocated this much while a collection was due.
const PATIENCE_BYTES: u64 = 1 << 20;

/// Up to 64 frozen objects: a first slot, the size of each, and a bit for each that is in use.
type Group = (usize, usize, u64);

/// Calls of imports are numbered as a nested call first finds them, and the numbers wrap.
pub struct Nested {
    /// The innermost call of an import that has a nested call above it, or 0.
    pub import: u32,
    /// The thread that made that call, and the owner of its locks. A nested call is a part of that thread.
    pub identity: Option<(Thread, u32)>,
    last_import: u32,
    /// An import under which a collection was due, and the bytes that had been claimed then.
    waiting: (u32, u64),
    /// The last import that had begun when the heap was frozen, or 0.
    frozen_after: u32,
    frozen: Vector<Group>,
    /// The program asked for a whole collection in a nested call.
    pub owes_collection: bool,
}

impl Nested {
    pub const NONE: Self = Self {
        import: 0,
        identity: None,
        last_import: 0,
        waiting: (0, 0),
        frozen_after: 0,
        frozen: Vector::new(),
        owes_collection: false,
    };

    /// Whether frames that cannot be unwound lie below the running goroutine.
    #[inline(always)]
    pub fn is_under_way(&self) -> bool {
        self.import != 0
    }

    /// The number of the call of an import, given the port's `caller`.
    pub fn number(&mut self, state: u32) -> u32 {
        if state != caller::CALLING {
            return state;
        }
        self.last_import = self.last_import.wrapping_add(1).max(caller::FIRST_NUMBER);
        self.last_import
    }

    fn is_frozen(&self) -> bool {
        self.frozen_after != 0 && self.frozen_after.wrapping_sub(self.import).cast_signed() >= 0
    }

    /// Says whether a collection that is due can run now, and freezes the heap if that takes it.
    #[inline(never)]
    pub fn allows_collection(&mut self, heap: &mut Heap, is_urgent: bool) -> bool {
        if self.is_frozen() {
            return true;
        }
        let claimed = heap.allocator.total_claimed();
        if self.waiting.0 != self.import {
            self.waiting = (self.import, claimed);
        }
        if !is_urgent && claimed.saturating_sub(self.waiting.1) < PATIENCE_BYTES {
            return false;
        }
        self.thaw(heap);
        // The walk must not take memory, which could move the block table, so it comes twice.
        let is_collected = |kind: u64| kind as u32 != shape::MALLOC as u32;
        let mut count = 0;
        heap.for_each_group(|_, _, _, kind| count += usize::from(is_collected(kind)));
        let Ok(mut frozen) = Vector::filled(heap.system(), (0, 0, 0), count) else { return false };
        let mut places = frozen.iter_mut();
        heap.for_each_group(|start, slot_bytes, used, kind| {
            if is_collected(kind)
                && let Some(place) = places.next()
            {
                *place = (start.0, slot_bytes, used);
            }
        });
        (self.frozen, self.frozen_after) = (frozen, self.last_import);
        true
    }

    /// Forgets the frozen objects.
    pub fn thaw(&mut self, heap: &mut Heap) {
        self.frozen_after = 0;
        self.frozen.release(heap.system());
    }

    /// Reports the frozen objects.
    pub fn trace(&self, tracer: &mut impl Tracer) {
        for &(start, slot_bytes, mut used) in self.frozen.iter() {
            while used != 0 {
                tracer.word(Word(start + used.trailing_zeros() as usize * slot_bytes));
                used &= used - 1;
            }
        }
    }
}
