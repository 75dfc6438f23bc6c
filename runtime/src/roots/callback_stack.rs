//! Running the program's code in the middle of a pause, as part of no goroutine.
//!
//! It has a stack, an unwind buffer and a poll budget of its own, so it takes no memory, and the
//! goroutines cannot tell that it ran. Its polls do nothing, and it may not unwind. Without the pass
//! there is only one stack, which it shares.
#![allow(unsafe_code)]

use crate::platform::intrinsics::{self, HAS_PASS};
use crate::platform::{fatal, image, linker};
use crate::state::{Body, LazyHeap};

const STACK_BYTES: usize = 64 << 10;

pub const OVERFLOW: &str = "a root callback needs more than 64 KiB of stack";

/// The stack, and above it the unwind buffer.
#[derive(Clone, Copy)]
pub struct CallbackStack(usize);

impl CallbackStack {
    /// Its memory is never released.
    pub fn new(heap: &mut LazyHeap) -> Option<Self> {
        if !HAS_PASS {
            return Some(Self(0));
        }
        let block = heap.ready().lasting_buffer(STACK_BYTES + image::unwind_bytes()?)?;
        Some(Self(block.as_ptr() as usize))
    }

    /// # Safety
    ///
    /// The driver is the caller, and the hooks know that the heap is marking.
    pub unsafe fn call(self, body: Body, argument: *mut u8) {
        if !HAS_PASS {
            return body(argument);
        }
        let (pointer, limit) = (intrinsics::stack_pointer(), intrinsics::stack_limit());
        let errno = linker::get_errno();
        // SAFETY: nothing else uses this stack and unwind buffer, and the goroutine's stack is put back.
        unsafe {
            intrinsics::set_stack_pointer(self.0 + STACK_BYTES);
            intrinsics::set_stack_limit(self.0);
            let end =
                intrinsics::enter_callback(body as usize, argument as usize, self.0 + STACK_BYTES);
            if end != 0 || intrinsics::thrown() != 0 {
                fatal("a root callback blocked, threw or recursed too deeply");
            }
            intrinsics::set_stack_pointer(pointer);
            intrinsics::set_stack_limit(limit);
        }
        linker::set_errno(errno);
    }
}
