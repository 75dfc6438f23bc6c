//! Coroutines, for a language with a scheduler of its own. [`current`](crate::current) names the
//! running one.

use super::driver::discard_frames;
use super::goroutine::{start, with_room};
use super::intrinsics::suspend;
use crate::guest::state::{self, Runtime};
use crate::{Body, Id, fatal};
use core::num::NonZeroU64;

/// A coroutine that calls `body(argument)` when it is first switched to. If that returns, it
/// switches to the one that started it.
#[inline]
pub fn new_coroutine(body: Body, argument: *mut u8) -> Id {
    #[inline(never)]
    fn attempt(body: Body, argument: *mut u8) -> Option<NonZeroU64> {
        let id = state::with(|Runtime { heap, mode, .. }| {
            mode.scheduler.new_coroutine(heap, start(body, argument))
        });
        NonZeroU64::new(id.ok()?.0)
    }
    Id(with_room(false, || attempt(body, argument)).get())
}

/// Suspends the running coroutine or goroutine, and goes on in a suspended one.
#[inline]
pub fn switch_to(coroutine: Id) {
    let switches = state::with(|runtime| runtime.mode.scheduler.switch_to(coroutine));
    if switches.unwrap_or_else(|_| fatal("switch to a coroutine that is not suspended")) {
        suspend();
    }
}

/// Frees a suspended coroutine. It makes no deferred call.
pub fn destroy_coroutine(coroutine: Id) {
    state::with(|runtime| discard_frames(runtime, Some(&coroutine)));
    state::with(|Runtime { heap, mode, .. }| mode.scheduler.destroy_coroutine(heap, coroutine))
        .unwrap_or_else(|_| fatal("destruction of a coroutine that is not suspended"));
}
