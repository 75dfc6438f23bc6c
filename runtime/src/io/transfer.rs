//! Reads and writes that let other goroutines run.
#![allow(unsafe_code)]

use super::{host, poller, wait_for_descriptor};
use crate::platform::stream::{self, AGAIN, Errno, Vector};
use crate::state;
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};
use cowrt_attributes::never_suspends;

/// A pipe that is ready takes this much without blocking (`PIPE_BUF`).
pub const PIECE_BYTES: usize = 4096;

/// A descriptor that refuses a write rather than block is trusted to do so for this much.
const NONBLOCKING_BYTES: usize = 1 << 20;

/// A write counts as at least this much, because a socket keeps each in a buffer of its own.
const LEAST_WRITE_BYTES: usize = 32;

/// The descriptor that was last found ready for a write, and how much more it can be given without
/// blocking. Asking again costs more than a short write does, and on Node dozens of system calls.
static READY_DESCRIPTOR: AtomicU32 = AtomicU32::new(0);
static READY_BYTES: AtomicUsize = AtomicUsize::new(0);

fn known_room(fd: u32) -> usize {
    if READY_DESCRIPTOR.load(Relaxed) == fd { READY_BYTES.load(Relaxed) } else { 0 }
}

/// Counts a write against what is known. Another descriptor may lead to the same pipe.
fn use_room(fd: u32, bytes: usize) {
    READY_BYTES.store(known_room(fd).saturating_sub(bytes.max(LEAST_WRITE_BYTES)), Relaxed);
}

#[inline(never)]
fn room_when_ready(fd: u32) -> usize {
    if host::is_coarse() && stream::is_made_nonblocking(fd) {
        NONBLOCKING_BYTES
    } else {
        PIECE_BYTES
    }
}

/// Waits until `fd` can take this many bytes, which are at most [`PIECE_BYTES`].
#[inline(always)]
fn wait_for_room(fd: u32, bytes: usize) {
    if bytes > known_room(fd) {
        wait_for_descriptor(fd, true, -1);
        note_ready(fd);
    }
}

/// Whether `fd` can take this many bytes now, which are at most [`PIECE_BYTES`]. If so, they count as written.
pub fn take_room(fd: u32, bytes: usize) -> bool {
    if bytes > known_room(fd) {
        if !poller::is_ready(&[stream::descriptor_subscription(0, fd, true)]) {
            return false;
        }
        note_ready(fd);
    }
    use_room(fd, bytes);
    true
}

#[inline(always)]
fn note_ready(fd: u32) {
    READY_DESCRIPTOR.store(fd, Relaxed);
    READY_BYTES.store(room_when_ready(fd), Relaxed);
}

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

/// As [`must_wait`], for a write.
#[inline]
pub fn must_wait_to_write(fd: u32) -> bool {
    !is_alone() && (known_room(fd) != 0 || stream::may_block(fd))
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
    // SAFETY: each piece lies within the caller's vectors, and `done` is a reference.
    write_by(fd, vectors, done, waits, |pieces, done| unsafe {
        stream::transfer(true, fd, pieces.as_ptr(), pieces.len(), done)
    })
}

/// As [`write`], by a call that does as `fd_write` does.
#[inline(always)]
pub fn write_by(
    fd: u32,
    vectors: &[Vector],
    done: &mut usize,
    waits: bool,
    write: impl Fn(&[Vector], &mut usize) -> Errno,
) -> Errno {
    let bytes = vectors.iter().fold(0usize, |sum, vector| sum.saturating_add(vector.length));
    *done = 0;
    if !waits || bytes <= PIECE_BYTES {
        if waits {
            wait_for_room(fd, bytes);
        }
        use_room(fd, bytes);
        let error = write(vectors, done);
        if is_spurious(error, fd) {
            *done = 0;
        } else if error != 0 || *done == bytes || !stream::may_block(fd) {
            return error;
        }
    }
    let mut to_skip = *done;
    READY_BYTES.store(0, Relaxed);
    for vector in vectors {
        let skipped = to_skip.min(vector.length);
        let mut rest = vector.after(skipped);
        to_skip -= skipped;
        while rest.length != 0 {
            wait_for_descriptor(fd, true, -1);
            let (piece, mut written) = (Vector { length: rest.length.min(PIECE_BYTES), ..rest }, 0);
            match write(&[piece], &mut written) {
                0 => {}
                AGAIN => continue,
                error => return if *done == 0 { error } else { 0 },
            }
            rest = rest.after(written);
            *done += written;
        }
    }
    0
}
