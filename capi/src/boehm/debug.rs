//! The calls that a build with `GC_DEBUG` makes. They check nothing, and ignore the caller's file and line.
#![allow(unsafe_code)]

use super::alloc::*;
use super::control::{GC_end_stubborn_change, GC_ptr_store_and_dirty};
use super::finalizers::*;
use cowrt_runtime::Finalizer;

/// Defines functions that pass their arguments on, but for those after the semicolon.
macro_rules! forwards {
    ($($name:ident($($argument:ident: $type:ty),* $(; $($unused:ty),*)?) $(-> $result:ty)? => $plain:ident;)*) => {$(
        #[unsafe(no_mangle)]
        #[allow(unused_unsafe)]
        unsafe extern "C" fn $name($($argument: $type,)* $($(_: $unused),*)?) $(-> $result)? {
            // SAFETY: both forms ask the same of the caller.
            unsafe { $plain($($argument),*) }
        }
    )*};
}

type File = *const u8;
type OldFinalizer = *mut Option<Finalizer>;

forwards! {
    GC_debug_malloc(size: usize; File, i32) -> *mut u8 => GC_malloc;
    GC_debug_malloc_atomic(size: usize; File, i32) -> *mut u8 => GC_malloc_atomic;
    GC_debug_malloc_uncollectable(size: usize; File, i32) -> *mut u8 => GC_malloc_uncollectable;
    GC_debug_malloc_atomic_uncollectable(size: usize; File, i32) -> *mut u8 => GC_malloc_atomic_uncollectable;
    GC_debug_malloc_ignore_off_page(size: usize; File, i32) -> *mut u8 => GC_malloc_ignore_off_page;
    GC_debug_malloc_atomic_ignore_off_page(size: usize; File, i32) -> *mut u8 => GC_malloc_atomic_ignore_off_page;
    GC_debug_malloc_replacement(size: usize) -> *mut u8 => GC_malloc;
    GC_debug_strdup(text: *const u8; File, i32) -> *mut u8 => GC_strdup;
    GC_debug_strndup(text: *const u8, most: usize; File, i32) -> *mut u8 => GC_strndup;
    GC_debug_realloc(object: *mut u8, size: usize; File, i32) -> *mut u8 => GC_realloc;
    GC_debug_realloc_replacement(object: *mut u8, size: usize) -> *mut u8 => GC_realloc;
    GC_debug_free(object: *mut u8) => GC_free;
    GC_debug_register_displacement(offset: usize) => GC_register_displacement;
    GC_debug_end_stubborn_change(object: *const u8) => GC_end_stubborn_change;
    GC_debug_ptr_store_and_dirty(slot: *mut *mut u8, value: *mut u8) => GC_ptr_store_and_dirty;
    GC_debug_register_finalizer(object: *const u8, new: Option<Finalizer>, data: *const u8, old: OldFinalizer, old_data: *mut *mut u8)
        => GC_register_finalizer;
    GC_debug_register_finalizer_ignore_self(object: *const u8, new: Option<Finalizer>, data: *const u8, old: OldFinalizer, old_data: *mut *mut u8)
        => GC_register_finalizer_ignore_self;
    GC_debug_register_finalizer_no_order(object: *const u8, new: Option<Finalizer>, data: *const u8, old: OldFinalizer, old_data: *mut *mut u8)
        => GC_register_finalizer_no_order;
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_debug_header_size() -> usize {
    0
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_find_leak() -> i32 {
    0
}

/// On wasm, variable arguments are passed as the `va_list` that points to them.
#[cfg(target_os = "wasi")]
#[unsafe(no_mangle)]
unsafe extern "C" fn GC_printf(format: *const u8, arguments: *mut u8) {
    unsafe extern "C" {
        fn vprintf(format: *const u8, arguments: *mut u8) -> i32;
    }
    // SAFETY: the caller gives the arguments that the format names.
    unsafe { vprintf(format, arguments) };
}
