//! The visits of a Rust guest's [owners](cowrt_gc::Owners).
//!
//! The safe API's code makes them inside a pause, on a [stack of its own](super::callback_stack). The runtime's state is
//! lent out then, so that code may call only the functions here.
//!
//! A call also visits the values that it receives, to [adopt](crate::heap::buffers::adopt) their buffers. That is no visit of
//! the collector's, and these functions then report nothing.
#![cfg(feature = "owners")]
#![allow(unsafe_code)]

use super::callback_stack::CallbackStack;
use crate::platform::fatal;
use crate::state::{self, Body, LazyHeap};
use core::ptr::null_mut;
use cowrt_attributes::never_suspends;
use cowrt_gc::{Address, Batch, LinearMemory, Memory, Owners};
use cowrt_sched::{Allocator, Vector};

/// What the runtime knows of one of the guest's types.
pub struct Class {
    /// The type's full name.
    pub name: &'static str,
    /// Where its fields lie.
    pub fields: Fields,
    /// Visits a batch of its objects, if they are owners. The last argument is the safe API's visitor.
    pub visit: Option<unsafe fn(&Batch, *mut ())>,
}

/// The fields of a type, by which a heap snapshot names its pointers.
#[derive(Clone, Copy, Debug)]
pub struct Fields {
    /// What to add to each offset, if the type wraps the struct that has them.
    pub base: usize,
    /// The name, the offset and the size of each.
    pub list: &'static [(&'static str, usize, usize)],
}

impl Fields {
    /// Those of a type that has none to name.
    pub const NONE: Self = Self { base: 0, list: &[] };

    /// Those of a type that holds this one at `offset`.
    pub const fn at(self, offset: usize) -> Self {
        Self { base: self.base + offset, ..self }
    }
}

/// Set with the first type of owner.
static mut RUNNER: Option<(CallbackStack, Body)> = None;

/// The visit that is under way, or null.
static mut VISIT: *mut Owners<'static, LinearMemory> = null_mut();

/// Has `body` called for each visit, unless there is one already.
pub(crate) fn set_visitor(heap: &mut LazyHeap, body: Body) {
    // SAFETY: there is one thread, and no reference to the static.
    unsafe {
        if { RUNNER }.is_none() {
            RUNNER =
                Some((CallbackStack::new(heap).unwrap_or_else(|| fatal("out of memory")), body));
        }
    }
}

/// Only a pause may call this.
#[inline(never)]
pub(crate) fn visit<M: Memory>(owners: &mut Owners<M>) {
    // SAFETY: the only heap is over linear memory, no goroutine runs meanwhile, and the hooks are told.
    unsafe {
        let Some((stack, body)) = RUNNER else { return while owners.next_batch().is_some() {} };
        VISIT = core::ptr::from_mut(owners).cast();
        state::while_marking(|| stack.call(body, null_mut()));
        VISIT = null_mut();
    }
}

/// Whether a visit of the collector's is under way.
#[inline(always)]
pub fn is_visiting() -> bool {
    // SAFETY: there is one thread, and no reference to the static.
    !unsafe { VISIT }.is_null()
}

#[inline(always)]
fn with<T>(work: impl FnOnce(&mut Owners<LinearMemory>) -> T) -> Option<T> {
    // SAFETY: `visit` has lent it, and `work` calls none of these functions.
    unsafe { VISIT.as_mut() }.map(work)
}

/// The next owners to visit, with their class.
#[never_suspends]
pub fn next_batch() -> Option<(&'static Class, Batch)> {
    let batch = with(|owners| owners.next_batch())??;
    // SAFETY: each type's word is the address of a class, which is never freed.
    Some((unsafe { &*(batch.class as *const Class) }, batch))
}

/// As [`Owners::claim`], if the collector is visiting.
///
/// # Safety
///
/// The buffer is of no more use once the owner that is being visited is dead.
#[never_suspends]
pub unsafe fn claim(buffer: *const u8) -> Option<bool> {
    // SAFETY: that method has the same condition.
    with(|owners| unsafe { owners.claim(buffer.into()) })
}

/// Keeps what an address is in, with all that it leads to.
#[never_suspends]
pub fn keep(address: *const u8) {
    with(|owners| owners.keep(address.into()));
}

/// As [`Owners::hold`].
///
/// # Safety
///
/// The range is readable.
#[never_suspends]
pub unsafe fn hold(start: *const u8, bytes: usize) {
    // SAFETY: the range is readable.
    with(|owners| unsafe { owners.hold(start.into(), Address::from(start) + bytes) });
}

/// As [`Owners::finalize`]. Says whether there was room.
#[never_suspends]
pub fn finalize(owner: *const u8, finalizer: extern "C" fn(*mut u8, *mut u8)) -> bool {
    with(|owners| owners.finalize(owner.into(), finalizer as usize)) == Some(Ok(()))
}

/// As [`Owners::hurry`].
#[never_suspends]
pub fn hurry() {
    with(|owners| owners.hurry());
}

/// As [`Owners::round`].
#[never_suspends]
pub fn round() -> u32 {
    with(|owners| owners.round()).unwrap_or(0)
}

/// Adds to a list in the runtime's memory, or with no item, frees the list. Says whether there was room.
#[never_suspends]
pub fn push<T: Copy>(list: &mut Vector<T>, item: Option<T>) -> bool {
    fn change<T: Copy>(list: &mut Vector<T>, item: Option<T>, memory: &mut impl Allocator) -> bool {
        match item {
            Some(item) => list.push(memory, item).is_ok(),
            None => (list.release(memory), true).1,
        }
    }
    with(|owners| change(list, item, owners.system()))
        .unwrap_or_else(|| state::with_inline(|it| change(list, item, it.heap.ready().system())))
}
