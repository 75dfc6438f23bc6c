//! A goroutine's record.
#![allow(unsafe_code)]

use crate::collections::{Id, Linked, VectorCell};
use crate::defer::Entry;
use crate::select::Offers;
use crate::stack::{FrameStack, HOME_BYTES, Segments};
use crate::wait::{WaitQueue, Waiter, WaiterNode};
use crate::{Memory, NoRoom, Wait};
use core::alloc::Layout;
use core::cell::Cell;
use core::ops::Deref;
use core::ptr::NonNull;

/// What a goroutine is to call. The scheduler keeps `argument` alive until then.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Start {
    /// The function, in whatever form the driver calls it.
    pub body: usize,
    /// Its argument.
    pub argument: usize,
}

/// The machine state that is swapped with a goroutine. A new one has all zeros.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Context {
    /// The linear stack's pointer.
    pub stack_pointer: usize,
    /// The limit of its current segment.
    pub stack_limit: usize,
    /// The head of the root chain.
    pub root_chain: usize,
    /// libc's `errno`.
    pub errno: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
#[repr(u32)]
pub enum State {
    /// Queued; its operation, if it has a result, gives 0.
    Ready = 0,
    /// Queued; its operation gives 1. If its waiter names a channel, it has received a value.
    Delivered = 1,
    /// Queued, and has never run.
    New,
    /// Queued to learn that the channel it was sending on is closed.
    SentOnClosed,
    /// Queued to make its deferred calls and end.
    Cancelled,
    Running,
    /// Has never run, and a timer holds it.
    Timed,
    /// A coroutine that has never run.
    Unstarted,
    /// Blocked for the record's `reason`, and in its waiter's queue if that has one.
    Waiting,
    Selecting,
    Sending,
    Receiving,
}

/// Whether a goroutine is a call from the host, and how far the host has got with cancelling it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum HostCall {
    No,
    Wanted,
    Unwanted,
    Ending,
}

/// What a switch touches comes last, next to the home of the saved frames, to share cache lines.
#[repr(C)]
pub(crate) struct Record {
    pub id: Cell<Id>,
    pub start: Start,
    /// The last timer that it had.
    pub timer: Cell<Id>,
    /// For a coroutine: who first switched to it.
    pub starter: Cell<Id>,
    pub joiners: WaitQueue,
    pub offers: Offers,
    pub local: Cell<usize>,
    /// Its values of the swapped globals, as of its last suspension.
    pub globals: VectorCell<usize>,
    pub defers: VectorCell<Entry>,
    /// How many no-preempt regions it is in.
    pub regions: Cell<u32>,
    /// It would have been preempted in one.
    pub owes_turn: Cell<bool>,
    /// An unpark came while it was not parked.
    pub permit: Cell<bool>,
    pub leaked: Cell<bool>,
    /// It has passed a safepoint of the program's own since the last review of its torn pointers.
    pub has_settled: Cell<bool>,
    /// What that review found.
    pub tearing: Cell<Tearing>,
    /// It may be among the clean goroutines. If not set, it is not.
    pub clean: Cell<bool>,
    pub reason: Cell<Wait>,
    pub call: Cell<HostCall>,
    /// How many locks and the like it holds or waits for. The largest count sticks.
    pub holds: Cell<u8>,
    /// It may have given another goroutine an address in its linear stack.
    pub has_shared: Cell<bool>,
    pub state: Cell<State>,
    next: Cell<Option<Goroutine>>,
    /// Means something only in the states `Waiting`, `Sending`, `Receiving` and `Delivered`.
    pub waiter: WaiterNode,
    /// As of its last suspension.
    pub context: Cell<Context>,
    pub segments: Segments,
    pub frames: FrameStack,
}

#[repr(C)]
struct Block {
    record: Record,
    home: [usize; HOME_BYTES / size_of::<usize>()],
}

/// Points to a record that is not freed. The scheduler frees one only when no queue, timer or
/// channel holds it, and no handle leaves the crate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Goroutine(NonNull<Record>);

