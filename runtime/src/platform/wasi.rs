//! The system calls. None goes through libc.
#![allow(unsafe_code)]

use super::fatal;
use super::stream::{self, Vector};
use core::alloc::Layout;
use cowrt_abi::SETTINGS_VARIABLE;
use cowrt_sched::{Host, Memory};

/// The host's monotonic clock.
pub struct Clock;

impl Host for Clock {
    fn now(&mut self) -> u64 {
        // SAFETY: the call writes only its result.
        unsafe { wasi::clock_time_get(wasi::CLOCKID_MONOTONIC, 1) }
            .unwrap_or_else(|_| fatal("the host has no monotonic clock"))
    }

    fn wait(&mut self, nanoseconds: u64) {
        // Relative, because hosts disagree on which clock an absolute time is read on.
        let clock = wasi::SubscriptionClock {
            id: wasi::CLOCKID_MONOTONIC,
            timeout: nanoseconds,
            precision: 0,
            flags: 0,
        };
        let u = wasi::SubscriptionU {
            tag: wasi::EVENTTYPE_CLOCK.raw(),
            u: wasi::SubscriptionUU { clock },
        };
        // SAFETY: zero is a valid event, and the call reads one subscription and writes one event.
        let error = unsafe {
            let mut event: wasi::Event = core::mem::zeroed();
            match stream::poll(&wasi::Subscription { userdata: 0, u }, &mut event, 1, &mut 0) {
                0 => event.error.raw(),
                error => error,
            }
        };
        if error != 0 && error != wasi::ERRNO_INTR.raw() {
            fatal("the host cannot wait for a timer: poll_oneoff failed");
        }
    }
}

/// Monotonic nanoseconds.
#[inline(never)]
pub fn now() -> i64 {
    Clock.now().cast_signed()
}

/// Writes to standard error. If that fails, there is nowhere to say so.
pub fn write_error(mut bytes: &[u8]) {
    const STANDARD_ERROR: wasi::Fd = 2;
    while !bytes.is_empty() {
        let (vector, mut written) =
            (Vector { start: bytes.as_ptr().cast_mut(), length: bytes.len() }, 0);
        // SAFETY: the vector is a live slice.
        match unsafe { stream::transfer(true, STANDARD_ERROR, &vector, 1, &mut written) } {
            0 if written != 0 => bytes = bytes.get(written..).unwrap_or_default(),
            error if error == wasi::ERRNO_INTR.raw() || error == stream::AGAIN => {}
            _ => return,
        }
    }
}

/// # Safety
///
/// The bytes are readable, and writable if the host writes to them.
#[inline(always)]
pub unsafe fn write_once(fd: u32, start: *const u8, bytes: usize) {
    // SAFETY: the bytes are readable.
    unsafe {
        stream::transfer(true, fd, &Vector { start: start.cast_mut(), length: bytes }, 1, &mut 0)
    };
}

pub fn exit(status: u8) -> ! {
    // SAFETY: the call touches no memory.
    unsafe { wasi::proc_exit(status.into()) };
    super::trap()
}

/// Gives `read` the text of the settings, which is empty if their variable is not set.
pub fn with_settings<T>(memory: &mut impl Memory, read: impl FnOnce(&[u8]) -> T) -> T {
    // SAFETY: the call writes only its results.
    let Ok((count @ 1.., bytes)) = (unsafe { wasi::environ_sizes_get() }) else { return read(&[]) };
    let words = count.saturating_add(bytes.div_ceil(size_of::<usize>()));
    let Ok(layout) = Layout::array::<*mut u8>(words) else { fatal("the environment is too large") };
    let Ok(block) = memory.allocate(layout) else { fatal("out of memory") };
    // SAFETY: the block holds `count` pointers, then `bytes` of text, which the host fills.
    unsafe {
        let pointers = block.cast::<*mut u8>().as_ptr();
        let text = pointers.add(count).cast::<u8>();
        if wasi::environ_get(pointers, text).is_err() {
            fatal("the host cannot give the environment");
        }
        let value = core::slice::from_raw_parts(text, bytes)
            .split(|&byte| byte == 0)
            .find_map(|entry| entry.strip_prefix(SETTINGS_VARIABLE.as_bytes())?.strip_prefix(b"="));
        let result = read(value.unwrap_or_default());
        memory.release(block, layout);
        result
    }
}
