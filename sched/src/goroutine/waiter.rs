//! The queues in which goroutines wait on a channel, a lock or another goroutine.
//!
//! A waiter is in at most one queue, and it leaves that queue before its memory is freed.
#![allow(unsafe_code)]

use super::Goroutine;
use core::cell::Cell;
use core::ops::Deref;
use core::ptr::NonNull;

/// One operation that waits. A goroutine's record holds one, and a select has one for each case.
#[repr(C)]
pub struct WaiterNode {
    next: Cell<Option<Waiter>>,
    /// This is stale in the first waiter of a queue, so that a pop touches no other waiter.
    previous: Cell<Option<Waiter>>,
    pub goroutine: Goroutine,
    /// A channel operation keeps its value's address, or null, here. A semaphore keeps a count.
    pub value: Cell<*mut u8>,
    /// The queue that it is or was in. That lies inside what it waits on, and so keeps it alive.
    pub queue: Cell<Option<NonNull<WaitQueue>>>,
}

impl WaiterNode {
    pub const fn new(goroutine: Goroutine) -> Self {
        Self {
            next: Cell::new(None),
            previous: Cell::new(None),
            goroutine,
            value: Cell::new(core::ptr::null_mut()),
            queue: Cell::new(None),
        }
    }

    /// Leaves the queue that it is in, if it is in one.
    ///
    /// # Safety
    ///
    /// Its goroutine is blocked in a wait, a send or a receive.
    pub unsafe fn leave_queue(&self) -> Option<NonNull<WaitQueue>> {
        // SAFETY: a goroutine that is blocked keeps alive what it waits on.
        self.queue.take().inspect(|queue| unsafe { queue.as_ref() }.remove(Waiter(self.into())))
    }

    /// An address inside what it waits on, or 0.
    pub fn object(&self) -> usize {
        self.queue.get().map_or(0, |queue| queue.as_ptr() as usize)
    }
}

/// Points to a node that is not freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Waiter(pub NonNull<WaiterNode>);

impl Deref for Waiter {
    type Target = WaiterNode;

    #[inline(always)]
    fn deref(&self) -> &WaiterNode {
        // SAFETY: a node leaves its queue before its goroutine frees it.
        unsafe { self.0.as_ref() }
    }
}

/// A first-in first-out queue. An empty one is all zero bytes: it may lie in a scanned object, where a stale
/// `tail` would keep whatever next takes that memory.
#[derive(Default)]
#[repr(C)]
pub struct WaitQueue {
    head: Cell<Option<Waiter>>,
    tail: Cell<Option<Waiter>>,
}

impl WaitQueue {
    pub const fn new() -> Self {
        Self { head: Cell::new(None), tail: Cell::new(None) }
    }

    #[inline(always)]
    pub fn first(&self) -> Option<Waiter> {
        self.head.get()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first().is_none()
    }

    #[inline(always)]
    pub fn push(&self, waiter: Waiter) {
        waiter.queue.set(Some(NonNull::from(self)));
        match self.tail.get() {
            Some(tail) => {
                tail.next.set(Some(waiter));
                waiter.previous.set(Some(tail));
            }
            None => self.head.set(Some(waiter)),
        }
        self.tail.set(Some(waiter));
    }

    pub fn push_front(&self, waiter: Waiter) {
        waiter.queue.set(Some(NonNull::from(self)));
        waiter.next.set(self.head.replace(Some(waiter)));
        match waiter.next.get() {
            Some(next) => next.previous.set(Some(waiter)),
            None => self.tail.set(Some(waiter)),
        }
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<Waiter> {
        let waiter = self.head.get()?;
        self.set_head(waiter.next.take());
        Some(waiter)
    }

    #[inline(always)]
    fn set_head(&self, head: Option<Waiter>) {
        self.head.set(head);
        if head.is_none() {
            self.tail.set(None);
        }
    }

    /// The waiters in order. The one that was given last may be removed meanwhile.
    pub fn iter(&self) -> impl Iterator<Item = Waiter> {
        core::iter::successors(self.first(), |waiter| waiter.next.get())
    }

    /// Takes out a waiter that is in this queue, in constant time.
    pub fn remove(&self, waiter: Waiter) {
        let next = waiter.next.take();
        let Some(previous) = waiter.previous.get().filter(|_| self.first() != Some(waiter)) else {
            return self.set_head(next);
        };
        previous.next.set(next);
        match next {
            Some(next) => next.previous.set(Some(previous)),
            None => self.tail.set(Some(previous)),
        }
    }
}