impl Goroutine {
    pub fn allocate(memory: &mut impl Memory, start: Start) -> Result<Self, NoRoom> {
        let block = memory.allocate(Layout::new::<Block>())?.cast::<Block>();
        // SAFETY: the block is fresh.
        Ok(unsafe { Self::write(block, start, Segments::default()) })
    }

    /// Makes a new goroutine of the record, with the segments that it has.
    ///
    /// # Safety
    ///
    /// It was never saved and has been [emptied](Self::empty), and nothing holds it.
    #[inline]
    pub unsafe fn renew(self, start: Start) -> Self {
        // SAFETY: the caller's promise; the segments are moved out of what is overwritten.
        unsafe { Self::write(self.0.cast(), start, (&raw const self.segments).read()) }
    }

    /// # Safety
    ///
    /// The block is allocated, and nothing in it is needed.
    #[inline(always)]
    unsafe fn write(block: NonNull<Block>, start: Start, segments: Segments) -> Self {
        let goroutine = Self(block.cast());
        // SAFETY: the caller's promise, and the block's home lives as long as its record.
        unsafe {
            goroutine.0.write(Record {
                id: Cell::new(Id(0)),
                start,
                timer: Cell::new(Id(0)),
                starter: Cell::new(Id(0)),
                joiners: WaitQueue::default(),
                offers: Offers::new(),
                local: Cell::new(0),
                globals: VectorCell::new(),
                defers: VectorCell::new(),
                regions: Cell::new(0),
                owes_turn: Cell::new(false),
                permit: Cell::new(false),
                leaked: Cell::new(false),
                has_settled: Cell::new(false),
                tearing: Cell::new(Tearing::None),
                clean: Cell::new(false),
                reason: Cell::new(Wait::Running),
                call: Cell::new(HostCall::No),
                holds: Cell::new(0),
                has_shared: Cell::new(false),
                state: Cell::new(State::New),
                next: Cell::new(None),
                waiter: WaiterNode::new(goroutine),
                context: Cell::default(),
                segments,
                frames: FrameStack::new((&raw mut (*block.as_ptr()).home).cast()),
            });
        }
        goroutine
    }

    /// Releases what a goroutine that has ended and was never saved owns, but for a small segment.
    #[inline]
    pub fn empty(self, memory: &mut impl Memory) {
        self.release_tables(memory);
        self.segments.recycle(memory);
    }

    #[inline(always)]
    fn release_tables(self, memory: &mut impl Memory) {
        self.offers.release(memory);
        self.globals.release(memory);
        self.defers.release(memory);
    }

    /// Releases the record and both stacks.
    ///
    /// # Safety
    ///
    /// No copy of the handle is used again.
    pub unsafe fn free(self, memory: &mut impl Memory) {
        self.release_tables(memory);
        // SAFETY: the caller's promise; the block was allocated with this layout.
        unsafe {
            self.segments.trim(memory, 0, false);
            self.frames.release(memory);
            memory.release(self.0.cast(), Layout::new::<Block>());
        }
    }

    /// What it is doing.
    #[inline]
    pub fn wait(self) -> Wait {
        match self.state.get() {
            State::Ready | State::Delivered | State::New | State::SentOnClosed => Wait::Turn,
            State::Cancelled => Wait::Turn,
            State::Running => Wait::Running,
            State::Timed => Wait::Timer,
            State::Unstarted => Wait::Switch,
            State::Waiting => self.reason.get(),
            State::Selecting => Wait::Select,
            State::Sending => Wait::Send,
            State::Receiving => Wait::Receive,
        }
    }

    #[inline(always)]
    pub fn as_waiter(self) -> Waiter {
        Waiter(NonNull::from(&self.waiter))
    }
}

impl Deref for Goroutine {
    type Target = Record;

    #[inline(always)]
    fn deref(&self) -> &Record {
        // SAFETY: the type's invariant.
        unsafe { self.0.as_ref() }
    }
}

impl Linked for Goroutine {
    #[inline(always)]
    fn link(&self) -> &Cell<Option<Self>> {
        &self.next
    }
}

/// Which of the pointers that a goroutine has begun to copy may still be torn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tearing {
    None,
    SinceSettling,
    All,
}
