//! Reporting goroutines a slice at a time, and again only if they may have changed.
//!
//! The list of all goroutines is kept in three parts:
//!
//! ```text
//! | clean: reported, and unchanged | seen: reported, may have changed | not yet reported |
//! ```
//!
//! A goroutine stops being clean when it gets a turn. One that has a live linear stack, or a value
//! in a channel operation, is never clean: any code may store there, and no barrier tells. Once
//! stacks are promised to be *private*, only a channel stores there, and that does tell.
#![allow(unsafe_code)]

use super::{RootPolicy, Scheduler};
use crate::goroutine::{Goroutine, State};
use crate::{Frames, RootVisitor};

/// What a goroutine costs to visit beside its stacks, in bytes of those.
const RECORD_BYTES: usize = 64;

/// Where the first two parts end.
pub struct Scan {
    clean: usize,
    pub seen: usize,
    private_stacks: bool,
}

impl Scan {
    pub const NONE: Self = Self { clean: 0, seen: 0, private_stacks: false };
}

impl Scheduler {
    /// Takes every goroutine as not yet reported.
    pub fn restart_scan(&mut self) {
        (self.scan.clean, self.scan.seen) = (0, 0);
    }

    /// From now on, only channels store pointers into the stack of a goroutine that is not running.
    pub fn promise_private_stacks(&mut self) {
        self.scan.private_stacks = true;
    }

    /// Reports about `bytes` of the goroutines not yet reported, and says whether none is left.
    ///
    /// # Safety
    ///
    /// As [`visit_roots`](Self::visit_roots).
    #[inline(never)]
    pub unsafe fn visit_slice(
        &mut self,
        policy: RootPolicy,
        unsaved: Frames,
        mut bytes: usize,
        visitor: &mut impl RootVisitor,
    ) -> bool {
        while let Some(&goroutine) = self.all.get(self.scan.seen) {
            if bytes == 0 {
                return false;
            }
            let context = goroutine.context.get();
            // SAFETY: the caller's promise, by which the context is up to date.
            let linear = unsafe {
                self.visit(goroutine, policy, unsaved, visitor);
                goroutine.segments.depth(context.stack_pointer, context.stack_limit)
            };
            bytes = bytes.saturating_sub(RECORD_BYTES + goroutine.frames.bytes() + linear);
            let has_value = match goroutine.state.get() {
                State::Sending | State::Receiving | State::Delivered => {
                    !goroutine.waiter.value.get().is_null()
                }
                state => state == State::Selecting,
            };
            let is_exposed = linear != 0 || context.root_chain != 0 || has_value;
            if (self.scan.private_stacks || !is_exposed) && self.current != Some(goroutine) {
                goroutine.clean.set(true);
                self.all.swap(self.scan.clean, self.scan.seen);
                self.scan.clean += 1;
            }
            self.scan.seen += 1;
        }
        true
    }

    /// As [`visit_roots`](Self::visit_roots), less the clean goroutines.
    ///
    /// # Safety
    ///
    /// As [`visit_roots`](Self::visit_roots).
    pub unsafe fn visit_changed(
        &mut self,
        policy: RootPolicy,
        unsaved: Frames,
        visitor: &mut impl RootVisitor,
    ) {
        self.pieces.iter().for_each(|piece| visitor.word(piece.initial));
        self.scan.seen = self.scan.clean;
        // SAFETY: the caller's promise.
        unsafe { self.visit_slice(policy, unsaved, usize::MAX, visitor) };
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn soil(&mut self, goroutine: Goroutine) {
        goroutine.clean.set(false);
        self.watch_turn(goroutine);
        if let Some(position) = self.all.position(goroutine.id.get()) {
            step_out(&mut self.all, &mut self.scan.clean, position);
        }
    }

    /// Moves a goroutine to the last part, from which it can be removed, and says where it is.
    #[cold]
    #[inline(never)]
    pub(super) fn unsee(&mut self, position: usize) -> usize {
        let position = step_out(&mut self.all, &mut self.scan.clean, position);
        step_out(&mut self.all, &mut self.scan.seen, position)
    }
}

/// Moves an item out of the part before `end`, if it is in that, and says where it is.
#[inline(never)]
fn step_out(
    all: &mut crate::collections::Slots<Goroutine>,
    end: &mut usize,
    position: usize,
) -> usize {
    if position >= *end {
        return position;
    }
    *end -= 1;
    all.swap(position, *end);
    *end
}
