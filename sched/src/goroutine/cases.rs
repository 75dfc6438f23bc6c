//! The waiters of a goroutine that is blocked in a select, one for each case.
//!
//! Whoever takes one of them out of its queue takes the rest out too, and so does the select's
//! timer. A queue therefore never holds a stale waiter. Their memory is kept for the next select.
#![allow(unsafe_code)]

use super::{Goroutine, State, WaitQueue, Waiter, WaiterNode};

use crate::{Memory, NoRoom};
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

/// The waiter of a case. It is in no queue if the case has no channel.
#[repr(C)]
pub struct CaseWaiter {
    pub waiter: WaiterNode,
    pub sends: bool,
}

pub struct CaseWaiters {
    block: Cell<NonNull<CaseWaiter>>,
    capacity: Cell<usize>,
    /// The number of cases of the last select that blocked.
    count: Cell<usize>,
    /// The channels of that select are roots although it may have ended.
    is_held: Cell<bool>,
}

impl CaseWaiters {
    pub const fn new() -> Self {
        Self {
            block: Cell::new(NonNull::dangling()),
            capacity: Cell::new(0),
            count: Cell::new(0),
            is_held: Cell::new(false),
        }
    }

    /// # Safety
    ///
    /// A select has blocked, and no room has been made for another since.
    unsafe fn all(&self) -> &[CaseWaiter] {
        // SAFETY: `begin_select` wrote `count` waiters.
        unsafe { core::slice::from_raw_parts(self.block.get().as_ptr(), self.count.get()) }
    }

    pub fn hold(&self) {
        self.is_held.set(true);
    }

    /// Returns how many cases were held.
    pub fn release_hold(&self) -> usize {
        if self.is_held.take() { self.count.get() } else { 0 }
    }

    /// An address inside each channel that is held.
    pub fn held(&self) -> impl Iterator<Item = usize> {
        // SAFETY: only a select that has blocked is held, and no other begins until it is released.
        let cases = if self.is_held.get() { unsafe { self.all() } } else { &[] };
        cases.iter().map(|case| case.waiter.object())
    }

    /// The waiter of a case, if it receives. `index` is below what [`release_hold`](Self::release_hold) has just returned.
    pub fn receiver(&self, index: usize) -> Option<&WaiterNode> {
        // SAFETY: a select has blocked, and no other has begun since.
        unsafe { self.all() }.get(index).filter(|case| !case.sends).map(|case| &case.waiter)
    }

    pub fn make_room(&self, memory: &mut impl Memory, count: usize) -> Result<(), NoRoom> {
        if count > self.capacity.get() {
            let block = memory.allocate(Layout::array::<CaseWaiter>(count).map_err(|_| NoRoom)?)?;
            self.release(memory);
            self.block.set(block.cast());
            self.capacity.set(count);
        }
        Ok(())
    }

    pub fn release(&self, memory: &mut impl Memory) {
        if let capacity @ 1.. = self.capacity.take()
            && let Ok(layout) = Layout::array::<CaseWaiter>(capacity)
        {
            // SAFETY: the block was allocated with this layout, and none of it is in a queue.
            unsafe { memory.release(self.block.get().cast(), layout) };
        }
    }
}

impl Goroutine {
    /// The case that its last select carried out, unless the time ran out.
    #[inline]
    pub fn chosen_case(self) -> Option<usize> {
        self.chosen.get().checked_sub(1).map(|index| index as usize)
    }

    #[inline]
    pub fn set_chosen_case(self, index: Option<usize>) {
        self.chosen.set(index.map_or(0, |index| index as u32 + 1));
    }

    /// The waiters of its select.
    ///
    /// # Safety
    ///
    /// It is selecting.
    pub unsafe fn cases(&self) -> &[CaseWaiter] {
        // SAFETY: it is selecting.
        self.extras().map_or(&[], |extras| unsafe { extras.cases.all() })
    }

    /// Blocks in a select. Each case gives its queue, its value and whether it sends.
    ///
    /// # Safety
    ///
    /// [`CaseWaiters::make_room`] has made room for all the cases.
    #[inline]
    pub unsafe fn begin_select<'a>(
        self,
        waiters: &CaseWaiters,
        cases: impl ExactSizeIterator<Item = (Option<&'a WaitQueue>, *mut u8, bool)>,
    ) {
        waiters.count.set(cases.len());
        for (index, (queue, value, sends)) in cases.enumerate() {
            // SAFETY: the block has room for a waiter for each case.
            let waiter = unsafe {
                let case = waiters.block.get().add(index);
                case.write(CaseWaiter { waiter: WaiterNode::new(self), sends });
                Waiter(case.cast())
            };
            waiter.value.set(value);
            queue.inspect(|queue| queue.push(waiter));
        }
        self.state.set(State::Selecting);
    }

    /// Ends the select that it is blocked in. The `winner`, if any, has already left its queue.
    #[inline(never)]
    pub fn end_select(self, winner: Option<Waiter>) {
        let mut chosen = None;
        // SAFETY: this is called only for a goroutine that is selecting.
        for (index, case) in unsafe { self.cases() }.iter().enumerate() {
            let waiter = Waiter(NonNull::from(&case.waiter));
            if Some(waiter) == winner {
                chosen = Some(index);
                // A value that it is given is a root through the record's own waiter.
                self.waiter.queue.set(waiter.queue.get());
                self.waiter.value.set(waiter.value.get());
            } else if let Some(queue) = waiter.queue.get() {
                // SAFETY: a goroutine that is selecting keeps each of its channels alive.
                unsafe { queue.as_ref() }.remove(waiter);
            }
        }
        self.set_chosen_case(chosen);
    }
}
