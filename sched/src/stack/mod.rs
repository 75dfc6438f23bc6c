//! A goroutine's two stacks: saved frames, and the segments of its linear stack.
//!
//! The bytes in use on both count against one limit, which is checked whenever either needs memory.
#![allow(unsafe_code)]

mod frames;
mod segments;

use crate::RootVisitor;
use core::ops::Range;
use cowrt_abi::frame::Scan;

pub use frames::{FrameStack, Frames, Headers, INLINE_BYTES};
pub use segments::{Room, Segments};

/// Why a stack could not grow. The stack is unchanged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackError {
    /// The goroutine would pass the limit.
    Overflow,
    /// Memory ran short.
    NoRoom,
    /// The stack pointer lies in none of the goroutine's segments.
    Stray,
}

impl From<crate::NoRoom> for StackError {
    fn from(_: crate::NoRoom) -> Self {
        Self::NoRoom
    }
}

/// Reports part of either stack.
///
/// # Safety
///
/// The range is readable.
#[inline(never)]
unsafe fn visit(Range { start, end }: Range<usize>, scan: Scan, visitor: &mut impl RootVisitor) {
    const WORD: usize = size_of::<usize>();
    // SAFETY: the range is readable, which is all that the visitor requires.
    unsafe { visitor.stack(start, end) };
    if scan == Scan::EveryByte {
        for address in (start..end.saturating_sub(WORD)).filter(|address| address % WORD != 0) {
            // SAFETY: the word ends within the range.
            visitor.odd_word(unsafe { (address as *const usize).read_unaligned() });
        }
    }
}
