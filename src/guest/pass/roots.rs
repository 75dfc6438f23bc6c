//! A collection whose roots include the goroutines.
//!
//! The reserve is not a root, because frames are moved out of it first; nor is the linker's stack,
//! because only the driver is on it.
#![allow(unsafe_code)]

use crate::guest::collection::{self, Cause};
use crate::guest::platform::image;
use crate::guest::roots::trace_data;
use crate::guest::state::Runtime;
use cowrt_gc::{Roots, Tracer};
use cowrt_sched::{Frames, RootPolicy, RootVisitor, Scheduler};

/// `unsaved` are frames of the running goroutine that are still in the reserve.
///
/// # Safety
///
/// The running goroutine has not run since it was given to [`Scheduler::save`].
pub unsafe fn collect(runtime: &mut Runtime, unsaved: Frames, cause: Cause) {
    let Runtime { heap, mode, settings, started_at, .. } = runtime;
    // SAFETY: the caller's promise.
    unsafe { mode.scheduler.release_spare_segments(heap) };
    let mut roots = AllRoots {
        scheduler: &mode.scheduler,
        unsaved,
        finds_leaks: core::mem::take(&mut mode.finds_leaks),
    };
    collection::run(heap.ready(), &mut roots, settings, *started_at, cause);
}

struct AllRoots<'a> {
    scheduler: &'a Scheduler,
    unsaved: Frames,
    finds_leaks: bool,
}

impl Roots for AllRoots<'_> {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        trace_data(tracer);
        let policy =
            if image::roots_published() { RootPolicy::Published } else { RootPolicy::Automatic };
        // SAFETY: the promise made to `collect`.
        unsafe {
            if core::mem::take(&mut self.finds_leaks) {
                self.scheduler.visit_roots_finding_leaks(
                    policy,
                    self.unsaved,
                    &mut Visitor(tracer),
                );
            } else {
                self.scheduler.visit_roots(policy, self.unsaved, &mut Visitor(tracer));
            }
        }
    }
}

struct Visitor<'a, T>(&'a mut T);

/// Not inlined, since every guest carries their many callers.
impl<T: Tracer> RootVisitor for Visitor<'_, T> {
    #[inline(never)]
    fn word(&mut self, word: usize) {
        self.0.word(word);
    }

    #[inline(never)]
    fn reaches(&mut self, address: usize) -> bool {
        self.0.reaches(address)
    }

    #[inline(never)]
    unsafe fn stack(&mut self, start: usize, end: usize) {
        // SAFETY: the caller's promise.
        unsafe { self.0.stack(start, end) }
    }

    unsafe fn chain(&mut self, head: usize) {
        // SAFETY: a program keeps its chain valid wherever it may suspend.
        unsafe { self.0.chain(head) }
    }
}
