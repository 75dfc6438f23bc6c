//! The part of a goroutine's record that most goroutines never need. It is made at first use.
#![allow(unsafe_code)]

use super::cases::CaseWaiters;
use super::{Defers, Record, WaitQueue};
use crate::collections::{Id, VectorCell};
use crate::{Memory, NoRoom};
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

pub struct Extras {
    /// The goroutine that first switched to it, if it is a coroutine.
    pub starter: Cell<Id>,
    /// It switches to its resumer when it ends, even if its starter is still there.
    pub ends_to_resumer: Cell<bool>,
    /// The object whose life it shares while it is idle, if it is an owned coroutine, and else 0.
    pub owner: Cell<usize>,
    pub joiners: WaitQueue,
    pub cases: CaseWaiters,
    /// Its values of the swapped globals, as of its last suspension.
    pub globals: VectorCell<usize>,
    pub defers: Defers,
    /// The addresses of the locks that it has taken and not released, if it is a call that may be cancelled.
    pub held: VectorCell<usize>,
    /// How many cells such a call has borrowed.
    pub borrows: Cell<i32>,
    /// How many of its sleeps have been cut short since it was cancelled with a borrow.
    pub cut_sleeps: Cell<u8>,
    /// The call that it works for, or 0.
    pub client: Cell<Id>,
}

/// Owns a goroutine's extras, if it has any.
#[derive(Default)]
pub struct ExtrasBox(Cell<Option<NonNull<Extras>>>);

impl ExtrasBox {
    #[inline(never)]
    fn fill(&self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        let block = memory.allocate(Layout::new::<Extras>())?.cast();
        let (ends_to_resumer, owner, joiners, borrows) = Default::default();
        let (globals, held) = (VectorCell::new(), VectorCell::new());
        let (starter, cases, defers) = (Cell::new(Id(0)), CaseWaiters::new(), Defers::new());
        // SAFETY: the block is fresh.
        unsafe {
            block.write(Extras {
                starter,
                ends_to_resumer,
                owner,
                joiners,
                cases,
                globals,
                defers,
                held,
                borrows,
                cut_sleeps: Cell::new(0),
                client: Cell::new(Id(0)),
            })
        };
        self.0.set(Some(block));
        Ok(())
    }

    /// # Safety
    ///
    /// Its goroutine has ended, and nothing refers to the extras.
    #[inline(always)]
    pub(super) unsafe fn release(&self, memory: &mut impl Memory) {
        #[inline(never)]
        unsafe fn free(block: NonNull<Extras>, memory: &mut impl Memory) {
            // SAFETY: `fill` made the block with this layout, and nothing else refers to it.
            unsafe {
                let Extras { cases, globals, defers, held, .. } = block.as_ref();
                cases.release(memory);
                globals.release(memory);
                defers.release(memory);
                held.release(memory);
                memory.release(block.cast(), Layout::new::<Extras>());
            }
        }
        // SAFETY: nothing refers to the block.
        self.0.take().inspect(|&block| unsafe { free(block, memory) });
    }
}

impl Record {
    #[inline(always)]
    pub fn extras(&self) -> Option<&Extras> {
        // SAFETY: they are freed only when the goroutine has ended.
        self.extras.0.get().map(|block| unsafe { block.as_ref() })
    }

    #[inline(always)]
    pub fn make_extras(&self, memory: &mut impl Memory) -> Result<&Extras, NoRoom> {
        if self.extras().is_none() {
            self.extras.fill(memory)?;
        }
        self.extras().ok_or(NoRoom)
    }

    #[inline(always)]
    pub fn defers(&self) -> Option<&Defers> {
        self.extras().map(|extras| &extras.defers)
    }
}
