//! What goroutines keep alive.
//!
//! A goroutine's state says which fields of its record count, so none has to be cleared, and none
//! outlives its use.
#![allow(unsafe_code)]

use super::Scheduler;
use crate::goroutine::{Goroutine, State};
use crate::wait::WaiterNode;
use crate::{Channel, Frames, RootVisitor, Wait};
use cowrt_abi::frame::Scan;
use cowrt_abi::part;

/// How much of a goroutine's stacks is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootPolicy {
    /// All saved frames and all of the live linear stack.
    Automatic,
    /// Only frames that do not publish their roots, and the linear stack only if one asks for it.
    Published,
    /// As `Automatic`, and at every byte, whatever the frames ask for.
    EveryByte,
}

impl Scheduler {
    /// Reports all that goroutines and timers hold. `unsaved` are the running goroutine's frames
    /// that [`save`](Self::save) had no room for.
    ///
    /// # Safety
    ///
    /// The running goroutine, if there is one, has not run since it was given to `save`.
    pub unsafe fn visit_roots(
        &self,
        policy: RootPolicy,
        unsaved: Frames,
        visitor: &mut impl RootVisitor,
    ) {
        self.pieces.iter().for_each(|piece| visitor.word(piece.initial));
        for &goroutine in self.all.iter() {
            visitor.goroutine(goroutine.id.get().number(), goroutine.wait());
            // SAFETY: the caller's promise.
            unsafe { self.visit(goroutine, policy, unsaved, visitor) };
        }
    }

    /// Records the context of a running goroutine that has not unwound, for a visit of its roots.
    ///
    /// # Safety
    ///
    /// As [`save`](Self::save).
    pub unsafe fn note_context(&mut self, context: crate::Context) {
        self.current.inspect(|goroutine| goroutine.context.set(context));
    }

    /// As [`visit_roots`](Self::visit_roots), once all other roots have been reported. Also finds
    /// the leaked goroutines: those that wait, with no timer, only on objects that nothing but
    /// leaked goroutines can reach. What they hold is reported too.
    ///
    /// # Safety
    ///
    /// As [`visit_roots`](Self::visit_roots).
    #[inline(never)]
    pub unsafe fn visit_roots_finding_leaks(
        &self,
        policy: RootPolicy,
        unsaved: Frames,
        visitor: &mut impl RootVisitor,
    ) {
        self.pieces.iter().for_each(|piece| visitor.word(piece.initial));
        self.all.iter().for_each(|goroutine| goroutine.leaked.set(true));
        // Goroutines that wait for each other in a chain were mostly started in its order or
        // against it, so the rounds go both ways.
        let (count, mut backwards, mut settled) = (self.all.len(), false, false);
        while !core::mem::replace(&mut settled, true) {
            for step in 0..count {
                if let Some(&each) = self.all.get(if backwards { count - 1 - step } else { step })
                    && each.leaked.get()
                    && self.may_be_woken(each, visitor)
                {
                    each.leaked.set(false);
                    settled = false;
                    // SAFETY: the caller's promise.
                    unsafe { self.visit(each, policy, unsaved, visitor) };
                }
            }
            backwards = !backwards;
        }
        for &goroutine in self.all.iter().filter(|goroutine| goroutine.leaked.get()) {
            // SAFETY: the caller's promise.
            unsafe { self.visit(goroutine, policy, unsaved, visitor) };
        }
    }

    fn may_be_woken(&self, goroutine: Goroutine, visitor: &mut impl RootVisitor) -> bool {
        let mut reached =
            |waiter: &WaiterNode| waiter.object() != 0 && visitor.reaches(waiter.object());
        match goroutine.state.get() {
            State::Sending | State::Receiving => reached(&goroutine.waiter),
            State::Selecting => {
                // SAFETY: it is selecting.
                let offers = unsafe { goroutine.offers.all() };
                self.timers.get(goroutine.timer.get()).is_some()
                    || offers.iter().any(|offer| reached(&offer.waiter))
            }
            // An id is all that it takes to end a wait that has no object.
            State::Waiting => goroutine.waiter.object() == 0 || reached(&goroutine.waiter),
            _ => true,
        }
    }

    /// # Safety
    ///
    /// As [`visit_roots`](Self::visit_roots).
    pub(super) unsafe fn visit(
        &self,
        goroutine: Goroutine,
        policy: RootPolicy,
        unsaved: Frames,
        visitor: &mut impl RootVisitor,
    ) {
        let unsaved = if self.current == Some(goroutine) { unsaved } else { Frames::NONE };
        let waiter = &goroutine.waiter;
        match goroutine.state.get() {
            State::New | State::Timed | State::Unstarted => visitor.word(goroutine.start.argument),
            state @ (State::Sending | State::Receiving | State::Delivered)
                if part::channels::is_linked() =>
            {
                visit_waiter(waiter, state == State::Sending, state != State::Receiving, visitor);
            }
            State::Selecting if part::select::is_linked() => {
                // SAFETY: it is selecting.
                for offer in unsafe { goroutine.offers.all() } {
                    visit_waiter(&offer.waiter, offer.sends, offer.sends, visitor);
                }
            }
            State::Waiting if goroutine.reason.get() != Wait::Join => visitor.word(waiter.object()),
            _ => {}
        }
        if goroutine.local.get() != 0 {
            visitor.word(goroutine.local.get());
        }
        if self.swaps_globals() {
            goroutine.globals.for_each(|word| visitor.word(word));
        }
        goroutine.defers.for_each(|entry| entry.visit(visitor));
        let least = match policy {
            RootPolicy::Published => Scan::Published,
            RootPolicy::Automatic => Scan::LinearStack,
            RootPolicy::EveryByte => Scan::EveryByte,
        };
        let scan = goroutine.frames.visit(least, visitor).max(unsaved.visit(least, visitor));
        let context = goroutine.context.get();
        // SAFETY: every context is up to date, and is as promised to `save`.
        unsafe {
            if scan >= Scan::LinearStack {
                goroutine.segments.visit(context.stack_pointer, context.stack_limit, scan, visitor);
            }
            if context.root_chain != 0 {
                visitor.chain(context.root_chain);
            }
        }
    }
}

/// Reports the channel, the object that the value lies in, and the value if it `is_there`.
#[inline(never)]
fn visit_waiter(waiter: &WaiterNode, sends: bool, is_there: bool, visitor: &mut impl RootVisitor) {
    let (Some(channel), value) = (Channel::of(waiter, sends), waiter.value.get()) else { return };
    visitor.word(channel.address());
    if value.is_null() {
        return;
    }
    visitor.word(value as usize);
    if is_there {
        for index in 0..channel.header().shape.element_bytes / size_of::<usize>() {
            // SAFETY: the promise made to `send` or `receive`.
            visitor.word(unsafe { value.cast::<usize>().add(index).read_unaligned() });
        }
    }
}
