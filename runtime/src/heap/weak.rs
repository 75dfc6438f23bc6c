//! Weak references, ephemerons, disappearing links and finalizers. No call here is a safepoint.
#![allow(unsafe_code)]

use super::control::with_heap;
use crate::platform::or_fatal;
use crate::state::{self, Runtime};
use core::ptr::null_mut;
use core::sync::atomic::{AtomicPtr, Ordering::Relaxed};
use cowrt_attributes::never_suspends;
use cowrt_gc::WeakId;
use cowrt_sched::Id;

/// Is given its object and its data.
pub type Finalizer = extern "C" fn(*mut u8, *mut u8);

/// A reference that gives `key` until that dies, and keeps `value` until then. If `owner` is not
/// null, the reference acts as a part of that object, and is freed with it.
pub fn new_weak(owner: *const u8, key: *const u8, value: *const u8) -> WeakId {
    or_fatal(with_heap(|heap| heap.weak().add(owner.into(), key.into(), value.into())))
}

/// The key and the value. Both are null once the key has died.
pub fn read_weak(weak: WeakId) -> (*mut u8, *mut u8) {
    let (key, value) = or_fatal(with_heap(|heap| heap.weak().read(weak)));
    (key.pointer(), value.pointer())
}

/// Replaces the value, unless the key has died.
pub fn set_weak_value(weak: WeakId, value: *const u8) {
    or_fatal(with_heap(|heap| heap.weak().set_value(weak, value.into())));
}

/// Frees a reference.
pub fn free_weak(weak: WeakId) {
    or_fatal(with_heap(|heap| heap.weak().free(weak)));
}

/// Has the word at `link` set to null when `target` dies.
///
/// # Safety
///
/// A link outside collected memory stays writable until it is cleared or removed.
pub unsafe fn add_link(link: *mut *mut u8, target: *const u8) {
    // SAFETY: a link outside collected memory stays writable while it is registered.
    or_fatal(with_heap(|heap| unsafe { heap.weak().add_link(link.into(), target.into()) }));
}

/// Forgets a link, and says whether it was registered.
pub fn remove_link(link: *mut *mut u8) -> bool {
    with_heap(|heap| heap.weak().remove_link(link.into()))
}

/// Gives an object a finalizer, in place of any that it has.
pub fn set_finalizer(object: *const u8, finalizer: Finalizer, data: *const u8) {
    enable_finalizers();
    let function = finalizer as usize;
    or_fatal(with_heap(|heap| {
        heap.weak().set_finalizer(object.into(), None, function, data.into())
    }));
}

/// Gives an object one more finalizer, which [`set_finalizer`] and [`remove_finalizer`] leave alone.
pub fn add_finalizer(object: *const u8, finalizer: Finalizer, data: *const u8) {
    enable_finalizers();
    or_fatal(with_heap(|heap| {
        heap.weak().add_finalizer(object.into(), finalizer as usize, data.into())
    }));
}

/// Takes an object's finalizer away. Returns false if it has none, or that is already due.
pub fn remove_finalizer(object: *const u8) -> bool {
    with_heap(|heap| heap.weak().remove_finalizer(object.into())).is_some()
}

/// A hash of the collected object that `address` is in. Unlike its address, it is the same in every
/// replay. Any other address is hashed as it is.
pub fn identity_hash(address: *const u8) -> u32 {
    or_fatal(with_heap(|heap| heap.weak().identity_hash(address.into())))
}

/// The object and the data of the finalizer that runs. As static data, they are roots.
static HELD: [AtomicPtr<u8>; 2] = [const { AtomicPtr::new(null_mut()) }; 2];

/// Sees to it that finalizers that become due are called.
pub fn enable_finalizers() {
    state::with(|runtime| runtime.finalizers.body = Some(run_finalizers));
}

/// The argument with which a goroutine of the program's calls the finalizers [itself](crate::mode::unwinding).
pub const IN_PLACE: usize = 1;

/// Calls finalizers, one at a time, until none is due.
extern "C" fn run_finalizers(argument: *mut u8) {
    if cfg!(feature = "owners") && argument.addr() == IN_PLACE {
        return run_in_place();
    }
    while let Some(finalizer) = root_next() {
        finalizer(HELD[0].load(Relaxed), HELD[1].load(Relaxed));
    }
}

/// It does not wait for a finalizer that has blocked in another goroutine.
#[inline(always)]
fn run_in_place() {
    let outer =
        state::with(|it| core::mem::replace(&mut it.finalizers.attendant, it.scheduler.current()));
    state::block_cancel();
    while let Some(due) = with_heap(|heap| heap.weak().next_finalizer(false)) {
        if let Some(finalizer) = function_of(due) {
            finalizer(due.object.start().pointer(), due.data.pointer());
        }
        core::hint::black_box(due);
    }
    state::unblock_cancel();
    state::with(|runtime| runtime.finalizers.attendant = outer);
}

#[inline(always)]
fn function_of(due: cowrt_gc::Finalizer) -> Option<Finalizer> {
    // SAFETY: `set_finalizer` made the word from such a function, and a dependent's is 0.
    let function = unsafe { core::mem::transmute::<usize, Option<Finalizer>>(due.function) };
    function.or_else(|| state::with(|runtime| runtime.finalizers.drop_coroutine))
}

/// There is none for this goroutine while another is calling them.
#[never_suspends]
fn root_next() -> Option<Finalizer> {
    state::with(|Runtime { scheduler, finalizers, .. }| {
        let own = scheduler.current().unwrap_or(Id(0));
        (finalizers.caller == own || !scheduler.registry().contains(finalizers.caller)).then(|| {
            (finalizers.caller, finalizers.steps) = (own, finalizers.steps.wrapping_add(1))
        })
    })?;
    let due = with_heap(|heap| heap.weak().next_finalizer(false));
    let words =
        due.map_or([null_mut(); 2], |due| [due.object.start().pointer(), due.data.pointer()]);
    // The collector reads them unseen by the optimiser.
    for (held, word) in core::hint::black_box(&HELD).iter().zip(words) {
        held.store(word, Relaxed);
    }
    function_of(due?)
}
