//! Mutexes and conditions.
#![allow(unsafe_code)]

use super::attributes::{ConditionAttributes, LockAttributes};
use super::time::{Clock, Timespec, timed};
use crate::errno::{EAGAIN, EBUSY, EDEADLK, EINVAL, EPERM};
use core::cell::Cell;
use cowrt_runtime::sync::{self, NEVER};
use cowrt_runtime::threads::{cancellable, lock_owner, test_cancel};

pub const NORMAL: i32 = 0;
pub const RECURSIVE: i32 = 1;
pub const ERROR_CHECKING: i32 = 2;

#[derive(Default)]
#[repr(C)]
pub struct Mutex {
    kind: i32,
    lock: sync::Mutex,
    /// Who has it, or 0. A normal one does not keep track.
    owner: Cell<u32>,
    /// How often its owner has taken it again.
    depth: Cell<u32>,
}

const _: () = assert!(
    size_of::<Mutex>() <= size_of::<[usize; 6]>()
        && size_of::<Condition>() <= size_of::<[usize; 12]>()
);

impl Mutex {
    pub fn new(kind: i32) -> Self {
        Self { kind, ..Self::default() }
    }

    #[inline(always)]
    fn is_callers(&self) -> bool {
        self.kind != NORMAL && self.owner.get() == lock_owner()
    }

    /// Takes it again if the caller has it, and otherwise by `acquire`. Both give an error number.
    #[inline(always)]
    fn take(&self, if_callers: i32, acquire: impl FnOnce(&sync::Mutex) -> i32) -> i32 {
        if self.is_callers() {
            let deeper = self.depth.get().checked_add(1);
            return match self.kind {
                RECURSIVE => deeper.map(|depth| self.depth.set(depth)).map_or(EAGAIN, |()| 0),
                _ => if_callers,
            };
        }
        let error = acquire(&self.lock);
        if error == 0 && self.kind != NORMAL {
            self.owner.set(lock_owner());
        }
        error
    }

    #[inline(always)]
    fn may_be_unlocked(&self) -> bool {
        if self.kind == NORMAL { self.lock.is_locked() } else { self.is_callers() }
    }

    #[inline(always)]
    fn release(&self) {
        self.owner.set(0);
        sync::unlock(&self.lock);
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_mutex_init(
    mutex: *mut Mutex,
    attributes: Option<&LockAttributes>,
) -> i32 {
    // SAFETY: the caller gives room for it.
    unsafe { mutex.write(Mutex::new(attributes.map_or(NORMAL, |it| it.kind.into()))) };
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_mutex_destroy(mutex: &Mutex) -> i32 {
    if mutex.lock.is_locked() { EBUSY } else { 0 }
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_mutex_lock(mutex: &Mutex) -> i32 {
    mutex.take(EDEADLK, |lock| {
        // SAFETY: POSIX has the caller keep a mutex in place while it is in use.
        unsafe { sync::lock(lock) };
        0
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_mutex_trylock(mutex: &Mutex) -> i32 {
    mutex.take(EBUSY, |lock| if sync::try_lock(lock) { 0 } else { EBUSY })
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_mutex_timedlock(mutex: &Mutex, time: &Timespec) -> i32 {
    pthread_mutex_clocklock(mutex, Clock::REAL_TIME, time)
}

#[unsafe(no_mangle)]
extern "C" fn pthread_mutex_clocklock(mutex: &Mutex, clock: Clock, time: &Timespec) -> i32 {
    mutex.take(EDEADLK, |lock| match sync::try_lock(lock) {
        true => 0,
        // SAFETY: POSIX has the caller keep a mutex in place while it is in use.
        false => timed(time, clock, |deadline| unsafe { sync::lock_until(lock, deadline) }),
    })
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_mutex_unlock(mutex: &Mutex) -> i32 {
    if !mutex.may_be_unlocked() {
        return EPERM;
    }
    match mutex.depth.get() {
        0 => mutex.release(),
        depth => mutex.depth.set(depth - 1),
    }
    0
}

/// No mutex is robust, or has a priority ceiling.
#[unsafe(no_mangle)]
extern "C" fn pthread_mutex_consistent(_: &Mutex) -> i32 {
    EINVAL
}

#[unsafe(no_mangle)]
extern "C" fn pthread_mutex_getprioceiling(_: &Mutex, _: *mut i32) -> i32 {
    EINVAL
}

#[unsafe(no_mangle)]
extern "C" fn pthread_mutex_setprioceiling(_: &Mutex, _: i32, _: *mut i32) -> i32 {
    EINVAL
}

#[derive(Default)]
#[repr(C)]
pub struct Condition {
    waiters: sync::Condition,
    clock: Clock,
}

impl Condition {
    /// Returns whether it was signalled. The condition may have been destroyed by then.
    #[inline(always)]
    fn wait(&self, mutex: &Mutex, deadline: u64) -> bool {
        let mut depth = 0;
        let is_signalled = cancellable(|| {
            depth = mutex.depth.take();
            mutex.release();
            // SAFETY: POSIX has the caller keep a condition in place while a thread is blocked on it.
            unsafe { sync::await_signal(&self.waiters, deadline) }
        });
        pthread_mutex_lock(mutex);
        mutex.depth.set(depth);
        if !is_signalled {
            test_cancel();
        }
        is_signalled
    }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_cond_init(
    condition: *mut Condition,
    attributes: Option<&ConditionAttributes>,
) -> i32 {
    let clock = attributes.map_or(Clock::REAL_TIME, ConditionAttributes::clock);
    // SAFETY: the caller gives room for it.
    unsafe { condition.write(Condition { clock, ..Condition::default() }) };
    0
}

#[unsafe(no_mangle)]
extern "C" fn pthread_cond_destroy(_: &Condition) -> i32 {
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_cond_wait(condition: *const Condition, mutex: &Mutex) -> i32 {
    if !mutex.may_be_unlocked() {
        return EPERM;
    }
    // SAFETY: the caller gives a condition.
    unsafe { &*condition }.wait(mutex, NEVER);
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn pthread_cond_timedwait(
    condition: *const Condition,
    mutex: &Mutex,
    time: &Timespec,
) -> i32 {
    // SAFETY: the caller gives a condition.
    unsafe { pthread_cond_clockwait(condition, mutex, (*condition).clock, time) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pthread_cond_clockwait(
    condition: *const Condition,
    mutex: &Mutex,
    clock: Clock,
    time: &Timespec,
) -> i32 {
    if !mutex.may_be_unlocked() {
        return EPERM;
    }
    // SAFETY: the caller gives a condition.
    timed(time, clock, |deadline| unsafe { &*condition }.wait(mutex, deadline))
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_cond_signal(condition: &Condition) -> i32 {
    sync::signal(&condition.waiters, false);
    0
}

#[unsafe(no_mangle)]
pub extern "C" fn pthread_cond_broadcast(condition: &Condition) -> i32 {
    sync::signal(&condition.waiters, true);
    0
}
