//! The *duties* of a block: what the collection under way has yet to do there for
//! [buffers and their owners](crate::collect::Owners).
//!
//! A duty is a hint. It outlasts its span, so whoever takes one up checks what the block holds now.

use super::{Span, Table};
use crate::Address;

/// The span that starts here may hold buffers that are neither marked nor claimed.
pub const WHITE: u8 = 1;
/// It may hold claimed buffers.
pub const CLAIMED: u8 = 2;
/// The block holds part of a marked buffer that is yet to be scanned.
pub const PENDING: u8 = 4;
/// The span that starts here may hold white owners that have not claimed their buffers.
pub const UNVISITED: u8 = 8;
/// Some of its owners have.
pub const VISITED: u8 = 16;
/// One of those found a buffer of its own marked.
pub const REVISIT: u8 = 32;
/// It has had objects allocated since the roots were last read, so its white owners are likely to live.
pub const FRESH: u8 = 64;

impl Table {
    #[inline(always)]
    pub fn add_duty(&self, block: Address, duty: u8) {
        self.duties(block).update(|duties| duties | duty);
    }

    /// Removes a duty, and says whether the block had it.
    pub fn drop_duty(&self, block: Address, duty: u8) -> bool {
        self.duties(block).replace(self.duties(block).get() & !duty) & duty != 0
    }

    /// Removes the duty from the first of the blocks `at..top` that has it, and returns that block.
    pub fn take_duty(&self, at: Address, top: Address, duty: u8) -> Option<Address> {
        self.find_duty(at.max(self.base()), top, duty).inspect(|&it| _ = self.drop_duty(it, duty))
    }

    /// Notes that a span holds white buffers. Its `watched` mirrors [`WHITE`], for the allocator.
    #[inline(never)]
    pub fn note_white_buffers(&self, span: &Span) {
        span.watched.set(true);
        self.set_filter(span, 1);
        self.add_duty(span.start.get(), WHITE);
    }

    /// Makes the buffers of a span white: all of them, or just the claimed ones.
    pub fn whiten_buffers(&self, span: &Span, all: bool) {
        for bits in span.groups() {
            let allocated = bits.allocated();
            bits.taken.set(allocated);
            bits.white.update(|white| if all { allocated } else { white });
        }
        self.note_white_buffers(span);
    }
}
