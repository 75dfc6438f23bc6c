//! Deferred cancellation: a thread that is asked to end does so at its next cancellation point.
//!
//! A program that cancels no thread carries none of this.

use super::{Thread, exit};
use crate::state;
use cowrt_abi::part;
use cowrt_sched::Id;

/// The result of a thread that was cancelled.
const CANCELED: *mut u8 = core::ptr::without_provenance_mut(usize::MAX);

/// Asks a thread to end, and wakes it if it is blocked at a cancellation point.
pub fn cancel(thread: Thread) {
    part::thread_cancel::link();
    part::threads::link();
    let cancellation = &thread.cancellation;
    cancellation.is_requested.set(true);
    if !cancellation.is_disabled.get() {
        state::with(|runtime| runtime.scheduler.withdraw(cancellation.waiter.get()));
    }
}

/// The running goroutine's thread, unless it has none and so cannot have been cancelled.
#[inline(always)]
fn known_thread() -> Option<Thread> {
    part::thread_cancel::is_linked().then_some(())?;
    state::with(|runtime| runtime.existing_attachment()?.thread())
}

/// A cancellation point.
#[inline(always)]
pub fn test_cancel() {
    let is_due =
        |it: Thread| it.cancellation.is_requested.get() && !it.cancellation.is_disabled.get();
    if part::thread_cancel::is_linked() && known_thread().is_some_and(is_due) {
        exit(CANCELED);
    }
}

/// Makes a wait a cancellation point. A cancellation withdraws the goroutine from it, so the caller must
/// put its own state in order, and then call [`test_cancel`].
#[inline(always)]
pub fn cancellable<T>(wait: impl FnOnce() -> T) -> T {
    let note_waiter = |is_waiting: bool| {
        let own = state::with(|runtime| runtime.scheduler.current()).filter(|_| is_waiting);
        known_thread().inspect(|thread| thread.cancellation.waiter.set(own.unwrap_or(Id(0))));
    };
    test_cancel();
    if part::thread_cancel::is_linked() {
        note_waiter(true);
    }
    let result = wait();
    if part::thread_cancel::is_linked() {
        note_waiter(false);
    }
    result
}
