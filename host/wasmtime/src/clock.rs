//! The monotonic clock that a guest reads and its driver sleeps by.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use wasmtime_wasi::HostMonotonicClock;

/// What a reading of a virtual clock takes, so that a slice ends even if nothing sleeps.
const VIRTUAL_READ_NANOSECONDS: u64 = 10_000;

#[derive(Clone, Debug)]
pub(crate) enum Clock {
    /// The time since this instant.
    System(Instant),
    Virtual(Arc<AtomicU64>),
}

impl Clock {
    pub fn new(is_virtual: bool) -> Self {
        if is_virtual { Self::Virtual(Arc::default()) } else { Self::System(Instant::now()) }
    }

    /// A reading that takes no virtual time.
    pub fn peek(&self) -> u64 {
        match self {
            Self::System(start) => start.elapsed().as_nanos() as u64,
            Self::Virtual(now) => now.load(Relaxed),
        }
    }

    /// When a sleep that starts now is over; `None` is never. A virtual clock jumps there.
    pub fn sleep(&self, time: Duration) -> Option<Instant> {
        let Self::Virtual(now) = self else { return Instant::now().checked_add(time) };
        // A guest's time is signed, and must have room to go on.
        let end = now.load(Relaxed).checked_add(nanoseconds(time)).filter(|&end| end < FOR_EVER)?;
        now.store(end, Relaxed);
        Some(Instant::now())
    }
}

impl HostMonotonicClock for Clock {
    fn resolution(&self) -> u64 {
        1
    }

    fn now(&self) -> u64 {
        match self {
            Self::System(_) => self.peek(),
            Self::Virtual(now) => now.fetch_add(VIRTUAL_READ_NANOSECONDS, Relaxed),
        }
    }
}

/// 146 years, which can be added to any reading.
pub(crate) const FOR_EVER: u64 = 1 << 62;

#[inline]
pub(crate) fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos().min(FOR_EVER.into()) as u64
}
