//! The functions that the pass supplies. [`cowrt_abi::intrinsic`] says what each does.
//!
//! An import's name is also its symbol. Rust mangles it together with the module, so these cannot
//! collide with libc's `poll` or a program's `start`.
#![allow(unsafe_code)]

#[link(wasm_import_module = "cowrt")]
unsafe extern "C" {
    pub safe fn poll();
    pub safe fn suspend() -> usize;
    pub safe fn thrown() -> u32;
    pub safe fn collects();
    pub safe fn is_alloc();
    pub safe fn is_alloc_noscan();
    pub safe fn stack_pointer() -> usize;
    pub safe fn stack_limit() -> usize;

    pub fn start(reserve: usize, polls: u32);
    pub fn enter(body: usize, argument: usize) -> usize;
    pub fn resume(frame: usize) -> usize;
    pub fn set_result(value: usize);
    pub fn call_export(export: u32);
    pub fn set_stack_pointer(pointer: usize);
    pub fn set_stack_limit(limit: usize);
}
