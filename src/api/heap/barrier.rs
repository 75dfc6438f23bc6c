//! The write barrier, for whole values and for mutable borrows.

use crate::api::Trace;
use core::cell::UnsafeCell;
use core::mem::replace;
use core::ops::Range;
use cowrt_abi::barrier::{BLOCK_SHIFT, GUARDS_OFFSET_WORDS, Guards};
use cowrt_runtime::owners::ledger::{self, Lent};
use cowrt_runtime::{self as runtime, owners};

/// Promises, for the whole module, that every pointer is stored in a collected object through the
/// write barrier. A program that allocates through [`raw`](crate::raw) needs that for generational
/// and incremental collection, which any other has by default. Write it once, in the crate that is linked.
///
/// ```standalone_crate
/// // SAFETY: no code here or in a dependency stores into collected objects through raw pointers.
/// cowrt::promise_barriers!(unsafe);
///
/// fn main() {
///     let cell = cowrt::Gc::new(cowrt::GcCell::new(None));
///     while cowrt::stats().minor_collections == 0 {
///         cell.set(Some(cowrt::Gc::new([7_u8; 100])));
///     }
///     assert_eq!(cell.get().map(|bytes| bytes[99]), Some(7));
/// }
/// ```
///
/// # Safety
///
/// Safe code keeps the promise. Code that uses [`raw`](crate::raw), and C that is linked in, must
/// call [`raw::write`](crate::raw::write) or [`raw::write_range`](crate::raw::write_range).
#[macro_export]
macro_rules! promise_barriers {
    (unsafe) => {
        const _: () = {
            #[unsafe(link_section = "cowrt.object")]
            #[allow(dead_code)]
            static PROMISE: [u8; 9] = *b"barriers ";
        };
    };
}

/// Follows the store of a value, anywhere in memory, with no safepoint between.
#[inline(always)]
pub fn wrote<T: Trace>(place: *const T) {
    if const { !T::POINTERS.is_none() } {
        wrote_bytes(place as usize, size_of::<T>());
    }
}

#[inline(always)]
fn wrote_bytes(start: usize, bytes: usize) {
    // SAFETY: the test of `cowrt_abi::barrier`. A value lies within one object.
    unsafe {
        let guards = &*owners::RUNS.cast::<usize>().add(GUARDS_OFFSET_WORDS).cast::<Guards>();
        let block = start.wrapping_sub(guards.base) >> BLOCK_SHIFT;
        if block < guards.blocks && *((guards.bytes + block) as *const u8) != 0 {
            runtime::write_range(start as *const u8, bytes);
        }
    }
}

/// Stores through a `&mut` have no barrier, and the borrow may span safepoints. So its memory is a
/// root while it lasts, and gets the barrier at its end.
pub struct Loan(Option<usize>);

impl Loan {
    #[inline(always)]
    pub fn of<T: ?Sized>(place: &UnsafeCell<T>) -> Self {
        let may_point = align_of_val(place) >= align_of::<usize>();
        let matters = may_point && owners::has_barriers();
        Self(matters.then(|| {
            lend(Lent { start: place.get().cast::<u8>() as usize, bytes: size_of_val(place) })
        }))
    }

    /// Makes a range a root, with barriers or without.
    pub fn of_range(range: Range<usize>) -> Self {
        Self(Some(lend(Lent { start: range.start, bytes: range.len() })))
    }
}

impl Drop for Loan {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(index) = self.0 {
            take_back(index);
        }
    }
}

fn take_back(index: usize) {
    let Lent { start, bytes } = ledger::with(|ledger| {
        let free = Lent { start: replace(&mut ledger.free_loan, index + 1), bytes: 0 };
        replace(&mut ledger.loans[index], free)
    });
    wrote_bytes(start, bytes);
}

fn lend(lent: Lent) -> usize {
    ledger::with(|ledger| match ledger.free_loan.checked_sub(1) {
        Some(index) => {
            ledger.free_loan = replace(&mut ledger.loans[index], lent).start;
            index
        }
        None => {
            cowrt_runtime::owners::with_system_memory(|memory| ledger.loans.push(memory, lent))
                .unwrap_or_else(|_| runtime::fatal("out of memory"));
            ledger.loans.len() - 1
        }
    })
}
