//! Goroutines and timers.
#![allow(unsafe_code)]

use super::with_room;
use crate::platform::intrinsics::suspend;
use crate::platform::{Clock, fatal};
use crate::state::{self, Body, Runtime, start};
use core::num::NonZeroU64;
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Id, deadline_after};

/// Tells a timeline what the running goroutine runs.
#[cfg(feature = "owners")]
#[never_suspends]
pub fn name_goroutine(name: &str) {
    crate::tools::name_goroutine(name);
}

/// Starts a goroutine that calls `body(argument)`, and keeps `argument` alive until then.
#[inline]
pub fn go(body: Body, argument: *mut u8) -> Id {
    #[never_suspends]
    fn attempt(body: Body, argument: *mut u8) -> Option<NonZeroU64> {
        let id = state::with(|Runtime { heap, scheduler, .. }| {
            scheduler.spawn(heap, start(body, argument))
        });
        NonZeroU64::new(id.ok()?.0)
    }
    Id(with_room(false, || attempt(body, argument)).get())
}

/// Blocks until a goroutine or a coroutine has ended.
#[inline]
pub fn join(goroutine: Id) {
    #[never_suspends]
    fn blocks(goroutine: Id) -> Option<bool> {
        state::with(|Runtime { heap, scheduler, .. }| scheduler.join(heap, goroutine)).ok()
    }
    if with_room(true, || blocks(goroutine)) {
        suspend();
    }
}

/// Collects, and blocks until the finalizers that are due have run. In a finalizer it only collects.
pub fn await_finalizers() {
    #[never_suspends]
    fn awaited() -> Option<NonZeroU64> {
        state::with(|Runtime { scheduler, finalizers, .. }| {
            let is_finalizer = scheduler.current() == Some(finalizers.caller);
            let mut all = [finalizers.caller, finalizers.goroutine].into_iter();
            let awaited = all.find(|&it| !is_finalizer && scheduler.registry().contains(it));
            NonZeroU64::new(awaited?.0)
        })
    }
    crate::heap::collect::collect();
    while let Some(goroutine) = awaited() {
        join(Id(goroutine.get()));
    }
}

/// The running goroutine's own pointer, which is a root. It starts as null.
#[inline]
pub fn local() -> *mut u8 {
    state::with(|runtime| runtime.scheduler.running().local()) as *mut u8
}

/// Sets [`local`]. Outside a goroutine that is fatal.
#[inline]
pub fn set_local(value: *mut u8) {
    if !state::with(|runtime| runtime.scheduler.running().set_local(value as usize)) {
        fatal("the local slot was set outside any goroutine");
    }
}

/// Gives each goroutine its own value of the `size` bytes at `address`, which starts as they are
/// now and is scanned.
///
/// # Safety
///
/// They are static data, and no reference to them spans a switch.
pub unsafe fn swap_global(address: *mut u8, size: usize) {
    // SAFETY: static data stays readable and writable for as long as the scheduler exists.
    state::with(|Runtime { heap, scheduler, .. }| unsafe {
        scheduler.swap_global(heap, address, size)
    })
    .unwrap_or_else(|_| fatal("out of memory"));
}

/// Lets the collector skip the stacks of goroutines that have not run since it scanned them.
///
/// # Safety
///
/// From now on, only channels store a pointer into the stack of a goroutine that is not running.
pub unsafe fn promise_private_stacks() {
    state::with(|runtime| runtime.scheduler.promise_private_stacks());
}

/// How many goroutines and coroutines there are.
pub fn goroutine_count() -> usize {
    state::with(|runtime| runtime.scheduler.goroutine_count())
}

/// How many timers are pending, those of sleeps and timeouts too.
pub fn timer_count() -> usize {
    state::with(|runtime| runtime.scheduler.timer_count())
}

/// Blocks for at least `nanoseconds`. A duration that is not positive only yields.
#[inline]
pub fn sleep(nanoseconds: i64) {
    #[never_suspends]
    fn blocks(nanoseconds: i64) -> Option<bool> {
        state::with(|Runtime { heap, scheduler, .. }| {
            scheduler.sleep(heap, &mut Clock, nanoseconds)
        })
        .ok()
    }
    if with_room(true, || blocks(nanoseconds)) {
        suspend();
    }
}

/// The running goroutine. There is none in an export that cannot suspend.
#[inline]
pub fn current() -> Option<Id> {
    state::with(|runtime| runtime.scheduler.current())
}

/// Blocks until [`unpark`], unless one came first.
#[inline]
pub fn park() {
    if state::with(|runtime| runtime.scheduler.running().park()) {
        suspend();
    }
}

/// As [`park`], but no later than when [`now`](crate::now) reaches `deadline`. Returns whether it
/// was unparked.
#[inline]
pub fn park_until(deadline: i64) -> bool {
    #[never_suspends]
    fn blocks(deadline: u64) -> Option<bool> {
        state::with(|Runtime { heap, scheduler, .. }| scheduler.park_until(heap, deadline)).ok()
    }
    !with_room(true, || blocks(deadline.max(0).unsigned_abs())) || suspend() != 0
}

/// Wakes a goroutine, or makes its next [`park`] return at once. Does nothing if it has returned.
pub fn unpark(goroutine: Id) {
    state::with(|runtime| {
        runtime.scheduler.running().note_sharing();
        runtime.scheduler.unpark(goroutine);
    });
}

/// As [`go`], no sooner than `nanoseconds` from now.
#[inline]
pub fn start_timer(nanoseconds: i64, callback: Body, argument: *mut u8) -> Id {
    #[never_suspends]
    fn deadline(nanoseconds: i64) -> u64 {
        deadline_after(&mut Clock, nanoseconds)
    }
    #[never_suspends]
    fn attempt(deadline: u64, callback: Body, argument: *mut u8) -> Option<NonZeroU64> {
        let timer = state::with(|Runtime { heap, scheduler, .. }| {
            scheduler.make_room_for_timer(heap)?;
            if !argument.is_null() {
                scheduler.running().note_sharing();
            }
            scheduler.start_timer(heap, deadline, start(callback, argument))
        });
        NonZeroU64::new(timer.ok()?.0)
    }
    let deadline = deadline(nanoseconds);
    Id(with_room(false, || attempt(deadline, callback, argument)).get())
}

/// Returns false if the timer has fired or was stopped.
pub fn stop_timer(timer: Id) -> bool {
    state::with(|Runtime { heap, scheduler, .. }| scheduler.stop_timer(heap, timer))
}

/// Whether the running goroutine is a call that the host has asked to cancel.
pub fn is_cancelled() -> bool {
    state::with(|Runtime { heap, scheduler, tasks, .. }| {
        let task = scheduler.current().filter(|_| part::tasks::is_linked());
        scheduler.running().is_cancelled()
            || task.is_some_and(|own| tasks.local(heap, own).is_cancelled)
    })
}
