//! The runtime of a module that skips the pass: one stack, so collections and timer callbacks run
//! in place.
//!
//! Callbacks do not nest. A timer that falls due while one runs waits for it to return.
#![allow(unsafe_code)]

use super::collection::{self, Cause};
use super::platform::image::{self, Hooks};
use super::platform::{Clock, journal, linker};
use super::state::{self, Runtime};
use super::{Body, replay, roots};
use core::ptr::null;
use cowrt_abi::alloc::InlineKind;
use cowrt_gc::{Roots, Tracer};
use cowrt_sched::{Host, Timers};

pub const HOOKS: Hooks = Hooks {
    run_export: null(),
    slow_path: null(),
    grow_stack: null(),
    retain: null(),
    await_import: null(),
    exports: [null(); _],
};

/// The counter of the poll that the header inlines. The quantum is not known before the first.
#[unsafe(export_name = "cowrt_poll_budget")]
static mut POLLS: i32 = FIRST_POLLS.cast_signed();
const FIRST_POLLS: u32 = 1;

pub struct State {
    timers: Timers<(Body, *mut u8)>,
    in_callback: bool,
    /// Calls the finalizers that are due. There is none until one has been set.
    finalizing: Option<Body>,
    /// How many no-preempt regions are open.
    regions: u32,
    /// A poll in one has passed over the timers.
    owes_dispatch: bool,
}

impl State {
    pub const fn new() -> Self {
        Self {
            timers: Timers::new(),
            in_callback: false,
            finalizing: None,
            regions: 0,
            owes_dispatch: false,
        }
    }

    /// When the next callback can run.
    fn next_callback(&self) -> Option<u64> {
        self.timers.first_deadline().filter(|_| !self.in_callback)
    }
}

pub fn start(runtime: &mut Runtime) {
    runtime.budget.start(FIRST_POLLS);
}

/// Runs the program's code in the middle of a pause, without spending its polls.
#[derive(Clone, Copy)]
pub struct Aside;

impl Aside {
    pub fn new(_: &mut state::LazyHeap) -> Option<Self> {
        Some(Self)
    }

    /// # Safety
    ///
    /// The slow path knows that the heap is marking.
    pub unsafe fn call(self, body: Body, argument: *mut u8) {
        // SAFETY: there is one thread, and no reference to the counter.
        unsafe {
            let polls = POLLS;
            body(argument);
            POLLS = polls;
        }
    }
}

/// Nothing is cancelled without the pass.
pub fn hold() {}

pub fn let_go() {}

pub fn mark_collects() {}

pub fn mark_allocator(_: InlineKind) {}

pub fn mark_struct_allocator() {}

pub fn only_if_collecting() {}

#[inline(always)]
pub fn only_if_observing() {}

/// Finalizers have no goroutine.
pub fn start_finalizing(_: &mut Runtime) -> bool {
    false
}

pub fn count_every_switch(_: &mut Runtime) {}

pub fn set_finalizing(body: Body) {
    state::with(|runtime| runtime.mode.finalizing = Some(body));
}

pub fn leave_region() {
    state::with(|Runtime { mode, .. }| mode.regions = mode.regions.saturating_sub(1));
}

/// Calls the finalizers that are due, as one callback. Says whether there were any.
pub fn await_finalizers() -> bool {
    let body = state::with(|Runtime { heap, mode, .. }| {
        let due = !mode.in_callback && mode.regions == 0 && heap.as_is().has_due_finalizers();
        mode.finalizing.filter(|_| due).inspect(|_| mode.in_callback = true)
    });
    if let Some(body) = body {
        body(core::ptr::null_mut());
        state::with(|runtime| runtime.mode.in_callback = false);
    }
    body.is_some()
}

#[inline(never)]
pub fn collect(cause: Cause) {
    state::refuse_if_marking();
    state::with(|runtime| {
        runtime.configure();
        let Runtime { heap, mode, settings, tools, idle_budget, .. } = runtime;
        // The collector's own frames lie below this local, and change between two traces.
        let bottom = 0usize;
        let stack_bottom = core::hint::black_box(&raw const bottom) as usize;
        let mut roots = AllRoots { state: mode, stack_bottom };
        journal::in_pause(|| {
            collection::run(heap.ready(), &mut roots, settings, tools, *idle_budget, cause)
        });
        replay::after_pause(runtime);
    });
}

