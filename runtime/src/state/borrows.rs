//! The count of the borrows of a Rust guest's cells, for which a call may not be cancelled.
#![allow(unsafe_code)]

use core::sync::atomic::AtomicBool;

/// The borrows that the running goroutine has begun in this turn, less those that it has ended.
static mut BORROWS: i32 = 0;

/// A cancelled call may be waiting for the end of a borrow.
pub static IS_AWAITED: AtomicBool = AtomicBool::new(false);

/// Counts a borrow that begins, or with -1, one that ends.
#[inline(always)]
pub fn count_borrow(change: i32) {
    // SAFETY: there is one thread, and no reference to the static.
    unsafe { BORROWS = BORROWS.wrapping_add(change) }
}

/// Whether the scheduler is to be told of a count, when this turn ends.
#[inline(always)]
pub fn are_untold() -> bool {
    // SAFETY: as above.
    cfg!(feature = "owners") && unsafe { BORROWS } != 0
}

impl super::Runtime {
    /// Adds the count to that of the running goroutine, if there is one.
    #[inline(always)]
    pub fn tell_borrows(&mut self) {
        if are_untold() {
            // SAFETY: as above.
            unsafe {
                self.scheduler.note_borrows(&mut self.heap, BORROWS);
                BORROWS = 0;
            }
        }
    }
}
