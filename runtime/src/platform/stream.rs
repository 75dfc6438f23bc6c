//! WASI's calls on descriptors, with their arguments as libc has them.
//!
//! In a Rust guest the pass sends every other function's reads, writes and polls to the runtime. It knows these by their
//! attribute.
#![allow(unsafe_code)]

use wasi::wasi_snapshot_preview1 as raw;

/// A WASI error number; 0 is success.
pub type Errno = u16;

pub const AGAIN: Errno = wasi::ERRNO_AGAIN.raw();

/// One buffer of a read or a write.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Vector {
    /// Where it starts.
    pub start: *mut u8,
    /// Its size in bytes.
    pub length: usize,
}

impl Vector {
    /// What is left of it after this many bytes.
    #[inline(always)]
    pub fn after(self, bytes: usize) -> Self {
        Self { start: self.start.wrapping_add(bytes), length: self.length - bytes }
    }

    /// The vectors that libc has passed.
    ///
    /// # Safety
    ///
    /// There are `count` of them at `start`.
    #[inline(always)]
    pub unsafe fn list<'a>(start: usize, count: usize) -> &'a [Self] {
        if count == 0 {
            &[]
        } else {
            // SAFETY: there are that many.
            unsafe { core::slice::from_raw_parts(start as *const Self, count) }
        }
    }
}

/// Reads or writes once, and stores how many bytes that was.
///
/// # Safety
///
/// The vectors are readable, and writable for a read. `done` is writable.
#[cfg_attr(feature = "owners", cowrt_attributes::never_suspends)]
#[cfg_attr(not(feature = "owners"), inline(always))]
pub unsafe fn transfer(
    writes: bool,
    fd: u32,
    vectors: *const Vector,
    count: usize,
    done: *mut usize,
) -> Errno {
    let (fd, vectors, count, done) = (fd as i32, vectors as i32, count as i32, done as i32);
    // SAFETY: the vectors, their buffers and `done` are valid for the transfer.
    (unsafe {
        if writes {
            raw::fd_write(fd, vectors, count, done)
        } else {
            raw::fd_read(fd, vectors, count, done)
        }
    }) as Errno
}

/// # Safety
///
/// There are `count` subscriptions and room for as many events. `done` is writable.
#[cfg_attr(feature = "owners", cowrt_attributes::never_suspends)]
#[cfg_attr(not(feature = "owners"), inline(always))]
pub unsafe fn poll(
    wanted: *const wasi::Subscription,
    events: *mut wasi::Event,
    count: usize,
    done: *mut usize,
) -> Errno {
    // SAFETY: both arrays have `count` items, and `done` is writable.
    unsafe { raw::poll_oneoff(wanted as i32, events as i32, count as i32, done as i32) as Errno }
}

/// Whether a call on the descriptor can keep its caller waiting: it is open, is no file, and the
/// program has not made it non-blocking.
#[inline(never)]
pub fn may_block(fd: u32) -> bool {
    status(fd).is_some_and(|status| {
        status.fs_filetype != wasi::FILETYPE_REGULAR_FILE
            && status.fs_flags & wasi::FDFLAGS_NONBLOCK == 0
    })
}

/// Whether the host has made the descriptor non-blocking behind the program's back. Node does so when it polls one,
/// and shows Linux's own flag for it, which WASI gives no meaning.
pub fn is_made_nonblocking(fd: u32) -> bool {
    const LINUX_NONBLOCK: wasi::Fdflags = 0o4000;
    status(fd).is_some_and(|status| status.fs_flags & LINUX_NONBLOCK != 0)
}

pub fn is_open(fd: u32) -> bool {
    status(fd).is_some()
}

fn status(fd: u32) -> Option<wasi::Fdstat> {
    // SAFETY: the call writes only its result.
    unsafe { wasi::fd_fdstat_get(fd) }.ok()
}

pub fn descriptor_subscription(userdata: u64, fd: u32, writes: bool) -> wasi::Subscription {
    let tag = if writes { wasi::EVENTTYPE_FD_WRITE } else { wasi::EVENTTYPE_FD_READ }.raw();
    let fd_read = wasi::SubscriptionFdReadwrite { file_descriptor: fd };
    wasi::Subscription {
        userdata,
        u: wasi::SubscriptionU { tag, u: wasi::SubscriptionUU { fd_read } },
    }
}

/// Wasmer takes a timeout of 0 to mean for ever, so the least is 1.
pub fn clock_subscription(nanoseconds: u64) -> wasi::Subscription {
    let clock = wasi::SubscriptionClock {
        id: wasi::CLOCKID_MONOTONIC,
        timeout: nanoseconds.max(1),
        precision: 0,
        flags: 0,
    };
    let u =
        wasi::SubscriptionU { tag: wasi::EVENTTYPE_CLOCK.raw(), u: wasi::SubscriptionUU { clock } };
    wasi::Subscription { userdata: 0, u }
}

/// The descriptor of a subscription, unless it is to a clock.
pub fn descriptor_of(subscription: &wasi::Subscription) -> Option<u32> {
    if subscription.u.tag == wasi::EVENTTYPE_CLOCK.raw() {
        return None;
    }
    // SAFETY: the tag says which field it is, and both kinds of descriptor have one shape.
    Some(unsafe { subscription.u.u.fd_read.file_descriptor })
}

/// The nanoseconds until a subscription is due, if it is to a clock.
pub fn time_left(subscription: &wasi::Subscription) -> Option<u64> {
    // SAFETY: the tag says which field it is, and reading a clock writes only the result.
    descriptor_of(subscription).is_none().then(|| unsafe {
        let clock = subscription.u.u.clock;
        let absolute = clock.flags & wasi::SUBCLOCKFLAGS_SUBSCRIPTION_CLOCK_ABSTIME != 0;
        let now = if absolute { wasi::clock_time_get(clock.id, 1).unwrap_or(0) } else { 0 };
        clock.timeout.saturating_sub(now)
    })
}
