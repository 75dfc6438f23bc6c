//! What rustc wants of a library that does not link `std`.
#![allow(unsafe_code)]

use core::alloc::{GlobalAlloc, Layout};

/// The message is left out: formatting it would make indirect calls, and every guest larger.
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    cowrt_runtime::fatal("internal error: the runtime's state is corrupt")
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

/// LLVM calls this for a product of 128 bits, and to see whether one of 64 overflows. `cowrt link`
/// keeps it to the runtime, so that the application's own is never called from a collection.
#[unsafe(no_mangle)]
extern "C" fn __multi3(a: u128, b: u128) -> u128 {
    let halves = |word: u64| [word & 0xffff_ffff, word >> 32];
    let ([a0, a1], [b0, b1]) = (halves(a as u64), halves(b as u64));
    let middle = u128::from(a0.wrapping_mul(b1)) + u128::from(a1.wrapping_mul(b0));
    let high = (a1.wrapping_mul(b1))
        .wrapping_add((a as u64).wrapping_mul((b >> 64) as u64))
        .wrapping_add((b as u64).wrapping_mul((a >> 64) as u64));
    (u128::from(high) << 64 | u128::from(a0.wrapping_mul(b0))).wrapping_add(middle << 32)
}
