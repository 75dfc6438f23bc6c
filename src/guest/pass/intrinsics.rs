//! The functions that the pass supplies. [`cowrt_abi::intrinsic`] says what each does.
//!
//! An import's name is also its symbol. Rust mangles it together with the module, so these cannot
//! collide with libc's `poll` or a program's `start`.
#![allow(unsafe_code)]

use cowrt_abi::frame::Header;

#[link(wasm_import_module = "cowrt")]
unsafe extern "C" {
    pub safe fn poll();
    pub safe fn suspend() -> usize;
    pub safe fn thrown() -> u32;
    pub safe fn collects();
    pub safe fn is_alloc();
    pub safe fn is_alloc_noscan();
    pub safe fn is_alloc_struct();
    pub safe fn only_if_collecting();
    pub safe fn only_if_observing();
    pub safe fn finds_unaligned();
    pub safe fn pads();
    pub safe fn listens();
    pub safe fn only_if_listening();
    pub safe fn orders();
    pub safe fn only_if_ordering();
    pub safe fn stack_pointer() -> usize;
    pub safe fn stack_limit() -> usize;
    pub safe fn has_retained() -> bool;
    pub safe fn global_words() -> u32;
    pub safe fn global_word(number: u32) -> usize;

    pub fn start(reserve: usize, polls: u32);
    pub fn enter(body: usize, argument: usize) -> usize;
    pub fn enter_export(export: u32) -> usize;
    pub fn enter_aside(body: usize, argument: usize, reserve: usize) -> usize;
    pub fn resume(frame: usize) -> usize;
    pub fn discard(frame: usize);
    pub fn set_result(value: usize);
    pub fn call_export(export: u32);
    pub fn set_stack_pointer(pointer: usize);
    pub fn set_stack_limit(limit: usize);
    pub fn catch(body: usize, argument: usize) -> u32;
    pub fn throw(tag: u32) -> !;
    #[link_name = "describe"]
    fn describe_site(function: u32, site: u32, buffer: *mut u8, capacity: u32) -> u32;
}

/// The text for a saved frame, cut to fit `buffer`.
pub fn describe<const N: usize>(frame: Header, buffer: &mut [u8; N]) -> &[u8] {
    const { assert!(N >= 8) };
    // SAFETY: it writes at most the capacity, and traps on a frame that the pass did not write.
    let length =
        unsafe { describe_site(frame.function, frame.site, buffer.as_mut_ptr(), N as u32) };
    buffer.get(..length as usize).unwrap_or_default()
}
