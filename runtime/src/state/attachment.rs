//! What C and C++ keep for each goroutine. Most goroutines need none of it, so it is made at first use.
#![allow(unsafe_code)]

use super::Runtime;
use super::thread::Thread;
use crate::platform::fatal;
use core::alloc::Layout;
use core::cell::Cell;
use core::ops::Deref;
use core::ptr::{NonNull, null_mut};
use cowrt_abi::part;
use cowrt_sched::{Allocator, Id};

pub struct Record {
    /// libc++abi's list of caught exceptions, and its count of uncaught ones.
    pub exceptions: Cell<[usize; 2]>,
    /// The innermost of the handlers that `pthread_exit` calls.
    pub cleanups: Cell<*mut ()>,
    /// The number by which a lock knows it as its owner.
    owner: Cell<u32>,
    thread: Cell<Option<Thread>>,
}

impl Record {
    const fn new(owner: u32, thread: Option<Thread>) -> Self {
        let (exceptions, cleanups) = (Cell::new([0; 2]), Cell::new(null_mut()));
        Self { exceptions, cleanups, owner: Cell::new(owner), thread: Cell::new(thread) }
    }
}

/// No goroutine has this number.
const MAIN_OWNER: u32 = u32::MAX;

static mut MAIN: Record = Record::new(MAIN_OWNER, Some(Thread::MAIN));

/// Points to the record of a goroutine that has yet to end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Attachment(NonNull<Record>);

impl Deref for Attachment {
    type Target = Record;

    #[inline(always)]
    fn deref(&self) -> &Record {
        // SAFETY: a record is freed only when its goroutine has ended.
        unsafe { self.0.as_ref() }
    }
}

impl Attachment {
    /// That of code outside any goroutine, and of the call that has the main stack. So a lock that one call
    /// has taken is the next call's own.
    pub const MAIN: Self = Self(NonNull::new(&raw mut MAIN).unwrap());

    /// The attachment that the scheduler holds as this word, if there is one.
    #[inline(always)]
    pub fn of(word: Option<&Cell<usize>>) -> Option<Self> {
        Self::from_word(word?.get())
    }

    #[inline(always)]
    pub fn from_word(word: usize) -> Option<Self> {
        NonNull::new(word as *mut Record).map(Self)
    }

    pub fn word(self) -> usize {
        self.0.as_ptr() as usize
    }

    /// It takes over one use of the thread.
    pub fn new(runtime: &mut Runtime, owner: u32, thread: Option<Thread>) -> Option<Self> {
        part::threads::link();
        let record = runtime.heap.allocate(Layout::new::<Record>()).ok()?.cast();
        // SAFETY: the block is fresh.
        unsafe { record.write(Record::new(owner, thread)) };
        Some(Self(record))
    }

    pub fn set_owner(self, goroutine: Id) {
        self.owner.set(goroutine.number());
    }

    /// Its thread, if it has needed one.
    pub fn thread(self) -> Option<Thread> {
        self.thread.get()
    }

    /// Frees it, now that its goroutine has ended.
    #[inline(never)]
    pub fn release(self, runtime: &mut Runtime, ended: Id) {
        if self == Self::MAIN {
            // A call that was cancelled may have left either behind.
            self.exceptions.take();
            self.cleanups.set(null_mut());
            return;
        }
        self.thread().inspect(|thread| thread.remove_user(runtime, ended));
        // SAFETY: `new` allocated it with this layout, and only its goroutine used it.
        unsafe { runtime.heap.release(self.0.cast(), Layout::new::<Record>()) };
    }
}

fn or_out_of_memory<T>(made: Option<T>) -> T {
    made.unwrap_or_else(|| fatal("out of memory"))
}

impl Runtime {
    /// The running goroutine's attachment, if it has one.
    #[inline(always)]
    pub fn existing_attachment(&self) -> Option<Attachment> {
        part::threads::is_linked().then(|| Attachment::of(self.scheduler.running().attachment()))?
    }

    /// The running goroutine's attachment.
    #[inline]
    pub fn attachment(&mut self) -> Attachment {
        let known = Attachment::of(self.scheduler.running().attachment());
        known.unwrap_or_else(|| {
            self.scheduler.current().map_or(Attachment::MAIN, |id| self.attach(id))
        })
    }

    #[inline(never)]
    fn attach(&mut self, id: Id) -> Attachment {
        let new = or_out_of_memory(Attachment::new(self, id.number(), None));
        self.scheduler.registry().attachment(id).inspect(|word| word.set(new.word()));
        new
    }

    /// The number by which a lock knows the running goroutine.
    #[inline]
    pub fn lock_owner(&self) -> u32 {
        part::threads::link();
        match Attachment::of(self.scheduler.running().attachment()) {
            Some(attachment) => attachment.owner.get(),
            None => self.scheduler.current().map_or(MAIN_OWNER, Id::number),
        }
    }

    /// The running goroutine's thread.
    #[inline]
    pub fn thread(&mut self) -> Thread {
        let known =
            Attachment::of(self.scheduler.running().attachment()).and_then(Attachment::thread);
        known.unwrap_or_else(|| self.find_thread())
    }

    #[inline(never)]
    fn find_thread(&mut self) -> Thread {
        let own = self.scheduler.current().filter(|_| !self.scheduler.running().is_call());
        let Some(own) = own else { return Thread::MAIN };
        let thread = or_out_of_memory(Thread::new(&mut self.heap));
        thread.goroutine.set(own);
        self.attachment().thread.set(Some(thread));
        thread
    }

    /// Makes a goroutine a part of a thread, and the owner of its locks.
    #[inline(never)]
    pub fn adopt(&mut self, goroutine: Id, (thread, owner): (Thread, u32)) {
        let known = Attachment::of(self.scheduler.registry().attachment(goroutine));
        let attachment = known.unwrap_or_else(|| self.attach(goroutine));
        attachment.owner.set(owner);
        let earlier = attachment.thread.replace(Some(thread));
        if earlier != Some(thread) {
            thread.add_user();
            earlier.inspect(|earlier| earlier.remove_user(self, Id(0)));
        }
    }

    /// What [`adopt`](Self::adopt) needs to put another goroutine in the running one's thread.
    pub fn identity(&mut self) -> (Thread, u32) {
        (self.thread(), self.lock_owner())
    }
}
