//! A saved frame: what a function leaves behind when its goroutine is suspended.
//!
//! ```text
//! low   ┌──────────┬──────┬──────────────┬──────────────────────────┐   high
//!       │ function │ site │ size | flags │ live locals; zero if not │ caller's frame ...
//!       └──────────┴──────┴──────────────┴──────────────────────────┘
//! ```
//!
//! Unwinding writes frames to the unwind buffer, innermost first, at rising addresses. A frame, its size
//! and each word in it are aligned to a word. It holds no pointer into itself, so it may be moved.

use static_assertions::const_assert_eq;

/// The start of a saved frame.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Header {
    /// Which function to resume, in the pass's own numbering, in [`FUNCTION_BITS`]. The other bits count
    /// the words at the end of the frame that hold no pointer.
    pub function_and_numbers: u32,
    /// Where in it to resume.
    pub site: u32,
    /// The frame's size in bytes, header included, in [`SIZE_BITS`]. The other bits are its [`Scan`],
    /// its flags and its depth.
    pub size_and_flags: u32,
}

const_assert_eq!(size_of::<Header>(), 12);

/// Where the roots of a frame's function are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scan {
    /// On the root chain, so its saved locals are not scanned.
    Published = 0,
    /// In its saved locals.
    Locals = 1,
    /// In its frame on the linear stack too, so the goroutine's linear stack is scanned even if
    /// the module's roots are published.
    LinearStack = 2,
    /// In both, and perhaps at odd addresses: an optimiser that reads a small field of a struct may
    /// keep the remaining bytes in a place of their own.
    EveryByte = 3,
}

/// The bits of [`Header::function_and_numbers`] from here up are the count of words.
pub const NUMBERS_SHIFT: u32 = 24;

/// Its bits that are the function.
pub const FUNCTION_BITS: u32 = (1 << NUMBERS_SHIFT) - 1;

/// The bits of [`Header::size_and_flags`] that are its [`Scan`].
pub const SCAN_BITS: u32 = 3;

/// The bits that are its size.
pub const SIZE_BITS: u32 = SWITCHES - 1 - SCAN_BITS;

/// Flag, in a Rust guest: its function was asked to have polls, which may collect and switch goroutines. Any other poll
/// that the pass puts there is *quiet*: at most, it gives the host control.
pub const SWITCHES: u32 = 1 << 18;

/// Flag: it was saved at a poll. Only a module that may [retain](crate::image::Image::retain) sets it.
pub const AT_POLL: u32 = 1 << 19;

/// Flag: its site is in a loop that may have copied part of a pointer, and not yet the rest.
pub const TORN: u32 = 1 << 20;

/// Flag, for the pass: the frame's first cells pass through globals.
pub const STAGED: u32 = 1 << 21;

/// Flag, for the pass: the frame is resumed even to let an exception through.
pub const ATTENDS_THROWS: u32 = 1 << 22;

/// The bits from here up are the pass's estimate of the function's depth on the engine's stack.
pub const DEPTH_SHIFT: u32 = 23;

impl Header {
    /// Which function to resume.
    pub const fn function(&self) -> u32 {
        self.function_and_numbers & FUNCTION_BITS
    }

    /// The size of the frame's first part, header included, which is all that may hold pointers.
    pub const fn scanned_bytes(&self) -> usize {
        self.bytes() - (self.function_and_numbers >> NUMBERS_SHIFT) as usize * size_of::<usize>()
    }

    /// Whether it has the flag [`AT_POLL`].
    pub const fn is_at_poll(&self) -> bool {
        self.size_and_flags & AT_POLL != 0
    }

    /// Whether it has the flag [`SWITCHES`].
    pub const fn switches(&self) -> bool {
        self.size_and_flags & SWITCHES != 0
    }

    /// Whether it has the flag [`TORN`].
    pub const fn is_torn(&self) -> bool {
        self.size_and_flags & TORN != 0
    }

    /// The frame's size, header included.
    pub const fn bytes(&self) -> usize {
        (self.size_and_flags & SIZE_BITS) as usize
    }

    /// Where its function's roots are.
    pub const fn scan(&self) -> Scan {
        match self.size_and_flags & SCAN_BITS {
            0 => Scan::Published,
            1 => Scan::Locals,
            2 => Scan::LinearStack,
            _ => Scan::EveryByte,
        }
    }
}
