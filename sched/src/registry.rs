//! The table of all goroutines, which gives them their ids and owns their records.
//!
//! For incremental marking, the table is kept in three parts:
//!
//! ```text
//! | clean: scanned, and unchanged | dirty: scanned, may have changed | not yet scanned |
//! ```
//!
//! A goroutine becomes dirty when it gets a turn. One that has a live linear stack, or a value in a
//! channel operation, is clean only if the write barrier watches its stack, because any code may store
//! there. Once stacks are promised to be *private*, only a channel does, and it marks the goroutine.
#![allow(unsafe_code)]

use crate::collections::{Id, Slots};
use crate::goroutine::{Goroutine, Record, Start};
use crate::run_queue::RunQueue;
use crate::wait::Wait;
use crate::{Memory, NoRoom};
use core::cell::Cell;

/// Every goroutine and coroutine, including those that a timer has yet to start.
pub struct Registry {
    all: Slots<Goroutine>,
    /// The record of a call that has returned, kept for the next call. It is not in `all`.
    spare: Option<Goroutine>,
    clean_end: usize,
    scanned_end: usize,
    private_stacks: bool,
}

impl Registry {
    pub(crate) const fn new() -> Self {
        Self { all: Slots::new(), spare: None, clean_end: 0, scanned_end: 0, private_stacks: false }
    }

    /// Whether a goroutine has yet to end.
    pub fn contains(&self, id: Id) -> bool {
        self.find(id).is_some()
    }

    /// Whether a goroutine waits for nothing but its turn.
    pub fn is_runnable(&self, id: Id) -> bool {
        self.find(id).is_some_and(|goroutine| goroutine.wait() == Wait::Runnable)
    }

    /// The embedder's word for a goroutine that has yet to end.
    pub fn attachment(&self, id: Id) -> Option<&Cell<usize>> {
        self.all.get(self.all.position(id)?).map(|goroutine| &goroutine.attachment)
    }

    /// The embedder's words for all goroutines.
    pub fn attachments(&self) -> impl Iterator<Item = usize> {
        self.all.iter().map(|goroutine| goroutine.attachment.get())
    }

    /// Whether a goroutine is a coroutine that has been switched to.
    pub fn is_coroutine(&self, id: Id) -> bool {
        self.find(id)
            .is_some_and(|goroutine| goroutine.extras().is_some_and(|it| it.starter.get().0 != 0))
    }

    #[inline]
    pub(crate) fn find(&self, id: Id) -> Option<Goroutine> {
        self.all.get(self.all.position(id)?).copied()
    }

    /// The coroutine with this number, if it is still the one that has this owner.
    pub(crate) fn find_owned(&self, number: u32, owner: usize) -> Option<Goroutine> {
        self.all
            .by_number(number)
            .copied()
            .filter(|found| found.extras().is_some_and(|it| it.owner.get() == owner))
    }

    /// Has a coroutine's stacks be roots, while it is idle, only if `owner` is marked.
    pub fn set_owner(&self, coroutine: Id, owner: usize) {
        self.find(coroutine)
            .as_deref()
            .and_then(Record::extras)
            .inspect(|extras| extras.owner.set(owner));
    }

    /// Has a coroutine switch to its last resumer when it ends, whatever has become of its starter.
    pub fn end_to_resumer(&self, coroutine: Id) {
        self.find(coroutine)
            .as_deref()
            .and_then(Record::extras)
            .inspect(|extras| extras.ends_to_resumer.set(true));
    }

    /// Takes a dead owner from the coroutine with this number. Returns the coroutine if it is idle,
    /// and so will never run again.
    pub fn disown(&self, number: u32, owner: usize) -> Option<Id> {
        let coroutine = self.find_owned(number, owner)?;
        coroutine.extras()?.owner.set(0);
        coroutine.is_idle().then(|| coroutine.id.get())
    }

    #[inline]
    pub(crate) fn all(&self) -> &Slots<Goroutine> {
        &self.all
    }

    #[inline]
    pub(crate) fn create(
        &mut self,
        memory: &mut impl Memory,
        start: Start,
    ) -> Result<Goroutine, NoRoom> {
        let goroutine = Goroutine::allocate(memory, start)?;
        // SAFETY: the record is new, so nothing points to it.
        unsafe { self.insert(memory, goroutine) }
    }

    /// Makes a goroutine of the spare record, if there is one.
    #[inline(always)]
    pub(crate) fn reuse(
        &mut self,
        memory: &mut impl Memory,
        start: Start,
    ) -> Option<Result<Goroutine, NoRoom>> {
        let spare = self.spare.take()?;
        // SAFETY: `recycle` emptied the record, which was never saved, and nothing points to it.
        Some(unsafe { self.insert(memory, spare.renew(start)) })
    }

