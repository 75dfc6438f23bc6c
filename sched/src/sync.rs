//! Locks and their kin. Each lies in its user's memory, and all zero bytes make a new one.
//!
//! Waiters are served first in, first out, and nobody overtakes them, so none starves. Whoever
//! releases hands over what the waiter wanted, so a woken goroutine has nothing left to do.
//!
//! An operation that may wait returns whether the goroutine must suspend. Its safety condition is
//! that the object stays where it is, and valid, until that goroutine has been woken.
#![allow(unsafe_code)]

use crate::goroutine::State;
use crate::wait::WaitQueue;
use crate::{Scheduler, Wait};
use core::cell::Cell;

/// An object was released that was not held, or a counter would leave its range.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unbalanced;

/// The one shape that they all have.
#[derive(Default)]
#[repr(C)]
struct Gate {
    waiters: WaitQueue,
    count: Cell<usize>,
}

macro_rules! gates {
    ($($(#[$doc:meta])* $name:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        #[repr(transparent)]
        pub struct $name(Gate);
    )*};
}

gates! {
    /// A lock that any goroutine may unlock. It counts 1 while it is held.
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

const WRITER: usize = usize::MAX;
const BEGUN: usize = 1;
const DONE: usize = 2;

impl Mutex {
    /// Takes the lock if that needs no wait.
    #[inline]
    pub fn try_lock(&self) -> bool {
        self.0.count.replace(1) == 0
    }
}

impl RwLock {
    /// Takes the lock if that needs no wait.
    #[inline]
    pub fn try_lock(&self, writes: bool) -> bool {
        self.0.waiters.is_empty() && self.admit(writes)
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

impl Once {
    /// Whether the caller is the first, and must do the work.
    #[inline]
    pub fn claim(&self) -> bool {
        let first = self.0.count.get() == 0;
        if first {
            self.0.count.set(BEGUN);
        }
        first
    }
}

impl Semaphore {
    /// One that has `permits`.
    pub const fn new(permits: usize) -> Self {
        // SAFETY: all zero bytes make an empty queue.
        Self(Gate { waiters: unsafe { core::mem::zeroed() }, count: Cell::new(permits) })
    }

    /// Takes `permits` if that needs no wait.
    #[inline]
    pub fn try_acquire(&self, permits: usize) -> bool {
        self.0.waiters.is_empty() && self.take(permits)
    }

    fn take(&self, permits: usize) -> bool {
        self.0.count.get().checked_sub(permits).map(|left| self.0.count.set(left)).is_some()
    }
}

impl Scheduler {
    #[inline]
    fn wait_unless(&mut self, passes: bool, gate: &Gate, reason: Wait) -> bool {
        if !passes {
            self.wait_in(&gate.waiters, reason);
        }
        !passes
    }

    /// Takes a mutex.
    ///
    /// # Safety
    ///
    /// See the module.
    #[inline]
    pub unsafe fn lock(&mut self, mutex: &Mutex) -> bool {
        self.wait_unless(mutex.try_lock(), &mutex.0, Wait::Mutex)
    }

    /// Releases a mutex.
    #[inline]
    pub fn unlock(&mut self, Mutex(gate): &Mutex) -> Result<(), Unbalanced> {
        let handed_over = self.wake_first(&gate.waiters);
        (gate.count.replace(handed_over.into()) != 0).then_some(()).ok_or(Unbalanced)
    }

    /// Takes a read-write lock.
    ///
    /// # Safety
    ///
    /// See the module.
    #[inline]
    pub unsafe fn lock_rw(&mut self, lock: &RwLock, writes: bool) -> bool {
        let reason = if writes { Wait::WriteLock } else { Wait::ReadLock };
        self.wait_unless(lock.try_lock(writes), &lock.0, reason)
    }

    /// Releases a read-write lock to the next writer, or to all the readers that are next.
    pub fn unlock_rw(&mut self, lock: &RwLock, writes: bool) -> Result<(), Unbalanced> {
        let Gate { waiters, count } = &lock.0;
        count.set(match count.get() {
            WRITER if writes => 0,
            readers @ 1..WRITER if !writes => readers - 1,
            _ => return Err(Unbalanced),
        });
        while let Some(next) = waiters.first()
            && lock.admit(next.goroutine.reason.get() == Wait::WriteLock)
        {
            self.wake_first(waiters);
        }
        Ok(())
    }

    /// Adds to a group's counter, and wakes its waiters if that makes zero.
    pub fn add(&mut self, WaitGroup(gate): &WaitGroup, delta: isize) -> Result<(), Unbalanced> {
        gate.count.set(gate.count.get().checked_add_signed(delta).ok_or(Unbalanced)?);
        if gate.count.get() == 0 {
            self.wake_all(&gate.waiters);
        }
        Ok(())
    }

    /// Waits until a group's counter is zero.
    ///
    /// # Safety
    ///
    /// See the module.
    #[inline]
    pub unsafe fn wait_for_group(&mut self, WaitGroup(gate): &WaitGroup) -> bool {
        self.wait_unless(gate.count.get() == 0, gate, Wait::Group)
    }

    /// Waits until a once that another has [claimed](Once::claim) is done.
    ///
    /// # Safety
    ///
    /// See the module.
    #[inline]
    pub unsafe fn wait_for_once(&mut self, Once(gate): &Once) -> bool {
        self.wait_unless(gate.count.get() == DONE, gate, Wait::Once)
    }

    /// Says that the work of a once is done.
    pub fn finish_once(&mut self, Once(gate): &Once) -> Result<(), Unbalanced> {
        self.wake_all(&gate.waiters);
        (gate.count.replace(DONE) == BEGUN).then_some(()).ok_or(Unbalanced)
    }

    /// Releases `mutex` and waits for a signal. The goroutine must suspend, then lock it again.
    ///
    /// # Safety
    ///
    /// See the module.
    pub unsafe fn wait_for_signal(
        &mut self,
        Condition(gate): &Condition,
        mutex: &Mutex,
    ) -> Result<(), Unbalanced> {
        self.unlock(mutex).map(|()| self.wait_in(&gate.waiters, Wait::Condition))
    }

    /// Wakes the first goroutine that waits for a condition, or `all`.
    pub fn signal(&mut self, Condition(gate): &Condition, all: bool) {
        while self.wake_first(&gate.waiters) && all {}
    }

    /// Takes permits from a semaphore.
    ///
    /// # Safety
    ///
    /// See the module.
    #[inline]
    pub unsafe fn acquire(&mut self, semaphore: &Semaphore, permits: usize) -> bool {
        self.running().waiter.value.set(core::ptr::without_provenance_mut(permits));
        self.wait_unless(semaphore.try_acquire(permits), &semaphore.0, Wait::Semaphore)
    }

    /// Adds permits to a semaphore.
    pub fn release(&mut self, semaphore: &Semaphore, permits: usize) -> Result<(), Unbalanced> {
        let count = &semaphore.0.count;
        count.set(count.get().checked_add(permits).ok_or(Unbalanced)?);
        self.hand_out_permits(semaphore);
        Ok(())
    }

    pub(crate) fn hand_out_permits(&mut self, semaphore: &Semaphore) {
        let waiters = &semaphore.0.waiters;
        while waiters.first().is_some_and(|next| semaphore.take(next.value.get().addr())) {
            self.wake_first(waiters);
        }
    }

    #[inline]
    pub(crate) fn wait_in(&mut self, queue: &WaitQueue, reason: Wait) {
        queue.push(self.block(reason).as_waiter());
    }

    #[inline]
    fn wake_first(&mut self, queue: &WaitQueue) -> bool {
        queue.pop().map(|waiter| self.wake(waiter.goroutine, State::Ready)).is_some()
    }

    #[inline]
    pub(crate) fn wake_all(&mut self, queue: &WaitQueue) {
        while self.wake_first(queue) {}
    }
}
