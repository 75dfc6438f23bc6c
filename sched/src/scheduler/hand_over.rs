//! The common switch, as one step.
//!
//! [`Scheduler::hand_over`] does what `save`, `next_turn`, `context` and `pop_frame` do in a row,
//! where none of them has anything unusual to do. It tests for all of that first and makes no call,
//! so an engine keeps its values in registers.
#![allow(unsafe_code)]

use super::Scheduler;
use crate::goroutine::State;
use crate::{Context, Frames};

/// How the goroutine that has been given the turn goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Resumption {
    /// The context that it saved.
    pub context: Context,
    /// As in [`Turn::Resume`](super::Turn::Resume).
    pub result: usize,
    /// Its innermost frame, as [`pop_frame`](Scheduler::pop_frame) gives it.
    pub frame: *const u8,
}

impl Scheduler {
    /// Undoes [`forgo_hand_overs`](Self::forgo_hand_overs).
    pub fn allow_hand_overs(&mut self) {
        self.hand_over_turns = if self.pieces.is_empty() { super::TIMER_CHECK_TURNS } else { 0 };
    }

    /// From now on no switch is a hand-over, so the embedder sees each.
    pub fn forgo_hand_overs(&mut self) {
        self.hand_over_turns = 0;
    }

    /// Saves the running goroutine, which has unwound, and gives the turn to the next. Changes
    /// nothing and answers `None` if that takes more than the usual.
    ///
    /// # Safety
    ///
    /// As [`save`](Self::save).
    #[inline(always)]
    pub unsafe fn hand_over(&mut self, context: Context, frames: Frames) -> Option<Resumption> {
        let (old, new) = (self.current?, self.ordinary.first()?);
        let state = new.state.get();
        let usual = self.turns + 1 < self.hand_over_turns
            && self.urgent.is_empty()
            && state <= State::Delivered
            && !new.clean.get()
            && old.state.get() != State::Running
            && !old.segments.is_large()
            && new.frames.can_pop_in_place();
        if !(usual && old.frames.try_push(frames)) {
            return None;
        }
        old.context.set(context);
        (self.turns, self.streak) = (self.turns + 1, 0);
        self.ordinary.remove_first(new);
        self.give_turn(new);
        // SAFETY: it could be popped in place before the push, which only adds frames.
        let frame = unsafe { new.frames.pop_in_place() };
        Some(Resumption { context: new.context.get(), result: state as usize, frame })
    }
}