    /// Gives a goroutine its id, or frees it if there is no room.
    ///
    /// # Safety
    ///
    /// Nothing else points to the record.
    #[inline(always)]
    unsafe fn insert(
        &mut self,
        memory: &mut impl Memory,
        new: Goroutine,
    ) -> Result<Goroutine, NoRoom> {
        // SAFETY: after a failed push, this is still the only handle.
        let id = self.all.push(memory, new).inspect_err(|_| unsafe { new.free(memory) })?;
        new.id.set(id);
        Ok(new)
    }

    /// Frees a goroutine, and wakes those that wait for it to end.
    ///
    /// # Safety
    ///
    /// Only this table points to the record.
    pub(crate) unsafe fn destroy(
        &mut self,
        memory: &mut impl Memory,
        queue: &RunQueue,
        ended: Goroutine,
    ) {
        self.remove(queue, ended);
        // SAFETY: the table had the last handle.
        unsafe { ended.free(memory) };
    }

    /// As [`destroy`](Self::destroy), but keeps the record as the spare one.
    ///
    /// # Safety
    ///
    /// Only this table points to the record, and the goroutine was never saved.
    #[inline]
    pub(crate) unsafe fn recycle(
        &mut self,
        memory: &mut impl Memory,
        queue: &RunQueue,
        ended: Goroutine,
    ) {
        self.remove(queue, ended);
        // SAFETY: its joiners have been woken, and nothing else points to the record.
        unsafe { ended.empty(memory) };
        if let Some(older) = self.spare.replace(ended) {
            // SAFETY: nothing else points to a spare record.
            unsafe { older.free(memory) };
        }
    }

    #[inline(always)]
    fn remove(&mut self, queue: &RunQueue, goroutine: Goroutine) {
        goroutine.extras().inspect(|extras| queue.wake_all(&extras.joiners));
        if let Some(mut position) = self.all.position(goroutine.id.get()) {
            if position < self.scanned_end {
                position = self.remove_from_scanned(position);
            }
            self.all.swap_remove(position);
        }
    }

    /// Releases every goroutine's spare segments.
    ///
    /// # Safety
    ///
    /// The running goroutine, if there is one, has not run since it was saved.
    pub unsafe fn release_spare_segments(&self, memory: &mut impl Memory) {
        for goroutine in self.all.iter() {
            // SAFETY: every context is up to date, so its limit is that of the current segment.
            unsafe { goroutine.segments.trim(memory, goroutine.context.get().stack_limit, false) };
        }
    }

    pub(crate) fn promise_private_stacks(&mut self) {
        self.private_stacks = true;
    }

    pub(crate) fn has_private_stacks(&self) -> bool {
        self.private_stacks
    }

    /// Takes every goroutine as not yet scanned.
    pub(crate) fn restart_scan(&mut self) {
        (self.clean_end, self.scanned_end) = (0, 0);
    }

    /// Takes the dirty goroutines as not yet scanned.
    pub(crate) fn rescan_dirty(&mut self) {
        self.scanned_end = self.clean_end;
    }

    pub(crate) fn first_unscanned(&self) -> Option<Goroutine> {
        self.all.get(self.scanned_end).copied()
    }

    /// Moves the `first` unscanned goroutine to the clean part or to the dirty one. It `is_exposed`
    /// if other code may store into it.
    pub(crate) fn mark_scanned(&mut self, first: Goroutine, is_running: bool, is_exposed: bool) {
        if (self.private_stacks || !is_exposed) && !is_running {
            first.clean.set(true);
            self.all.swap(self.clean_end, self.scanned_end);
            self.clean_end += 1;
        }
        self.scanned_end += 1;
    }

    pub(crate) fn mark_dirty(&mut self, goroutine: Goroutine) {
        goroutine.clean.set(false);
        if let Some(position) = self.all.position(goroutine.id.get()) {
            move_past(&mut self.all, &mut self.clean_end, position);
        }
    }

    /// Moves a goroutine to the last part, from which it can be removed, and returns its position.
    #[cold]
    #[inline(never)]
    fn remove_from_scanned(&mut self, position: usize) -> usize {
        let position = move_past(&mut self.all, &mut self.clean_end, position);
        move_past(&mut self.all, &mut self.scanned_end, position)
    }
}

/// Moves a goroutine out of the part before `end`, if it is there, and returns its position.
#[inline(never)]
fn move_past(all: &mut Slots<Goroutine>, end: &mut usize, position: usize) -> usize {
    if position >= *end {
        return position;
    }
    *end -= 1;
    all.swap(position, *end);
    *end
}
