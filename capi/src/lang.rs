//! What rustc wants of a library that does not link `std`.
#![allow(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};

/// The message is left out: formatting it would make indirect calls, and every guest larger.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    cowrt::raw::fatal("internal error: the runtime's state is corrupt")
}

/// The runtime never uses the `alloc` crate, but `talc` links it, so an allocator must be named.
struct Unused;

// SAFETY: an allocator may always fail, and then has nothing to free.
unsafe impl GlobalAlloc for Unused {
    unsafe fn alloc(&self, _: Layout) -> *mut u8 {
        core::ptr::null_mut()
    }

    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}
}

#[global_allocator]
static ALLOCATOR: Unused = Unused;
