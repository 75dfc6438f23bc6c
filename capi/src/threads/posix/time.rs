//! The absolute times that waits are given.
#![allow(unsafe_code)]

use crate::errno::EINVAL;
use cowrt_attributes::never_suspends;

const SECOND: i64 = 1_000_000_000;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Timespec {
    seconds: i64,
    nanoseconds: isize,
}

/// In wasi-libc a `clockid_t` points to WASI's number for the clock. Here null is the real-time clock.
pub type Clock = Option<&'static u32>;

unsafe extern "C" {
    pub safe static _CLOCK_REALTIME: u32;
    fn clock_gettime(clock: &u32, now: *mut Timespec) -> i32;
}

impl Timespec {
    fn total(self) -> i64 {
        self.seconds.saturating_mul(SECOND).saturating_add(self.nanoseconds as i64)
    }

    /// The same time as a deadline of the scheduler's, or an error number.
    #[inline(always)]
    pub fn deadline(&self, clock: Clock) -> Result<u64, i32> {
        u64::try_from(self.on_monotonic_clock(clock)).map_err(|_| EINVAL)
    }

    /// It is negative if the time or the clock is not valid.
    #[never_suspends]
    fn on_monotonic_clock(&self, clock: Clock) -> i64 {
        let mut now = Self { seconds: 0, nanoseconds: 0 };
        // SAFETY: the call writes only its result.
        let has_clock = unsafe { clock_gettime(clock.unwrap_or(&_CLOCK_REALTIME), &mut now) } == 0;
        if !(has_clock && (0..SECOND).contains(&(self.nanoseconds as i64))) {
            return -1;
        }
        // The monotonic clock is read second, so the wait cannot end early.
        cowrt_runtime::now().saturating_add(self.total().saturating_sub(now.total()).max(0))
    }
}

/// The error number of a wait until this time. The wait says whether it got what it waited for.
#[inline(always)]
pub fn timed(time: &Timespec, clock: Clock, wait: impl FnOnce(u64) -> bool) -> i32 {
    match time.deadline(clock).map(wait) {
        Ok(true) => 0,
        Ok(false) => crate::errno::ETIMEDOUT,
        Err(error) => error,
    }
}
