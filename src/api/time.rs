//! The clock, sleeps and timers.
//!
//! A duration of more than 292 years counts as that long.
#![allow(unsafe_code)]

use super::goroutine::Task;
use super::{Channel, Gc, Receiver, for_one_thread};
use alloc::rc::Rc;
use core::ops::{Add, Sub};
pub use core::time::Duration;
use cowrt_runtime::{self as runtime, Alarm, Id};

pub(super) fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().try_into().unwrap_or(i64::MAX)
}

/// Blocks this goroutine for at least `duration`.
///
/// ```
/// use cowrt::time::{Duration, Instant, sleep};
///
/// let start = Instant::now();
/// sleep(Duration::from_millis(2));
/// assert!(start.elapsed() >= Duration::from_millis(2));
/// ```
pub fn sleep(duration: Duration) {
    runtime::sleep(nanoseconds(duration));
}

/// A reading of the monotonic clock that timers go by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, crate::Trace)]
#[trace(leaf)]
#[repr(transparent)]
pub struct Instant(i64);

impl Instant {
    /// The time now.
    pub fn now() -> Self {
        Self(runtime::now())
    }

    /// The time since, or zero if it is still to come.
    pub fn elapsed(self) -> Duration {
        Self::now() - self
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add(nanoseconds(duration)))
    }
}

/// Zero if the second is later.
impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0).max(0).unsigned_abs())
    }
}

/// Rings once, or again and again, until it is stopped or dropped. A ring waits to be received,
/// and those that come meanwhile are left out. In [`select!`](crate::select!), write `recv(&timer)`.
///
/// ```
/// use cowrt::time::{Duration, Timer};
///
/// let ticker = Timer::every(Duration::from_millis(1));
/// let deadline = Timer::after(Duration::from_secs(3600));
/// let first = ticker.wait();
/// cowrt::select! {
///     second = recv(&ticker) => assert!(second.unwrap() >= first),
///     _ = recv(&deadline) => unreachable!(),
/// }
/// assert!(deadline.stop());
/// ```
pub struct Timer(Gc<Alarm>);

impl Timer {
    /// One that rings once, after `delay`.
    pub fn after(delay: Duration) -> Self {
        let timer = Self::stopped();
        timer.reset(delay, None);
        timer
    }

    /// One that rings after each `period`.
    pub fn every(period: Duration) -> Self {
        let timer = Self::stopped();
        timer.reset(period, Some(period));
        timer
    }

    /// Blocks until it rings, and gives the time when it did.
    pub fn wait(&self) -> Instant {
        Receiver::from(self).recv().expect("nothing closes a timer's channel")
    }

    /// Stops it, and has it ring after `delay`, and after each `period` from then on if there is
    /// one. Returns what [`stop`](Self::stop) did.
    pub fn reset(&self, delay: Duration, period: Option<Duration>) -> bool {
        self.0.reset(nanoseconds(delay), period.map_or(0, |period| nanoseconds(period).max(1)))
    }

    /// After this no ring is received. Returns whether one was to come, or was waiting.
    pub fn stop(&self) -> bool {
        self.0.stop()
    }

    fn stopped() -> Self {
        // SAFETY: it is a new object.
        Self(unsafe { Gc::from_ptr(Alarm::with_channel().as_ptr()) })
    }
}

impl From<&Timer> for Receiver<Instant> {
    fn from(timer: &Timer) -> Self {
        let channel = timer.0.channel().expect("it was made with one");
        // SAFETY: its elements are readings of the clock.
        unsafe { Channel::from_raw(channel) }.receiver()
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        self.stop();
    }
}

/// Starts a goroutine after `delay`.
///
/// ```
/// use cowrt::time::{Duration, spawn_after};
///
/// let rung = cowrt::Channel::new(0);
/// let late = spawn_after(Duration::from_secs(3600), move || rung.send("late"));
/// spawn_after(Duration::from_millis(1), move || rung.send("soon"));
/// assert_eq!(rung.recv(), Some("soon"));
/// assert!(late.cancel());
/// ```
pub fn spawn_after(delay: Duration, body: impl FnOnce() + 'static) -> Delayed {
    let (task, body, argument) = Task::new(body);
    Delayed { timer: runtime::start_timer(nanoseconds(delay), body, argument), task }
}

/// The right to cancel what [`spawn_after`] is to start. To drop it cancels nothing.
pub struct Delayed {
    timer: Id,
    task: Rc<Task<()>>,
}

for_one_thread!(Delayed);

impl Delayed {
    /// Drops the closure and returns true, unless its time has come.
    pub fn cancel(self) -> bool {
        let stopped = runtime::stop_timer(self.timer);
        if stopped {
            // SAFETY: the stopped timer was to start this task, and a timer stops only once.
            unsafe { self.task.abandon() };
        }
        stopped
    }
}
