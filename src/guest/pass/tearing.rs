//! Keeps the objects of pointers that a goroutine copies a few bytes at a time.

use crate::guest::heap::or_fatal;
use crate::guest::state::{self, Runtime};
use cowrt_sched::Frames;

/// The hook [`retain`](cowrt_abi::image::Image::retain).
pub extern "C" fn retain(word: usize) {
    // No collection can come between the steps of a root callback, or of code outside any goroutine.
    if state::is_marking() {
        return;
    }
    state::with(|Runtime { heap, mode, .. }| match mode.scheduler.tearing_owner() {
        Some(owner) if word != 0 => or_fatal(heap.as_is().retain(word, owner)),
        _ => mode.scheduler.settle(),
    });
}

/// Before a pause, lets go of the objects whose pointers are whole again.
#[inline(always)]
pub fn review(Runtime { heap, mode, .. }: &mut Runtime, unsaved: Frames) {
    if super::intrinsics::has_retained() && heap.as_is().retains() {
        heap.as_is().review_retained(mode.scheduler.review_tearing(unsaved));
    }
}
