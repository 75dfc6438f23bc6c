//! `<threads.h>`, whose objects are those of `<pthread.h>`. On wasm32 an `int` is passed as a pointer is.
#![allow(unsafe_code)]

use super::lifetime::{self, ThreadBody};
use super::mutex::{self, Condition, Mutex, NORMAL, RECURSIVE};
use super::time::Timespec;
use crate::errno::{EAGAIN, EBUSY, ETIMEDOUT};
use cowrt_runtime::Body;
use cowrt_runtime::threads::{self, Thread, WordLock};

const SUCCESS: i32 = 0;

/// The result that stands for an error number.
fn result(error: i32) -> i32 {
    const BUSY: i32 = 1;
    const ERROR: i32 = 2;
    const NO_MEMORY: i32 = 3;
    const TIMED_OUT: i32 = 4;
    match error {
        0 => SUCCESS,
        EBUSY => BUSY,
        EAGAIN => NO_MEMORY,
        ETIMEDOUT => TIMED_OUT,
        _ => ERROR,
    }
}

/// Defines functions that pass their arguments on to POSIX's.
macro_rules! forwards {
    ($($name:ident($($argument:ident: $type:ty),*) => $call:expr;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type),*) -> i32 {
            // SAFETY: C asks the same of the caller as POSIX does.
            result(unsafe { $call })
        }
    )*};
}

forwards! {
    thrd_create(out: *mut Thread, body: ThreadBody, argument: *mut u8) => lifetime::pthread_create(out, None, body, argument);
    thrd_join(thread: Thread, out: *mut *mut u8) => lifetime::pthread_join(thread, out);
    thrd_detach(thread: Thread) => lifetime::pthread_detach(thread);
    mtx_lock(lock: &Mutex) => mutex::pthread_mutex_lock(lock);
    mtx_trylock(lock: &Mutex) => mutex::pthread_mutex_trylock(lock);
    mtx_timedlock(lock: &Mutex, time: &Timespec) => mutex::pthread_mutex_timedlock(lock, time);
    mtx_unlock(lock: &Mutex) => mutex::pthread_mutex_unlock(lock);
    cnd_init(condition: *mut Condition) => mutex::pthread_cond_init(condition, None);
    cnd_signal(condition: &Condition) => mutex::pthread_cond_signal(condition);
    cnd_broadcast(condition: &Condition) => mutex::pthread_cond_broadcast(condition);
    cnd_wait(condition: *const Condition, lock: &Mutex) => mutex::pthread_cond_wait(condition, lock);
    cnd_timedwait(condition: *const Condition, lock: &Mutex, time: &Timespec) => mutex::pthread_cond_timedwait(condition, lock, time);
    tss_create(out: &mut u32, destructor: Option<Body>) => lifetime::pthread_key_create(out, destructor);
    tss_set(key: u32, value: *mut u8) => lifetime::pthread_setspecific(key, value);
}

#[unsafe(no_mangle)]
extern "C" fn thrd_exit(status: *mut u8) -> ! {
    lifetime::pthread_exit(status)
}

#[unsafe(no_mangle)]
extern "C" fn thrd_current() -> Thread {
    threads::current()
}

#[unsafe(no_mangle)]
extern "C" fn thrd_equal(one: usize, other: usize) -> i32 {
    (one == other).into()
}

#[unsafe(no_mangle)]
extern "C" fn thrd_yield() {
    cowrt_runtime::yield_now();
}

/// No signal can cut a sleep short, so it fails only for a time that is not valid.
#[unsafe(no_mangle)]
unsafe extern "C" fn thrd_sleep(time: &Timespec, left: *mut Timespec) -> i32 {
    unsafe extern "C" {
        fn nanosleep(time: &Timespec, left: *mut Timespec) -> i32;
    }
    // SAFETY: the caller gives null or room for the time that is left.
    if unsafe { nanosleep(time, left) } == 0 { 0 } else { -2 }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mtx_init(lock: *mut Mutex, kind: i32) -> i32 {
    const RECURSIVE_BIT: i32 = 1;
    // SAFETY: the caller gives room for it.
    unsafe { lock.write(Mutex::new(if kind & RECURSIVE_BIT == 0 { NORMAL } else { RECURSIVE })) };
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn mtx_destroy(_: &Mutex) {}

#[unsafe(no_mangle)]
extern "C" fn cnd_destroy(_: &Condition) {}

#[unsafe(no_mangle)]
extern "C" fn call_once(once: &WordLock, routine: extern "C" fn()) {
    super::locks::pthread_once(once, routine);
}

#[unsafe(no_mangle)]
extern "C" fn tss_get(key: u32) -> *mut u8 {
    lifetime::pthread_getspecific(key)
}

#[unsafe(no_mangle)]
extern "C" fn tss_delete(key: u32) {
    lifetime::pthread_key_delete(key);
}
