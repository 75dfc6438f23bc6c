//! `flockfile`. stdio itself takes no lock, so its holder is also not preempted: nothing else can then
//! write in between its calls, unless one of them blocks.
#![allow(unsafe_code)]

use super::mutex::{
    Mutex, RECURSIVE, pthread_mutex_lock, pthread_mutex_trylock, pthread_mutex_unlock,
};
use crate::global::Global;
use core::cell::Cell;
use cowrt_attributes::never_suspends;
use cowrt_runtime::{disable_preemption, enable_preemption, fatal, malloc};

struct Lock {
    mutex: Mutex,
    file: Cell<usize>,
    /// The calls that hold it or wait for it. With none, it can serve another file.
    users: Cell<usize>,
    next: Option<&'static Lock>,
}

static LOCKS: Global<Option<&'static Lock>> = Global::new(None);

#[never_suspends]
fn lock_of(file: usize) -> &'static Lock {
    let all = || core::iter::successors(LOCKS.get(), |lock| lock.next);
    let known = all()
        .find(|lock| lock.file.get() == file)
        .or_else(|| all().find(|lock| lock.users.get() == 0));
    let lock = known.unwrap_or_else(|| {
        let block = malloc::allocate(size_of::<Lock>()).cast::<Lock>();
        let (file, users) = Default::default();
        if block.is_null() {
            fatal("out of memory");
        }
        // SAFETY: the block is fresh, and is never freed.
        unsafe {
            block.write(Lock { mutex: Mutex::new(RECURSIVE), file, users, next: LOCKS.get() });
            LOCKS.set(Some(&*block));
            &*block
        }
    });
    lock.file.set(file);
    lock
}

#[inline(always)]
fn take(file: usize, acquire: impl FnOnce(&Mutex) -> i32) -> i32 {
    let lock = lock_of(file);
    lock.users.update(|users| users + 1);
    let error = acquire(&lock.mutex);
    if error == 0 {
        disable_preemption()
    } else {
        lock.users.update(|users| users - 1)
    }
    error
}

#[unsafe(no_mangle)]
extern "C" fn flockfile(file: usize) {
    take(file, |mutex| pthread_mutex_lock(mutex));
}

#[unsafe(no_mangle)]
extern "C" fn ftrylockfile(file: usize) -> i32 {
    take(file, |mutex| pthread_mutex_trylock(mutex))
}

#[unsafe(no_mangle)]
extern "C" fn funlockfile(file: usize) {
    let lock = lock_of(file);
    if pthread_mutex_unlock(&lock.mutex) == 0 {
        lock.users.update(|users| users - 1);
        enable_preemption();
    }
}
