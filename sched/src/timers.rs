//! A heap of pending timers, and the wait for a deadline.
//!
//! Starting, stopping and firing take logarithmic time. Equal deadlines fire in the order in
//! which they were started.

use crate::collections::{Id, Slots};
use crate::{Host, Memory, NoRoom};
use cowrt_abi::part;

const MILLISECOND: u64 = 1_000_000;

/// The children of a node. Four make the heap half as deep as two, and lie in two cache lines.
const ARITY: usize = 4;

/// Hosts hold timeouts in as little as 31 bits of milliseconds.
const LONGEST_WAIT: u64 = i32::MAX as u64 * MILLISECOND;

/// The time `nanoseconds` from now. A negative duration counts as zero.
pub fn deadline_after(host: &mut impl Host, nanoseconds: i64) -> u64 {
    host.now().saturating_add(nanoseconds.max(0).unsigned_abs())
}

/// Blocks until `deadline` has passed, and returns the time.
pub fn wait_until(host: &mut impl Host, deadline: u64) -> u64 {
    // A host that woke early may count in milliseconds, and would return from a shorter wait at
    // once, again and again. So later waits are rounded up.
    let mut unit = 1;
    loop {
        let now = host.now();
        if now >= deadline {
            return now;
        }
        host.wait((deadline - now).min(LONGEST_WAIT).div_ceil(unit) * unit);
        unit = MILLISECOND;
    }
}

#[derive(Clone, Copy)]
struct Timer<T> {
    deadline: u64,
    sequence: u64,
    payload: T,
}

/// Timers that each carry a `T`.
pub struct Timers<T> {
    heap: Slots<Timer<T>>,
    started: u64,
}

impl<T: Copy> Default for Timers<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Copy> Timers<T> {
    /// No timers.
    pub const fn new() -> Self {
        Self { heap: Slots::new(), started: 0 }
    }

    /// Whether no timer is pending.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.heap.len() == 0
    }

    /// How many are pending.
    pub fn len(&self) -> usize {
        self.heap.len()
    }

    /// When the first timer is due.
    pub fn first_deadline(&self) -> Option<u64> {
        self.heap.get(0).map(|timer| timer.deadline)
    }

    /// What the pending timers carry, in no order.
    pub fn payloads(&self) -> impl Iterator<Item = T> {
        self.heap.iter().map(|timer| timer.payload)
    }

    /// Ensures that the next [`start`](Self::start) finds memory.
    pub fn make_room(&mut self, memory: &mut impl Memory) -> Result<(), NoRoom> {
        self.heap.make_room(memory)
    }

    /// Adds a timer.
    pub fn start(
        &mut self,
        memory: &mut impl Memory,
        deadline: u64,
        payload: T,
    ) -> Result<Id, NoRoom> {
        part::timers::link();
        let id = self.heap.push(memory, Timer { deadline, sequence: self.started, payload })?;
        self.started += 1;
        self.sift(self.heap.len() - 1);
        Ok(id)
    }

    /// Gives a timer another deadline, as if it were started now. Returns false if it has fired or was stopped.
    pub fn restart(&mut self, id: Id, deadline: u64) -> bool {
        let Some(position) = self.heap.position(id) else { return false };
        if let Some(timer) = self.heap.get_mut(position) {
            (timer.deadline, timer.sequence) = (deadline, self.started);
        }
        self.started += 1;
        self.sift(position);
        true
    }

    /// What a pending timer carries.
    pub fn get(&self, id: Id) -> Option<T> {
        self.heap.get(self.heap.position(id)?).map(|timer| timer.payload)
    }

    /// Removes a timer, unless it has fired or was stopped.
    pub fn stop(&mut self, id: Id) -> Option<T> {
        self.remove(self.heap.position(id)?)
    }

    /// Removes the first timer if it is due at `now`.
    pub fn pop_due(&mut self, now: u64) -> Option<T> {
        if self.first_deadline()? <= now { self.remove(0) } else { None }
    }

    /// A mark that divides the timers started so far from later ones.
    pub fn epoch(&self) -> u64 {
        self.started
    }

    /// As [`pop_due`](Self::pop_due), but stops at a timer started since `epoch`. A callback that
    /// restarts itself on a coarse clock thus cannot keep one round of dispatch going for ever.
    pub fn pop_due_from(&mut self, now: u64, epoch: u64) -> Option<T> {
        if self.heap.get(0)?.sequence < epoch { self.pop_due(now) } else { None }
    }

    fn remove(&mut self, position: usize) -> Option<T> {
        part::timers::is_linked().then_some(())?;
        let timer = self.heap.swap_remove(position)?;
        self.sift(position);
        Some(timer.payload)
    }

    /// What orders the timer at a position. Where there is none, it is last.
    #[inline(always)]
    fn key(&self, position: usize) -> (u64, u64) {
        self.heap
            .get(position)
            .map_or((u64::MAX, u64::MAX), |timer| (timer.deadline, timer.sequence))
    }

    /// Moves the one timer that is out of order up or down to its place.
    fn sift(&mut self, start: usize) {
        let (mut position, own) = (start, self.key(start));
        while let Some(parent) = position.checked_sub(1).map(|before| before / ARITY)
            && position < self.len()
            && own < self.key(parent)
        {
            self.heap.swap(position, parent);
            position = parent;
        }
        if position != start {
            return;
        }
        let children =
            |of: usize, length: usize| ARITY * of + 1..length.min(ARITY * of + ARITY + 1);
        while let Some((key, child)) =
            children(position, self.len()).map(|it| (self.key(it), it)).min()
            && key < own
        {
            self.heap.swap(position, child);
            position = child;
        }
    }
}
