//! The goroutine that waits on the host for those that wait for descriptors.
//!
//! While others are runnable it probes now and then. When none is, it blocks in the host, but
//! returns in time for the first timer, and the collector gets the time first. Under a host that
//! drives the guest it never blocks.
#![allow(unsafe_code)]

use super::host::{self, MILLISECOND};
use crate::goroutines::goroutine::{current, go, sleep};
use crate::goroutines::with_room;
use crate::heap::barrier::stored;
use crate::mode::unwinding::yield_now;
use crate::mode::{Active, Mode};
use crate::pause::plan_idle_pause;
use crate::platform::intrinsics::suspend;
use crate::platform::stream::{self, Errno};
use crate::platform::{Clock, journal};
use crate::state::{self, Cause, Runtime, block_cancel, unblock_cancel};
use crate::threads::{cancellable, test_cancel};
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_sched::{Host, Id, Vector, Wait, wait_until};
use wasi::{Event, Subscription};

/// The time between probes beside runnable goroutines. One takes some microseconds, or a
/// millisecond or two on a coarse host.
const INTERVAL: u64 = MILLISECOND / 2;
const COARSE_INTERVAL: u64 = 10 * MILLISECOND;

/// The time between probes under a host that drives the guest, which each of them wakes.
const HOSTED_INTERVAL: i64 = 10 * MILLISECOND as i64;

/// A wait for descriptors may overrun by this much, so it keeps that far from a timer.
const OVERRUN: u64 = 2 * MILLISECOND;

/// After this long, a probe of a coarse host is made even if that makes a timer late.
const LONGEST_INTERVAL: u64 = 20 * MILLISECOND;

/// Keeps a timeout within what any host can hold.
const LONGEST_WAIT: u64 = 3_600_000 * MILLISECOND;

struct Poller {
    /// Each has its goroutine's id as its user data.
    watched: Vector<Subscription>,
    is_running: bool,
    has_ended: bool,
    polled_at: u64,
}

static mut POLLER: Poller =
    Poller { watched: Vector::new(), is_running: false, has_ended: false, polled_at: 0 };

/// `work` neither suspends nor calls this.
#[inline(always)]
fn with<T>(work: impl FnOnce(&mut Poller) -> T) -> T {
    let poller = &raw mut POLLER;
    // SAFETY: there is one thread, and `work` neither suspends nor takes a second reference.
    work(unsafe { &mut *poller })
}

pub fn is_running() -> bool {
    with(|poller| poller.is_running)
}

/// From now on a wait blocks the host: the program has ended, and libc only has output to flush.
pub extern "C" fn stop_switching() {
    with(|poller| poller.has_ended = true);
    #[cfg(feature = "owners")]
    {
        super::libc::set_may_switch(false);
        crate::platform::backlog::flush();
    }
}

/// Has each waiter probe its own descriptors.
pub fn wake_all() {
    with(|poller| poller.watched.iter().for_each(|each| wake(each.userdata)));
}

fn wake(goroutine: u64) {
    state::with(|runtime| runtime.scheduler.end_wait(Id(goroutine), Wait::Descriptor));
}

/// Blocks until one of the descriptors among `wanted` is ready, or until `deadline`. Returns how
/// many are, and writes their events unless `events` is null; if not, it has room for all. A writer
/// holds a lock, so its thread cannot be cancelled here.
#[inline(never)]
pub fn wait(
    wanted: &[Subscription],
    deadline: Option<u64>,
    events: *mut Event,
    is_cancellable: bool,
) -> Result<usize, Errno> {
    loop {
        if is_cancellable {
            test_cancel();
        }
        // Another goroutine may have taken what the poller saw.
        let ready = probe(wanted, events)?;
        if ready != 0
            || deadline.is_some_and(|deadline| crate::platform::now().unsigned_abs() >= deadline)
        {
            return Ok(ready);
        }
        if deadline.is_none() && with(|poller| poller.has_ended) {
            host::poll(wanted.iter().copied(), LONGEST_WAIT, |_| {})?;
            continue;
        }
        if !watch(wanted) {
            part::poller::link();
            go(run, core::ptr::null_mut());
        }
        block_cancel();
        let wait = || {
            with_room(true, || block(deadline.unwrap_or(u64::MAX)));
            suspend();
        };
        if is_cancellable && part::thread_cancel::is_linked() {
            cancellable(wait)
        } else {
            wait()
        }
        unwatch();
        unblock_cancel();
    }
}

#[never_suspends]
fn probe(wanted: &[Subscription], mut events: *mut Event) -> Result<usize, Errno> {
    host::poll(wanted.iter().copied(), 0, |event| {
        if !events.is_null() {
            // SAFETY: `wait` requires room for an event for each subscription.
            unsafe {
                events.write(event);
                stored(events as usize, size_of::<Event>());
                events = events.add(1);
            }
        }
    })
}

