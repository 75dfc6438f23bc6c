//! The runtime's calls over raw pointers, as `include/cowrt.h` has them.
//!
//! Without the feature `api`, memory from Rust's allocator is no root: an object that only a `Box`
//! or a `Vec` points to then needs a pin or a registered range.

#[cfg(not(feature = "pass"))]
pub use cowrt_runtime::poll_slow;
#[cfg(feature = "pass")]
pub use cowrt_runtime::{
    Alarm, Case, Channel, Event, Panic, await_finalizers, close, current, defer, destroy_coroutine,
    dump_goroutines, events, exit, go, goroutine_count, heap_snapshot, is_cancelled, join, local,
    new_channel, new_coroutine, new_owned_coroutine, panic, park, park_until,
    promise_private_stacks, receive, recover, report_leaks, scope, select, send, set_local,
    swap_global, switch_to, sync, timer_count, unpark, yield_now,
};
pub use cowrt_runtime::{
    Body, Finalizer, Id, LayoutId, Observer, OutOfMemoryHandler, Pressure, RootCallback,
    RootTracer, Stats, WeakId, add_link, add_root_callback, add_roots, adjust_external,
    alloc_noscan, collect, disable_collection, disable_preemption, enable_collection,
    enable_preemption, fatal, free_object, free_weak, identity_hash, idle, malloc, new_layout,
    new_weak, notify_pressure, now, object_extent, observe_allocations, on_out_of_memory, pin,
    poll, read_weak, remember, remove_finalizer, remove_link, remove_root_callback, remove_roots,
    resize_object, restore_root_chain, root_chain, set_finalizer, set_frugal, set_hard_limit,
    set_soft_limit, set_weak_value, sleep, start_timer, stats, stop_timer, try_alloc_noscan, unpin,
    verify_heap, write, write_range,
};

use core::ptr::NonNull;

/// The program stores into such an object as it likes, so the pass must not count on a barrier.
macro_rules! raw_allocations {
    ($($(#[$doc:meta])* $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name($($argument: $type),*) -> $result {
            cowrt_abi::part::raw_objects::link();
            cowrt_runtime::$name($($argument),*)
        }
    )*};
}

raw_allocations! {
    /// A zeroed object, any word of which may be a pointer.
    alloc(size: usize) -> NonNull<u8>;
    /// As [`alloc`](alloc()), at a multiple of `align`, which is a power of two.
    alloc_aligned(align: usize, size: usize) -> NonNull<u8>;
    /// A zeroed array of `count` structs.
    alloc_array(layout: LayoutId, count: usize) -> NonNull<u8>;
    /// As [`alloc`](alloc()), or `None` if the size cannot be had.
    try_alloc(size: usize) -> Option<NonNull<u8>>;
    /// As [`alloc_array`], or `None` if the size cannot be had.
    try_alloc_array(layout: LayoutId, count: usize) -> Option<NonNull<u8>>;
}

/// Waits that block only their caller.
#[cfg(all(feature = "pass", target_os = "wasi"))]
pub mod io {
    pub use cowrt_runtime::io::wait_for_descriptor;
}
