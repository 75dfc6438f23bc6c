//! The standard streams of a Rust guest.
//!
//! `std` holds a lock while it uses one, and aborts if a second goroutine asks for that. So a write never waits: what the
//! host cannot take goes to the [backlog], which a goroutine drains. A goroutine waits before it enters `std` instead, at
//! the *gate*: a writer while its stream's backlog is long, and a reader while another is reading.
#![cfg(feature = "owners")]
#![allow(unsafe_code)]

use super::transfer::{self, PIECE_BYTES, must_wait_to_write};
use super::writers::WriteLock;
use super::{libc, poller, wait_for_descriptor};
use crate::goroutines::goroutine::go;
use crate::platform::stream::{self, Errno, Vector};
use crate::platform::{backlog, fatal};
use crate::state::{self, block_cancel, unblock_cancel};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use cowrt_abi::part;
use cowrt_attributes::{never_inlined, never_suspends};

/// Writers wait at the gate while the backlog has this much.
const MOST_BYTES: usize = 256 << 10;

static IS_DRAINING: AtomicBool = AtomicBool::new(false);

/// What the pass calls first in `std`'s functions for the stream `fd`.
#[never_inlined]
pub extern "C" fn gate(fd: u32) {
    if !(part::standard_streams::is_linked() && libc::may_switch()) {
        return;
    }
    if fd == 0 {
        let reading = &WriteLock::of(0).reading;
        reading.take();
        return reading.release(false);
    }
    while descriptor_with(MOST_BYTES) == Some(fd) {
        wait_for_descriptor(fd, true, -1);
        send_while_ready();
    }
}

/// As [`transfer::read`], of standard input.
///
/// # Safety
///
/// As that function.
pub unsafe fn read(vectors: &[Vector], done: *mut usize) -> Errno {
    // `std` would stay locked.
    block_cancel();
    let reading = &WriteLock::of(0).reading;
    reading.take();
    // SAFETY: this function has the same conditions.
    let error = unsafe { transfer::read(0, vectors, done) };
    reading.release(false);
    unblock_cancel();
    error
}

/// Writes to standard output or error, and lets no other goroutine run.
///
/// # Safety
///
/// The vectors are readable.
pub unsafe fn write(fd: u32, vectors: &[Vector], done: &mut usize) -> Errno {
    // SAFETY: the vectors are readable.
    let error = unsafe { write_or_keep(fd, vectors, done) };
    if descriptor_with(1).is_some() && !IS_DRAINING.swap(true, Relaxed) {
        go(drain, core::ptr::null_mut());
    }
    error
}

#[never_suspends]
unsafe fn write_or_keep(fd: u32, vectors: &[Vector], done: &mut usize) -> Errno {
    let bytes = vectors.iter().fold(0usize, |sum, vector| sum.saturating_add(vector.length));
    if descriptor_with(1) != Some(fd) {
        send_while_ready();
    }
    let waiting = descriptor_with(1);
    let is_direct = waiting.is_none() && !must_wait_to_write(fd);
    if is_direct || waiting != Some(fd) && bytes <= PIECE_BYTES && transfer::take_room(fd, bytes) {
        // SAFETY: the vectors are readable.
        let error = unsafe { stream::transfer(true, fd, vectors.as_ptr(), vectors.len(), done) };
        if !transfer::is_spurious(error, fd) {
            return error;
        }
    }
    if waiting != Some(fd) {
        backlog::flush();
    }
    // A large write is taken in parts, so that one that the host keeps up with is not copied whole.
    *done = 0;
    for vector in vectors.iter().filter(|vector| vector.length != 0) {
        let length = vector.length.min(MOST_BYTES - *done);
        // SAFETY: these are the first bytes of the vector.
        let bytes = unsafe { core::slice::from_raw_parts(vector.start, length) };
        backlog::with(|backlog| state::with(|it| backlog.bytes.append(&mut it.heap, bytes)))
            .unwrap_or_else(|_| fatal("out of memory"));
        *done += length;
    }
    let kept = backlog::with(|backlog| {
        backlog.fd = fd;
        backlog.len()
    });
    // To ask of a full pipe takes a millisecond on Node, so it is done once for each piece and not for each write.
    if kept / PIECE_BYTES != (kept - *done) / PIECE_BYTES {
        send_while_ready();
    }
    0
}

/// The backlog's descriptor, if it has this many bytes.
#[never_suspends]
fn descriptor_with(bytes: usize) -> Option<u32> {
    backlog::with(|backlog| (backlog.len() >= bytes).then_some(backlog.fd))
}

#[never_suspends]
fn send_while_ready() {
    while let Some(fd) = descriptor_with(1)
        && poller::is_ready(&[stream::descriptor_subscription(0, fd, true)])
    {
        backlog::with(|backlog| backlog.send(PIECE_BYTES));
    }
}

extern "C" fn drain(_: *mut u8) {
    while let Some(fd) = descriptor_with(1) {
        wait_for_descriptor(fd, true, -1);
        send_while_ready();
    }
    IS_DRAINING.store(false, Relaxed);
}
