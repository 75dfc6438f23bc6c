//! Owners: how one is made, visited and dropped.
//!
//! One whose drop would only free buffers is never dropped, since the collector frees those that it claims. Any other is
//! given a finalizer by the visit that finds that out.

use super::Visitor;
use super::allocate::{self, Shape};
use crate::api::trace::Trace;
use core::ptr::NonNull;
use cowrt_gc::Batch;
use cowrt_runtime::{self as runtime, rust};

/// An owner's object.
#[repr(C)]
struct Owner<T> {
    value: T,
    state: State,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum State {
    /// The value is not there yet, or has been dropped.
    Empty = 0,
    Whole,
    /// It is whole, and has its finalizer.
    Watched,
}

/// Moves a value to a new owner. A safepoint, at which destructors may run.
#[inline(always)]
pub fn new<T: Trace>(value: T) -> NonNull<T> {
    let shape = const {
        &Shape { size: size_of::<Owner<T>>(), visit: Some(visit::<T>), ..Shape::of::<T>() }
    };
    let owner = allocate::one::<Owner<T>>(shape);
    // SAFETY: the object is for such an owner.
    unsafe {
        owner.write(Owner { value, state: State::Whole });
        if rust::is_recorded() {
            watch(owner.cast(), &mut (*owner.as_ptr()).state, destroy::<T>);
        }
    }
    owner.cast()
}

/// A replay must give the same finalizers in the same order, whenever its collector visits. So each owner has one from
/// the start.
#[cold]
#[inline(never)]
fn watch(owner: NonNull<u8>, state: &mut State, finalizer: runtime::Finalizer) {
    *state = State::Watched;
    runtime::add_finalizer(owner.as_ptr(), finalizer, core::ptr::null());
}

/// # Safety
///
/// The batch is of owners of `T`, and `visitor` is a [`Visitor`].
unsafe fn visit<T: Trace>(&Batch { start, slot_bytes, mut slots, .. }: &Batch, visitor: *mut ()) {
    // SAFETY: each slot of the batch holds an owner, which no other code is using.
    unsafe {
        let visitor = &mut *visitor.cast::<Visitor>();
        while slots != 0 {
            let owner =
                (start + slots.trailing_zeros() as usize * slot_bytes).pointer::<Owner<T>>();
            slots &= slots - 1;
            if (*owner).state != State::Empty {
                visitor.visit(&(*owner).value);
                if visitor.has_more() {
                    conclude(visitor, owner.cast(), &mut (*owner).state, destroy::<T>);
                }
            }
        }
    }
}

/// Ends the visit of an owner that is more than a few buffers. Where memory is short, it is kept.
#[inline(never)]
fn conclude(
    visitor: &mut Visitor,
    owner: *const u8,
    state: &mut State,
    finalizer: runtime::Finalizer,
) {
    let (is_kept, has_destructor) = visitor.finish();
    if !is_kept && has_destructor && *state == State::Whole && rust::finalize(owner, finalizer) {
        *state = State::Watched;
    }
    if is_kept || has_destructor && *state == State::Whole {
        rust::keep(owner);
    }
}

extern "C" fn destroy<T>(owner: *mut u8, _: *mut u8) {
    let owner = owner.cast::<Owner<T>>();
    // SAFETY: this finalizer is that of a whole owner of `T`, which nothing else reaches.
    unsafe {
        (*owner).state = State::Empty;
        (&raw mut (*owner).value).drop_in_place();
        // Its words would keep whatever comes to have the addresses of its buffers.
        owner.write_bytes(0, 1);
    }
}
