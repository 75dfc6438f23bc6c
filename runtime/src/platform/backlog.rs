//! Output that a Rust guest's standard streams have taken, and the host has not.
//!
//! It lies this low so that a fatal condition can write it first.
#![cfg(all(feature = "owners", target_os = "wasi"))]
#![allow(unsafe_code)]

use super::stream::{self, AGAIN, Vector};
use cowrt_attributes::never_suspends;

pub struct Backlog {
    pub fd: u32,
    pub bytes: cowrt_sched::Vector<u8>,
    /// How many of those have been written.
    sent: usize,
}

static mut BACKLOG: Backlog = Backlog { fd: 0, bytes: cowrt_sched::Vector::new(), sent: 0 };

/// Lends it out. `work` neither suspends nor calls this.
#[inline(always)]
pub fn with<T>(work: impl FnOnce(&mut Backlog) -> T) -> T {
    let backlog = &raw mut BACKLOG;
    // SAFETY: there is one thread, and by the rule above no other reference.
    work(unsafe { &mut *backlog })
}

impl Backlog {
    pub fn len(&self) -> usize {
        self.bytes.len() - self.sent
    }

    /// Makes one write of at most `most` bytes. After an error nobody is left to tell, so the rest is dropped.
    pub fn send(&mut self, most: usize) {
        let (start, mut written) = (self.bytes.as_mut_ptr().wrapping_add(self.sent), 0);
        let piece = Vector { start, length: self.len().min(most) };
        // SAFETY: the piece is a part of the bytes.
        self.sent += match unsafe { stream::transfer(true, self.fd, &piece, 1, &mut written) } {
            0 => written.min(piece.length),
            AGAIN => 0,
            _ => self.len(),
        };
        if self.sent >= self.len() {
            let rest = self.len();
            // SAFETY: both ranges are within the bytes.
            unsafe { self.bytes.as_mut_ptr().copy_from(self.bytes.as_ptr().add(self.sent), rest) };
            self.bytes.truncate(rest);
            self.sent = 0;
        }
    }
}

/// Writes all of it, however long that holds up the guest.
#[never_suspends]
pub fn flush() {
    with(|backlog| {
        while backlog.len() != 0 {
            backlog.send(usize::MAX);
        }
    });
}
