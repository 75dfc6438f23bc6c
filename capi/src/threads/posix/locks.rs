//! Read-write locks, spin locks, barriers, onces and semaphores.
#![allow(unsafe_code)]

use super::attributes::LockAttributes;
use super::time::{Clock, Timespec, timed};
use crate::errno::{EAGAIN, EBUSY, EDEADLK, EINVAL, EOVERFLOW, EPERM};
use core::cell::Cell;
use core::mem::MaybeUninit;
use cowrt_runtime::sync::{self, NEVER, Semaphore};
use cowrt_runtime::threads::{self, WordLock, cancellable, lock_owner, test_cancel};

const _: () = assert!(
    size_of::<RwLock>() <= 32
        && size_of::<Barrier>() <= size_of::<[usize; 5]>()
        && size_of::<Semaphore>() <= size_of::<[usize; 4]>()
);

/// A reader goes ahead of the writers that wait, because it may have the lock already.
#[derive(Default)]
#[repr(C)]
struct RwLock {
    lock: sync::RwLock,
    /// The last to have taken it to write.
    writer: Cell<u32>,
}

impl RwLock {
    fn try_take(&self, writes: bool) -> bool {
        let is_taken = if writes {
            sync::try_lock_rw(&self.lock, true)
        } else {
            sync::try_read_ahead(&self.lock)
        };
        self.note(is_taken && writes);
        is_taken
    }

    fn note(&self, is_writer: bool) {
        if is_writer {
            self.writer.set(lock_owner());
        }
    }

