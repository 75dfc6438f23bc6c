//! The lock for writing to a descriptor.
//!
//! A goroutine that is in the middle of a line goes first if no write is under way, since others
//! would write into the same line. At the end of a line, or after many writes with none, the lock
//! goes to whoever has waited longest.
#![allow(unsafe_code)]

use super::host;
use super::transfer::must_wait_to_write;
use crate::goroutines::addresses::WordLock;
use crate::goroutines::sync::{self, Condition, Mutex};
use crate::platform::fatal;
use crate::state::{self, block_cancel, unblock_cancel};
use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Allocator, Vector};

/// After this many writes in a row before a waiter, a buffered writer is made to show each piece
/// of its output, so that the end of its line is seen.
const MANY_OVERTAKES: u32 = 8;

/// After this many the lock passes anyway: the output may have no lines.
const MAX_OVERTAKES: u32 = 64;

#[derive(Default)]
pub struct WriteLock {
    /// Nobody is suspended while holding it.
    mutex: Mutex,
    is_free: Condition,
    waiters: Cell<u32>,
    overtakes: Cell<u32>,
    is_taken: Cell<bool>,
    /// It is free, but only a goroutine that already waits may take it.
    is_handed_over: Cell<bool>,
    /// The turn to read from the same descriptor through stdio.
    pub reading: WordLock,
}

/// One for each descriptor that has needed one. They are never freed.
static mut LOCKS: Vector<(u32, NonNull<WriteLock>)> = Vector::new();

impl WriteLock {
    /// Takes the lock to write to `fd`, if a write must wait for it.
    #[inline(always)]
    pub fn take_for(fd: u32) -> Option<&'static Self> {
        must_wait_to_write(fd).then(|| Self::of(fd)).inspect(|lock| lock.take())
    }

    #[never_suspends]
    pub fn of(fd: u32) -> &'static Self {
        let locks = &raw mut LOCKS;
        // SAFETY: there is one thread, only this function uses the table, and a lock is never freed.
        unsafe {
            if let Some((_, lock)) = (*locks).iter().find(|(known, _)| *known == fd) {
                return lock.as_ref();
            }
            let lock = state::with(|runtime| runtime.heap.allocate(Layout::new::<Self>()));
            let lock = lock.unwrap_or_else(|_| fatal("out of memory")).cast::<Self>();
            lock.write(Self::default());
            host::push(&mut *locks, (fd, lock));
            lock.as_ref()
        }
    }

    #[inline(never)]
    fn take(&'static self) {
        block_cancel();
        let mut waits = self.is_taken.get() || self.is_handed_over.get();
        while waits {
            self.waiters.update(|count| count + 1);
            // SAFETY: both lie in a write lock, which is never moved or freed.
            unsafe {
                sync::lock(&self.mutex);
                sync::wait_for_signal(&self.is_free, &self.mutex);
            }
            sync::unlock(&self.mutex);
            self.waiters.update(|count| count - 1);
            waits = self.is_taken.get();
        }
        self.is_taken.set(true);
        self.is_handed_over.set(false);
    }

    /// Returns whether the next piece of output must ask for the lock, however small it is.
    pub fn end(&self, at_end_of_line: bool) -> bool {
        unblock_cancel();
        let waited_for = self.waiters.get() != 0;
        let handed_over = waited_for && (at_end_of_line || self.overtakes.get() == MAX_OVERTAKES);
        self.overtakes.update(|count| if waited_for && !handed_over { count + 1 } else { 0 });
        self.is_taken.set(false);
        self.is_handed_over.set(handed_over);
        sync::signal(&self.is_free, false);
        handed_over || self.overtakes.get() >= MANY_OVERTAKES
    }
}
