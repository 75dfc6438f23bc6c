//! Thread-local variables.
//!
//! The main thread uses them where the linker put them. Every other thread gets a copy of their first
//! values when it first uses one. The pass's code finds the running goroutine's through one word, which
//! each switch clears.
#![allow(unsafe_code)]

use super::thread::{Thread, allocate_root};
use super::{Runtime, is_marking};
use crate::platform::{fatal, image};
use core::ptr::NonNull;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_sched::Allocator;

static CURRENT: AtomicUsize = AtomicUsize::new(0);

/// A copy of the variables from before the main thread could change any, or 0.
static FIRST_VALUES: AtomicUsize = AtomicUsize::new(0);

/// The address of the word that the pass's code reads.
pub const CURRENT_ADDRESS: *const () = (&raw const CURRENT).cast();

/// Another goroutine, or none, is about to run.
#[inline(always)]
pub fn forget() {
    if part::threads::is_linked() {
        CURRENT.store(0, Relaxed);
    }
}

/// Gives the address of the running goroutine's variables. A root callback may get any thread's.
#[never_suspends]
pub extern "C" fn find() -> usize {
    part::threads::link();
    if is_marking() {
        return image::thread_locals().map_or(0, |(start, _)| start as usize);
    }
    let start = super::with(|runtime| {
        let thread = runtime.thread();
        thread.locals.get().or_else(|| create(runtime, thread))
    });
    let start = start.unwrap_or_else(|| fatal("out of memory for thread-local variables"));
    CURRENT.store(start.addr().get(), Relaxed);
    start.addr().get()
}

#[cold]
#[inline(never)]
fn create(Runtime { heap, .. }: &mut Runtime, thread: Thread) -> Option<NonNull<u8>> {
    let (linked, layout) = image::thread_locals()?;
    if FIRST_VALUES.load(Relaxed) == 0 {
        let copy = heap.allocate(layout).ok()?;
        // SAFETY: both have this layout.
        unsafe { copy.as_ptr().copy_from_nonoverlapping(linked, layout.size()) };
        FIRST_VALUES.store(copy.as_ptr() as usize, Relaxed);
    }
    let own = if thread == Thread::MAIN {
        NonNull::new(linked)?
    } else {
        let (own, first) = (allocate_root(heap, layout)?, FIRST_VALUES.load(Relaxed) as *const u8);
        // SAFETY: both have this layout. No first value is a pointer into the heap, so there is no barrier.
        unsafe { own.as_ptr().copy_from_nonoverlapping(first, layout.size()) };
        own
    };
    thread.locals.set(Some(own));
    Some(own)
}
