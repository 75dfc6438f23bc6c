//! The borrows of a Rust guest's cells that a cancelled call holds.
//!
//! Such a borrow cannot be taken away. Its value may be in the middle of a sort, which only the sort's own code can mend,
//! and a reference from it may have been kept. So the call goes on until its last borrow ends, and others wait for that.
#![cfg(feature = "owners")]

use super::goroutine::sleep;
use crate::platform::intrinsics;
use crate::state;
use crate::state::borrows::{IS_AWAITED, count_borrow};
use core::sync::atomic::Ordering::Relaxed;
use cowrt_abi::part;
use cowrt_attributes::{never_inlined, never_suspends};

/// How long a goroutine waits before it tries a cell again. A cell has no room for a queue.
const RETRY_NANOSECONDS: i64 = 5_000_000;

/// Counts the end of a borrow. A call that was cancelled during it ends here.
#[inline(always)]
pub fn end_borrow() {
    #[cold]
    #[never_inlined]
    fn release() {
        let suspends = !state::is_marking()
            && state::with(|runtime| {
                runtime.tell_borrows();
                let suspends =
                    !runtime.driver.is_panicking && runtime.scheduler.releases_borrower();
                IS_AWAITED.store(runtime.scheduler.has_borrower(), Relaxed);
                suspends
            });
        if suspends {
            intrinsics::suspend();
        }
    }
    count_borrow(-1);
    if IS_AWAITED.load(Relaxed) {
        release();
    }
}

/// Follows a borrow that was refused. If a cancelled call may be the cause, this waits a little and says to try again.
///
/// Only a call waits, and only one that has no borrow of its own. It might be the cause itself, and others would find its
/// cell taken. The borrows of other goroutines are not counted.
#[cold]
#[never_inlined]
pub fn await_borrower() -> bool {
    #[never_suspends]
    fn is_any() -> bool {
        !state::is_marking()
            && state::with(|runtime| {
                runtime.tell_borrows();
                !runtime.driver.is_panicking && runtime.scheduler.may_await_borrower()
            })
    }
    let waits = part::orphans::is_linked() && is_any();
    if waits {
        sleep(RETRY_NANOSECONDS);
    }
    waits
}
