//! Locks and the like, with the rules of [`cowrt_sched::sync`]. Releasing what is not held is
//! fatal.
//!
//! A call that blocks on a collected object keeps that object alive.
#![allow(unsafe_code)]

use super::abort::raise;
use super::with_room;
use crate::platform::fatal;
use crate::platform::intrinsics::suspend;
use crate::state::{self, Runtime, block_cancel, unblock_cancel};
use cowrt_attributes::never_suspends;
use cowrt_sched::sync::Unbalanced;
use cowrt_sched::{RunQueue, Running, Wait};

pub use cowrt_sched::sync::{Condition, Mutex, Once, RwLock, Semaphore, WaitGroup};

const UNLOCKED: &str = "unlock of a lock that is not held";

#[inline(always)]
fn blocking(operation: impl FnOnce(&Running) -> bool) {
    if state::with(|runtime| operation(runtime.scheduler.running())) {
        suspend();
    }
}

/// The deadline of a wait that has none.
pub const NEVER: u64 = u64::MAX;

/// Blocks if `enqueue` says so, until `deadline` at the latest. Returns false if the goroutine has left
/// the queue without what it waited for, because the time ran out or it was withdrawn.
#[inline(always)]
pub fn wait_until(deadline: u64, enqueue: impl FnOnce(&Running) -> bool) -> bool {
    #[never_suspends]
    fn make_room() -> Option<()> {
        state::with(|Runtime { heap, scheduler, .. }| scheduler.make_room_for_timer(heap).ok())
    }
    #[never_suspends]
    fn set_timeout(deadline: u64) {
        state::with(|Runtime { heap, scheduler, .. }| scheduler.set_timeout(heap, deadline))
            .unwrap_or_else(|_| fatal("out of memory"));
    }
    #[never_suspends]
    fn end_timeout() {
        state::with(|runtime| runtime.scheduler.end_timeout());
    }
    if deadline != NEVER {
        with_room(true, make_room);
    }
    if !state::with(|runtime| enqueue(runtime.scheduler.running())) {
        return true;
    }
    if deadline == NEVER {
        return suspend() == 0;
    }
    set_timeout(deadline);
    let is_granted = suspend() == 0;
    end_timeout();
    is_granted
}

#[inline(always)]
fn balanced(complaint: &str, operation: impl FnOnce(&RunQueue) -> Result<(), Unbalanced>) {
    state::with(|runtime| operation(runtime.scheduler.run_queue()))
        .unwrap_or_else(|_| fatal(complaint));
}

/// Keeps a host from cancelling the running goroutine until it has released this lock.
#[inline(always)]
pub fn note_taken<T>(lock: &T) {
    state::with(|Runtime { heap, scheduler, .. }| {
        scheduler.note_taken(heap, core::ptr::from_ref(lock).addr())
    });
}

/// Undoes [`note_taken`], if the running goroutine took the lock.
#[inline(always)]
pub fn note_released<T>(lock: &T) {
    state::with(|runtime| runtime.scheduler.note_released(core::ptr::from_ref(lock).addr()));
}

/// Takes a mutex if that needs no wait.
#[inline(always)]
pub fn try_lock(mutex: &Mutex) -> bool {
    mutex.try_lock().then(|| note_taken(mutex)).is_some()
}

/// Takes a read-write lock if that needs no wait.
#[inline]
pub fn try_lock_rw(lock: &RwLock, writes: bool) -> bool {
    lock.try_lock(writes).then(|| note_taken(lock)).is_some()
}

/// Takes a mutex.
///
/// # Safety
///
/// The mutex stays valid and in place until the call returns.
#[inline(always)]
pub unsafe fn lock(mutex: &Mutex) {
    #[inline(never)]
    unsafe fn wait(mutex: &Mutex) {
        // SAFETY: the mutex outlives this call.
        unsafe { contend(mutex, NEVER) };
    }
    if !try_lock(mutex) {
        // SAFETY: the mutex outlives this call.
        unsafe { wait(mutex) }
    }
}

/// As [`lock`], but gives up at `deadline`. Returns whether it has the mutex.
///
/// # Safety
///
/// The mutex stays valid and in place until the call returns.
#[inline]
pub unsafe fn lock_until(mutex: &Mutex, deadline: u64) -> bool {
    // SAFETY: the mutex outlives this call.
    try_lock(mutex) || unsafe { contend(mutex, deadline) }
}

