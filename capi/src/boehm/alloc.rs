//! Allocation. An uncollectable object is a collected one with a pin.
#![allow(unsafe_code)]

use core::ptr::{NonNull, null_mut};
use cowrt_attributes::never_inlined;
use cowrt_runtime::InlineKind::{self, NoScan, Scan};
use cowrt_runtime::conservative as heap;

use super::{Global, finalizers};
use crate::errno::{EINVAL, ENOMEM};

type OutOfMemory = extern "C" fn(usize) -> *mut u8;

#[unsafe(export_name = "GC_oom_fn")]
pub static OUT_OF_MEMORY: Global<OutOfMemory> = Global::new(give_up);

extern "C" fn give_up(_: usize) -> *mut u8 {
    null_mut()
}

/// With interior pointers, Boehm's collector makes each object a byte longer, so that a pointer to
/// its end keeps it wherever that pointer is stored. cowrt alone does that only on stacks.
#[inline(always)]
pub fn padded(size: usize) -> usize {
    size.saturating_add(heap::pads().into())
}

#[inline(always)]
fn allocate(kind: InlineKind, size: usize) -> *mut u8 {
    match heap::alloc_at_once(kind, padded(size)) {
        Some(object) => object.as_ptr(),
        None => allocate_slowly(kind, 1, size),
    }
}

/// Finalizers go first: after the allocation they would be a safepoint that the caller cannot see.
#[inline(never)]
fn allocate_slowly(kind: InlineKind, align: usize, size: usize) -> *mut u8 {
    finalizers::attend_before_allocating();
    let object = heap::try_alloc_aligned(kind, align, padded(size));
    object.map_or_else(|| OUT_OF_MEMORY.get()(size), NonNull::as_ptr)
}

pub fn held_by_head(object: *mut u8) -> *mut u8 {
    heap::hold_by_head(object);
    object
}

pub fn uncollectable(object: *mut u8, size: usize) -> *mut u8 {
    if heap::try_pin(object) { object } else { OUT_OF_MEMORY.get()(size) }
}

#[unsafe(no_mangle)]
#[never_inlined]
pub extern "C" fn GC_malloc(size: usize) -> *mut u8 {
    // SAFETY: it only allocates.
    unsafe { heap::mark_as_padded_alloc(Scan) };
    allocate(Scan, size)
}

#[unsafe(no_mangle)]
#[never_inlined]
pub extern "C" fn GC_malloc_atomic(size: usize) -> *mut u8 {
    // SAFETY: it only allocates.
    unsafe { heap::mark_as_padded_alloc(NoScan) };
    allocate(NoScan, size)
}

#[unsafe(no_mangle)]
pub extern "C" fn GC_malloc_ignore_off_page(size: usize) -> *mut u8 {
    held_by_head(GC_malloc(size))
}

#[unsafe(no_mangle)]
pub extern "C" fn GC_malloc_atomic_ignore_off_page(size: usize) -> *mut u8 {
    held_by_head(GC_malloc_atomic(size))
}

#[unsafe(no_mangle)]
pub extern "C" fn GC_malloc_uncollectable(size: usize) -> *mut u8 {
    uncollectable(GC_malloc(size), size)
}

#[unsafe(no_mangle)]
pub extern "C" fn GC_malloc_atomic_uncollectable(size: usize) -> *mut u8 {
    uncollectable(GC_malloc_atomic(size), size)
}

/// A list of about a page of objects, linked by their first words.
#[unsafe(no_mangle)]
extern "C" fn GC_malloc_many(size: usize) -> *mut u8 {
    const LIST_BYTES: usize = 4 << 10;
    let (size, mut list) = (size.max(size_of::<usize>()), null_mut());
    for _ in 0..LIST_BYTES.div_ceil(size) {
        let Some(object) = NonNull::new(GC_malloc(size)) else { break };
        // SAFETY: the object has a word, and is too new to need a barrier.
        unsafe { object.cast().write(list) };
        list = object.as_ptr();
    }
    list
}

