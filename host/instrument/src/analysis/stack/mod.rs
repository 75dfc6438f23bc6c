//! Finds where a function takes room on the linear stack, so that each place can be checked against
//! the end of a segment.
//!
//! Pointer arithmetic on a frame looks just like taking room, so the search runs backwards: room is
//! taken by a subtraction whose result, perhaps aligned, is written to the stack pointer. LLVM puts
//! the two in one basic block. The exception is a small leaf, which never writes the pointer back;
//! there only a constant subtracted from the pointer as it was read is known to be a frame.

mod walk;

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::input::Body;
use walk::{Kind, Subtraction, Walk};

/// The stack's own alignment, which every size that LLVM takes is a multiple of.
const ALIGN: i64 = 16;

/// What to do at one operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// A read of the pointer, below which `bytes` are taken. If the function never says so, the
    /// pass must `publish` the frame, or a collection would not scan it.
    Frame { bytes: u64, publish: bool },
    /// A subtraction that takes room, and up to `slack` more bytes to align it. `size` is the
    /// amount if it is a constant.
    Take { size: Option<u64>, slack: u64 },
    /// A write that gives room back and that later code depends on.
    Restore,
    /// A write that gives room back and can go: the function's exit restores the pointer.
    Discard,
}

#[derive(Debug, Default)]
pub struct Shape {
    /// By the operator's offset. Other reads and writes just use the goroutine's pointer.
    pub actions: HashMap<usize, Action>,
    /// Why the function cannot keep its frame on a segmented stack.
    pub unrecognised: Option<&'static str>,
    /// It has a frame that cannot be published, so it must not be suspended there.
    pub hides_a_frame: bool,
}

impl Shape {
    pub fn of(body: &Body, stack_pointer: u32, catches: bool) -> Result<Self> {
        let walk = Walk::over(body, stack_pointer)?;
        let mut shape = Shape::default();
        // Several reads come of inlining after LLVM, where one frame's end is the next one's base.
        let one_frame = walk.reads == 1 && !walk.read_in_loop;
        let written_back: HashSet<usize> = walk
            .subtractions
            .iter()
            .filter(|taken| taken.written)
            .filter_map(|taken| taken.read)
            .collect();
        for taken in &walk.subtractions {
            let in_leaf = taken.read.is_some_and(|read| !written_back.contains(&read));
            shape.add(taken, in_leaf, one_frame);
        }
        let restore = if one_frame && !catches { Action::Discard } else { Action::Restore };
        shape.actions.extend(walk.restores.iter().map(|&offset| (offset, restore)));
        if walk.reads == 0 {
            shape.unrecognised = Some("sets the stack pointer without reading it");
        } else if walk.computed_write {
            shape.unrecognised = Some(
                "sets the stack pointer to a value that is neither a new frame nor an old one",
            );
        }
        Ok(shape)
    }

    /// `in_leaf` says that nothing subtracted from its read of the pointer is ever written back.
    fn add(&mut self, taken: &Subtraction, in_leaf: bool, one_frame: bool) {
        let size = match taken.size {
            Kind::Constant(size) => Some(size as u64),
            _ => None,
        };
        match (taken.read.filter(|_| taken.from_read), size) {
            // A size of 0 is a mask alone, which aligns the stack and is not written back.
            (Some(read), Some(size)) if taken.written || in_leaf || size == 0 => {
                let mut bytes = size.saturating_add(taken.slack);
                if let Some(&Action::Frame { bytes: other, .. }) = self.actions.get(&read) {
                    bytes = bytes.max(other);
                }
                self.hides_a_frame |= in_leaf && !one_frame;
                self.actions.insert(read, Action::Frame { bytes, publish: in_leaf && one_frame });
            }
            _ if taken.written => {
                _ = self.actions.insert(taken.offset, Action::Take { size, slack: taken.slack })
            }
            _ => {
                let like_alloca = taken.from_read
                    || matches!(taken.size, Kind::Rounded)
                    || size.is_some_and(|size| size != 0 && size.is_multiple_of(ALIGN as u64));
                if in_leaf && like_alloca {
                    self.unrecognised = Some(
                        "may take a varying amount of stack without setting the stack pointer",
                    );
                }
            }
        }
    }

    /// Whether a few frames like this one could overflow the linker's stack.
    pub fn may_be_large(&self) -> bool {
        const LARGE_BYTES: u64 = 16 << 10;
        self.actions.values().any(|action| {
            matches!(action, Action::Take { .. } | Action::Frame { bytes: LARGE_BYTES.., .. })
        })
    }
}
