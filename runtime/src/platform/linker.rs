//! Symbols that the linker and libc define, and the head of the root chain.
#![allow(unsafe_code)]

use core::ops::Range;

#[cfg(not(target_os = "wasi"))]
use super::bare::ERRNO;

#[cfg(not(target_family = "wasm"))]
use {NO_SYMBOL as __global_base, NO_SYMBOL as __data_end, NO_SYMBOL as __stack_low};

#[cfg(not(target_family = "wasm"))]
static NO_SYMBOL: u8 = 0;

// A Rust guest without `std` links no libc unless it is asked to.
#[cfg(target_family = "wasm")]
#[cfg_attr(target_os = "wasi", link(name = "c"))]
unsafe extern "C" {
    static __global_base: u8;
    static __data_end: u8;
    static __stack_low: u8;
    #[cfg(target_os = "wasi")]
    #[link_name = "errno"]
    static mut ERRNO: i32;
}

/// Objects that use LLVM's shadow stack carry a weak definition, which this one overrides.
#[unsafe(export_name = "llvm_gc_root_chain")]
pub static mut ROOT_CHAIN: usize = 0;

/// The low end of the linker's stack.
pub const STACK_LOW: *const () = (&raw const __stack_low).cast();

/// All static data, read-only or not.
pub fn data() -> Range<usize> {
    &raw const __global_base as usize..&raw const __data_end as usize
}

/// Where a static lies.
pub fn extent<T>(item: *const T) -> Range<usize> {
    item as usize..item as usize + size_of::<T>()
}

/// The memory that the module starts with and the linker put nothing in.
#[cfg(feature = "initial-memory")]
pub fn initial_memory() -> Range<usize> {
    unsafe extern "C" {
        static __heap_base: u8;
        static __heap_end: u8;
    }
    &raw const __heap_base as usize..&raw const __heap_end as usize
}

#[inline(always)]
pub fn root_chain() -> usize {
    // SAFETY: there is one thread, and no reference to the word.
    unsafe { ROOT_CHAIN }
}

#[inline(always)]
pub fn set_root_chain(head: usize) {
    // SAFETY: as above.
    unsafe { ROOT_CHAIN = head }
}

#[inline(always)]
pub fn get_errno() -> i32 {
    // SAFETY: as above.
    unsafe { ERRNO }
}

/// Sets libc's `errno`.
#[inline(always)]
pub fn set_errno(value: i32) {
    // SAFETY: as above.
    unsafe { ERRNO = value }
}
