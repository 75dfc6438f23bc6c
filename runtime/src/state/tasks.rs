//! The records of a component's async calls. A task or a set is named by its number, a waitable by its handle, and 0 names none.

use super::LazyHeap;
use crate::platform::fatal;
use core::ops::{Index, IndexMut};
use cowrt_abi::component::MOST_ARGUMENTS;
use cowrt_gc::{Tracer, Word};
use cowrt_sched::{Id, Scheduler, Vector};

pub struct Tasks {
    pub all: Table<Task>,
    pub waitables: Table<Waitable>,
    pub sets: Table<Set>,
    /// By the numbers of their goroutines.
    locals: Table<Local>,
    /// The goroutines that wait on a set that has a waiter already.
    pub further_waiters: Vector<(u32, Id)>,
    /// The calls that are to be ended as soon as that is safe.
    pub cancelled: Vector<Id>,
    /// The call that the host is running, while that is taken to be one that may not block. It is 0 until it first waits.
    pub sync_call: Option<Id>,
    /// The goroutines that wait for the end of that call, to cancel an operation.
    pub cancellers: Vector<Id>,
    /// The task that the host is running.
    pub current: u32,
    pub leader: Leader,
    /// How many waitables are busy.
    pub operations: u32,
    /// The host has been told to start no more calls.
    pub refuses_calls: bool,
}

/// The one task that waits for all operations and for the timer.
pub struct Leader {
    pub task: u32,
    /// Its set has every busy waitable.
    pub wakeup: Wakeup,
    /// It has asked to be called again.
    pub yields: bool,
    /// Another has taken a waitable or an event out of its set.
    pub has_lost_event: bool,
    /// The subtask of the host's timer.
    pub timer: u32,
    pub deadline: u64,
}

/// A call of an async export, as the host knows it.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub call: Id,
    pub stage: Stage,
    pub is_cancelled: bool,
    /// The calls and reads that began while the host ran it, and have not ended.
    pub operations: u32,
    /// It goes to the next task with this number.
    pub wakeup: Wakeup,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Working,
    /// Its goroutine waits to give the result.
    Resolving,
    Resolved,
    /// Its goroutine has ended without a result.
    Abandoned,
}

/// A stream without a payload, by which one task wakes another, and the set that the other waits on.
#[derive(Clone, Copy, Default)]
pub struct Wakeup {
    pub set: u32,
    pub reader: u32,
    pub writer: u32,
    pub is_reading: bool,
    pub is_notified: bool,
}

/// A subtask, or an end of a stream or a future.
#[derive(Clone, Copy, Default)]
pub struct Waitable {
    /// An operation on it is under way.
    pub is_busy: bool,
    /// That operation's arguments, which are roots.
    pub arguments: [usize; MOST_ARGUMENTS],
    /// The task that must outlive the operation.
    pub task: u32,
    /// The goroutine that is not cancelled during the operation.
    pub starter: Id,
    /// The goroutine that waits for this one alone.
    pub waiter: Id,
    /// The kind of the event that the program has yet to take.
    pub event: u32,
    pub code: u32,
    pub set: u32,
    /// The next of that set's waitables that has an event.
    pub next: u32,
}

/// One of the program's waitable sets, of which the host knows nothing.
#[derive(Clone, Copy, Default)]
pub struct Set {
    /// The ends of the list of its waitables that have an event.
    pub first: u32,
    pub last: u32,
    pub waiter: Id,
}

/// What the Canonical ABI keeps for each task, and so the runtime for each goroutine.
#[derive(Clone, Copy, Default)]
pub struct Local {
    goroutine: Id,
    /// The task that it has yet to resolve.
    pub task: u32,
    /// The program's word for `context.get`, which is a root.
    pub context: usize,
    /// wit-bindgen's word for `wasip3_task_set`.
    pub executor: usize,
    pub is_cancelled: bool,
    /// It learns of its cancellation by an event, and is not ended.
    pub takes_events: bool,
    pub was_told: bool,
    /// It has been woken to stop its operation, and end.
    pub must_end: bool,
}