struct AllRoots<'a> {
    state: &'a State,
    stack_bottom: usize,
}

impl Roots for AllRoots<'_> {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        roots::trace_data(tracer);
        self.state.timers.payloads().for_each(|(_, argument)| tracer.word(argument as usize));
        // SAFETY: the program keeps its chain valid at safepoints, and the range is its stack.
        unsafe {
            tracer.chain(linker::root_chain());
            if !image::roots_published() {
                tracer.stack(self.stack_bottom, linker::stack_top());
            }
        }
    }
}

/// Calls the callbacks that are due at `now`. The state is not lent out while one runs.
fn dispatch(now: u64) {
    let epoch = state::with(|runtime| runtime.mode.timers.epoch());
    while let Some((callback, argument)) = state::with(|Runtime { mode, .. }| {
        mode.next_callback()?;
        mode.timers.pop_due_from(now, epoch).inspect(|_| mode.in_callback = true)
    }) {
        callback(argument);
        state::with(|runtime| runtime.mode.in_callback = false);
    }
}

pub mod api {
    use super::*;
    use crate::{Id, fatal};
    use cowrt_sched::{deadline_after, wait_until};

    /// A safepoint, at which due timers may call back.
    #[inline]
    pub fn poll() {
        // SAFETY: there is one thread, and no reference to the counter.
        let left = unsafe {
            POLLS -= 1;
            POLLS
        };
        if left <= 0 {
            poll_slow();
        }
    }

    /// What a poll calls when it has taken `cowrt_poll_budget` to zero.
    #[inline(never)]
    pub fn poll_slow() {
        if state::is_marking() {
            // SAFETY: as in `poll`.
            return unsafe { POLLS = i32::MAX };
        }
        let refill = state::with(|runtime| {
            runtime.configure();
            runtime.budget.run_out()
        });
        // SAFETY: as in `poll`.
        unsafe { POLLS = refill.polls.cast_signed() };
        if !refill.ends_quantum {
            return;
        }
        replay::safepoint();
        if let Some(cause) = state::with(collection::due_at_slow_path) {
            collect(cause);
        }
        await_finalizers();
        dispatch_unless_in_region();
    }

    fn dispatch_unless_in_region() {
        let dispatches = state::with(|Runtime { mode, .. }| {
            mode.owes_dispatch = mode.regions != 0;
            !mode.owes_dispatch && mode.next_callback().is_some()
        });
        if dispatches {
            dispatch(Clock.now());
        }
    }

    /// Enters a region in which no poll calls a timer back. Regions nest.
    pub fn disable_preemption() {
        state::with(|runtime| runtime.mode.regions += 1);
    }

    /// Leaves a region, and calls back the timers that a poll in it would have.
    pub fn enable_preemption() {
        if state::with(|Runtime { mode, .. }| {
            mode.regions =
                mode.regions.checked_sub(1).unwrap_or_else(|| fatal(crate::guest::NO_REGION));
            mode.owes_dispatch
        }) {
            dispatch_unless_in_region();
        }
    }

    /// Waits for at least `nanoseconds`, and calls back the timers that fall due meanwhile.
    pub fn sleep(nanoseconds: i64) {
        state::refuse_if_marking();
        state::with(Runtime::configure);
        let deadline = deadline_after(&mut Clock, nanoseconds);
        loop {
            let next_event = || {
                let callback = state::with(|runtime| runtime.mode.next_callback());
                callback.map_or(deadline, |due| due.min(deadline))
            };
            collection::idle_until(next_event());
            await_finalizers();
            let now = wait_until(&mut Clock, next_event());
            dispatch(now);
            if now >= deadline {
                return;
            }
        }
    }

    /// Calls `callback(argument)` once, inside a poll or a sleep, no sooner than `nanoseconds`
    /// from now. Keeps `argument` alive until then.
    pub fn start_timer(nanoseconds: i64, callback: Body, argument: *mut u8) -> Id {
        let deadline = deadline_after(&mut Clock, nanoseconds);
        state::with(|Runtime { heap, mode, .. }| {
            mode.timers.start(heap, deadline, (callback, argument))
        })
        .unwrap_or_else(|_| fatal("out of memory"))
    }

    /// Returns false if the timer has fired or was stopped.
    pub fn stop_timer(timer: Id) -> bool {
        state::with(|runtime| runtime.mode.timers.stop(timer)).is_some()
    }
}
