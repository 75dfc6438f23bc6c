//! What a goroutine is to code that was written for threads.
//!
//! A goroutine gets a thread of its own when it first needs one. Calls from the host share the main
//! thread, and a coroutine or a nested call uses that of whoever runs it.
//!
//! A thread's record and what it points to are memory from `malloc`, so they are roots. They stay until no
//! goroutine uses the thread, and the record until it has been joined or detached too.
#![allow(unsafe_code)]

use super::stacks::SpareStacks;
use super::{Body, LazyHeap, Runtime};
use crate::platform::{image, or_fatal};
use core::alloc::Layout;
use core::cell::Cell;
use core::ops::Deref;
use core::ptr::NonNull;
use cowrt_sched::sync::{Condition, WaitGroup};
use cowrt_sched::{Id, Memory};

/// What all threads share.
pub struct Threads {
    /// Counts those that the program has created, until they end.
    pub created: WaitGroup,
    pub spare_stacks: SpareStacks,
    /// Runs a thread's destructors, and ends its goroutine. There is none until some thread has one.
    pub finish: Option<Body>,
}

impl Threads {
    #[expect(clippy::declare_interior_mutable_const, reason = "it initialises one static")]
    // SAFETY: all zero bytes make an empty group, no spare stacks and no function.
    pub const NONE: Self = unsafe { core::mem::zeroed() };
}

/// All zero bytes make a new one.
pub struct Record {
    /// The goroutine whose end is the thread's. The main thread has none.
    pub goroutine: Cell<Id>,
    /// The goroutines that use it.
    users: Cell<u32>,
    /// Someone may still join it.
    pub is_joinable: Cell<bool>,
    pub has_ended: Cell<bool>,
    /// Its joiner waits here.
    pub end: Condition,
    pub body: Cell<Option<extern "C" fn(*mut u8) -> *mut u8>>,
    /// The body's argument, and later its result.
    pub value: Cell<*mut u8>,
    pub stack: Cell<Option<NonNull<[u8]>>>,
    pub owns_stack: Cell<bool>,
    /// Its thread-local variables, once it has used one.
    pub locals: Cell<Option<NonNull<u8>>>,
    /// Its value for each of the first keys.
    pub values: Cell<Option<NonNull<[KeyValue]>>>,
    /// The destructor of the thread-local object that it constructed last.
    pub destructors: Cell<Option<NonNull<Destructor>>>,
    /// It has destructors or values, which [`Threads::finish`] has yet to see.
    pub must_finish: Cell<bool>,
    pub cancellation: Cancellation,
    pub name: Cell<[u8; 16]>,
}

#[derive(Clone, Copy)]
pub struct KeyValue {
    pub value: *mut u8,
    /// The generation of the key when this was set.
    pub generation: usize,
}

#[derive(Clone, Copy)]
pub struct Destructor {
    pub call: Body,
    pub object: *mut u8,
    pub earlier: Option<NonNull<Destructor>>,
}

pub struct Cancellation {
    pub is_requested: Cell<bool>,
    pub is_disabled: Cell<bool>,
    /// The goroutine that is blocked at a cancellation point, or 0.
    pub waiter: Cell<Id>,
}

/// Points to a record that is not freed. It is what C knows as a `pthread_t`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(transparent)]
pub struct Thread(NonNull<Record>);

// SAFETY: all zero bytes make a new record.
static mut MAIN: Record = unsafe { core::mem::zeroed() };

impl Deref for Thread {
    type Target = Record;

    #[inline(always)]
    fn deref(&self) -> &Record {
        // SAFETY: a record is freed only when no goroutine uses it and the program has given it up.
        unsafe { self.0.as_ref() }
    }
}

impl Thread {
    /// The thread of `main`, and of every call from the host.
    pub const MAIN: Self = Self(NonNull::new(&raw mut MAIN).unwrap());

