//! What the tools have written in the [image record](cowrt_abi::image).
#![allow(unsafe_code)]

use core::alloc::Layout;
use core::ops::Range;
use cowrt_abi::image::{BARRIERS, Image, ROOTS_PUBLISHED, UNSET};
use cowrt_abi::part;

unsafe extern "C" {
    /// The module `record` defines it.
    #[allow(improper_ctypes)]
    static mut cowrt_image: Image<usize, *const ()>;
}

/// A field's value, if a tool wrote one.
macro_rules! written {
    ($field:ident) => {{
        // SAFETY: the field is initialised, and only read.
        let value = unsafe { (&raw const cowrt_image.$field).read_volatile() };
        (value != UNSET as usize).then_some(value)
    }};
}

#[inline(always)]
fn has_flag(flag: u32) -> bool {
    written!(flags).is_some_and(|flags| flags & flag as usize != 0)
}

/// Whether every application object promised to publish its roots.
#[inline(always)]
pub fn roots_published() -> bool {
    part::roots_promise::is_linked() && has_flag(ROOTS_PUBLISHED)
}

/// Whether the write barrier is promised or inserted.
#[inline(always)]
pub fn barriers() -> bool {
    part::write_barrier::is_linked() && has_flag(BARRIERS)
}

/// Whether the pass has inserted the write barrier.
#[inline(always)]
pub fn inserts_barriers() -> bool {
    super::intrinsics::HAS_PASS && part::inserted_barrier::is_linked()
}

/// Whether that barrier is enough only if the host reports its own stores.
#[inline(always)]
pub fn waits_for_host() -> bool {
    super::intrinsics::HAS_PASS && part::host_writes::is_linked()
}

/// The read-only data; empty if no tool has told.
pub fn readonly() -> Range<usize> {
    written!(readonly_start).zip(written!(readonly_end)).map_or(0..0, |(start, end)| start..end)
}

/// The [main stack](cowrt_abi::stack); empty if there is none.
#[inline(always)]
pub fn main_stack() -> Range<usize> {
    let stack = written!(main_stack_start).zip(written!(main_stack_bytes));
    stack.map_or(0..0, |(start, bytes)| start..start + bytes)
}

/// Where the linker put the thread-local variables, and how they lie.
pub fn thread_locals() -> Option<(*mut u8, Layout)> {
    let layout =
        Layout::from_size_align(written!(thread_locals_bytes)?, written!(thread_locals_align)?);
    Some((written!(thread_locals_start)? as *mut u8, layout.ok()?))
}

/// The size of the buffer that unwinding writes to.
pub fn unwind_bytes() -> Option<usize> {
    written!(unwind_bytes)
}

/// Where the record lies.
pub fn extent() -> Range<usize> {
    super::linker::extent(&raw const cowrt_image)
}
