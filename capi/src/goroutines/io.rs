//! Waits for descriptors, and the symbols by which libc reads, writes and waits.
//!
//! wasi-libc declares its WASI imports under names of its own, so a definition takes an import's
//! place. The two functions of stdio are each alone in their object, which is then not linked.
#![allow(unsafe_code)]

use cowrt_runtime::io::libc::{self, Call};
use cowrt_runtime::io::sockets::{self, Vector};

#[unsafe(no_mangle)]
extern "C" fn cowrt_wait_fd(fd: u32, writes: bool, nanoseconds: i64) -> bool {
    cowrt_runtime::io::wait_for_descriptor(fd, writes, nanoseconds)
}

#[unsafe(no_mangle)]
extern "C" fn cowrt_libc_may_switch(may: bool) {
    libc::set_may_switch(may);
}

#[unsafe(export_name = "__imported_wasi_snapshot_preview1_fd_read")]
unsafe extern "C" fn fd_read(fd: usize, vectors: usize, count: usize, done: usize) -> usize {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { libc::fd_read(fd, vectors, count, done) }
}

#[unsafe(export_name = "__imported_wasi_snapshot_preview1_fd_write")]
unsafe extern "C" fn fd_write(fd: usize, vectors: usize, count: usize, done: usize) -> usize {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { libc::fd_write(fd, vectors, count, done) }
}

#[unsafe(export_name = "__imported_wasi_snapshot_preview1_poll_oneoff")]
unsafe extern "C" fn poll_oneoff(wanted: usize, events: usize, count: usize, done: usize) -> usize {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { libc::poll_oneoff(wanted, events, count, done) }
}

#[unsafe(export_name = "__stdio_read")]
unsafe extern "C" fn stdio_read(file: usize, buffer: usize, length: usize) -> usize {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { libc::call(Call::FileRead, [file, buffer, length, 0]) }
}

#[unsafe(export_name = "__stdio_write")]
unsafe extern "C" fn stdio_write(file: usize, buffer: usize, length: usize) -> usize {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { libc::call(Call::FileWrite, [file, buffer, length, 0]) }
}

#[unsafe(export_name = "__imported_wasi_snapshot_preview1_sock_accept")]
unsafe extern "C" fn sock_accept(fd: u32, flags: u32, accepted: *mut u32) -> u32 {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { sockets::accept(fd, flags, accepted) }.into()
}

#[unsafe(export_name = "__imported_wasi_snapshot_preview1_sock_recv")]
unsafe extern "C" fn sock_recv(
    fd: u32,
    vectors: usize,
    count: usize,
    flags: u32,
    done: &mut usize,
    out_flags: *mut u16,
) -> u32 {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { sockets::receive(fd, Vector::list(vectors, count), flags as u16, done, out_flags) }
        .into()
}

#[unsafe(export_name = "__imported_wasi_snapshot_preview1_sock_send")]
unsafe extern "C" fn sock_send(
    fd: u32,
    vectors: usize,
    count: usize,
    flags: u32,
    done: &mut usize,
) -> u32 {
    // SAFETY: libc gives what the function that this replaces would need.
    unsafe { sockets::send(fd, Vector::list(vectors, count), flags as u16, done) }.into()
}

#[unsafe(no_mangle)]
pub extern "C" fn sched_yield() -> i32 {
    if libc::may_switch() {
        cowrt_runtime::yield_now();
    }
    0
}
