//! A collection whose roots include the goroutines.
//!
//! The reserve is not a root, because frames are moved out of it first; nor is the linker's stack,
//! because only the driver is on it.
#![allow(unsafe_code)]

use super::goroutine::start;
use super::only_if_collecting;
use crate::guest::collection::{self, Cause};
use crate::guest::observe::{snapshot, timeline};
use crate::guest::platform::{image, journal};
use crate::guest::replay;
use crate::guest::roots::trace_data;
use crate::guest::state::Runtime;
use cowrt_abi::image::LEAN;
use cowrt_gc::{Roots, Tracer, Work};
use cowrt_sched::{Frames, RootPolicy, RootVisitor, Scheduler};

/// `unsaved` are frames of the running goroutine that are still in the reserve.
///
/// # Safety
///
/// The running goroutine has not run since it was given to [`Scheduler::save`].
#[inline(never)]
pub unsafe fn collect(runtime: &mut Runtime, unsaved: Frames, cause: Cause) {
    // SAFETY: the caller's promise.
    unsafe {
        if cause.is_whole() {
            runtime.mode.scheduler.release_spare_segments(&mut runtime.heap);
        }
        pause(runtime, unsaved, cause);
    }
}

/// Lets the collector work until a timer is due or a finalizer can run.
///
/// # Safety
///
/// As [`collect`], and all frames are saved.
#[inline(never)]
pub unsafe fn use_idle_time(runtime: &mut Runtime) {
    if LEAN {
        return;
    }
    only_if_collecting();
    let deadline = runtime.mode.scheduler.first_deadline().unwrap_or(u64::MAX);
    start_finalizing(runtime);
    replay::tick(runtime);
    while !runtime.mode.scheduler.has_runnable() && collection::plan_idle_pause(runtime, deadline) {
        // SAFETY: the caller's promise.
        unsafe { pause(runtime, Frames::NONE, Cause::Idle) };
    }
}

/// # Safety
///
/// As [`collect`].
#[inline(never)]
unsafe fn pause(runtime: &mut Runtime, unsaved: Frames, cause: Cause) {
    only_if_collecting();
    super::tearing::review(runtime, unsaved);
    let Runtime { heap, mode, settings, tools, idle_budget, .. } = runtime;
    if !cause.is_whole() && (LEAN || heap.as_is().next_work() == Work::Full) {
        // SAFETY: the caller's promise.
        unsafe { mode.scheduler.release_spare_segments(heap) };
    }
    let mut roots = AllRoots {
        scheduler: &mut mode.scheduler,
        policy: root_policy(),
        unsaved,
        host_chain: mode.calls.root_chain,
        finds_leaks: core::mem::take(&mut mode.finds_leaks),
        restarted: false,
        is_timed: tools.logged.times,
    };
    journal::in_pause(|| {
        collection::run(heap.ready(), &mut roots, settings, tools, *idle_budget, cause)
    });
    if roots.restarted {
        // SAFETY: the caller's promise.
        unsafe { mode.scheduler.release_spare_segments(heap) };
    }
    if !LEAN && runtime.tools.logged.snapshot_above != 0 {
        // SAFETY: the caller's promise.
        unsafe { snapshot::after_pause(runtime, unsaved) };
    }
    replay::after_pause(runtime);
}

#[inline(always)]
pub fn root_policy() -> RootPolicy {
    match image::roots_published() {
        true => RootPolicy::Published,
        // Safe code can put a packed value on any stack.
        false if cfg!(feature = "api") => {
            super::intrinsics::finds_unaligned();
            RootPolicy::EveryByte
        }
        false => RootPolicy::Automatic,
    }
}

/// Starts the goroutine for finalizers if it is needed, and says whether it did. Without room, the
/// next pause tries again.
#[inline(never)]
pub fn start_finalizing(Runtime { heap, mode, .. }: &mut Runtime) -> bool {
    if LEAN {
        return false;
    }
    if let Some(body) = mode.finalizing
        && heap.as_is().has_due_finalizers()
        && !mode.scheduler.exists(mode.finalizer)
        && let Ok(id) = mode.scheduler.spawn(heap, start(body, core::ptr::null_mut()))
    {
        mode.finalizer = id;
        return true;
    }
    false
}

/// Reports the words of the module's mutable wasm globals.
#[inline(always)]
pub fn trace_globals(tracer: &mut impl Tracer) {
    use super::intrinsics::{global_word, global_words};
    (0..global_words()).for_each(|number| tracer.word(global_word(number)));
}

struct AllRoots<'a> {
    scheduler: &'a mut Scheduler,
    policy: RootPolicy,
    unsaved: Frames,
    host_chain: usize,
    finds_leaks: bool,
    /// An incremental full collection has begun to mark.
    restarted: bool,
    /// The log wants to know when marking ends.
    is_timed: bool,
}

impl AllRoots<'_> {
    fn trace_outside_goroutines(&self, tracer: &mut impl Tracer) {
        trace_data(tracer);
        trace_globals(tracer);
        // SAFETY: a program that leaves a chain behind keeps it valid. Null is an empty one.
        unsafe { tracer.chain(self.host_chain) };
    }
}

impl Roots for AllRoots<'_> {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        self.trace_outside_goroutines(tracer);
        let visitor = &mut Visitor(tracer);
        // SAFETY: the promise made to `collect`.
        unsafe {
            if !LEAN && core::mem::take(&mut self.finds_leaks) {
                self.scheduler.visit_roots_finding_leaks(self.policy, self.unsaved, visitor);
            } else {
                self.scheduler.visit_roots(self.policy, self.unsaved, visitor);
            }
        }
    }

    #[inline(always)]
    fn only_if_ordering() {
        super::intrinsics::only_if_ordering();
    }

    fn marked(&mut self) {
        if self.is_timed {
            timeline::marked();
        }
    }

    fn restart(&mut self) {
        self.restarted = true;
        self.scheduler.restart_scan();
    }

    fn trace_slice(&mut self, tracer: &mut impl Tracer, bytes: usize) -> bool {
        // SAFETY: the promise made to `collect`.
        unsafe {
            self.scheduler.visit_slice(self.policy, self.unsaved, bytes, &mut Visitor(tracer))
        }
    }

    fn trace_changed(&mut self, tracer: &mut impl Tracer) {
        self.trace_outside_goroutines(tracer);
        // SAFETY: the promise made to `collect`.
        unsafe { self.scheduler.visit_changed(self.policy, self.unsaved, &mut Visitor(tracer)) }
    }
}

struct Visitor<'a, T>(&'a mut T);

/// Not inlined, since every guest carries their many callers.
impl<T: Tracer> RootVisitor for Visitor<'_, T> {
    #[inline(never)]
    fn word(&mut self, word: usize) {
        self.0.word(word);
    }

    #[inline(always)]
    fn odd_word(&mut self, word: usize) {
        self.0.stack_word(word);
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
