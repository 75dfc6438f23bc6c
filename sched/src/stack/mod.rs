//! A goroutine's two stacks: saved frames, and the segments of its linear stack.
//!
//! The bytes in use on both count against one limit, which is checked whenever either needs memory.

mod frames;
mod segments;

pub use frames::{FrameStack, Frames, HOME_BYTES, Headers};
pub use segments::{Room, Segments};

/// Why a stack could not grow. It is as it was.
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
