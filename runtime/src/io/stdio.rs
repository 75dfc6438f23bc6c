//! How stdio fills and empties a `FILE`'s buffer.
//!
//! wasi-libc has no locks, and another goroutine may use a `FILE` while one is blocked here. A
//! writer therefore makes the buffer look full, so that every other write ends up here too and
//! waits for the lock. A reader looks again after its wait, since another may have filled the
//! buffer.
#![allow(unsafe_code)]

use crate::platform::set_errno;
use crate::platform::stream::{Errno, Vector};
use core::cell::Cell;
use core::ptr::null_mut;

const AT_END: u32 = 16;
const FAILED: u32 = 32;

/// The start of wasi-libc's `FILE`, which every release has had.
#[repr(C)]
pub struct File {
    flags: Cell<u32>,
    read_position: Cell<*mut u8>,
    read_end: Cell<*mut u8>,
    _close: usize,
    write_end: Cell<*mut u8>,
    write_position: Cell<*mut u8>,
    write_base: Cell<*mut u8>,
    _functions: [Cell<usize>; 3],
    buffer: Cell<*mut u8>,
    buffer_bytes: Cell<usize>,
    _list: [Cell<usize>; 2],
    pub fd: u32,
}

/// What the write pointers name while a write is under way: one byte to flush, and no room.
static BUSY: [u8; 2] = [0; 2];

impl File {
    fn set_writable(&self, base: *mut u8, position: *mut u8, end: *mut u8) {
        self.write_base.set(base);
        self.write_position.set(position);
        self.write_end.set(end);
    }

    /// Sends the next write, however small, to [`File::write`]. The buffer is empty, or another's
    /// to write.
    pub fn look_full(&self) {
        let busy = BUSY.as_ptr().cast_mut();
        self.set_writable(busy, busy.wrapping_add(1), busy.wrapping_add(1));
    }

    fn fail(&self, error: Errno) {
        set_errno(error.into());
        self.flags.update(|flags| flags | FAILED);
    }

    /// Writes what is buffered, then `data`, and returns how much of that was written. `write`
    /// does as `fd_write` does, and may block if the caller has the lock.
    #[inline(always)]
    pub fn write(&self, data: Vector, write: impl Fn(&[Vector], &mut usize) -> Errno) -> usize {
        let (busy, mut rest) = (BUSY.as_ptr().cast_mut(), data);
        if self.write_base.get() == busy {
            // It holds nothing: it was left so for a waiter, or another is writing what it held.
            self.set_writable(null_mut(), null_mut(), null_mut());
        }
        // A `printf` to an unbuffered stream lends it a new buffer, even while it is busy.
        while self.write_base.get() != busy {
            let start = self.write_base.get();
            let mut vectors =
                [Vector { start, length: self.write_position.get().addr() - start.addr() }, rest];
            self.look_full();
            while vectors[0].length + vectors[1].length != 0 {
                let mut done = 0;
                if let error @ 1.. =
                    write(&vectors[usize::from(vectors[0].length == 0)..], &mut done)
                {
                    self.fail(error);
                    self.set_writable(null_mut(), null_mut(), null_mut());
                    return data.length - vectors[1].length;
                }
                for vector in &mut vectors {
                    let taken = done.min(vector.length);
                    *vector = vector.after(taken);
                    done -= taken;
                }
            }
            rest = vectors[1];
        }
        let buffer = self.buffer.get();
        self.set_writable(buffer, buffer, buffer.wrapping_add(self.buffer_bytes.get()));
        data.length
    }

    /// Whether bytes are waiting in the buffer.
    pub fn has_input(&self) -> bool {
        self.read_position.get() != self.read_end.get()
    }

    /// Fills `out` as far as one `read`, which does as `fd_read` does or gives up, and never lets
    /// another goroutine run. A short request goes through the buffer. Returns how much it gave.
    ///
    /// # Safety
    ///
    /// `out` is writable.
    #[inline(always)]
    pub unsafe fn read(
        &self,
        out: Vector,
        read: impl FnOnce(Vector, &mut usize) -> Option<Errno>,
    ) -> usize {
        if !self.has_input() {
            let buffer = Vector { start: self.buffer.get(), length: self.buffer_bytes.get() };
            let (is_direct, mut done) = (out.length >= buffer.length, 0);
            match read(if is_direct { out } else { buffer }, &mut done) {
                None => {}
                Some(0) if done == 0 => self.flags.update(|flags| flags | AT_END),
                Some(0) if is_direct => return done,
                Some(0) => {
                    self.read_position.set(buffer.start);
                    self.read_end.set(buffer.start.wrapping_add(done));
                }
                Some(error) => self.fail(error),
            }
        }
        let start = self.read_position.get();
        let length = out.length.min(self.read_end.get().addr() - start.addr());
        if length != 0 {
            // SAFETY: `out` is writable, and both it and the buffer hold at least `length` bytes.
            unsafe { out.start.copy_from_nonoverlapping(start, length) };
        }
        self.read_position.set(start.wrapping_add(length));
        length
    }
}
