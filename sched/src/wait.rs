//! What goroutines wait for, and the queues that they wait in.
#![allow(unsafe_code)]

use crate::goroutine::Goroutine;
use core::cell::Cell;
use core::ops::Deref;
use core::ptr::NonNull;

/// What a goroutine is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Nothing holds it up.
    Running,
    /// It is queued.
    Turn,
    /// A timer will start it.
    Timer,
    /// It sleeps.
    Sleep,
    /// It is parked.
    Unpark,
    /// It is a coroutine that another must switch to.
    Switch,
    /// It waits for a descriptor.
    Descriptor,
    /// It waits for the results of an import.
    Import,
    /// It waits for a goroutine to end.
    Join,
    /// It sends.
    Send,
    /// It receives.
    Receive,
    /// It selects.
    Select,
    /// It wants a mutex.
    Mutex,
    /// It wants a read lock.
    ReadLock,
    /// It wants a write lock.
    WriteLock,
    /// It waits for a group's counter to reach zero.
    Group,
    /// It waits for a once to be done.
    Once,
    /// It waits for a condition's signal.
    Condition,
    /// It wants a semaphore's permits.
    Semaphore,
}

impl Wait {
    /// What reports call it.
    #[inline(never)]
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Turn => "runnable",
            Self::Timer => "to be started by a timer",
            Self::Sleep => "sleeping",
            Self::Unpark => "parked",
            Self::Switch => "suspended until a switch",
            Self::Descriptor => "waiting for a descriptor",
            Self::Import => "waiting for the host",
            Self::Join => "joining a goroutine",
            Self::Send => "sending on channel",
            Self::Receive => "receiving from channel",
            Self::Select => "selecting",
            Self::Mutex => "locking mutex",
            Self::ReadLock => "read-locking",
            Self::WriteLock => "write-locking",
            Self::Group => "waiting for group",
            Self::Once => "waiting for once",
            Self::Condition => "waiting for condition",
            Self::Semaphore => "acquiring semaphore",
        }
    }
}

/// One operation that waits. A goroutine's record holds one, and a select has one for each case.
#[repr(C)]
pub(crate) struct WaiterNode {
    next: Cell<Option<Waiter>>,
    /// Means nothing in the first of a queue, so taking that one touches no other.
    previous: Cell<Option<Waiter>>,
    pub goroutine: Goroutine,
    /// On a channel: null, or where the value comes from or goes to. On a semaphore: a count.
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

    /// An address inside what it waits on, or 0.
    pub fn object(&self) -> usize {
        self.queue.get().map_or(0, |queue| queue.as_ptr() as usize)
    }
}

/// Points to a node that is not freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Waiter(pub NonNull<WaiterNode>);

impl Deref for Waiter {
    type Target = WaiterNode;

    #[inline(always)]
    fn deref(&self) -> &WaiterNode {
        // SAFETY: the type's invariant.
        unsafe { self.0.as_ref() }
    }
}

/// First in, first out. All zero bytes make an empty queue, and `tail` means nothing in one.
#[derive(Default)]
#[repr(C)]
pub(crate) struct WaitQueue {
    head: Cell<Option<Waiter>>,
    tail: Cell<Option<Waiter>>,
}

impl WaitQueue {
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
        match self.head.get().and(self.tail.get()) {
            Some(tail) => {
                tail.next.set(Some(waiter));
                waiter.previous.set(Some(tail));
            }
            None => self.head.set(Some(waiter)),
        }
        self.tail.set(Some(waiter));
    }

    #[inline(always)]
    pub fn pop(&self) -> Option<Waiter> {
        let waiter = self.head.get()?;
        self.head.set(waiter.next.take());
        Some(waiter)
    }

    /// Takes out a waiter that is in this queue, in constant time.
    pub fn remove(&self, waiter: Waiter) {
        let next = waiter.next.take();
        let Some(previous) = waiter.previous.get().filter(|_| self.first() != Some(waiter)) else {
            return self.head.set(next);
        };
        previous.next.set(next);
        match next {
            Some(next) => next.previous.set(Some(previous)),
            None => self.tail.set(Some(previous)),
        }
    }
}