impl Tasks {
    pub const NONE: Self = Self {
        all: Table::EMPTY,
        waitables: Table::EMPTY,
        sets: Table::EMPTY,
        locals: Table::EMPTY,
        further_waiters: Vector::new(),
        cancelled: Vector::new(),
        sync_call: None,
        cancellers: Vector::new(),
        current: 0,
        leader: Leader {
            task: 0,
            wakeup: Wakeup { set: 0, reader: 0, writer: 0, is_reading: false, is_notified: false },
            yields: false,
            has_lost_event: false,
            timer: 0,
            deadline: 0,
        },
        operations: 0,
        refuses_calls: false,
    };

    #[inline(never)]
    pub fn local(&mut self, heap: &mut LazyHeap, goroutine: Id) -> &mut Local {
        let local = self.locals.reach(heap, goroutine.number());
        if local.goroutine != goroutine {
            *local = Local { goroutine, ..Local::default() };
        }
        local
    }

    /// Clears the context words of goroutines that have ended.
    pub fn forget_ended(&mut self, scheduler: &Scheduler) {
        for local in self.locals.items.iter_mut().filter(|it| it.context != 0) {
            if local.goroutine != Id::default() && !scheduler.registry().contains(local.goroutine) {
                local.context = 0;
            }
        }
    }

    /// Whether the goroutine has begun, or waits for, an operation that is under way.
    pub fn has_operation(&self, goroutine: Id) -> bool {
        let mut busy = self.waitables.items.iter().filter(|it| it.is_busy);
        busy.any(|it| it.starter == goroutine || it.waiter == goroutine)
    }

    #[inline(never)]
    pub fn trace(&self, tracer: &mut impl Tracer) {
        let busy = self.waitables.items.iter().filter(|it| it.is_busy);
        busy.flat_map(|it| &it.arguments)
            .chain(self.locals.items.iter().map(|it| &it.context))
            .filter(|&&word| word != 0)
            .for_each(|&word| tracer.word(Word(word)));
    }
}

/// Records by number, from 1. The numbers come either all from [`Table::add`], or all from the caller.
pub struct Table<T> {
    items: Vector<T>,
    unused: Vector<u32>,
}

impl<T: Copy + Default> Table<T> {
    const EMPTY: Self = Self { items: Vector::new(), unused: Vector::new() };

    /// Grows until it has this number.
    pub fn reach(&mut self, heap: &mut LazyHeap, number: u32) -> &mut T {
        while self.items.len() <= number as usize {
            push(&mut self.items, heap, T::default());
        }
        &mut self[number]
    }

    /// Gives a number that is not in use. Its record is as the last user left it.
    pub fn add(&mut self, heap: &mut LazyHeap) -> u32 {
        let number = self.unused.pop().unwrap_or(self.items.len().max(1) as u32);
        self.reach(heap, number);
        number
    }

    pub fn remove(&mut self, heap: &mut LazyHeap, number: u32) {
        push(&mut self.unused, heap, number);
    }
}

impl<T> Index<u32> for Table<T> {
    type Output = T;

    fn index(&self, number: u32) -> &T {
        self.items.get(number as usize).unwrap_or_else(|| unknown())
    }
}

impl<T> IndexMut<u32> for Table<T> {
    fn index_mut(&mut self, number: u32) -> &mut T {
        self.items.get_mut(number as usize).unwrap_or_else(|| unknown())
    }
}

fn unknown() -> ! {
    fatal("the program named a waitable or a waitable set that does not exist")
}

pub fn push<T: Copy>(list: &mut Vector<T>, heap: &mut LazyHeap, item: T) {
    list.push(heap, item).unwrap_or_else(|_| fatal("out of memory"));
}
