//! Whether a goroutine may still have torn pointers, whose objects the heap retains for it.
//!
//! A pointer may be torn anywhere in a loop that copies bytes, which a frame's flag shows. It may
//! also be torn at any poll before the program's next safepoint of its own. The heap keeps a *tag*
//! with each retained object. A tag is twice the goroutine's number, plus 1 if the goroutine had
//! passed such a safepoint since the last review.

use crate::stack::Headers;
use core::cell::Cell;

/// Which of the pointers that a goroutine has begun to copy may still be torn.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Torn {
    #[default]
    None,
    SinceSafepoint,
    All,
}

#[derive(Default)]
pub struct Tearing {
    passed_safepoint: Cell<bool>,
    /// What the last review found.
    torn: Cell<Torn>,
}

impl Tearing {
    pub fn tag(&self, number: u32) -> usize {
        2 * number as usize + usize::from(self.passed_safepoint.get())
    }

    pub fn note_safepoint(&self) {
        self.passed_safepoint.set(true);
    }

    pub fn review(&self, frames: Headers) {
        let (mut torn, passed_safepoint) = (Torn::None, self.passed_safepoint.take());
        for header in frames {
            if header.is_torn() {
                torn = Torn::All;
            } else if header.is_at_poll() && torn == Torn::None {
                torn = if passed_safepoint { Torn::SinceSafepoint } else { Torn::All };
            }
        }
        self.torn.set(torn);
    }

    /// After a review, gives an object's new tag, or `None` if it need not be retained any more.
    pub fn renew(&self, tag: usize) -> Option<usize> {
        match self.torn.get() {
            Torn::All => Some(tag & !1),
            Torn::SinceSafepoint if tag & 1 != 0 => Some(tag & !1),
            _ => None,
        }
    }
}
