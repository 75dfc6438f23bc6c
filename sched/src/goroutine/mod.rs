//! A goroutine's record, which holds all that belongs to one goroutine.
//!
//! The record's `state` says which of its other fields are meaningful, so no field is cleared after
//! use. Queues and timers share the record, which is why its fields are cells.
#![allow(unsafe_code)]

mod cancel;
mod cases;
mod defer;
mod extras;
pub mod records;
mod tearing;
mod waiter;

pub use cancel::Cancel;
pub use defer::{Abort, Defers, NoScope, Panic, Step};
pub use waiter::{WaitQueue, Waiter, WaiterNode};

use crate::collections::{Id, Linked};
use crate::stack::{FrameStack, INLINE_BYTES, Segments};
use crate::wait::Wait;
use crate::{Memory, NoRoom};
use cancel::Cancellation;
use core::alloc::Layout;
use core::cell::Cell;
use core::ops::Deref;
use core::ptr::NonNull;
use extras::ExtrasBox;
use tearing::Tearing;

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
    /// It is runnable, and the result of its operation is 0.
    Ready = 0,
    /// It is runnable, and the result is 1. If its waiter names a channel, it received a value.
    Delivered = 1,
    /// It is runnable, and has never run.
    New,
    /// It is runnable, and will learn that the channel it was sending on is closed.
    SentOnClosed,
    /// It is runnable, and will make its deferred calls and end.
    Cancelled,
    Running,
    /// It has never run, and a timer will start it.
    Timed,
    /// It is a coroutine that has never run.
    Unstarted,
    /// It is blocked for the record's `reason`, and is in its waiter's queue if that has one.
    Waiting,
    Selecting,
    Sending,
    Receiving,
}

/// The fields that a switch touches come last, to share cache lines with the inline frame chunk.
#[repr(C)]
pub struct Record {
    pub id: Cell<Id>,
    pub start: Start,
    /// The last timer that it had.
    pub timer: Cell<Id>,
    /// The goroutine that last switched to it, other than by switching back.
    pub resumer: Cell<Id>,
    extras: ExtrasBox,
    /// One more than the case that its last select carried out, or 0.
    chosen: Cell<u32>,
    pub local: Cell<usize>,
    /// A word for the embedder, which starts as 0 and is no root.
    pub attachment: Cell<usize>,
    /// How many no-preempt regions it is in.
    pub regions: Cell<u32>,
    /// It would have been preempted in such a region.
    pub preemption_deferred: Cell<bool>,
    /// An unpark came while it was not parked.
    pub permit: Cell<bool>,
    pub leaked: Cell<bool>,
    /// Its last switch went back to its resumer, so no other is waiting for it to go on.
    pub went_back: Cell<bool>,
    pub tearing: Tearing,
    /// It may be in the registry's clean part. If this is not set, it is not there.
    pub clean: Cell<bool>,
    pub reason: Cell<Wait>,
    pub cancellation: Cancellation,
    pub state: Cell<State>,
    next: Cell<Option<Goroutine>>,
    /// This is meaningful only in the states `Waiting`, `Sending`, `Receiving` and `Delivered`.
    pub waiter: WaiterNode,
    /// Its context as of its last suspension.
    pub context: Cell<Context>,
    pub segments: Segments,
    pub frames: FrameStack,
}

#[repr(C)]
struct Block {
    record: Record,
    inline_chunk: [usize; INLINE_BYTES / size_of::<usize>()],
}

/// A handle to a live record. A record is freed only when no queue, timer or channel points to it,
/// and no handle leaves the crate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Goroutine(NonNull<Record>);

impl Goroutine {
    /// Whether it is a suspended coroutine that has given control back, or has yet to start.
    pub fn is_idle(self) -> bool {
        self.wait() == Wait::Switch && self.went_back.get()
    }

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
        // SAFETY: the block is allocated, and owns only the segments, which are moved out first.
        unsafe { Self::write(self.0.cast(), start, (&raw const self.segments).read()) }
    }

    /// # Safety
    ///
    /// The block is allocated, and nothing in it is needed.
    #[inline(always)]
    unsafe fn write(block: NonNull<Block>, start: Start, segments: Segments) -> Self {
        let goroutine = Self(block.cast());
        // SAFETY: the block may be overwritten, and its inline chunk lives as long as its record.
        unsafe {
            goroutine.0.write(Record {
                id: Cell::new(Id(0)),
                start,
                timer: Cell::new(Id(0)),
                resumer: Cell::new(Id(0)),
                went_back: Cell::new(true),
                extras: ExtrasBox::default(),
                chosen: Cell::new(0),
                local: Cell::new(0),
                attachment: Cell::new(0),

                regions: Cell::new(0),
                preemption_deferred: Cell::new(false),
                permit: Cell::new(false),
                leaked: Cell::new(false),
                tearing: Tearing::default(),
                clean: Cell::new(false),
                reason: Cell::new(Wait::Running),
                cancellation: Cancellation::default(),
                state: Cell::new(State::New),
                next: Cell::new(None),
                waiter: WaiterNode::new(goroutine),
                context: Cell::default(),
                segments,
                frames: FrameStack::new((&raw mut (*block.as_ptr()).inline_chunk).cast()),
            });
        }
        goroutine
    }

    /// Releases what a goroutine that has ended and was never saved owns, but for a small segment.
    ///
    /// # Safety
    ///
    /// Nothing refers to its extras.
    #[inline]
    pub unsafe fn empty(self, memory: &mut impl Memory) {
        // SAFETY: the goroutine has ended, and nothing refers to them.
        unsafe { self.extras.release(memory) };
        self.segments.recycle(memory);
    }

    /// Releases the record and both stacks.
    ///
    /// # Safety
    ///
    /// No copy of the handle is used again.
    pub unsafe fn free(self, memory: &mut impl Memory) {
        // SAFETY: nothing uses the record again, and `allocate` made its block with this layout.
        unsafe {
            self.extras.release(memory);
            self.segments.trim(memory, 0, false);
            self.frames.release(memory);
            memory.release(self.0.cast(), Layout::new::<Block>());
        }
    }

    /// What it is doing.
    #[inline]
    pub fn wait(self) -> Wait {
        match self.state.get() {
            State::Ready | State::Delivered | State::New | State::SentOnClosed => Wait::Runnable,
            State::Cancelled => Wait::Runnable,
            State::Running => Wait::Running,
            State::Timed => Wait::Timer,
            State::Unstarted => Wait::Switch,
            State::Waiting => self.reason.get(),
            State::Selecting => Wait::Select,
            State::Sending => Wait::Send,
            State::Receiving => Wait::Receive,
        }
    }

    /// The live bytes of its linear stack, as of its last suspension.
    ///
    /// # Safety
    ///
    /// It has not run since its context was saved.
    pub unsafe fn linear_bytes(self) -> usize {
        let context = self.context.get();
        // SAFETY: the context is up to date, so its limit is that of the current segment.
        unsafe { self.segments.depth(context.stack_pointer, context.stack_limit) }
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
        // SAFETY: a record is freed only when no handle to it is used again.
        unsafe { self.0.as_ref() }
    }
}

impl Linked for Goroutine {
    #[inline(always)]
    fn link(&self) -> &Cell<Option<Self>> {
        &self.next
    }
}
