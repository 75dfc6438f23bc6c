//! Statistics. Counts wrap at the size of a word, and no memory is ever unmapped.
#![allow(unsafe_code)]

use cowrt_runtime::conservative::allocated_before_collection;
use cowrt_runtime::stats;

use super::{Global, give};

/// The bytes that the program has freed since it first asked, which is when counting starts.
static FREED: Global<Option<usize>> = Global::new(None);

#[inline(always)]
pub fn count_freed(object: *const u8) {
    FREED.set(FREED.get().map(|bytes| bytes.wrapping_add(super::alloc::GC_size(object))));
}

/// A collection may come at any poll, so a count that restarted with each could not be used.
#[unsafe(no_mangle)]
extern "C" fn GC_get_expl_freed_bytes_since_gc() -> usize {
    FREED.set(FREED.get().or(Some(0)));
    FREED.get().unwrap_or(0)
}

#[unsafe(no_mangle)]
pub extern "C" fn GC_get_heap_size() -> usize {
    stats().heap_bytes
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_memory_use() -> usize {
    stats().used_bytes
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_free_bytes() -> usize {
    let stats = stats();
    stats.heap_bytes - stats.used_bytes
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_unmapped_bytes() -> usize {
    0
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_total_bytes() -> usize {
    stats().allocated_bytes as usize
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_bytes_since_gc() -> usize {
    (stats().allocated_bytes - allocated_before_collection()) as usize
}

#[unsafe(no_mangle)]
extern "C" fn GC_get_gc_no() -> usize {
    let stats = stats();
    (stats.collections + stats.minor_collections) as usize
}

#[unsafe(no_mangle)]
unsafe extern "C" fn GC_get_heap_usage_safe(
    heap_size: *mut usize,
    free_bytes: *mut usize,
    unmapped_bytes: *mut usize,
    bytes_since_gc: *mut usize,
    total_bytes: *mut usize,
) {
    // SAFETY: the caller gives null or room for each.
    unsafe {
        give(heap_size, GC_get_heap_size());
        give(free_bytes, GC_get_free_bytes());
        give(unmapped_bytes, GC_get_unmapped_bytes());
        give(bytes_since_gc, GC_get_bytes_since_gc());
        give(total_bytes, GC_get_total_bytes());
    }
}

/// Fills the leading fields of `GC_prof_stats_s`. Boehm's rule for the rest is all ones.
#[unsafe(no_mangle)]
unsafe extern "C" fn GC_get_prof_stats(out: *mut u8, size: usize) -> usize {
    let (non_gc_bytes, extra_markers) = (0, 0);
    let known = [
        GC_get_heap_size(),
        GC_get_free_bytes(),
        GC_get_unmapped_bytes(),
        GC_get_bytes_since_gc(),
        allocated_before_collection() as usize,
        non_gc_bytes,
        GC_get_gc_no(),
        extra_markers,
    ];
    let filled = size.min(size_of_val(&known));
    // SAFETY: the caller gives `size` bytes.
    unsafe {
        out.write_bytes(u8::MAX, size);
        out.copy_from_nonoverlapping(known.as_ptr().cast(), filled);
    }
    filled
}