#[unsafe(no_mangle)]
extern "C" fn GC_memalign(align: usize, size: usize) -> *mut u8 {
    if align.is_power_of_two() { allocate_slowly(Scan, align, size) } else { null_mut() }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GC_posix_memalign(out: *mut *mut u8, align: usize, size: usize) -> i32 {
    if !align.is_power_of_two() || align < size_of::<usize>() {
        return EINVAL;
    }
    let object = allocate_slowly(Scan, align, size);
    if object.is_null() {
        return ENOMEM;
    }
    // SAFETY: the caller gives room for the result, which may be in a collected object.
    unsafe { cowrt_runtime::write(out, object) };
    0
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn GC_strdup(text: *const u8) -> *mut u8 {
    // SAFETY: the caller gives a string.
    if text.is_null() { null_mut() } else { unsafe { GC_strndup(text, usize::MAX) } }
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn GC_strndup(text: *const u8, most: usize) -> *mut u8 {
    // SAFETY: the caller gives a string, or at least that many bytes.
    let length = (0..most).take_while(|&index| unsafe { *text.add(index) } != 0).count();
    let copy = GC_malloc_atomic(length + 1);
    if copy.is_null() {
        cowrt_runtime::set_errno(ENOMEM);
        return copy;
    }
    // SAFETY: both are that long.
    unsafe {
        copy.copy_from_nonoverlapping(text, length);
        copy.add(length).write(0);
    }
    copy
}

/// An object that moves is left to the collector, unless it is uncollectable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn GC_realloc(object: *mut u8, size: usize) -> *mut u8 {
    let Some(old) = NonNull::new(object) else { return GC_malloc(size) };
    if size == 0 {
        // SAFETY: the caller gives the object up.
        unsafe { GC_free(object) };
        return null_mut();
    }
    let bytes = padded(size);
    // SAFETY: the caller gives up what lies past the size.
    let Some(new) = (unsafe { heap::try_resize_object(old, bytes) }) else {
        return OUT_OF_MEMORY.get()(size);
    };
    if bytes != size {
        // SAFETY: the object has this byte. A later growth must find it zero.
        unsafe { new.add(size).write(0) };
    }
    if new != old {
        super::kinds::note_move(old, new);
    }
    if new != old && heap::is_pinned(object) {
        if !heap::try_pin(new.as_ptr()) {
            return OUT_OF_MEMORY.get()(size);
        }
        cowrt_runtime::unpin(object);
    }
    new.as_ptr()
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn GC_free(object: *mut u8) {
    super::statistics::count_freed(object);
    if heap::is_pinned(object) {
        cowrt_runtime::unpin(object);
    }
    // SAFETY: the caller gives the object up.
    unsafe { cowrt_runtime::free_object(object) }
}

#[unsafe(no_mangle)]
extern "C" fn GC_base(address: *const u8) -> *mut u8 {
    cowrt_runtime::object_extent(address).map_or(null_mut(), |(start, _)| start)
}

#[unsafe(no_mangle)]
pub extern "C" fn GC_size(object: *const u8) -> usize {
    cowrt_runtime::object_extent(object).map_or(0, |(_, size)| size)
}

#[unsafe(no_mangle)]
extern "C" fn GC_is_heap_ptr(address: *const u8) -> i32 {
    cowrt_runtime::object_extent(address).is_some().into()
}

#[unsafe(no_mangle)]
extern "C" fn GC_set_oom_fn(handler: Option<OutOfMemory>) {
    OUT_OF_MEMORY.set(handler.unwrap_or(give_up));
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_oom_fn() -> OutOfMemory {
    OUT_OF_MEMORY.get()
}

#[unsafe(no_mangle)]
extern "C" fn GC_abort_on_oom() -> ! {
    cowrt_runtime::fatal("out of memory")
}

/// A program may set this itself before it calls `GC_init`.
#[unsafe(export_name = "GC_all_interior_pointers")]
pub static ALL_INTERIOR_POINTERS: Global<i32> = Global::new(1);

#[unsafe(no_mangle)]
extern "C" fn GC_set_all_interior_pointers(on: i32) {
    ALL_INTERIOR_POINTERS.set((on != 0).into());
    heap::set_pads(on != 0);
    GC_register_displacement(0);
}

/// Every offset up to the greatest so far counts.
#[unsafe(no_mangle)]
pub extern "C" fn GC_register_displacement(offset: usize) {
    static GREATEST: Global<usize> = Global::new(0);
    GREATEST.set(GREATEST.get().max(offset));
    heap::limit_interior_pointers((!heap::pads()).then_some(GREATEST.get()));
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_all_interior_pointers() -> i32 {
    ALL_INTERIOR_POINTERS.get()
}