    /// A new thread, which has one user.
    pub(crate) fn new(heap: &mut LazyHeap) -> Option<Self> {
        let thread = Self(allocate_root(heap, Layout::new::<Record>())?.cast());
        // SAFETY: the block is fresh, and all zero bytes make a new record.
        unsafe { thread.0.write(core::mem::zeroed()) };
        thread.users.set(1);
        Some(thread)
    }

    /// Sets its `value`, which is a root.
    pub(crate) fn set_value(self, heap: &mut LazyHeap, value: *mut u8) {
        self.value.set(value);
        // SAFETY: the word lies in the record.
        unsafe { heap.wrote(self.value.as_ptr().cast(), size_of_val(&value)) };
    }

    pub(crate) fn add_user(self) {
        self.users.update(|users| users + 1);
    }

    /// Ends the use that a goroutine has made of it, and the thread too if that goroutine was its own.
    pub(crate) fn remove_user(self, runtime: &mut Runtime, ended: Id) {
        let Runtime { heap, scheduler, threads, .. } = runtime;
        self.users.update(|users| users - 1);
        if self == Self::MAIN {
            return;
        }
        if ended == self.goroutine.get() {
            self.has_ended.set(true);
            self.end.signal(scheduler.run_queue(), true);
            if let Some(stack) = self.stack.take() {
                _ = threads.created.add(scheduler.run_queue(), -1);
                if self.owns_stack.get() {
                    // SAFETY: the stack came from there, and its goroutine has ended.
                    unsafe { threads.spare_stacks.give_back(heap, stack) };
                }
            }
        }
        if self.users.get() == 0 {
            while self.pop_destructor(heap).is_some() {}
            let blocks = [self.locals.take(), self.values.take().map(NonNull::cast)];
            // SAFETY: the thread owned both, and no goroutine uses it.
            blocks.into_iter().flatten().for_each(|block| unsafe { free_root(heap, block) });
        }
        self.free_if_unused(heap);
    }

    /// Gives up the right to join it. The handle is not used again, unless the thread is still running.
    pub(crate) fn give_up(self, heap: &mut LazyHeap) {
        self.is_joinable.set(false);
        self.free_if_unused(heap);
    }

    fn free_if_unused(self, heap: &mut LazyHeap) {
        if self.users.get() == 0 && !self.is_joinable.get() && self != Self::MAIN {
            // SAFETY: `new` allocated it, and nobody has a right to it.
            unsafe { free_root(heap, self.0.cast()) };
        }
    }

    pub(crate) fn pop_destructor(self, heap: &mut LazyHeap) -> Option<Destructor> {
        let last = self.destructors.get()?;
        // SAFETY: the list owns its nodes, each of which is a root of its own.
        let destructor = unsafe { (last.read(), free_root(heap, last.cast())).0 };
        self.destructors.set(destructor.earlier);
        Some(destructor)
    }
}

/// Memory that is a root, even in a program for which `malloc`'s is not.
#[inline(never)]
pub fn allocate_root(heap: &mut LazyHeap, layout: Layout) -> Option<NonNull<u8>> {
    let heap = heap.ready();
    let block = heap.malloc().alloc_aligned(layout.align(), layout.size()).ok()?;
    // SAFETY: the block stays allocated until `free_root` removes the range, or is freed here.
    unsafe {
        if image::roots_published() {
            block.write_bytes(0, layout.size());
            if heap.registry().add_range(block.as_ptr().into(), layout.size()).is_err() {
                or_fatal(heap.malloc().free(block.as_ptr()));
                return None;
            }
        }
    }
    Some(block)
}

/// # Safety
///
/// The block came from [`allocate_root`], and is not used again.
#[inline(never)]
pub unsafe fn free_root(heap: &mut LazyHeap, block: NonNull<u8>) {
    let heap = heap.as_is();
    if image::roots_published() {
        or_fatal(heap.registry().remove_range(block.as_ptr().into()));
    }
    // SAFETY: the block is allocated, and is not used again.
    or_fatal(unsafe { heap.malloc().free(block.as_ptr()) });
}
