//! Locks and the like. Each lies in its user's memory, and all zero bytes make a new one.
//!
//! Waiters are served first in, first out. Whoever releases hands over what the waiter wanted, so a woken
//! goroutine has nothing left to do, and nobody overtakes it. Only a [`Mutex`] differs.
//!
//! An operation that may wait returns whether the running goroutine must suspend.
#![allow(unsafe_code)]

use crate::goroutine::{State, WaitQueue};
use crate::run_queue::RunQueue;
use crate::running::Running;
use crate::wait::Wait;
use core::cell::Cell;

/// An object was released that was not held, or a counter would leave its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unbalanced;

/// The layout that all the primitives share.
#[derive(Default)]
#[repr(C)]
struct Core {
    waiters: WaitQueue,
    count: Cell<usize>,
}

macro_rules! primitives {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name(Core);
    )*};
}

primitives! {
    /// A lock that any goroutine may unlock. Handing it over would cost a switch for each use, once one holder has
    /// been preempted. So a release only wakes the first waiter, and others may take the lock [`MOST_OVERTAKES`] times
    /// before that has its turn. If the waiter then finds it taken, the next release is for that waiter alone.
    Mutex;
    /// A lock for one writer or many readers. It counts the readers, or all ones for a writer.
    RwLock;
    /// A counter that goroutines wait on until it is zero.
    WaitGroup;
    /// Work that the first to come does while the others wait.
    Once;
    /// A queue of goroutines that wait for a signal.
    Condition;
    /// A count of permits.
    Semaphore;
}

/// How often a mutex may be taken ahead of a waiter that has been woken.
pub const MOST_OVERTAKES: usize = 256;

// The parts of a mutex's count.
const LOCKED: usize = 1;
const WOKEN: usize = 2;
const OVERTAKE: usize = 4;
const RESERVED: usize = MOST_OVERTAKES * OVERTAKE;

const WRITER: usize = usize::MAX;
const BEGUN: usize = 1;
const DONE: usize = 2;

impl Core {
    /// Queues the running goroutine unless it `passes`, and returns whether it must suspend.
    #[inline]
    fn wait_unless(&self, passes: bool, running: &Running, reason: Wait) -> bool {
        if !passes {
            running.wait_in(&self.waiters, reason);
        }
        !passes
    }
}

impl Mutex {
    /// Takes the lock if that needs no wait.
    #[inline(always)]
    pub fn try_lock(&self) -> bool {
        let count = self.0.count.get();
        let is_free = count & (LOCKED | RESERVED) == 0;
        if is_free {
            self.0.count.set(count + LOCKED + (count & WOKEN) * (OVERTAKE / WOKEN));
        }
        is_free
    }

    /// As [`try_lock`](Self::try_lock), for the waiter that has been woken. If it fails, it must wait again at once.
    #[inline]
    pub fn try_lock_as_woken(&self) -> bool {
        let is_free = self.0.count.get() & LOCKED == 0;
        self.0.count.set(if is_free { LOCKED } else { LOCKED | RESERVED });
        is_free
    }

    /// Waits until the lock is worth trying again. The goroutine must suspend.
    ///
    /// # Safety
    ///
    /// The lock stays valid and in place until the goroutine has been woken.
    #[inline]
    pub unsafe fn wait(&self, running: &Running, was_woken: bool) {
        let waiter = running.block(Wait::Mutex).as_waiter();
        if was_woken { self.0.waiters.push_front(waiter) } else { self.0.waiters.push(waiter) }
    }

    /// Whether it is held, or a waiter is about to take it.
    #[inline]
    pub fn is_locked(&self) -> bool {
        self.0.count.get() != 0
    }

    /// Releases the lock.
    #[inline(always)]
    pub fn unlock(&self, queue: &RunQueue) -> Result<(), Unbalanced> {
        let count = self.0.count.get();
        (count & LOCKED != 0).then_some(()).ok_or(Unbalanced)?;
        let is_awaited = count & WOKEN != 0 || queue.wake_first(&self.0.waiters);
        self.0.count.set(if is_awaited { (count - LOCKED) | WOKEN } else { 0 });
        Ok(())
    }
}

impl RwLock {
    /// Takes the lock if that needs no wait.
    #[inline]
    pub fn try_lock(&self, writes: bool) -> bool {
        self.0.waiters.is_empty() && self.admit(writes)
    }

    /// Takes the lock.
    ///
    /// # Safety
    ///
    /// The lock stays valid and in place until the goroutine has been woken.
    #[inline]
    pub unsafe fn lock(&self, running: &Running, writes: bool) -> bool {
        let reason = if writes { Wait::WriteLock } else { Wait::ReadLock };
        self.0.wait_unless(self.try_lock(writes), running, reason)
    }

    /// Takes the lock to read if no writer has it, ahead of any that wait. A reader can then take it twice.
    #[inline]
    pub fn try_read_ahead(&self) -> bool {
        self.admit(false)
    }

    /// Whether anyone has the lock.
    #[inline]
    pub fn is_locked(&self) -> bool {
        self.0.count.get() != 0
    }

    /// Whether a writer has the lock.
    #[inline]
    pub fn has_writer(&self) -> bool {
        self.0.count.get() == WRITER
    }

    /// Releases the lock to the next writer, or to all the readers that are next.
    pub fn unlock(&self, queue: &RunQueue, writes: bool) -> Result<(), Unbalanced> {
        let count = &self.0.count;
        count.set(match count.get() {
            WRITER if writes => 0,
            readers @ 1..WRITER if !writes => readers - 1,
            _ => return Err(Unbalanced),
        });
        self.admit_waiters(queue);
        Ok(())
    }

