//! Reads and writes that let other goroutines run.
#![allow(unsafe_code)]

use super::{poller, wait_for_descriptor};
use crate::platform::stream::{self, AGAIN, Errno, Vector};
use crate::state;
use cowrt_attributes::never_suspends;

/// A pipe that is ready takes this much without blocking (`PIPE_BUF`).
const PIECE_BYTES: usize = 4096;

/// Whether the running goroutine may block the host without holding anything up.
#[inline]
pub fn is_alone() -> bool {
    state::with(|runtime| runtime.scheduler.is_alone()) && !poller::is_running()
}

/// Whether a call on `fd` must be waited for first, so as not to hold others up.
#[inline]
pub fn must_wait(fd: u32) -> bool {
    !is_alone() && stream::may_block(fd)
}

/// As [`must_wait`], for a read. If it is alone, the collector first works while there is no input.
#[inline]
pub fn must_wait_to_read(fd: u32) -> bool {
    #[never_suspends]
    fn has_input(fd: u32) -> bool {
        !stream::may_block(fd) || poller::is_ready(&[stream::descriptor_subscription(0, fd, false)])
    }
    if is_alone() {
        poller::collect_until(move || has_input(fd));
    }
    must_wait(fd)
}

/// Node makes a descriptor non-blocking by polling it, which the program must not see.
#[inline]
pub fn is_spurious(error: Errno, fd: u32) -> bool {
    error == AGAIN && stream::may_block(fd)
}

/// Reads what there is, once there is something.
///
/// # Safety
///
/// As [`stream::transfer`].
pub unsafe fn read(fd: u32, vectors: &[Vector], done: *mut usize) -> Errno {
    let mut waits = vectors.iter().any(|vector| vector.length != 0) && must_wait_to_read(fd);
    loop {
        if waits {
            wait_for_descriptor(fd, false, -1);
        }
        // SAFETY: the vectors describe writable memory, and `done` is writable.
        let error = unsafe { stream::transfer(false, fd, vectors.as_ptr(), vectors.len(), done) };
        waits = is_spurious(error, fd);
        if !waits {
            return error;
        }
    }
}

/// Writes, in pieces if it `waits`. The caller then has the [write lock](super::writers).
///
/// # Safety
///
/// As [`stream::transfer`].
#[inline(never)]
pub unsafe fn write(fd: u32, vectors: &[Vector], done: &mut usize, waits: bool) -> Errno {
    let bytes = vectors.iter().fold(0usize, |sum, vector| sum.saturating_add(vector.length));
    *done = 0;
    if !waits || bytes <= PIECE_BYTES {
        if waits && bytes != 0 {
            wait_for_descriptor(fd, true, -1);
        }
        // SAFETY: the vectors describe readable memory, and `done` is a reference.
        let error = unsafe { stream::transfer(true, fd, vectors.as_ptr(), vectors.len(), done) };
        if is_spurious(error, fd) {
            *done = 0;
        } else if error != 0 || *done == bytes || !stream::may_block(fd) {
            return error;
        }
    }
    let mut to_skip = *done;
    for vector in vectors {
        let skipped = to_skip.min(vector.length);
        let mut rest =
            Vector { start: vector.start.wrapping_add(skipped), length: vector.length - skipped };
        to_skip -= skipped;
        while rest.length != 0 {
            wait_for_descriptor(fd, true, -1);
            let (piece, mut written) = (Vector { length: rest.length.min(PIECE_BYTES), ..rest }, 0);
            // SAFETY: the piece lies in one of the caller's vectors.
            match unsafe { stream::transfer(true, fd, &piece, 1, &mut written) } {
                0 => {}
                AGAIN => continue,
                error => return if *done == 0 { error } else { 0 },
            }
            rest =
                Vector { start: rest.start.wrapping_add(written), length: rest.length - written };
            *done += written;
        }
    }
    0
}
