//! A saved frame: what a function leaves behind when its goroutine is suspended.
//!
//! ```text
//! low   ┌──────────┬──────┬──────────────┬──────────────────────────┐   high
//!       │ function │ site │ size | flags │ live locals; zero if not │ caller's frame ...
//!       └──────────┴──────┴──────────────┴──────────────────────────┘
//! ```
//!
//! Unwinding writes frames to the reserve, innermost first, at rising addresses. A frame, its size
//! and each word in it are aligned to a word. It holds no pointer into itself, so it may be moved.

use static_assertions::const_assert_eq;

/// The start of a saved frame.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Header {
    /// Which function to resume, in the pass's own numbering.
    pub function: u32,
    /// Where in it to resume.
    pub site: u32,
    /// The frame's size in bytes, header included, with flags in the two low bits.
    pub size_and_flags: u32,
}

const_assert_eq!(size_of::<Header>(), 12);

/// The function's roots are on the root chain, so its saved locals are not scanned.
pub const PUBLISHED: u32 = 1;

/// The function has a frame on the linear stack and does not publish its roots, so the
/// goroutine's linear stack is scanned even if the module's roots are published.
pub const SCAN_LINEAR_STACK: u32 = 2;

impl Header {
    /// The frame's size, header included.
    pub const fn bytes(&self) -> usize {
        (self.size_and_flags & !(PUBLISHED | SCAN_LINEAR_STACK)) as usize
    }
}
