//! The goroutine whose turn it is, and the operations that concern no other goroutine.
//!
//! A goroutine keeps the turn, even when it has blocked, until the next turn begins or it exits.
//! An operation that has no answer for the case that none has the turn panics in that case.
#![allow(unsafe_code)]

use crate::collections::Id;
use crate::goroutine::{Context, Defers, Goroutine, Record, State, WaitQueue};
use crate::stack::{Frames, Headers, Room, StackError};
use crate::wait::Wait;
use crate::{Memory, NoRoom};
use core::cell::Cell;
use core::ptr::NonNull;

/// The running goroutine, if there is one.
pub struct Running {
    goroutine: Option<Goroutine>,
    max_stack_bytes: usize,
}

impl Running {
    pub(crate) const fn new(max_stack_bytes: usize) -> Self {
        Self { goroutine: None, max_stack_bytes }
    }

    pub(crate) fn set_max_stack_bytes(&mut self, bytes: usize) {
        self.max_stack_bytes = bytes;
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Option<Goroutine> {
        self.goroutine
    }

    #[inline(always)]
    pub(crate) fn goroutine(&self) -> Goroutine {
        self.goroutine.expect("a goroutine is running")
    }

    #[inline(always)]
    fn record(&self) -> &Record {
        self.goroutine.as_deref().expect("a goroutine is running")
    }

    #[inline(always)]
    pub(crate) fn replace(&mut self, goroutine: Option<Goroutine>) -> Option<Goroutine> {
        core::mem::replace(&mut self.goroutine, goroutine)
    }

    /// Gives the turn to a goroutine, and returns the state that it was in.
    #[inline(always)]
    pub(crate) fn begin(&mut self, goroutine: Goroutine) -> State {
        self.goroutine = Some(goroutine);
        goroutine.state.replace(State::Running)
    }

    /// Blocks it, in no queue as yet.
    #[inline]
    pub(crate) fn block(&self, reason: Wait) -> Goroutine {
        let goroutine = self.goroutine();
        goroutine.state.set(State::Waiting);
        goroutine.reason.set(reason);
        goroutine.waiter.queue.set(None);
        goroutine
    }

    #[inline]
    pub(crate) fn wait_in(&self, queue: &WaitQueue, reason: Wait) {
        queue.push(self.block(reason).as_waiter());
    }

    /// Parks it, unless an unpark came first. Returns whether it must suspend.
    #[inline]
    pub fn park(&self) -> bool {
        (!self.record().permit.take()).then(|| self.block(Wait::Unpark)).is_some()
    }

    /// Whether it has neither blocked nor yielded.
    #[inline(always)]
    pub fn keeps_running(&self) -> bool {
        self.record().state.get() == State::Running
    }

    /// What it is doing now.
    pub fn wait(&self) -> Option<Wait> {
        self.goroutine.map(Goroutine::wait)
    }

    /// Its local slot, which is a root and starts as 0.
    #[inline]
    pub fn local(&self) -> usize {
        self.goroutine.map_or(0, |goroutine| goroutine.local.get())
    }

    /// Sets its local slot, and returns whether a goroutine is running.
    #[inline]
    pub fn set_local(&self, word: usize) -> bool {
        self.goroutine.map(|goroutine| goroutine.local.set(word)).is_some()
    }

    /// The embedder's word for it, which starts as 0.
    #[inline]
    pub fn attachment(&self) -> Option<&Cell<usize>> {
        self.goroutine.as_deref().map(|record| &record.attachment)
    }

    /// Its scopes, deferred calls and panics, unless it has never had any.
    #[inline(always)]
    pub fn defers(&self) -> Option<&Defers> {
        self.goroutine.as_deref()?.defers()
    }

    /// As [`defers`](Self::defers), for a goroutine that is about to have some.
    #[inline(always)]
    pub fn make_defers(&self, memory: &mut impl Memory) -> Result<&Defers, NoRoom> {
        self.record().make_extras(memory).map(|extras| &extras.defers)
    }

    /// Whether a panic would find a scope or a record, given its root chain.
    ///
    /// # Safety
    ///
    /// The chain is valid.
    pub unsafe fn may_have_deferred(&self, chain: usize) -> bool {
        // SAFETY: the chain is valid.
        self.goroutine.is_some_and(|goroutine| unsafe { goroutine.may_have_deferred(chain) })
    }

    /// Whether a deferred call or an abort is under way, given its root chain.
    ///
    /// # Safety
    ///
    /// The chain is valid.
    pub unsafe fn is_cleaning_up(&self, chain: usize) -> bool {
        // SAFETY: the chain is valid.
        self.goroutine.is_some_and(|goroutine| unsafe { goroutine.is_cleaning_up(chain) })
    }

    /// The timer that started it, until it waits with a timer of its own.
    pub fn timer(&self) -> Id {
        self.record().timer.get()
    }

    /// The case that its last select carried out, unless the time ran out.
    #[inline]
    pub fn chosen_case(&self) -> Option<usize> {
        self.goroutine().chosen_case()
    }

    /// Enters a region in which it is not preempted.
    #[inline]
    pub fn disable_preemption(&self) {
        self.goroutine.inspect(|goroutine| goroutine.regions.update(|count| count + 1));
    }

    /// Leaves a region without switching. A deferred preemption happens when the next region ends.
    #[inline]
    pub fn leave_region(&self) {
        self.goroutine.inspect(|own| own.regions.update(|count| count.saturating_sub(1)));
    }

    /// Whether a goroutine is running, outside any region.
    #[inline]
    pub fn is_preemptible(&self) -> bool {
        self.goroutine.is_some_and(|goroutine| goroutine.regions.get() == 0)
    }

    /// Whether it is a call from the host.
    #[inline]
    pub fn is_call(&self) -> bool {
        self.record().cancellation.is_call()
    }

    /// Whether it is a call that the host has asked to cancel.
    pub fn is_cancelled(&self) -> bool {
        self.goroutine.is_some_and(|goroutine| goroutine.cancellation.was_requested())
    }

    /// Keeps it from being cancelled, because it is taking something that it must give back.
    #[inline]
    pub fn block_cancel(&self) {
        self.goroutine.inspect(|goroutine| goroutine.cancellation.block());
    }

    /// Whether a [`block_cancel`](Self::block_cancel) is in force.
    #[inline]
    pub fn is_cancel_blocked(&self) -> bool {
        self.record().cancellation.is_blocked()
    }

    /// Undoes one [`block_cancel`](Self::block_cancel).
    #[inline]
    pub fn unblock_cancel(&self) {
        self.goroutine.inspect(|goroutine| goroutine.cancellation.unblock());
    }

    /// Notes that it passes something on, which may be an address in its linear stack.
    #[inline(always)]
    pub fn note_sharing(&self) {
        self.goroutine.inspect(|goroutine| goroutine.cancellation.note_sharing());
    }

    /// The tag under which the heap retains the objects of its torn pointers.
    pub fn tearing_tag(&self) -> Option<usize> {
        self.goroutine.map(|goroutine| goroutine.tearing.tag(goroutine.id.get().number()))
    }

    /// Notes that it is at a safepoint of the program's own.
    pub fn note_safepoint(&self) {
        self.goroutine.inspect(|goroutine| goroutine.tearing.note_safepoint());
    }

    /// The context that it last saved.
    #[inline(always)]
    pub fn context(&self) -> Context {
        self.record().context.get()
    }

    /// Records its context although it has not unwound, so that its roots can be visited.
    ///
    /// # Safety
    ///
    /// The context is as [`save`](crate::Scheduler::save) requires.
    pub unsafe fn note_context(&self, context: Context) {
        self.goroutine.inspect(|goroutine| goroutine.context.set(context));
    }

    /// The headers of the `unsaved` frames, for which there was no room, and then of its saved ones.
    pub fn stack(&self, unsaved: Frames) -> Headers<'_> {
        self.record().frames.headers(unsaved)
    }