/// As [`lock_until`], once [`try_lock`] has failed.
#[inline(always)]
unsafe fn contend(mutex: &Mutex, deadline: u64) -> bool {
    block_cancel();
    let mut was_woken = false;
    let has_lock = loop {
        was_woken = wait_until(deadline, |running| {
            // SAFETY: the mutex outlives this call, which returns only once the goroutine has left its queue.
            unsafe { mutex.wait(running, was_woken) };
            true
        });
        if !was_woken || mutex.try_lock_as_woken() {
            break was_woken;
        }
    };
    unblock_cancel();
    has_lock.then(|| note_taken(mutex)).is_some()
}

/// Releases a mutex.
#[inline(always)]
pub fn unlock(mutex: &Mutex) {
    balanced(UNLOCKED, |queue| mutex.unlock(queue));
    note_released(mutex);
}

/// Takes a read-write lock.
///
/// # Safety
///
/// The lock stays valid and in place until the call returns.
#[inline]
pub unsafe fn lock_rw(lock: &RwLock, writes: bool) {
    note_taken(lock);
    // SAFETY: the lock outlives this call, which returns only once the goroutine is woken.
    blocking(|running| unsafe { lock.lock(running, writes) });
}

/// Takes a read-write lock to read unless a writer has it, ahead of the writers that wait.
#[inline]
pub fn try_read_ahead(lock: &RwLock) -> bool {
    lock.try_read_ahead().then(|| note_taken(lock)).is_some()
}

/// As [`lock_rw`], but gives up at `deadline`. Returns whether it has the lock.
///
/// # Safety
///
/// The lock stays valid and in place until the call returns.
#[inline]
pub unsafe fn lock_rw_until(lock: &RwLock, writes: bool, deadline: u64) -> bool {
    note_taken(lock);
    // SAFETY: the lock outlives this call, which returns only once the goroutine has left its queue.
    let has_lock = wait_until(deadline, |running| unsafe { lock.lock(running, writes) });
    if !has_lock {
        note_released(lock);
        state::with(|runtime| lock.admit_waiters(runtime.scheduler.run_queue()));
    }
    has_lock
}

/// Releases a read-write lock.
pub fn unlock_rw(lock: &RwLock, writes: bool) {
    note_released(lock);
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
    let first = once.claim().then(|| note_taken(once)).is_some();
    // SAFETY: the once outlives this call, which returns only once the goroutine is woken.
    blocking(|running| !first && unsafe { once.wait(running) });
    first
}

/// Says that the work of a once is done.
pub fn end_once(once: &Once) {
    note_released(once);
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
        unlock(mutex);
        block_cancel();
        state::with(|runtime| condition.wait(runtime.scheduler.running(), Wait::Condition));
        suspend();
        lock(mutex);
    }
    unblock_cancel();
}

/// Blocks until a signal or `deadline`, and returns whether a signal came. A host cannot cancel this wait.
///
/// # Safety
///
/// The condition stays valid and in place for as long as the goroutine is in its queue.
#[inline(always)]
pub unsafe fn await_signal(condition: &Condition, deadline: u64) -> bool {
    block_cancel();
    let is_signalled = wait_until(deadline, |running| {
        // SAFETY: the condition outlives the wait.
        unsafe { condition.wait(running, Wait::Signal) };
        true
    });
    unblock_cancel();
    is_signalled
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

/// Takes one permit, but gives up at `deadline`. Returns whether it has one.
///
/// # Safety
///
/// The semaphore stays valid and in place until the call returns, and all its waiters want one permit.
#[inline]
pub unsafe fn acquire_until(semaphore: &Semaphore, deadline: u64) -> bool {
    // SAFETY: the semaphore outlives this call, which returns only once the goroutine has left its queue.
    wait_until(deadline, |running| unsafe { semaphore.acquire(running, 1) })
}

/// Adds permits to a semaphore.
pub fn release(semaphore: &Semaphore, permits: usize) {
    balanced("a semaphore's count overflows", |queue| semaphore.release(queue, permits));
}
