//! The runtime as it lives in a guest. The crates `cowrt` and `cowrt-capi` are its two interfaces.
//!
//! Each module imports only those above it in this table, which `tests/layers.rs` checks.
//!
//! | Module | Has |
//! |---|---|
//! | `settings` | the run-time settings |
//! | `platform` | what the host, libc, the linker and the pass supply |
//! | `state` | the heap, the scheduler and all else that is global |
//! | `roots` | the roots that belong to no goroutine |
//! | `tools` | observing and replay, behind one set of hooks |
//! | `pause` | what happens in a pause of the collector |
//! | `mode` | how a safepoint reaches a pause, with the pass and without it |
//! | `heap` | the calls for memory |
//! | `goroutines` | the calls for goroutines, channels, locks and panics |
//! | `threads` | threads, their keys and their cancellation |
//! | `io` | input and output that block only their caller |
//! | `driver` | the loop that runs goroutines, and its reports |
//! | `protocol` | what a host calls |
//! | `component` | a component's async calls, for which the guest is its own host |
//! | `record` | the image record, by which the pass finds all this |
//!
//! The pass instruments every function that may suspend, so those are thin. They take no address of a
//! local, and leave their work to callees that are marked `#[never_suspends]`. Such a callee makes no
//! indirect call, since the pass would have to assume that it suspends. That rules out `dyn` and
//! `core::fmt`.
//!
//! For any other target than wasm it compiles and links, so that tools can check a guest's source. A call then panics.
#![cfg(any(target_family = "wasm", not(any(test, doctest))))]
#![no_std]
// Only the build with all features uses everything.
#![cfg_attr(not(all(feature = "owners", target_os = "wasi")), allow(dead_code, unused_imports))]
#![cfg_attr(target_arch = "wasm64", feature(simd_wasm64))]

#[cfg(test)]
extern crate std;

pub mod component;
mod driver;
mod goroutines;
mod heap;
pub mod io;
mod mode;
mod pause;
mod platform;
mod protocol;
mod record;
mod roots;
mod settings;
mod state;
mod tests;
pub mod threads;
mod tools;

/// What the safe Rust API needs beside the calls of the C ABI.
#[cfg(feature = "owners")]
pub mod rust {
    pub use crate::goroutines::borrows::{await_borrower, end_borrow};
    pub use crate::goroutines::goroutine::name_goroutine;
    pub use crate::heap::{buffers, typed::*};
    #[cfg(target_os = "wasi")]
    pub use crate::io::libc::interpose;
    pub use crate::mode::unwinding::finalize_in_place;
    pub use crate::platform::require_guest;
    pub use crate::roots::owners::*;
    pub use crate::state::borrows::count_borrow;
    pub use cowrt_sched::Vector;
}

#[cfg(not(feature = "pass"))]
pub use mode::in_place::{poll, poll_slow, sleep, start_timer, stop_timer};
pub use {
    cowrt_abi::alloc::InlineKind,
    cowrt_gc::{LayoutId, Order, Pressure, Stats, WeakId},
    cowrt_sched::Id,
    heap::allocate::{
        alloc, alloc_aligned, alloc_array, alloc_noscan, alloc_unzeroed, mark_as_alloc,
        mark_as_alloc_noscan, mark_as_alloc_struct, new_layout, try_alloc, try_alloc_array,
        try_alloc_noscan,
    },
    heap::barrier::{remember, write, write_range},
    heap::callbacks::{observe_allocations, on_out_of_memory},
    heap::collect::{allocated_objects, collect, idle, stats, verify_heap},
    heap::control::{
        adjust_external, disable_collection, enable_collection, free_object, notify_pressure,
        object_extent, resize_object, set_frugal, set_hard_limit, set_soft_limit,
    },
    heap::roots::{add_roots, pin, remove_roots, restore_root_chain, root_chain, unpin},
    heap::weak::{
        Finalizer, add_finalizer, add_link, free_weak, identity_hash, new_weak, read_weak,
        remove_finalizer, remove_link, set_finalizer, set_weak_value,
    },
    heap::{conservative, malloc},
    mode::{disable_preemption, enable_preemption},
    platform::{Line, fatal, now, set_errno},
    roots::callbacks::{RootCallback, RootTracer, add_root_callback, remove_root_callback},
    state::{Body, Observer, OutOfMemoryHandler},
};
#[cfg(feature = "pass")]
pub use {
    cowrt_sched::{Case, Channel, Panic},
    goroutines::abort::{exit, panic},
    goroutines::alarm::Alarm,
    goroutines::callers::{Place, Source, callers, locate},
    goroutines::channel::{
        close, new_channel, new_channel_of, receive, receive_as_word, select, send,
    },
    goroutines::coroutine::{
        destroy_coroutine, end_to_resumer, new_coroutine, new_owned_coroutine, switch_to,
    },
    goroutines::diagnosis::{dump_goroutines, heap_snapshot, report_leaks},
    goroutines::goroutine::{
        await_finalizers, current, go, goroutine_count, is_cancelled, join, local, park,
        park_until, promise_private_stacks, set_local, sleep, start_timer, stop_timer, swap_global,
        timer_count, unpark,
    },
    goroutines::polls::poll,
    goroutines::scope::{DEFERRED_MAP, DeferredMap, defer, on_unrecovered_panic, recover, scope},
    goroutines::stacks::{stack_usage, visit_stacks},
    goroutines::sync,
    mode::unwinding::yield_now,
    protocol::{Event, events},
    state::PanicText,
};
