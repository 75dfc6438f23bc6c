//! The scheduler, which owns the parts and has the operations that span several of them.
//!
//! Every goroutine is in the registry. Unless it has the turn, its state says what else points to
//! it: the run queue, a timer, wait queues, or nothing.
#![allow(unsafe_code)]

mod calls;
mod lifetime;
mod switch;
mod waits;

pub use lifetime::NotSuspended;
pub use switch::{Halt, Resumption, Turn};
pub use waits::NoRegion;

use crate::collections::Id;
use crate::globals::SwappedGlobals;
use crate::goroutine::{Goroutine, Waiter};
use crate::hosting::Hosting;
use crate::registry::Registry;
use crate::roots::{RootPolicy, Roots};
use crate::run_queue::RunQueue;
use crate::running::Running;
use crate::select::Selector;
use crate::stack::Frames;
use crate::timer_queue::TimerQueue;
use crate::waker::Waker;
use crate::{Memory, NoRoom};

/// All goroutines, their queues and their timers. Dropping it leaks their memory.
pub struct Scheduler {
    running: Running,
    queue: RunQueue,
    registry: Registry,
    timers: TimerQueue,
    globals: SwappedGlobals,
    selector: Selector,
    /// What it knows of its host. This part points to no goroutine, so the embedder may change it.
    pub hosting: Hosting,
}

impl Scheduler {
    /// A scheduler without goroutines, whose stacks may each take `max_stack_bytes`.
    pub const fn new(max_stack_bytes: usize) -> Self {
        Self {
            running: Running::new(max_stack_bytes),
            queue: RunQueue::new(),
            registry: Registry::new(),
            timers: TimerQueue::new(),
            globals: SwappedGlobals::new(),
            selector: Selector::new(0),
            hosting: Hosting::NONE,
        }
    }

    /// The id of the goroutine whose turn it is.
    #[inline]
    pub fn current(&self) -> Option<Id> {
        self.running.get().map(|goroutine| goroutine.id.get())
    }

    /// The goroutine whose turn it is.
    #[inline(always)]
    pub fn running(&self) -> &Running {
        &self.running
    }

    /// The runnable goroutines.
    #[inline(always)]
    pub fn run_queue(&self) -> &RunQueue {
        &self.queue
    }

    /// All goroutines.
    #[inline(always)]
    pub fn registry(&self) -> &Registry {
        &self.registry
    }

    /// What goroutines keep alive. `unsaved` are the frames that `save` had no room for.
    ///
    /// # Safety
    ///
    /// The running goroutine, if there is one, has not run since it was [saved](Self::save).
    #[inline]
    pub unsafe fn roots(&mut self, policy: RootPolicy, unsaved: Frames) -> Roots<'_> {
        let Self { running, registry, timers, globals, .. } = self;
        Roots { registry, timers, globals, running: running.get(), unsaved, policy }
    }

    /// Finds the goroutines that may still have torn pointers. The result maps the
    /// [tag](Running::tearing_tag) of a retained object to its new tag, or to `None`.
    pub fn review_tearing(&self, unsaved: Frames) -> impl Fn(usize) -> Option<usize> {
        for &goroutine in self.registry.all().iter() {
            let unsaved =
                if self.running.get() == Some(goroutine) { unsaved } else { Frames::NONE };
            goroutine.tearing.review(goroutine.frames.headers(unsaved));
        }
        |tag| self.registry.all().by_number((tag / 2) as u32)?.tearing.renew(tag)
    }

    /// How many goroutines and coroutines there are, not counting those that a timer will start.
    pub fn goroutine_count(&self) -> usize {
        self.registry.all().len() - self.timers.unstarted()
    }

    /// How often a search for leaks would call [`await_mark`](crate::RootVisitor::await_mark).
    pub fn awaited_count(&self) -> usize {
        crate::roots::count_awaited(&self.registry, &self.timers)
    }

    /// How many timers are pending, including those of sleeps and timeouts.
    pub fn timer_count(&self) -> usize {
        self.timers.pending().len()
    }

    /// When the first timer is due.
    pub fn first_timer(&self) -> Option<u64> {
        self.timers.pending().first_deadline()
    }

    /// When the first timer is due or the time slice ends.
    pub fn first_deadline(&self) -> Option<u64> {
        self.first_timer().into_iter().chain(self.hosting.slice_end()).min()
    }

    /// Whether nothing but the running goroutine could wake another.
    #[inline]
    pub fn is_alone(&self) -> bool {
        self.queue.is_empty() && self.timers.pending().is_empty() && !self.hosting.is_attached()
    }

    /// Sets the most bytes that one goroutine's saved frames and linear stack may hold.
    pub fn set_max_stack_bytes(&mut self, bytes: usize) {
        self.running.set_max_stack_bytes(bytes);
    }

    /// Seeds the choice among the cases of a select that are ready together.
    pub fn seed(&mut self, seed: u64) {
        self.selector = Selector::new(seed);
    }

    /// From now on, only channels store pointers into the stack of a goroutine that is not running.
    pub fn promise_private_stacks(&mut self) {
        self.registry.promise_private_stacks();
    }

    /// Sets whether switches may be [fast](Self::fast_switch). The embedder sees each other switch.
    pub fn allow_fast_switches(&mut self, allowed: bool) {
        self.queue.allow_fast_switches(allowed && !self.globals.any());
    }

    /// Gives each goroutine its own value of the `bytes` at `address`, which starts as they are now.
    ///
    /// # Safety
    ///
    /// They stay readable and writable for as long as the scheduler is used.
    pub unsafe fn swap_global(
        &mut self,
        memory: &mut impl Memory,
        address: *mut u8,
        bytes: usize,
    ) -> Result<(), NoRoom> {
        // SAFETY: the bytes outlive the scheduler, which owns the table.
        unsafe { self.globals.add(memory, address, bytes)? };
        // A fast switch does not swap globals.
        self.allow_fast_switches(false);
        Ok(())
    }
}

impl Waker for Scheduler {
    #[inline(always)]
    fn running(&self) -> &Running {
        &self.running
    }

    #[inline(always)]
    fn run_queue(&self) -> &RunQueue {
        &self.queue
    }

    #[inline(never)]
    fn end_select(&mut self, goroutine: Goroutine, winner: Option<Waiter>) {
        goroutine.end_select(winner);
        self.timers.cancel(goroutine);
    }

    #[cold]
    #[inline(never)]
    fn mark_dirty(&mut self, goroutine: Goroutine) {
        self.registry.mark_dirty(goroutine);
        if goroutine.cancellation.is_pending() {
            self.hosting.replace_cancel_retry(goroutine.id.get());
            self.queue.set_clock_check_due(true);
        }
    }
}