/// Returns whether the poller was running; if not, the caller must start it.
#[never_suspends]
fn watch(wanted: &[Subscription]) -> bool {
    let userdata = current().map_or(0, |id| id.0);
    with(|poller| {
        for &each in wanted.iter().filter(|each| stream::descriptor_of(each).is_some()) {
            host::push(&mut poller.watched, Subscription { userdata, ..each });
        }
        core::mem::replace(&mut poller.is_running, true)
    })
}

#[never_suspends]
fn block(deadline: u64) -> Option<()> {
    let deadline = (deadline != u64::MAX).then_some(deadline);
    state::with(|Runtime { heap, scheduler, .. }| {
        scheduler.wait(heap, Wait::Descriptor, deadline).ok()
    })
}

#[never_suspends]
fn unwatch() {
    let own = current().map_or(0, |id| id.0);
    with(|Poller { watched, .. }| {
        let mut kept = 0;
        for index in 0..watched.len() {
            if watched[index].userdata != own {
                watched.swap(kept, index);
                kept += 1;
            }
        }
        watched.truncate(kept);
    });
}

/// Its address is in the table of every guest, so it asks whether it can have been started.
extern "C" fn run(_: *mut u8) {
    while part::poller::is_linked() {
        collect_until(any_is_ready);
        let Some(is_busy) = with(round) else { return };
        if is_attached() {
            sleep(HOSTED_INTERVAL);
        } else if is_busy {
            with_room(true, rest);
            suspend();
        } else {
            yield_now();
        }
    }
}

#[never_suspends]
fn any_is_ready() -> bool {
    with(|Poller { watched, .. }| watched.is_empty() || is_ready(watched))
}

/// An error counts as ready, so that the waiter learns of it.
#[never_suspends]
pub fn is_ready(wanted: &[Subscription]) -> bool {
    probe(wanted, core::ptr::null_mut()) != Ok(0)
}

/// Lets the collector work, a pause at a time, while nothing else can run and no timer is near.
/// What `is_ready` learns from the host decides nothing else.
#[inline(always)]
pub fn collect_until(is_ready: impl Fn() -> bool) {
    // A recording could not tell these questions from the program's own.
    while part::collector::is_linked() && !journal::is_on() && has_idle_work() && !is_ready() {
        Active::collect(Cause::Idle);
    }
}

#[never_suspends]
fn has_idle_work() -> bool {
    state::with(|runtime| {
        let scheduler = &runtime.scheduler;
        let deadline = scheduler.first_deadline().unwrap_or(u64::MAX);
        let is_idle = scheduler.current().is_some() && scheduler.run_queue().is_empty();
        is_idle && !scheduler.hosting.is_attached() && plan_idle_pause(runtime, deadline)
    })
}

fn is_attached() -> bool {
    state::with(|runtime| runtime.scheduler.hosting.is_attached())
}

/// Asks the host once. Returns whether others are runnable, or `None` if nobody waits any more.
#[never_suspends]
fn round(poller: &mut Poller) -> Option<bool> {
    poller.is_running = !poller.watched.is_empty();
    poller.is_running.then_some(())?;
    let is_busy =
        || is_attached() || state::with(|runtime| !runtime.scheduler.run_queue().is_empty());
    let deadline = state::with(|runtime| runtime.scheduler.first_deadline()).unwrap_or(u64::MAX);
    let now = Clock.now();
    let spare = deadline.saturating_sub(now).saturating_sub(OVERRUN);
    let has_time = spare >= MILLISECOND;
    if has_time || !host::is_coarse() || now - poller.polled_at >= LONGEST_INTERVAL {
        let timeout = if has_time && !is_busy() { spare.min(LONGEST_WAIT) } else { 0 };
        let watched = poller.watched.iter().copied();
        if host::poll(watched.clone(), timeout, |event| wake(event.userdata)).is_err() {
            // Each probes its own descriptors, and so the one at fault learns of it.
            watched.for_each(|each| wake(each.userdata));
        }
        poller.polled_at = now;
    }
    if !has_time && !is_busy() {
        wait_until(&mut Clock, deadline);
    }
    Some(is_busy())
}

#[never_suspends]
fn rest() -> Option<()> {
    state::with(|Runtime { heap, scheduler, .. }| scheduler.make_room_for_timer(heap).ok())?;
    let deadline = Clock.now() + if host::is_coarse() { COARSE_INTERVAL } else { INTERVAL };
    state::with(|Runtime { heap, scheduler, .. }| scheduler.sleep_while_busy(heap, deadline).ok())
}
