//! Locks and their kin; [`cowrt_sched::sync`] has their rules. Releasing what is not held is fatal.
//!
//! The safety condition of each call that may block is that the object stays where it is, and
//! valid, until the call returns. The call itself keeps a collected one alive.
#![allow(unsafe_code)]

use super::abort::raise;
use crate::platform::fatal;
use crate::platform::intrinsics::suspend;
use crate::state::{self, block_cancel, unblock_cancel};
use cowrt_sched::Scheduler;
use cowrt_sched::sync::Unbalanced;

pub use cowrt_sched::sync::{Condition, Mutex, Once, RwLock, Semaphore, WaitGroup};

const UNLOCKED: &str = "unlock of a lock that is not held";

#[inline(always)]
fn blocking(operation: impl FnOnce(&mut Scheduler) -> bool) {
    if state::with(|runtime| operation(&mut runtime.scheduler)) {
        suspend();
    }
}

#[inline(always)]
fn balanced(complaint: &str, operation: impl FnOnce(&mut Scheduler) -> Result<(), Unbalanced>) {
    state::with(|runtime| operation(&mut runtime.scheduler)).unwrap_or_else(|_| fatal(complaint));
}

/// What a lock guards may be given an address in the goroutine's stack.
#[inline(always)]
fn begin_holding() {
    block_cancel();
    state::with(|runtime| runtime.scheduler.note_sharing());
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
/// See the module.
#[inline]
pub unsafe fn lock(mutex: &Mutex) {
    begin_holding();
    // SAFETY: the caller's promise.
    blocking(|scheduler| unsafe { scheduler.lock(mutex) });
}

/// Releases a mutex.
#[inline]
pub fn unlock(mutex: &Mutex) {
    unblock_cancel();
    balanced(UNLOCKED, |scheduler| scheduler.unlock(mutex));
}

/// Takes a read-write lock.
///
/// # Safety
///
/// See the module.
#[inline]
pub unsafe fn lock_rw(lock: &RwLock, writes: bool) {
    begin_holding();
    // SAFETY: the caller's promise.
    blocking(|scheduler| unsafe { scheduler.lock_rw(lock, writes) });
}

/// Releases a read-write lock.
pub fn unlock_rw(lock: &RwLock, writes: bool) {
    unblock_cancel();
    balanced(UNLOCKED, |scheduler| scheduler.unlock_rw(lock, writes));
}

/// Adds to a group's counter. Taking it below zero panics.
#[inline]
pub fn add(group: &WaitGroup, delta: isize) {
    if state::with(|runtime| runtime.scheduler.add(group, delta)).is_err() {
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
/// See the module.
#[inline]
pub unsafe fn wait_for_group(group: &WaitGroup) {
    // SAFETY: the caller's promise.
    blocking(|scheduler| unsafe { scheduler.wait_for_group(group) });
}

/// Returns true to the first caller, which must call [`end_once`]. Others get false after that.
///
/// # Safety
///
/// See the module.
#[inline]
pub unsafe fn begin_once(once: &Once) -> bool {
    let first = once.claim().then(begin_holding).is_some();
    // SAFETY: the caller's promise.
    blocking(|scheduler| !first && unsafe { scheduler.wait_for_once(once) });
    first
}

/// Says that the work of a once is done.
pub fn end_once(once: &Once) {
    unblock_cancel();
    balanced("end of a once that is not under way", |scheduler| scheduler.finish_once(once));
}

/// Releases `mutex`, blocks until a signal, and takes it again.
///
/// # Safety
///
/// See the module.
#[inline]
pub unsafe fn wait_for_signal(condition: &Condition, mutex: &Mutex) {
    // SAFETY: the caller's promise.
    unsafe {
        balanced(UNLOCKED, |scheduler| scheduler.wait_for_signal(condition, mutex));
        suspend();
        lock(mutex);
    }
    unblock_cancel();
}

/// Wakes the first goroutine that waits for a condition, or `all`.
pub fn signal(condition: &Condition, all: bool) {
    state::with(|runtime| runtime.scheduler.signal(condition, all));
}

/// Takes permits from a semaphore.
///
/// # Safety
///
/// See the module.
#[inline]
pub unsafe fn acquire(semaphore: &Semaphore, permits: usize) {
    // SAFETY: the caller's promise.
    blocking(|scheduler| unsafe { scheduler.acquire(semaphore, permits) });
}

/// Adds permits to a semaphore.
pub fn release(semaphore: &Semaphore, permits: usize) {
    balanced("a semaphore's count overflows", |scheduler| scheduler.release(semaphore, permits));
}
