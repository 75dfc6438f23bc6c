//! Coroutines, for a language with a scheduler of its own. [`current`](crate::current) names the
//! running one.
#![allow(unsafe_code)]

use super::with_room;
use crate::heap::control::with_heap;
use crate::heap::weak::enable_finalizers;
use crate::platform::intrinsics::{self, suspend};
use crate::platform::{fatal, or_fatal};
use crate::state::attachment::Attachment;
use crate::state::{self, Body, Runtime, start};
use core::num::NonZeroU64;
use cowrt_abi::part;
use cowrt_attributes::never_suspends;
use cowrt_sched::Id;

/// A coroutine that calls `body(argument)` when it is first switched to. If that returns, it
/// switches to the one that started it or, if that has ended, to its last resumer.
#[inline]
pub fn new_coroutine(body: Body, argument: *mut u8) -> Id {
    #[never_suspends]
    fn attempt(body: Body, argument: *mut u8) -> Option<NonZeroU64> {
        let id = state::with(|Runtime { heap, scheduler, .. }| {
            scheduler.new_coroutine(heap, start(body, argument))
        });
        NonZeroU64::new(id.ok()?.0)
    }
    Id(with_room(false, || attempt(body, argument)).get())
}

/// As [`new_coroutine`], but the coroutine is a part of the collected object `owner`. Once it has
/// switched back to its caller, it keeps nothing alive unless the owner lives, and it is freed after
/// the owner has died.
#[inline]
pub fn new_owned_coroutine(owner: *const u8, body: Body, argument: *mut u8) -> Id {
    #[never_suspends]
    fn attach(coroutine: Id, owner: *const u8) {
        enable_finalizers();
        let token = coroutine.number() as usize;
        let owner = or_fatal(with_heap(|heap| heap.weak().add_dependent(owner.into(), token)));
        state::with(|Runtime { heap, scheduler, finalizers, .. }| {
            // The next owner's stack would point at this one's end, and so each would keep all those before it.
            heap.as_is().allocator.leave_gap_after(owner);
            finalizers.drop_coroutine = Some(drop_orphan);
            scheduler.registry().set_owner(coroutine, owner.0);
        });
    }
    let coroutine = new_coroutine(body, argument);
    attach(coroutine, owner);
    coroutine
}

extern "C" fn drop_orphan(owner: *mut u8, number: *mut u8) {
    let (number, owner) = (number as usize as u32, owner as usize);
    if let Some(orphan) = state::with(|it| it.scheduler.registry().disown(number, owner)) {
        destroy_coroutine(orphan);
    }
}

/// Suspends the running coroutine or goroutine, and goes on in a suspended one.
#[inline]
pub fn switch_to(coroutine: Id) {
    #[never_suspends]
    fn lend_thread(coroutine: Id) {
        state::with(|runtime| {
            if runtime.scheduler.registry().is_coroutine(coroutine) {
                let identity = runtime.identity();
                runtime.adopt(coroutine, identity);
            }
        });
    }
    let switches = state::with(|runtime| runtime.scheduler.switch_to(coroutine));
    if switches.unwrap_or_else(|_| fatal("switch to a coroutine that is not suspended")) {
        if part::threads::is_linked() {
            lend_thread(coroutine);
        }
        suspend();
    }
}

/// Has a coroutine switch to its last resumer when it ends, and not to the one that started it.
pub fn end_to_resumer(coroutine: Id) {
    state::with(|runtime| runtime.scheduler.registry().end_to_resumer(coroutine));
}

/// Frees a suspended coroutine. It makes no deferred call.
pub fn destroy_coroutine(coroutine: Id) {
    state::with(|runtime| {
        discard_frames(runtime, coroutine);
        let attachment = Attachment::of(runtime.scheduler.registry().attachment(coroutine));
        (runtime.scheduler.destroy_coroutine(&mut runtime.heap, coroutine))
            .unwrap_or_else(|_| fatal("destruction of a coroutine that is not suspended"));
        if let Some(attachment) = attachment.filter(|_| part::threads::is_linked()) {
            attachment.release(runtime, coroutine);
        }
    });
}

/// Drops the references in the saved frames of a goroutine that will not be resumed.
#[inline]
pub fn discard_frames(Runtime { heap, scheduler, .. }: &mut Runtime, goroutine: Id) {
    while part::references::is_linked()
        && let Some(frame) = scheduler.pop_frame_of(heap, goroutine)
    {
        // SAFETY: the pass saved it, and it has just been popped.
        unsafe { intrinsics::discard(frame as usize) };
    }
}
