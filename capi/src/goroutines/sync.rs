//! Locks and the other synchronisation primitives.
#![allow(unsafe_code)]

use cowrt_runtime::sync::{self, Condition, Mutex, Once, RwLock, Semaphore, WaitGroup};

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_mutex_lock(mutex: &Mutex) {
    // SAFETY: the caller keeps it in place while a goroutine waits on it.
    unsafe { sync::lock(mutex) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_mutex_try_lock(mutex: &Mutex) -> bool {
    sync::try_lock(mutex)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_mutex_unlock(mutex: &Mutex) {
    sync::unlock(mutex);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_rwlock_read_lock(lock: &RwLock) {
    // SAFETY: the caller keeps it in place while a goroutine waits on it.
    unsafe { sync::lock_rw(lock, false) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_rwlock_try_read_lock(lock: &RwLock) -> bool {
    sync::try_lock_rw(lock, false)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_rwlock_read_unlock(lock: &RwLock) {
    sync::unlock_rw(lock, false);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_rwlock_write_lock(lock: &RwLock) {
    // SAFETY: the caller keeps it in place while a goroutine waits on it.
    unsafe { sync::lock_rw(lock, true) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_rwlock_try_write_lock(lock: &RwLock) -> bool {
    sync::try_lock_rw(lock, true)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_rwlock_write_unlock(lock: &RwLock) {
    sync::unlock_rw(lock, true);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_wait_group_add(group: &WaitGroup, delta: isize) {
    sync::add(group, delta);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_wait_group_wait(group: &WaitGroup) {
    // SAFETY: the caller keeps it in place while a goroutine waits on it.
    unsafe { sync::wait_for_group(group) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_once_begin(once: &Once) -> bool {
    // SAFETY: the caller keeps it in place while a goroutine waits on it.
    unsafe { sync::begin_once(once) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_once_end(once: &Once) {
    sync::end_once(once);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_cond_wait(cond: &Condition, mutex: &Mutex) {
    // SAFETY: the caller keeps it in place while a goroutine waits on it.
    unsafe { sync::wait_for_signal(cond, mutex) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_cond_signal(cond: &Condition) {
    sync::signal(cond, false);
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_cond_broadcast(cond: &Condition) {
    sync::signal(cond, true);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn cowrt_semaphore_acquire(semaphore: &Semaphore, permits: usize) {
    // SAFETY: the caller keeps it in place while a goroutine waits on it.
    unsafe { sync::acquire(semaphore, permits) }
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_semaphore_try_acquire(semaphore: &Semaphore, permits: usize) -> bool {
    semaphore.try_acquire(permits)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_semaphore_release(semaphore: &Semaphore, permits: usize) {
    sync::release(semaphore, permits);
}
