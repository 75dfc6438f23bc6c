//! Set-up, and the program's say in when the heap collects and how large it is.
#![allow(unsafe_code)]

use core::ptr::null_mut;
use cowrt_runtime::{conservative, malloc};

use super::alloc::ALL_INTERIOR_POINTERS;
use super::statistics::GC_get_heap_size;
use super::{Global, finalizers};

/// 8.2.0, the release whose interface this follows.
const VERSION: u32 = 8 << 16 | 2 << 8;

const DEFAULT_DIVISOR: usize = 3;

type Warn = extern "C" fn(*const u8, usize);

static IS_INITIALIZED: Global<bool> = Global::new(false);
static DISABLED: Global<u32> = Global::new(0);

/// A program may set these two itself before it calls `GC_init`.
#[unsafe(export_name = "GC_free_space_divisor")]
static DIVISOR: Global<usize> = Global::new(DEFAULT_DIVISOR);
#[unsafe(export_name = "GC_dont_expand")]
static DONT_EXPAND: Global<i32> = Global::new(0);

/// Never called: cowrt has nothing to warn of.
static WARN: Global<Warn> = Global::new(GC_ignore_warn_proc);

/// The heap readies itself at its first use.
#[unsafe(no_mangle)]
extern "C" fn GC_init() {
    if !IS_INITIALIZED.0.replace(true) {
        conservative::set_pads(ALL_INTERIOR_POINTERS.get() != 0);
        if wants_frugal_heap() {
            cowrt_runtime::set_frugal(true);
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn GC_is_init_called() -> i32 {
    IS_INITIALIZED.get().into()
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_version() -> u32 {
    VERSION
}

#[unsafe(no_mangle)]
extern "C" fn GC_gcollect() {
    cowrt_runtime::collect();
    finalizers::attend();
}

#[unsafe(no_mangle)]
extern "C" fn GC_gcollect_and_unmap() {
    GC_gcollect();
}

/// Does all the work that is worth doing, so none is left.
#[unsafe(no_mangle)]
extern "C" fn GC_collect_a_little() -> i32 {
    cowrt_runtime::idle(i64::MAX);
    finalizers::attend();
    0
}

#[unsafe(no_mangle)]
extern "C" fn GC_disable() {
    cowrt_runtime::disable_collection();
    DISABLED.set(DISABLED.get() + 1);
}

#[unsafe(no_mangle)]
extern "C" fn GC_enable() {
    cowrt_runtime::enable_collection();
    DISABLED.set(DISABLED.get().saturating_sub(1));
}

#[unsafe(no_mangle)]
extern "C" fn GC_is_disabled() -> i32 {
    (DISABLED.get() != 0).into()
}

#[unsafe(no_mangle)]
extern "C" fn GC_alloc_lock() {
    cowrt_runtime::disable_collection();
    cowrt_runtime::disable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn GC_alloc_unlock() {
    cowrt_runtime::enable_collection();
    cowrt_runtime::enable_preemption();
}

#[unsafe(no_mangle)]
extern "C" fn GC_call_with_alloc_lock(
    body: extern "C" fn(*mut u8) -> *mut u8,
    data: *mut u8,
) -> *mut u8 {
    GC_alloc_lock();
    let result = body(data);
    // A switch that was put off comes here, when the result is in none of the caller's roots.
    let is_object = cowrt_runtime::object_extent(result).is_some();
    let held = if is_object { result } else { null_mut() };
    cowrt_runtime::pin(held);
    GC_alloc_unlock();
    cowrt_runtime::unpin(held);
    result
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_max_heap_size(bytes: usize) {
    cowrt_runtime::set_hard_limit(bytes);
}

/// Takes blocks until the heap has had to grow by that much, and gives them all back.
#[unsafe(no_mangle)]
extern "C" fn GC_expand_hp(bytes: usize) -> i32 {
    const LEAST_BLOCK_BYTES: usize = 128 << 10;
    let wanted = GC_get_heap_size().saturating_add(bytes);
    let mut last: *mut u8 = null_mut();
    while let Some(lack @ 1..) = wanted.checked_sub(GC_get_heap_size()) {
        let block = malloc::allocate(lack.max(LEAST_BLOCK_BYTES));
        if block.is_null() {
            break;
        }
        // SAFETY: the block is new, and aligned for any type.
        unsafe { block.cast::<*mut u8>().write(last) };
        last = block;
    }
    while !last.is_null() {
        // SAFETY: each block starts with the address of the one before.
        unsafe {
            let before = *last.cast();
            malloc::free(last);
            last = before;
        }
    }
    (GC_get_heap_size() >= wanted).into()
}

/// A frugal heap has a quarter of the room, so it is the nearer choice from twice the default divisor.
fn wants_frugal_heap() -> bool {
    DIVISOR.get() > 2 * DEFAULT_DIVISOR || DONT_EXPAND.get() != 0
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_free_space_divisor(divisor: usize) {
    DIVISOR.set(divisor);
    cowrt_runtime::set_frugal(wants_frugal_heap());
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_dont_expand(on: i32) {
    DONT_EXPAND.set(on);
    cowrt_runtime::set_frugal(wants_frugal_heap());
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_dont_expand() -> i32 {
    DONT_EXPAND.get()
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_free_space_divisor() -> usize {
    DIVISOR.get()
}

/// A request that Boehm's collector too may decline, where it cannot see which pages are written.
#[unsafe(no_mangle)]
extern "C" fn GC_enable_incremental() {
    GC_init();
}

#[unsafe(no_mangle)]
extern "C" fn GC_is_incremental_mode() -> i32 {
    0
}

/// Every store has a barrier already, so a program need not report any.
#[unsafe(no_mangle)]
extern "C" fn GC_set_manual_vdb_allowed(_: i32) {}

#[unsafe(no_mangle)]
pub extern "C" fn GC_end_stubborn_change(_: *const u8) {}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn GC_ptr_store_and_dirty(slot: *mut *mut u8, value: *mut u8) {
    // SAFETY: the caller gives an aligned word of its own.
    unsafe { cowrt_runtime::write(slot, value) }
}

/// There is no `fork`.
#[unsafe(no_mangle)]
extern "C" fn GC_set_handle_fork(_: i32) {}

#[unsafe(no_mangle)]
extern "C" fn GC_ignore_warn_proc(_: *const u8, _: usize) {}

#[unsafe(no_mangle)]
extern "C" fn GC_set_warn_proc(warn: Option<Warn>) {
    WARN.set(warn.unwrap_or(GC_ignore_warn_proc));
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_warn_proc() -> Warn {
    WARN.get()
}
