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
use core::ptr::null_mut;
use cowrt_abi::alloc::GRANULE_BYTES;
use cowrt_abi::part;
use cowrt_attributes::{never_inlined, never_suspends};
use cowrt_gc::{Address, Contents, LinearMemory, Malloc, TAG_BYTES, Word};
use cowrt_sched::{Id, Scheduler};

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
    /// It is a function of its own so that the usual case saves no registers.
    #[never_inlined]
    fn refill(size: usize, align: usize) -> *mut u8 {
        quickly(|malloc| malloc.alloc_buffer_quickly(size, align, contents(align)))
            .unwrap_or_else(|| slowly(null_mut(), 0, Hidden::new(size), align))
    }
    let (contents, size) = (contents(align), with_tag(size));
    quickly(|malloc| malloc.take_buffer(size, align, contents))
        .unwrap_or_else(|| refill(size, align))
}

/// Takes a new buffer in a way that no tool sees, if that is allowed now.
#[inline(always)]
fn quickly(take: impl FnOnce(Malloc<LinearMemory>) -> Option<Address>) -> Option<*mut u8> {
    (tools::ignores_malloc() && !state::is_marking()).then_some(())?;
    state::with_inline(
        #[inline(always)]
        |Runtime { heap, scheduler, .. }| {
            let block = take(heap.as_is().malloc())?;
            if part::orphans::is_linked() {
                // SAFETY: a module that has this part leaves room in every buffer.
                unsafe { heap.as_is().tag_new_buffer(block, own_tag(scheduler)) };
            }
            Some(block.pointer())
        },
    )
}

/// As [`allocate`], but zeroed.
#[never_inlined]
pub fn allocate_zeroed(size: usize, align: usize) -> *mut u8 {
    slowly(null_mut(), size, Hidden::new(with_tag(size)), align)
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
    slowly(block, old_size.min(size), Hidden::new(with_tag(size)), align)
}

/// Grows a small buffer into a slot that is at hand, or gives null.
#[never_suspends]
unsafe fn grow_quickly(block: *mut u8, old_size: usize, align: usize, size: usize) -> *mut u8 {
    if size < old_size || !tools::ignores_malloc() || state::is_marking() {
        return null_mut();
    }
    state::with_inline(|runtime| {
        let (malloc, size) = (runtime.heap.as_is().malloc(), with_tag(size));
        // SAFETY: the block is an allocated buffer, and is not used again if it moves.
        let grown = unsafe { malloc.grow_buffer_quickly(block.into(), old_size, align, size) };
        let grown = grown.map_or(null_mut(), Address::pointer);
        tag(runtime, grown);
        grown
    })
}

/// Frees a buffer. During a visit, that claims it instead.
///
/// # Safety
///
/// `block` came from this module, and is not used again. During a visit, it is as [`owners::claim`] requires.
#[never_suspends]
pub unsafe fn free(block: *mut u8) {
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
fn with_tag(size: usize) -> usize {
    if part::orphans::is_linked() { size + TAG_BYTES } else { size }
}

/// The tag of a buffer whose address the host may have. No goroutine has this number.
const SHOWN: u64 = 0;

/// The tag of what the running goroutine allocates, which is left an orphan if the call of that number is cancelled.
#[inline(always)]
fn own_tag(scheduler: &Scheduler) -> u64 {
    scheduler.client().or(scheduler.current()).map_or(SHOWN, |id| id.0)
}

/// Tags a buffer that may have been resized in place, unless it is null.
#[inline(always)]
fn tag(Runtime { heap, scheduler, .. }: &mut Runtime, block: *mut u8) {
    if part::orphans::is_linked() {
        // SAFETY: a module that has this part leaves room in every buffer.
        unsafe { heap.as_is().retag_buffer(block.into(), |_| own_tag(scheduler)) }
    }
}

/// The host may keep an address that it has been given or has passed, so that buffer never becomes an orphan. An address and
/// a length often travel in one value.
pub extern "C" fn shown(value: u64) {
    if part::orphans::is_linked() {
        state::with_heap_for_barrier(|heap| {
            for half in [value, value >> u32::BITS] {
                // SAFETY: as in `tag`.
                unsafe { heap.retag_buffer(Word(half as usize), |_| SHOWN) };
            }
        });
    }
}

/// The call that the running goroutine is or works for, or 0 if that does not matter.
#[never_suspends]
pub fn client() -> Id {
    let client = || state::with_inline(|runtime| runtime.scheduler.client());
    part::orphans::is_linked().then(client).flatten().unwrap_or(Id(0))
}

/// Has what the running goroutine allocates belong to a [`client`].
#[never_suspends]
pub fn work_for(client: Id) {
    if client.0 != 0 && part::orphans::is_linked() {
        state::with_inline(|Runtime { heap, scheduler, .. }| scheduler.set_client(heap, client));
    }
}

/// Whether the running goroutine is a call, which is to [`adopt`] the buffers that it receives.
#[never_suspends]
pub fn adopts() -> bool {
    part::orphans::is_linked()
        && state::with_inline(|Runtime { scheduler, .. }| {
            scheduler.current().is_some() && scheduler.running().is_call()
        })
}

/// Has the buffer that an address is in belong to the running call, unless the host may have it.
#[never_suspends]
pub fn adopt(address: *const u8) {
    if part::orphans::is_linked() {
        state::with_inline(|Runtime { heap, scheduler, .. }| {
            let change = |tag| if tag == SHOWN { tag } else { own_tag(scheduler) };
            // SAFETY: as in `tag`.
            unsafe { heap.as_is().retag_buffer(address.into(), change) }
        });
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
    state::with_inline(|runtime| tag(runtime, block));
    block
}