    #[inline(always)]
    fn take(&self, writes: bool, time: Option<(&Timespec, Clock)>) -> i32 {
        if self.try_take(writes) {
            return 0;
        } else if self.lock.has_writer() && self.writer.get() == lock_owner() {
            return EDEADLK;
        }
        // SAFETY: POSIX has the caller keep a lock in place while it is in use.
        let wait = |deadline| unsafe { sync::lock_rw_until(&self.lock, writes, deadline) };
        let error = match time {
            Some((time, clock)) => timed(time, clock, wait),
            None => (wait(NEVER), 0).1,
        };
        self.note(error == 0 && writes);
        error
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_rwlock_init(lock: *mut RwLock, _: Option<&LockAttributes>) -> i32 {
    // SAFETY: the caller gives room for it.
    unsafe { lock.write(RwLock::default()) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_rwlock_destroy(_: &RwLock) -> i32 {
    0
}

macro_rules! rw_locks {
    ($($writes:literal => $lock:ident, $try:ident, $timed:ident, $clock:ident;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $lock(lock: &RwLock) -> i32 {
            lock.take($writes, None)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $try(lock: &RwLock) -> i32 {
            if lock.try_take($writes) { 0 } else { EBUSY }
        }

        #[unsafe(no_mangle)]
        extern "C" fn $timed(lock: &RwLock, time: &Timespec) -> i32 {
            $clock(lock, Clock::REAL_TIME, time)
        }

        #[unsafe(no_mangle)]
        extern "C" fn $clock(lock: &RwLock, clock: Clock, time: &Timespec) -> i32 {
            lock.take($writes, Some((time, clock)))
        }
    )*};
}

rw_locks! {
    false => pthread_rwlock_rdlock, pthread_rwlock_tryrdlock, pthread_rwlock_timedrdlock, pthread_rwlock_clockrdlock;
    true => pthread_rwlock_wrlock, pthread_rwlock_trywrlock, pthread_rwlock_timedwrlock, pthread_rwlock_clockwrlock;
}

#[unsafe(no_mangle)]
extern "C" fn pthread_rwlock_unlock(lock: &RwLock) -> i32 {
    if !lock.lock.is_locked() {
        return EPERM;
    }
    lock.writer.set(0);
    sync::unlock_rw(&lock.lock, lock.lock.has_writer());
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_spin_init(lock: &mut u32, _: i32) -> i32 {
    *lock = 0;
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_spin_destroy(_: &WordLock) -> i32 {
    0
}

/// Spinning would only keep the lock's holder from running.
#[unsafe(no_mangle)]
extern "C" fn pthread_spin_lock(lock: &WordLock) -> i32 {
    if lock.take() { 0 } else { EINVAL }
}

#[unsafe(no_mangle)]
extern "C" fn pthread_spin_trylock(lock: &WordLock) -> i32 {
    if lock.try_take() { 0 } else { EBUSY }
}

#[unsafe(no_mangle)]
extern "C" fn pthread_spin_unlock(lock: &WordLock) -> i32 {
    lock.release(false);
    0
}

/// If its thread exits in the routine, the next caller makes that call anew.
#[unsafe(no_mangle)]
pub extern "C" fn pthread_once(once: &WordLock, routine: extern "C" fn()) -> i32 {
    extern "C" fn give_up(once: *mut u8) {
        // SAFETY: `call` has passed its once, which it has taken.
        unsafe { &*once.cast::<WordLock>() }.release(false);
    }
    #[inline(never)]
    fn call(once: &WordLock, routine: extern "C" fn()) {
        let mut cleanup = MaybeUninit::uninit();
        // SAFETY: the handler lies in this frame, and is removed before that returns.
        unsafe {
            threads::push_cleanup(
                cleanup.as_mut_ptr(),
                Some(give_up),
                core::ptr::from_ref(once).cast_mut().cast(),
            );
            routine();
            threads::pop_cleanup(cleanup.as_mut_ptr(), false);
        }
        once.release(true);
    }
    if once.take() {
        call(once, routine);
    }
    0
}

#[derive(Default)]
#[repr(C)]
struct Barrier {
    waiters: sync::Condition,
    count: u32,
    arrived: Cell<u32>,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_barrier_init(
    barrier: *mut Barrier,
    _: Option<&LockAttributes>,
    count: u32,
) -> i32 {
    if count == 0 {
        return EINVAL;
    }
    // SAFETY: the caller gives room for it.
    unsafe { barrier.write(Barrier { count, ..Barrier::default() }) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_barrier_destroy(barrier: &Barrier) -> i32 {
    if barrier.arrived.get() == 0 { 0 } else { EBUSY }
}

/// A waiter does not look at the barrier again, so the last to arrive may destroy it at once.
#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_barrier_wait(barrier: *const Barrier) -> i32 {
    const SERIAL_THREAD: i32 = -1;
    // SAFETY: the caller gives a barrier, and keeps it in place while a thread is blocked on it.
    unsafe {
        let Barrier { waiters, count, arrived } = &*barrier;
        arrived.set((arrived.get() + 1) % (*count).max(1));
        if arrived.get() == 0 {
            sync::signal(waiters, true);
            return SERIAL_THREAD;
        }
        sync::await_signal(waiters, NEVER);
    }
    0
}

/// `SEM_VALUE_MAX`.
const MOST_PERMITS: usize = i32::MAX as usize;

/// The calls on semaphores report by `errno`.
fn status(error: i32) -> i32 {
    if error == 0 {
        return 0;
    }
    cowrt_runtime::set_errno(error);
    -1
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sem_init(semaphore: *mut Semaphore, _: i32, permits: u32) -> i32 {
    if permits as usize > MOST_PERMITS {
        return status(EINVAL);
    }
    // SAFETY: the caller gives room for it.
    unsafe { semaphore.write(Semaphore::new(permits as usize)) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn sem_destroy(_: &Semaphore) -> i32 {
    0
}

#[inline(always)]
fn acquire(semaphore: &Semaphore, deadline: u64) -> bool {
    // SAFETY: POSIX has the caller keep a semaphore in place while a thread is blocked on it.
    let has_permit = cancellable(|| unsafe { sync::acquire_until(semaphore, deadline) });
    if !has_permit {
        test_cancel();
    }
    has_permit
}

#[unsafe(no_mangle)]
extern "C" fn sem_wait(semaphore: &Semaphore) -> i32 {
    while !acquire(semaphore, NEVER) {}
    0
}

#[unsafe(no_mangle)]
extern "C" fn sem_trywait(semaphore: &Semaphore) -> i32 {
    status(if semaphore.try_acquire(1) { 0 } else { EAGAIN })
}

#[unsafe(no_mangle)]
extern "C" fn sem_timedwait(semaphore: &Semaphore, time: &Timespec) -> i32 {
    test_cancel();
    if semaphore.try_acquire(1) {
        0
    } else {
        status(timed(time, Clock::REAL_TIME, |it| acquire(semaphore, it)))
    }
}

#[unsafe(no_mangle)]
extern "C" fn sem_post(semaphore: &Semaphore) -> i32 {
    if semaphore.permits() == MOST_PERMITS {
        return status(EOVERFLOW);
    }
    sync::release(semaphore, 1);
    0
}

#[unsafe(no_mangle)]
extern "C" fn sem_getvalue(semaphore: &Semaphore, permits: &mut i32) -> i32 {
    *permits = semaphore.permits() as i32;
    0
}
