//! Without the pass there is one stack, so collections and timer callbacks run in place.
//!
//! Callbacks do not nest. A timer that falls due while one runs waits for it to return.
#![allow(unsafe_code)]

use super::{Mode, NO_REGION, configure, idle_until};
use crate::platform::{Clock, fatal, image, linker};
use crate::state::{self, Body, Cause, Runtime};
use crate::{pause, tools};
use cowrt_gc::{Address, Roots, Tracer};
use cowrt_sched::{Frames, Host, Id, Timers, deadline_after, wait_until};

/// The counter of the poll that the header inlines. The quantum is not known before the first.
#[unsafe(export_name = "cowrt_poll_budget")]
static mut POLLS: i32 = FIRST_POLLS.cast_signed();
const FIRST_POLLS: u32 = 1;

unsafe extern "C" {
    /// Where the linker's stack starts, to grow downwards.
    static __stack_high: u8;
}

pub struct InPlace {
    timers: Timers<(Body, *mut u8)>,
    in_callback: bool,
    /// How many no-preempt regions are open.
    regions: u32,
    /// A poll in one has passed over the timers.
    owes_dispatch: bool,
}

static mut STATE: InPlace =
    InPlace { timers: Timers::new(), in_callback: false, regions: 0, owes_dispatch: false };

/// `work` calls neither this nor the program.
#[inline(always)]
fn with<T>(work: impl FnOnce(&mut InPlace) -> T) -> T {
    let state = &raw mut STATE;
    // SAFETY: there is one thread, and by the rule above no other reference.
    work(unsafe { &mut *state })
}

impl InPlace {
    /// When the next callback can run.
    fn next_callback(&mut self) -> Option<u64> {
        self.timers.first_deadline().filter(|_| !self.in_callback)
    }
}

impl Mode for InPlace {
    fn start(runtime: &mut Runtime) {
        runtime.budget.start(FIRST_POLLS);
    }

    #[inline(never)]
    fn collect(cause: Cause) {
        state::refuse_if_marking();
        state::with(|runtime| {
            configure(runtime);
            // The collector's own frames lie below this local, and change between two traces.
            let bottom = 0usize;
            let roots =
                &mut AllRoots { stack_bottom: core::hint::black_box(&raw const bottom) as usize };
            pause::run(
                runtime.heap.ready(),
                roots,
                cause,
                runtime.settings.verify,
                runtime.idle_budget,
            );
            // SAFETY: there is no goroutine.
            unsafe { tools::after_pause(runtime, Frames::NONE) };
        });
    }

    /// Calls them as one callback.
    fn await_finalizers() -> bool {
        let body = state::with(|Runtime { heap, finalizers, .. }| {
            finalizers.body.filter(|_| heap.as_is().weak().has_due_finalizer(false))
        });
        let body = body.filter(|_| with(|own| !own.in_callback && own.regions == 0));
        body.map(|body| call_back(body, core::ptr::null_mut())).is_some()
    }

    fn disable_preemption() {
        with(|own| own.regions += 1);
    }

    fn enable_preemption() {
        with(|own| own.regions = own.regions.checked_sub(1).unwrap_or_else(|| fatal(NO_REGION)));
        if with(|own| own.owes_dispatch) {
            dispatch_unless_in_region();
        }
    }

    fn leave_region() {
        with(|own| own.regions = own.regions.saturating_sub(1));
    }
}

struct AllRoots {
    stack_bottom: usize,
}

impl Roots for AllRoots {
    fn trace(&mut self, tracer: &mut impl Tracer) {
        with(|own| own.timers.payloads().for_each(|(_, argument)| tracer.word(argument.into())));
        // SAFETY: nothing has a reference to the counter. The program keeps its chain valid at
        // safepoints, and the range is its stack.
        unsafe {
            // A root callback must not spend the program's polls.
            let polls = POLLS;
            pause::trace_data(tracer);
            POLLS = polls;
            tracer.chain(Address(linker::root_chain()));
            if !image::roots_published() {
                tracer.stack(Address(self.stack_bottom), Address(&raw const __stack_high as usize));
            }
        }
    }
}

fn call_back(callback: Body, argument: *mut u8) {
    with(|own| own.in_callback = true);
    callback(argument);
    with(|own| own.in_callback = false);
}

/// Calls the callbacks that are due at `now`.
fn dispatch(now: u64) {
    let epoch = with(|own| own.timers.epoch());
    let next = || with(|own| own.next_callback().and_then(|_| own.timers.pop_due_from(now, epoch)));
    while let Some((callback, argument)) = next() {
        call_back(callback, argument);
    }
}

fn dispatch_unless_in_region() {
    let dispatches = with(|own| {
        own.owes_dispatch = own.regions != 0;
        !own.owes_dispatch && own.next_callback().is_some()
    });
    if dispatches {
        dispatch(Clock.now());
    }
}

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
        configure(runtime);
        runtime.budget.run_out()
    });
    // SAFETY: as in `poll`.
    unsafe { POLLS = refill.polls.cast_signed() };
    if !refill.ends_quantum {
        return;
    }
    state::with(tools::safepoint);
    if let Some(cause) = state::with(pause::due_at_slow_path) {
        InPlace::collect(cause);
    }
    InPlace::await_finalizers();
    dispatch_unless_in_region();
}

/// Waits for at least `nanoseconds`, and calls back the timers that fall due meanwhile.
pub fn sleep(nanoseconds: i64) {
    state::refuse_if_marking();
    state::with(configure);
    let deadline = deadline_after(&mut Clock, nanoseconds);
    loop {
        let next_event = || {
            let callback = with(InPlace::next_callback);
            callback.map_or(deadline, |due| due.min(deadline))
        };
        idle_until(next_event());
        InPlace::await_finalizers();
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
    state::with(|runtime| {
        with(|own| own.timers.start(&mut runtime.heap, deadline, (callback, argument)))
    })
    .unwrap_or_else(|_| fatal("out of memory"))
}

/// Returns false if the timer has fired or was stopped.
pub fn stop_timer(timer: Id) -> bool {
    with(|own| own.timers.stop(timer)).is_some()
}
