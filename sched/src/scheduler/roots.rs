//! What goroutines keep alive.
//!
//! A goroutine's state says which fields of its record count, so none has to be cleared, and none
//! outlives its use.
#![allow(unsafe_code)]

use super::Scheduler;
use crate::goroutine::{Goroutine, State, WaiterNode};
use crate::{Frames, RootVisitor};

/// How much of a goroutine's stacks is reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RootPolicy {
    /// All saved frames and all of the live linear stack.
    Automatic,
    /// Only frames that do not publish their roots, and the linear stack only if one asks for it.
    Published,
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
        for &goroutine in self.all.iter() {
            let unsaved = if self.current == Some(goroutine) { unsaved } else { Frames::NONE };
            match goroutine.state.get() {
                State::New => visitor.word(goroutine.start.argument),
                State::Sending | State::Receiving | State::Delivered => {
                    visit_waiter(goroutine, visitor)
                }
                _ => {}
            }
            goroutine.defers.lend(|entries| entries.iter().for_each(|entry| entry.visit(visitor)));
            let published = policy == RootPolicy::Published;
            let wants_linear_stack =
                goroutine.frames.visit(published, visitor) | unsaved.visit(published, visitor);
            let context = goroutine.context.get();
            // SAFETY: every context is up to date, and is as promised to `save`.
            unsafe {
                if wants_linear_stack || !published {
                    goroutine.segments.visit(context.stack_pointer, context.stack_limit, visitor);
                }
                if context.root_chain != 0 {
                    visitor.chain(context.root_chain);
                }
            }
        }
    }
}

/// Reports the channel, the object that the value lies in, and the value if it is there yet.
fn visit_waiter(goroutine: Goroutine, visitor: &mut impl RootVisitor) {
    let WaiterNode { channel, value, .. } = &goroutine.waiter;
    let (Some(channel), value) = (channel.get(), value.get()) else { return };
    visitor.word(channel.address());
    if value.is_null() {
        return;
    }
    visitor.word(value as usize);
    if goroutine.state.get() != State::Receiving {
        for index in 0..channel.header().shape.element_bytes / size_of::<usize>() {
            // SAFETY: the promise made to `send` or `receive`.
            visitor.word(unsafe { value.cast::<usize>().add(index).read_unaligned() });
        }
    }
}
