//! The hooks through which observing and replay see a run. Outside this module, code can only ask
//! the platform's [`journal`] whether a run is being recorded or replayed.
//!
//! Each hook is a test of a flag, inlined on a slow path, with the work out of line behind it.
//!
//! | When | Hook |
//! |---|---|
//! | the settings are read | [`start`] |
//! | a pause may begin | [`safepoint`], [`before_pause_for_allocation`], [`wants_retention`] |
//! | a pause runs | [`in_pause`], [`marked`], [`after_pause`] |
//! | a poll's budget has run out | [`slow_path`] |
//! | the driver moves on | [`trace`], [`name_goroutine`] |
//! | memory is allocated | [`alloc`], [`refuses_object`], [`gives_up`], [`sample`], [`malloc`] |
//! | the program learns of the collector's timing | [`reveal_flag`] and its kin, [`takes_slow_path`], [`idle_clock`] |
//! | the host or the program asks | [`observe`], [`heap_snapshot`] |
#![allow(unsafe_code)]

mod observe;
mod replay;

pub use observe::control::observe;
pub use observe::cpu::slow_path;
#[cfg(feature = "owners")]
pub use observe::snapshot::expects_snapshot;
pub use observe::snapshot::heap_snapshot;
pub use observe::timeline::{Event, marked, name_goroutine, trace};
pub use observe::wants_retention;
pub use replay::{Topic, idle_clock, reveal_flag, reveal_number, reveal_statistics, safepoint};
pub use replay::{before_pause_for_allocation, gives_up, refuses_object, sample, takes_slow_path};

use crate::platform::{journal, linker};
use crate::state::{self, Cause, Heap, Runtime};
use core::ops::Range;
use core::ptr::{NonNull, null_mut};
use cowrt_gc::{Attempt, Error, Request};
use cowrt_sched::Frames;

struct Tools {
    observing: observe::State,
    replay: replay::State,
    /// It is known that neither a recording nor a profile needs to see calls of `malloc`.
    ignores_malloc: bool,
}

static mut TOOLS: Tools =
    Tools { observing: observe::State::OFF, replay: replay::State::NEW, ignores_malloc: false };

/// Lends out one field of the tools' state. `work` must not borrow the same field.
macro_rules! with_field {
    ($name:ident, $field:ident, $type:ty) => {
        #[inline(always)]
        fn $name<T>(work: impl FnOnce(&mut $type) -> T) -> T {
            // SAFETY: there is one thread, and by the rule above no other reference to the field.
            work(unsafe { &mut *&raw mut TOOLS.$field })
        }
    };
}
with_field!(with_observing, observing, observe::State);
with_field!(with_replay, replay, replay::State);
with_field!(with_ignores_malloc, ignores_malloc, bool);

/// Where the tools' state lies. It must not be scanned, or a tool would change what is kept.
pub fn extent() -> Range<usize> {
    linker::extent(&raw const TOOLS)
}

/// Lays a replay's settings over those that were read, has `apply` act on them, and starts the tools.
#[inline(always)]
pub fn start(runtime: &mut Runtime, apply: impl FnOnce(&mut Runtime)) {
    let keeps_pace = replay::overlay(&mut runtime.settings);
    apply(runtime);
    if runtime.settings.trace_gc {
        observe::start_tracegc();
    }
    replay::start(runtime, keeps_pace);
}

/// Runs the work of a pause, in which a recorder refuses every event.
#[inline(always)]
pub fn in_pause(heap: &mut Heap, cause: Cause, work: impl FnOnce(&mut Heap)) {
    journal::in_pause(|| {
        observe::begin_pause(heap, cause);
        work(heap);
        observe::end_pause(heap, cause);
    });
}

/// Starts the finalizers that the pause has made due, unless a recording says when they start.
///
/// # Safety
///
/// The running goroutine, if there is one, has not run since the scheduler was given its context.
/// `unsaved` are its frames that are still in the unwind buffer.
#[inline(always)]
pub unsafe fn after_pause(runtime: &mut Runtime, unsaved: Frames) {
    // SAFETY: the goroutine's context is up to date, as this function requires too.
    unsafe { observe::snapshot::after_pause(runtime, unsaved) };
    replay::after_pause(runtime);
}

/// One attempt at a collected object, as [`Heap::alloc`], which a replay may refuse.
#[inline(always)]
pub fn alloc(
    runtime: &mut Runtime,
    request: Request,
    attempt: Attempt,
) -> Result<NonNull<u8>, Error> {
    if refuses_object(runtime) {
        return Err(Error::OutOfMemory);
    }
    match observe::allocations::is_on() {
        true => observe::allocations::alloc(runtime, request, attempt),
        false => runtime.heap.ready().allocator.alloc(request, attempt),
    }
}

/// Makes a call of `malloc`'s family, which gives a block of `size` bytes in place of `old`.
#[inline(always)]
pub fn malloc(old: *mut u8, size: usize, call: impl FnOnce(&mut Heap) -> *mut u8) -> *mut u8 {
    #[cold]
    #[inline(never)]
    fn tell(old: *mut u8, size: usize, block: *mut u8) {
        if block.is_null() {
            replay::note_refused_block();
        } else if block != old {
            let is_profiled = observe::allocations::is_on();
            if is_profiled {
                observe::allocations::count_malloc(size);
            }
            // `gcstress` counts a Rust guest's buffers.
            let is_counted = cfg!(feature = "owners")
                && state::with(|it| it.settings.gc_stress != 0 || !it.has_settings);
            with_ignores_malloc(|ignores| {
                *ignores = !(is_profiled || is_counted || journal::is_on())
            });
        }
    }
    let is_watched = !ignores_malloc();
    let block = match is_watched && replay::refuses_block() {
        true => null_mut(),
        false => state::with(|runtime| call(runtime.heap.ready())),
    };
    if is_watched {
        tell(old, size, block);
    }
    block
}

/// Whether no tool needs to see the calls of `malloc`.
#[inline(always)]
pub fn ignores_malloc() -> bool {
    with_ignores_malloc(|ignores| *ignores)
}
