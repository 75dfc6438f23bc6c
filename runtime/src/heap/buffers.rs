//! A Rust guest's global allocator, whose blocks are [buffers](cowrt_gc::Owners).
//!
//! A call that needs new memory is a safepoint, so the collector keeps pace with it, and it does not fail while garbage
//! could make room.
#![cfg(feature = "owners")]
#![allow(unsafe_code)]

use super::hidden::Hidden;
use super::malloc::{can_collect, make_room};
use crate::mode::{Active, Mode};
use crate::platform::{fatal, or_fatal};
use crate::roots::owners;
use crate::state::{self, Cause, Runtime};
use crate::tools;
use core::ptr::{NonNull, null_mut};
use cowrt_abi::alloc::GRANULE_BYTES;
use cowrt_abi::part;
use cowrt_attributes::{never_inlined, never_suspends};
use cowrt_gc::{Contents, TAG_BYTES, Word};

/// No value that is aligned to less than a word holds a pointer, but for a packed one. There a handle is found, and the
/// address of a raw object would not be.
#[inline(always)]
fn contents(align: usize) -> Contents {
    match align < align_of::<usize>() && !part::raw_objects::is_linked() {
        true => Contents::Bytes,
        false => Contents::Words,
    }
}

/// `size` bytes at a multiple of `align`, or null.
#[never_inlined]
pub fn allocate(size: usize, align: usize) -> *mut u8 {
    let (contents, is_tagged) = (contents(align), part::orphans::is_linked());
    let size = if is_tagged { size + TAG_BYTES } else { size };
    if tools::ignores_malloc()
        && !state::is_marking()
        && let Some(block) = state::with_inline(
            #[inline(always)]
            |runtime| {
                let block =
                    runtime.heap.as_is().malloc().alloc_buffer_quickly(size, align, contents)?;
                if is_tagged {
                    tag(runtime, block.as_ptr());
                }
                Some(block)
            },
        )
    {
        return block.as_ptr();
    }
    slowly(null_mut(), 0, Hidden::new(size), align)
}

/// As [`allocate`], but zeroed.
#[never_inlined]
pub fn allocate_zeroed(size: usize, align: usize) -> *mut u8 {
    slowly(null_mut(), size, with_tag(size), align)
}

/// Resizes a buffer, which may move. If the result is null, the buffer is as it was.
///
/// # Safety
///
/// `block` has `old_size` bytes, came from this module with this alignment, and is not freed.
#[never_inlined]
pub unsafe fn reallocate(block: *mut u8, old_size: usize, align: usize, size: usize) -> *mut u8 {
    // SAFETY: this function has the same conditions.
    let resized = unsafe { grow_quickly(block, old_size, align, size) };
    if !resized.is_null() {
        return resized;
    }
    slowly(block, old_size.min(size), with_tag(size), align)
}

/// Grows a small buffer into a slot that is at hand, or gives null.
#[never_suspends]
unsafe fn grow_quickly(block: *mut u8, old_size: usize, align: usize, size: usize) -> *mut u8 {
    if size < old_size || !tools::ignores_malloc() || state::is_marking() {
        return null_mut();
    }
    state::with_inline(|runtime| {
        let (malloc, size) = (runtime.heap.as_is().malloc(), with_tag(size).get());
        // SAFETY: the block is an allocated buffer, and is not used again if it moves.
        let grown = unsafe { malloc.grow_buffer_quickly(block.into(), old_size, align, size) };
        let grown = grown.map_or(null_mut(), NonNull::as_ptr);
        if part::orphans::is_linked() {
            tag(runtime, grown);
        }
        grown
    })
}

/// Frees a buffer. During a visit, that claims it instead.
///
/// # Safety
///
/// `block` came from this module, and is not used again. During a visit, it is as [`owners::claim`] requires.
#[never_suspends]
pub unsafe fn free(block: *mut u8, _size: usize, _align: usize) {
    // SAFETY: the block is as each of these requires.
    unsafe {
        if state::is_marking() && owners::is_visiting() {
            owners::claim(block);
            return;
        }
        let outcome = state::with_inline(
            #[inline(always)]
            |runtime| runtime.heap.as_is().malloc().free(block),
        );
        if outcome.is_err() {
            fatal("a buffer was freed twice, or is not the global allocator's");
        }
    }
}

/// A layout's size is at most half of the address space, so this cannot overflow.
#[inline(always)]
fn with_tag(size: usize) -> Hidden {
    Hidden::new(if part::orphans::is_linked() { size + TAG_BYTES } else { size })
}

/// Notes which goroutine has allocated a buffer, in case that is a call and is cancelled.
#[inline(always)]
fn tag(Runtime { heap, scheduler, .. }: &mut Runtime, block: *mut u8) {
    // SAFETY: a module that has this part leaves room in every buffer.
    unsafe { heap.as_is().tag_buffer(block.into(), scheduler.current().map_or(0, |id| id.0)) }
}

/// The host may keep an address that an import was given, so that buffer never becomes an orphan.
pub extern "C" fn shown(word: usize) {
    if part::orphans::is_linked() {
        // SAFETY: as in `tag`.
        state::with_heap_for_barrier(|heap| unsafe { heap.tag_buffer(Word(word), 0) });
    }
}

/// Gives a buffer that starts with `kept` bytes of `old`, or with that many zeros if that is null.
#[never_inlined]
fn slowly(old: *mut u8, kept: usize, size: Hidden, align: usize) -> *mut u8 {
    let (kept, mut failures) = (Hidden::new(kept).opaque(), 0);
    if part::collector::is_linked() && is_collection_due() {
        Active::collect(Cause::MemoryPressure);
    }
    loop {
        let block = attempt(old, kept, size, align);
        if !(block.is_null() && part::collector::is_linked() && make_room(size, failures)) {
            return block;
        }
        failures += 1;
    }
}

#[never_suspends]
fn is_collection_due() -> bool {
    state::refuse_if_marking();
    state::with_inline(|runtime| {
        can_collect(runtime) && {
            tools::safepoint(runtime);
            let heap = runtime.heap.as_is();
            heap.allocator.is_stress_due() || heap.wants_collection()
        }
    })
}

#[never_suspends]
fn attempt(old: *mut u8, kept: Hidden, size: Hidden, align: usize) -> *mut u8 {
    let (kept, size, contents) = (kept.get(), size.get(), contents(align));
    // SAFETY: `old` is null or allocated, and both buffers hold what is copied.
    let block = tools::malloc(old, size, |heap| unsafe {
        if !old.is_null() && align <= 2 * GRANULE_BYTES {
            return or_fatal(heap.malloc().realloc(old, size));
        }
        let block = heap.malloc().alloc_buffer(size, align, contents, old.is_null() && kept != 0);
        if !old.is_null() && !block.is_null() {
            block.copy_from_nonoverlapping(old, kept);
            heap.write_range(block.into(), kept);
            or_fatal(heap.malloc().free(old));
        }
        block
    });
    if part::orphans::is_linked() {
        state::with_inline(|runtime| tag(runtime, block));
    }
    block
}
