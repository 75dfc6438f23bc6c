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

/// A `clockid_t`. In wasi-libc it points to the clock's number, and in Emscripten it is that number. Here 0 is the real-time
/// clock in both.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Clock(pub u32);

unsafe extern "C" {
    #[cfg(target_os = "wasi")]
    safe static _CLOCK_REALTIME: u32;
    fn clock_gettime(clock: Clock, now: *mut Timespec) -> i32;
}

impl Clock {
    pub const REAL_TIME: Self = Self(0);

    /// As libc takes it.
    pub fn for_libc(self) -> Self {
        cfg_select! {
            target_os = "wasi" => if self.0 == 0 { Self(&raw const _CLOCK_REALTIME as u32) } else { self },
            _ => self,
        }
    }

    /// Whether it is the real-time or the monotonic clock.
    pub fn can_time_waits(self) -> bool {
        const FIRST_CPU_CLOCK: u32 = 2;
        let number = cfg_select! {
            // SAFETY: a `clockid_t` points to a static.
            target_os = "wasi" => unsafe { (self.0 as *const u32).as_ref() }.copied(),
            _ => Some(self.0),
        };
        number.is_some_and(|number| number < FIRST_CPU_CLOCK)
    }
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
        let has_clock = unsafe { clock_gettime(clock.for_libc(), &mut now) } == 0;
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
