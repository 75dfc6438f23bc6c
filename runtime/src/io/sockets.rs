//! WASI's calls on sockets, which here block only the goroutine that makes them.
#![allow(unsafe_code)]

use super::libc::may_switch;
use super::transfer::{self, is_spurious, must_wait};
use super::wait_for_descriptor;
use super::writers::WriteLock;
use crate::platform::stream::Errno;
pub use crate::platform::stream::Vector;
use crate::threads::test_cancel;
use wasi::wasi_snapshot_preview1 as raw;

/// Makes a call that takes something from a socket, once that has something to give.
#[inline(always)]
fn when_readable(fd: u32, call: impl Fn() -> i32) -> Errno {
    test_cancel();
    let mut waits = may_switch() && transfer::must_wait_to_read(fd);
    loop {
        if waits {
            wait_for_descriptor(fd, false, -1);
        }
        let error = call() as Errno;
        waits = may_switch() && is_spurious(error, fd);
        if !waits {
            return error;
        }
    }
}

/// As `sock_accept`.
///
/// # Safety
///
/// `accepted` is writable.
pub unsafe fn accept(fd: u32, flags: u32, accepted: *mut u32) -> Errno {
    // SAFETY: the call writes only there.
    when_readable(fd, || unsafe { raw::sock_accept(fd as i32, flags as i32, accepted as i32) })
}

/// As `sock_recv`. The host would block everyone while it waited to fill the buffers, so with `WAITALL`
/// this gathers the pieces itself.
///
/// # Safety
///
/// The vectors describe writable memory, and `done` and `out_flags` are writable.
pub unsafe fn receive(
    fd: u32,
    vectors: &[Vector],
    flags: u16,
    done: &mut usize,
    out_flags: *mut u16,
) -> Errno {
    let once = |vectors: &[Vector], flags: u16, done: *mut usize| {
        let (start, count) = (vectors.as_ptr() as i32, vectors.len() as i32);
        // SAFETY: these vectors lie within the caller's, and both results are writable.
        when_readable(fd, || unsafe {
            raw::sock_recv(fd as i32, start, count, flags.into(), done as i32, out_flags as i32)
        })
    };
    if flags != wasi::RIFLAGS_RECV_WAITALL || !(may_switch() && must_wait(fd)) {
        return once(vectors, flags, done);
    }
    *done = 0;
    for mut rest in vectors.iter().copied() {
        while rest.length != 0 {
            let mut given = 0;
            match once(&[rest], 0, &mut given) {
                0 if given != 0 => (rest, *done) = (rest.after(given), *done + given),
                error => return if *done == 0 { error } else { 0 },
            }
        }
    }
    0
}

/// As `sock_send`.
///
/// # Safety
///
/// The vectors describe readable memory.
pub unsafe fn send(fd: u32, vectors: &[Vector], flags: u16, done: &mut usize) -> Errno {
    let lock = if may_switch() { WriteLock::take_for(fd) } else { None };
    let error = transfer::write_by(fd, vectors, done, lock.is_some(), |vectors, done| {
        let (start, count, done) =
            (vectors.as_ptr() as i32, vectors.len() as i32, core::ptr::from_mut(done));
        // SAFETY: these vectors lie within the caller's, and `done` is a reference.
        unsafe { raw::sock_send(fd as i32, start, count, flags.into(), done as i32) as Errno }
    });
    lock.inspect(|lock| _ = lock.end(true));
    error
}