    /// Where its linear stack may start, if it is new.
    #[inline]
    pub fn first_room(&self) -> Room {
        self.record().segments.first_room()
    }

    /// Gives it, while it is new, a linear stack that the embedder owns.
    ///
    /// # Safety
    ///
    /// The block has more than [`Room::OVERHEAD_BYTES`], both its ends are multiples of 16, and nothing else
    /// uses it until the goroutine has ended.
    #[inline]
    pub unsafe fn lend_stack(&self, memory: &mut impl Memory, block: NonNull<[u8]>) -> Room {
        // SAFETY: the block is as that call requires.
        unsafe { self.record().segments.borrow(memory, block) }
    }

    /// The bytes of its saved frames and live linear stack, given the stack's top and limit.
    ///
    /// # Safety
    ///
    /// The limit is 0 or that of the goroutine's current segment.
    pub unsafe fn stack_bytes(&self, Room { top, limit }: Room) -> usize {
        // SAFETY: the limit is 0 or names a segment in this list.
        self.goroutine
            .map_or(0, |own| own.frames.bytes() + unsafe { own.segments.depth(top, limit) })
    }

    /// Makes room for `bytes` on its linear stack, as
    /// [`Image::grow_stack`](cowrt_abi::image::Image::grow_stack) describes. `from` has the true top
    /// of the stack and the current limit.
    ///
    /// # Safety
    ///
    /// The limit is 0 or that of the goroutine's current segment.
    #[inline]
    pub unsafe fn grow_stack(
        &self,
        memory: &mut impl Memory,
        from: Room,
        bytes: usize,
    ) -> Result<Room, StackError> {
        let goroutine = self.goroutine();
        let allowance = || self.max_stack_bytes.saturating_sub(goroutine.frames.bytes());
        // SAFETY: the limit is 0 or that of the current segment, which is in this list.
        unsafe { goroutine.segments.grow(memory, from, bytes, allowance) }
    }

    /// # Safety
    ///
    /// Its context has just been saved.
    #[inline(never)]
    pub(crate) unsafe fn push_frames(
        &self,
        memory: &mut impl Memory,
        frames: Frames,
    ) -> Result<(), StackError> {
        let goroutine = self.goroutine();
        // SAFETY: it has not run since its context was saved.
        let linear = unsafe { goroutine.linear_bytes() };
        goroutine.frames.push(memory, frames, self.max_stack_bytes.saturating_sub(linear))
    }
}
