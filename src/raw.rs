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
    RootTracer, Stats, WeakId, add_link, add_root_callback, add_roots, adjust_external, alloc,
    alloc_aligned, alloc_array, alloc_noscan, collect, disable_collection, disable_preemption,
    enable_collection, enable_preemption, fatal, free_object, free_weak, identity_hash, idle,
    malloc, new_layout, new_weak, notify_pressure, now, object_extent, observe_allocations,
    on_out_of_memory, pin, poll, read_weak, remember, remove_finalizer, remove_link,
    remove_root_callback, remove_roots, resize_object, restore_root_chain, root_chain,
    set_finalizer, set_frugal, set_hard_limit, set_soft_limit, set_weak_value, sleep, start_timer,
    stats, stop_timer, try_alloc, try_alloc_array, try_alloc_noscan, unpin, verify_heap, write,
    write_range,
};

/// Waits that block only their caller.
#[cfg(all(feature = "pass", target_os = "wasi"))]
pub mod io {
    pub use cowrt_runtime::io::wait_for_descriptor;
}
