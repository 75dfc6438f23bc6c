//! A goroutine's record, and the waiter that stands for it in a channel's queue.
#![allow(unsafe_code)]

use crate::channel::Channel;
use crate::collections::{Id, Linked, TableCell};
use crate::defer::Entry;
use crate::stack::{FrameStack, HOME_BYTES, Segments};
use crate::{Memory, NoRoom};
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
    /// Queued with a value that it has received; its operation gives 1.
    Delivered = 1,
    /// Queued, or held by a callback timer, and has never run.
    New,
    /// Queued to learn that the channel it was sending on is closed.
    SentOnClosed,
    Running,
    Sleeping,
    Parked,
    Sending,
    Receiving,
}

/// One channel operation that waits. A goroutine's record holds one; a goroutine that waits on
/// several channels needs only more of them.
#[repr(C)]
pub struct WaiterNode {
    next: Cell<Option<Waiter>>,
    pub goroutine: Goroutine,
    /// Null, or where the value comes from or goes to.
    pub value: Cell<*mut u8>,
    pub channel: Cell<Option<Channel>>,
}

/// Points to the node of a goroutine that is not freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Waiter(NonNull<WaiterNode>);

/// What a switch touches comes last, next to the home of the saved frames, to share cache lines.
#[repr(C)]
pub struct Record {
    pub id: Cell<Id>,
    pub start: Start,
    pub defers: TableCell<Entry>,
    /// How many no-preempt regions it is in.
    pub regions: Cell<u32>,
    /// It would have been preempted in one.
    pub owes_turn: Cell<bool>,
    /// An unpark came while it was not parked.
    pub permit: Cell<bool>,
    pub state: Cell<State>,
    next: Cell<Option<Goroutine>>,
    /// Means something only in the states `Sending`, `Receiving` and `Delivered`.
    pub waiter: WaiterNode,
    /// As of its last suspension.
    pub context: Cell<Context>,
    pub segments: Segments,
    pub frames: FrameStack,
}

#[repr(C)]
struct Block {
    record: Record,
    home: [u8; HOME_BYTES],
}

/// Points to a record that is not freed. The scheduler frees one only when no queue, timer or
/// channel holds it, and no handle leaves the crate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Goroutine(NonNull<Record>);

impl Goroutine {
    pub fn allocate(memory: &mut impl Memory, start: Start) -> Result<Self, NoRoom> {
        let block = memory.allocate(Layout::new::<Block>())?.cast::<Block>();
        let goroutine = Self(block.cast());
        let waiter = WaiterNode {
            next: Cell::new(None),
            goroutine,
            value: Cell::new(core::ptr::null_mut()),
            channel: Cell::new(None),
        };
        // SAFETY: the block is fresh, and its home lives as long as its record.
        unsafe {
            goroutine.0.write(Record {
                id: Cell::new(Id(0)),
                start,
                defers: TableCell::new(),
                regions: Cell::new(0),
                owes_turn: Cell::new(false),
                permit: Cell::new(false),
                state: Cell::new(State::New),
                next: Cell::new(None),
                waiter,
                context: Cell::default(),
                segments: Segments::default(),
                frames: FrameStack::new((&raw mut (*block.as_ptr()).home).cast()),
            });
        }
        Ok(goroutine)
    }

    /// Releases the record and both stacks.
    ///
    /// # Safety
    ///
    /// No copy of the handle is used again.
    pub unsafe fn free(self, memory: &mut impl Memory) {
        self.defers.lend(|entries| entries.release(memory));
        // SAFETY: the caller's promise; the block was allocated with this layout.
        unsafe {
            self.segments.trim(memory, 0, false);
            self.frames.release(memory);
            memory.release(self.0.cast(), Layout::new::<Block>());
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

impl Deref for Waiter {
    type Target = WaiterNode;

    #[inline(always)]
    fn deref(&self) -> &WaiterNode {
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

impl Linked for Waiter {
    #[inline(always)]
    fn link(&self) -> &Cell<Option<Self>> {
        &self.next
    }
}