    /// Wakes the waiters that can have the lock now. That is due whenever one has given up.
    pub fn admit_waiters(&self, queue: &RunQueue) {
        while let Some(next) = self.0.waiters.first()
            && self.admit(next.goroutine.reason.get() == Wait::WriteLock)
        {
            queue.wake_first(&self.0.waiters);
        }
    }

    fn admit(&self, writes: bool) -> bool {
        let count = self.0.count.get();
        let admitted = if writes { count == 0 } else { count < WRITER - 1 };
        if admitted {
            self.0.count.set(if writes { WRITER } else { count + 1 });
        }
        admitted
    }
}

impl WaitGroup {
    /// Adds to the counter, and wakes the waiters if that makes it zero.
    pub fn add(&self, queue: &RunQueue, delta: isize) -> Result<(), Unbalanced> {
        let Core { waiters, count } = &self.0;
        count.set(count.get().checked_add_signed(delta).ok_or(Unbalanced)?);
        if count.get() == 0 {
            queue.wake_all(waiters);
        }
        Ok(())
    }

    /// The counter.
    pub fn count(&self) -> usize {
        self.0.count.get()
    }

    /// Waits until the counter is zero.
    ///
    /// # Safety
    ///
    /// The group stays valid and in place until the goroutine has been woken.
    #[inline]
    pub unsafe fn wait(&self, running: &Running) -> bool {
        self.0.wait_unless(self.0.count.get() == 0, running, Wait::Group)
    }
}

impl Once {
    /// Returns whether the caller is the first, and so must do the work.
    #[inline]
    pub fn claim(&self) -> bool {
        let first = self.0.count.get() == 0;
        if first {
            self.0.count.set(BEGUN);
        }
        first
    }

    /// Waits until the work that another goroutine has claimed is done.
    ///
    /// # Safety
    ///
    /// The once stays valid and in place until the goroutine has been woken.
    #[inline]
    pub unsafe fn wait(&self, running: &Running) -> bool {
        self.0.wait_unless(self.0.count.get() == DONE, running, Wait::Once)
    }

    /// Marks the work as done, and wakes the waiters.
    pub fn finish(&self, queue: &RunQueue) -> Result<(), Unbalanced> {
        queue.wake_all(&self.0.waiters);
        (self.0.count.replace(DONE) == BEGUN).then_some(()).ok_or(Unbalanced)
    }
}

impl Condition {
    /// Waits for a signal. The goroutine must suspend.
    ///
    /// # Safety
    ///
    /// The condition stays valid and in place until the goroutine has been woken.
    pub unsafe fn wait(&self, running: &Running, reason: Wait) {
        running.wait_in(&self.0.waiters, reason);
    }

    /// Wakes the first waiter, or `all` of them.
    pub fn signal(&self, queue: &RunQueue, all: bool) {
        while queue.wake_first(&self.0.waiters) && all {}
    }
}

impl Semaphore {
    /// A semaphore that has `permits`.
    pub const fn new(permits: usize) -> Self {
        Self(Core { waiters: WaitQueue::new(), count: Cell::new(permits) })
    }

    /// The permits that it has.
    pub fn permits(&self) -> usize {
        self.0.count.get()
    }

    /// Takes `permits` if that needs no wait.
    #[inline]
    pub fn try_acquire(&self, permits: usize) -> bool {
        self.0.waiters.is_empty() && self.take(permits)
    }

    /// Takes `permits`.
    ///
    /// # Safety
    ///
    /// The semaphore stays valid and in place until the goroutine has been woken.
    #[inline]
    pub unsafe fn acquire(&self, running: &Running, permits: usize) -> bool {
        running.goroutine().waiter.value.set(core::ptr::without_provenance_mut(permits));
        self.0.wait_unless(self.try_acquire(permits), running, Wait::Semaphore)
    }

    /// Adds `permits`.
    pub fn release(&self, queue: &RunQueue, permits: usize) -> Result<(), Unbalanced> {
        self.0.count.set(self.0.count.get().checked_add(permits).ok_or(Unbalanced)?);
        self.hand_out_permits(queue);
        Ok(())
    }

    pub(crate) fn hand_out_permits(&self, queue: &RunQueue) {
        while self.0.waiters.first().is_some_and(|next| self.take(next.value.get().addr())) {
            queue.wake_first(&self.0.waiters);
        }
    }

    fn take(&self, permits: usize) -> bool {
        self.0.count.get().checked_sub(permits).map(|left| self.0.count.set(left)).is_some()
    }
}

/// The goroutines that wait on addresses, for locks that have no room for a queue of their own.
pub struct Addresses([WaitQueue; 61]);

impl Addresses {
    /// A table in which nothing waits.
    pub const fn new() -> Self {
        Self([const { WaitQueue::new() }; _])
    }

    fn queue(&self, address: usize) -> &WaitQueue {
        &self.0[address % self.0.len()]
    }

    /// Waits until the address is woken. The goroutine must suspend.
    pub fn wait(&'static self, running: &Running, address: usize, reason: Wait) {
        running.goroutine().waiter.value.set(core::ptr::without_provenance_mut(address));
        running.wait_in(self.queue(address), reason);
    }

    /// Wakes up to `most` of those that wait on an address, in order, and returns how many.
    pub fn wake(&self, queue: &RunQueue, address: usize, most: usize) -> usize {
        let waiters = self.queue(address);
        let woken = waiters.iter().filter(|waiter| waiter.value.get().addr() == address).take(most);
        woken.fold(0, |count, waiter| {
            waiters.remove(waiter);
            queue.wake(waiter.goroutine, State::Ready);
            count + 1
        })
    }
}

impl Default for Addresses {
    fn default() -> Self {
        Self::new()
    }
}
