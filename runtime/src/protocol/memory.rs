//! Memory that the host fills or holds.
//!
//! Nothing here makes a module one that collects. In one that does not, a buffer is from `malloc`.
#![allow(unsafe_code)]

use crate::heap::malloc;
use crate::pause::goroutines as pause;
use crate::platform::{fatal, linker};
use crate::state::{self, Cause, Runtime};
use crate::{mode, tools};
use cowrt_abi::alloc::InlineKind;
use cowrt_abi::part::collector;
use cowrt_gc::{Attempt, Error, Request, Word};
use cowrt_sched::Frames;

pub(super) extern "C" fn buffer(bytes: usize) -> usize {
    if collector::is_linked() {
        state::with(|runtime| pinned_object(runtime, bytes))
    } else {
        malloc::allocate_zeroed(bytes.max(1), 1) as usize
    }
}

/// Collects only between calls, when every goroutine is wholly in its record.
#[inline(never)]
fn pinned_object(runtime: &mut Runtime, size: usize) -> usize {
    mode::configure(runtime);
    let request = Request::Bytes { kind: InlineKind::NoScan, size, align: 1 };
    let may_collect = runtime.scheduler.current().is_none();
    let mut attempt = if may_collect { Attempt::First } else { Attempt::Last };
    for cause in [Some(Cause::AllocationLimit), Some(Cause::LastResort), None] {
        if tools::refuses_object(runtime) {
            break;
        }
        let heap = runtime.heap.ready();
        if let Ok(object) = heap.allocator.alloc(request, attempt) {
            let address = object.as_ptr() as usize;
            return heap.registry().pin(Word(address)).map_or(0, |()| address);
        }
        let Some(cause) = cause.filter(|_| may_collect) else { break };
        runtime.calls.root_chain = linker::root_chain();
        tools::before_pause_for_allocation();
        // SAFETY: no goroutine is running.
        unsafe { pause::collect(runtime, Frames::NONE, cause) };
        runtime.calls.root_chain = 0;
        attempt = Attempt::Last;
    }
    tools::gives_up(runtime, true);
    0
}

pub(super) extern "C" fn release(buffer: *mut u8) {
    if collector::is_linked() {
        unpin(buffer as usize);
    } else {
        // SAFETY: the host gives a buffer that it has only lent.
        unsafe { malloc::free(buffer) }
    }
}

#[inline(never)]
pub(super) extern "C" fn pin(object: usize) {
    if collector::is_linked()
        && state::with(|runtime| runtime.heap.ready().registry().pin(Word(object)))
            == Err(Error::OutOfMemory)
    {
        fatal("out of memory");
    }
}

#[inline(never)]
pub(super) extern "C" fn unpin(object: usize) {
    if collector::is_linked() {
        _ = state::with(|runtime| runtime.heap.ready().registry().unpin(Word(object)));
    }
}
