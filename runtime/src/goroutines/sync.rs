//! Locks and the like, with the rules of [`cowrt_sched::sync`]. Releasing what is not held is
//! fatal.
//!
//! A call that blocks on a collected object keeps that object alive.
#![allow(unsafe_code)]

use super::abort::raise;
use crate::platform::fatal;
use crate::platform::intrinsics::suspend;
use crate::state::{self, block_cancel, unblock_cancel};
use cowrt_sched::sync::Unbalanced;
use cowrt_sched::{RunQueue, Running};

pub use cowrt_sched::sync::{Condition, Mutex, Once, RwLock, Semaphore, WaitGroup};

const UNLOCKED: &str = "unlock of a lock that is not held";

#[inline(always)]
fn blocking(operation: impl FnOnce(&Running) -> bool) {
    if state::with(|runtime| operation(runtime.scheduler.running())) {
        suspend();
    }
}

#[inline(always)]
fn balanced(complaint: &str, operation: impl FnOnce(&RunQueue) -> Result<(), Unbalanced>) {
    state::with(|runtime| operation(runtime.scheduler.run_queue()))
        .unwrap_or_else(|_| fatal(complaint));
}

/// Blocks cancellation, and notes that the guarded data may get an address in this stack.
#[inline(always)]
fn begin_holding() {
    block_cancel();
    state::with(|runtime| runtime.scheduler.running().note_sharing());
}

/// Takes a mutex if that needs no wait.
#[inline]
pub fn try_lock(mutex: &Mutex) -> bool {
    mutex.try_lock().then(begin_holding).is_some()
}

/// Takes a read-write lock if that needs no wait.
#[inline]
pub fn try_lock_rw(lock: &RwLock, writes: bool) -> bool {
    lock.try_lock(writes).then(begin_holding).is_some()
}

/// Takes a mutex.
///
/// # Safety
///
/// The mutex stays valid and in place until the call returns.
#[inline]
pub unsafe fn lock(mutex: &Mutex) {
    begin_holding();
    // SAFETY: the mutex outlives this call, which returns only once the goroutine is woken.
    blocking(|running| unsafe { mutex.lock(running) });
}

/// Releases a mutex.
#[inline]
pub fn unlock(mutex: &Mutex) {
    unblock_cancel();
    balanced(UNLOCKED, |queue| mutex.unlock(queue));
}

/// Takes a read-write lock.
///
/// # Safety
///
/// The lock stays valid and in place until the call returns.
#[inline]
pub unsafe fn lock_rw(lock: &RwLock, writes: bool) {
    begin_holding();
    // SAFETY: the lock outlives this call, which returns only once the goroutine is woken.
    blocking(|running| unsafe { lock.lock(running, writes) });
}

/// Releases a read-write lock.
pub fn unlock_rw(lock: &RwLock, writes: bool) {
    unblock_cancel();
    balanced(UNLOCKED, |queue| lock.unlock(queue, writes));
}

/// Adds to a group's counter. Taking it below zero panics.
#[inline]
pub fn add(group: &WaitGroup, delta: isize) {
    if state::with(|runtime| group.add(runtime.scheduler.run_queue(), delta)).is_err() {
        raise(if delta < 0 {
            c"negative wait group counter"
        } else {
            c"wait group counter overflows"
        });
    }
}

/// Blocks until a group's counter is zero.
///
/// # Safety
///
/// The group stays valid and in place until the call returns.
#[inline]
pub unsafe fn wait_for_group(group: &WaitGroup) {
    // SAFETY: the group outlives this call, which returns only once the goroutine is woken.
    blocking(|running| unsafe { group.wait(running) });
}

/// Returns true to the first caller, which must call [`end_once`]. Others get false after that.
///
/// # Safety
///
/// The once stays valid and in place until the call returns.
#[inline]
pub unsafe fn begin_once(once: &Once) -> bool {
    let first = once.claim().then(begin_holding).is_some();
    // SAFETY: the once outlives this call, which returns only once the goroutine is woken.
    blocking(|running| !first && unsafe { once.wait(running) });
    first
}

/// Says that the work of a once is done.
pub fn end_once(once: &Once) {
    unblock_cancel();
    balanced("end of a once that is not under way", |queue| once.finish(queue));
}

/// Releases `mutex`, blocks until a signal, and takes it again.
///
/// # Safety
///
/// Both objects stay valid and in place until the call returns.
#[inline]
pub unsafe fn wait_for_signal(condition: &Condition, mutex: &Mutex) {
    // SAFETY: both objects outlive this call, which returns only after both waits.
    unsafe {
        balanced(UNLOCKED, |queue| mutex.unlock(queue));
        state::with(|runtime| condition.wait(runtime.scheduler.running()));
        suspend();
        lock(mutex);
    }
    unblock_cancel();
}

/// Wakes the first goroutine that waits for a condition, or `all`.
pub fn signal(condition: &Condition, all: bool) {
    state::with(|runtime| condition.signal(runtime.scheduler.run_queue(), all));
}

/// Takes permits from a semaphore.
///
/// # Safety
///
/// The semaphore stays valid and in place until the call returns.
#[inline]
pub unsafe fn acquire(semaphore: &Semaphore, permits: usize) {
    // SAFETY: the semaphore outlives this call, which returns only once the goroutine is woken.
    blocking(|running| unsafe { semaphore.acquire(running, permits) });
}

/// Adds permits to a semaphore.
pub fn release(semaphore: &Semaphore, permits: usize) {
    balanced("a semaphore's count overflows", |queue| semaphore.release(queue, permits));
}
