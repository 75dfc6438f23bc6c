//! Memory that the host fills or holds.
//!
//! Nothing here makes a module one that collects. In one that does not, a buffer is from `malloc`.
//! The lean runtime has no `malloc`, and so always collects.
#![allow(unsafe_code)]

use crate::guest::collection::Cause;
use crate::guest::malloc;
use crate::guest::pass::{only_if_collecting, roots};
use crate::guest::platform::{fatal, image, linker};
use crate::guest::replay;
use crate::guest::state::{self, Runtime};
use cowrt_abi::alloc::InlineKind;
use cowrt_abi::image::LEAN;
use cowrt_gc::{Attempt, Error, Request};
use cowrt_sched::Frames;

pub(super) extern "C" fn buffer(bytes: usize) -> usize {
    if LEAN {
        crate::guest::pass::mark_collects();
    }
    if LEAN || image::collects() {
        state::with(|runtime| pinned_object(runtime, bytes))
    } else {
        malloc::allocate_zeroed(bytes.max(1), 1) as usize
    }
}

/// Collects only between calls, when every goroutine is wholly in its record.
#[inline(never)]
fn pinned_object(runtime: &mut Runtime, size: usize) -> usize {
    only_if_collecting();
    runtime.configure();
    let request = Request::Bytes { kind: InlineKind::NoScan, size, align: 1 };
    let may_collect = runtime.mode.scheduler.current().is_none();
    let mut attempt = if may_collect { Attempt::First } else { Attempt::Last };
    for cause in [Some(Cause::AllocationLimit), Some(Cause::LastResort), None] {
        if replay::refuses_object(runtime) {
            break;
        }
        let heap = runtime.heap.ready();
        if let Ok(object) = heap.alloc(request, attempt) {
            let address = object.as_ptr() as usize;
            return heap.pin(address).map_or(0, |()| address);
        }
        let Some(cause) = cause.filter(|_| may_collect) else { break };
        runtime.mode.calls.root_chain = linker::root_chain();
        replay::before_pause_for_allocation(runtime);
        // SAFETY: no goroutine is running.
        unsafe { roots::collect(runtime, Frames::NONE, cause) };
        runtime.mode.calls.root_chain = 0;
        attempt = Attempt::Last;
    }
    replay::gives_up(runtime, true);
    0
}

pub(super) extern "C" fn release(buffer: *mut u8) {
    if LEAN || image::collects() {
        unpin(buffer as usize);
    } else {
        // SAFETY: the host gives a buffer that it has only lent.
        unsafe { malloc::free(buffer) }
    }
}

pub(super) extern "C" fn pin(object: usize) {
    #[inline(never)]
    fn add_pin(object: usize) {
        only_if_collecting();
        if state::with(|runtime| runtime.heap.ready().pin(object)) == Err(Error::OutOfMemory) {
            fatal("out of memory");
        }
    }
    add_pin(object);
}

pub(super) extern "C" fn unpin(object: usize) {
    #[inline(never)]
    fn remove_pin(object: usize) {
        only_if_collecting();
        _ = state::with(|runtime| runtime.heap.ready().unpin(object));
    }
    remove_pin(object);
}
