//! The functions that the pass supplies. [`cowrt_abi::intrinsic`] says what each does.
//!
//! An import's name is also its symbol. Rust mangles it together with the module, so these cannot
//! collide with libc's `poll` or a program's `start`.
#![allow(unsafe_code)]

use cowrt_abi::frame::Header;

/// Whether the module goes through the pass.
pub const HAS_PASS: bool = cfg!(feature = "pass");

// Without the pass nothing can be imported. There, only the marks are called.
imports! {
    "cowrt" if all(feature = "pass", target_family = "wasm");

    safe fn is_alloc();
    safe fn is_alloc_noscan();
    safe fn is_alloc_struct();
    safe fn pads();
    safe fn finds_unaligned();

    safe fn poll();
    safe fn suspend() -> usize;
    safe fn thrown() -> u32;
    safe fn stack_pointer() -> usize;
    safe fn stack_limit() -> usize;
    safe fn has_retained() -> bool;
    safe fn global_words() -> u32;
    safe fn global_word(number: u32) -> usize;
    safe fn static_words() -> u32;
    safe fn static_word(number: u32) -> usize;

    unsafe fn start(buffer: usize, polls: u32);
    unsafe fn enter(body: usize, argument: usize) -> usize;
    unsafe fn enter_export(export: u32) -> usize;
    unsafe fn enter_callback(body: usize, argument: usize, buffer: usize) -> usize;
    unsafe fn resume(frame: usize) -> usize;
    unsafe fn discard(frame: usize);
    unsafe fn set_result(value: usize);
    unsafe fn call_export(export: u32);
    unsafe fn set_stack_pointer(pointer: usize);
    unsafe fn set_stack_limit(limit: usize);
    unsafe fn catch(body: usize, argument: usize) -> u32;
    unsafe fn throw(tag: u32) -> !;
    unsafe fn describe(function: u32, site: u32, buffer: *mut u8, capacity: u32) -> u32;
}

/// The text for a saved frame, cut to fit `buffer`.
pub fn describe_frame<const N: usize>(frame: Header, buffer: &mut [u8; N]) -> &[u8] {
    const { assert!(N >= 8) };
    // SAFETY: it writes at most the capacity, and traps on a frame that the pass did not write.
    let length = unsafe { describe(frame.function(), frame.site, buffer.as_mut_ptr(), N as u32) };
    buffer.get(..length as usize).unwrap_or_default()
}
