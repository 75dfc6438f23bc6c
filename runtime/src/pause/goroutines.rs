//! A collection whose roots include the goroutines.
//!
//! The unwind buffer is not a root, because frames are moved out of it first. The linker's stack is
//! not a root either, because only the driver is on it.
#![allow(unsafe_code)]

use crate::platform::intrinsics;
use crate::state::tasks::Tasks;
use crate::state::{Cause, Nested, Runtime};
use crate::{roots, tools};
use cowrt_abi::part;
use cowrt_gc::{Address, Roots, Tracer, Word, Work};
use cowrt_sched::{Frames, RootVisitor};

/// `unsaved` are frames of the running goroutine that are still in the unwind buffer.
///
/// # Safety
///
/// The running goroutine has not run since it was given to [`cowrt_sched::Scheduler::save`].
#[inline(never)]
pub unsafe fn collect(runtime: &mut Runtime, unsaved: Frames, cause: Cause) {
    // SAFETY: the running goroutine has not run since it was saved, as both calls require.
    unsafe {
        if cause.is_whole() {
            runtime.scheduler.registry().release_spare_segments(&mut runtime.heap);
            if part::threads::is_linked() {
                runtime.threads.spare_stacks.clear(&mut runtime.heap);
            }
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
    if !part::collector::is_linked() {
        return;
    }
    let deadline = runtime.scheduler.first_deadline().unwrap_or(u64::MAX);
    runtime.start_finalizers();
    tools::safepoint(runtime);
    while runtime.scheduler.run_queue().is_empty() && super::plan_idle_pause(runtime, deadline) {
        // SAFETY: no goroutine has run since it was saved, and no frame is left unsaved.
        unsafe { pause(runtime, Frames::NONE, Cause::Idle) };
    }
}

/// # Safety
///
/// As [`collect`].
#[inline(never)]
unsafe fn pause(runtime: &mut Runtime, unsaved: Frames, cause: Cause) {
    if !part::collector::is_linked() {
        return;
    }
    let Runtime { heap, scheduler, driver, calls, nested, tasks, settings, idle_budget, .. } =
        runtime;
    let is_nested = nested.is_under_way();
    if !is_nested && part::imports::is_linked() {
        nested.thaw(heap.as_is());
    }
    // The heap stops retaining the objects whose pointers are whole again.
    if intrinsics::has_retained() && !is_nested && heap.as_is().registry().retains() {
        heap.as_is().registry().review_retained(scheduler.review_tearing(unsaved));
    }
    if !cause.is_whole() && heap.as_is().next_work() == Work::Full {
        // SAFETY: the running goroutine has not run since it was saved.
        unsafe { scheduler.registry().release_spare_segments(heap) };
    }
    if part::tasks::is_linked() {
        tasks.forget_ended(scheduler);
    }
    let mut roots = AllRoots {
        // SAFETY: the running goroutine has not run since it was saved.
        goroutines: unsafe { scheduler.roots(roots::stack_policy(), unsaved) },
        nested,
        tasks,
        host_chain: calls.root_chain,
        finds_leaks: !is_nested && core::mem::take(&mut driver.finds_leaks),
        restarted: false,
    };
    super::run(heap.ready(), &mut roots, cause, settings.verify, *idle_budget);
    // SAFETY: the running goroutine has still not run since it was saved.
    unsafe {
        if roots.restarted {
            scheduler.registry().release_spare_segments(heap);
        }
        tools::after_pause(runtime, unsaved);
    }
}

struct AllRoots<'a> {
    goroutines: cowrt_sched::Roots<'a>,
    nested: &'a Nested,
    tasks: &'a Tasks,
    host_chain: usize,
    finds_leaks: bool,
    /// An incremental full collection has begun to mark.
    restarted: bool,
}

impl AllRoots<'_> {
    fn trace_outside_goroutines(&self, tracer: &mut impl Tracer) {
        super::trace_data(tracer);
        roots::trace_globals(tracer);
        if part::imports::is_linked() {
            self.nested.trace(tracer);
        }
        if part::tasks::is_linked() {
            self.tasks.trace(tracer);
        }
        // SAFETY: a program that leaves a chain behind keeps it valid. Null is an empty one.
        unsafe { tracer.chain(Address(self.host_chain)) };
    }
}

impl Roots for AllRoots<'_> {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        self.trace_outside_goroutines(tracer);
        let visitor = &mut Visitor(tracer);
        let mut is_marker = false;
        visitor.0.as_marker(|_| is_marker = true);
        if is_marker && core::mem::take(&mut self.finds_leaks) && part::leaks::is_linked() {
            self.goroutines.visit_finding_leaks(visitor);
        } else {
            self.goroutines.visit_all(visitor);
        }
    }

    fn trace_dependent(&mut self, tracer: &mut impl Tracer, owner: Word, number: usize) {
        self.goroutines.visit_owned(number as u32, owner.0, &mut Visitor(tracer));
    }

    fn trace_described(&mut self, tracer: &mut impl Tracer, object: Word, description: usize) {
        roots::custom::trace(tracer, object, description);
    }

    #[cfg(feature = "owners")]
    fn visit_owners<M: cowrt_gc::Memory>(&mut self, owners: &mut cowrt_gc::Owners<M>) {
        roots::owners::visit(owners);
    }

    fn marked(&mut self) {
        tools::marked();
    }

    fn restart(&mut self) {
        self.restarted = true;
        self.goroutines.restart_scan();
    }

    fn trace_some(&mut self, tracer: &mut impl Tracer, bytes: usize) -> bool {
        self.goroutines.visit_batch(bytes, &mut Visitor(tracer))
    }

    fn trace_changed(&mut self, tracer: &mut impl Tracer) {
        self.trace_outside_goroutines(tracer);
        self.goroutines.visit_changed(&mut Visitor(tracer));
    }
}

struct Visitor<'a, T>(&'a mut T);

/// The methods are not inlined, since every guest carries their many callers.
impl<T: Tracer> RootVisitor for Visitor<'_, T> {
    #[inline(never)]
    fn word(&mut self, word: usize) {
        self.0.word(Word(word));
    }

    #[inline(always)]
    fn odd_word(&mut self, word: usize) {
        self.0.stack_word(Word(word));
    }

    fn charge(&mut self, bytes: usize) {
        self.0.charge(bytes);
    }

    fn is_unmarked(&mut self, object: usize) -> bool {
        self.0.is_unmarked(Word(object))
    }

    fn watch_stack(&mut self, address: usize) -> bool {
        self.0.watch_stack(Address(address))
    }

    fn await_mark(&mut self, address: usize, token: u32) -> bool {
        self.0.await_mark(Word(address), token)
    }

    fn next_marked(&mut self) -> Option<u32> {
        self.0.next_marked()
    }

    #[inline(never)]
    unsafe fn stack(&mut self, start: usize, end: usize) {
        // SAFETY: the scheduler gives a readable range, which is all that the tracer requires.
        unsafe { self.0.stack(Address(start), Address(end)) }
    }

    unsafe fn chain(&mut self, head: usize) {
        // SAFETY: a program keeps its chain valid wherever it may suspend.
        unsafe { self.0.chain(Address(head)) }
    }
}
