//! The collected objects of the safe Rust API.
#![cfg(feature = "owners")]
#![allow(unsafe_code)]

use super::allocate::{alloc_array, alloc_kind};
use super::control::with_heap;
use super::weak::enable_finalizers;
use crate::mode::unwinding::finalize_in_place;
use crate::platform::{fatal, intrinsics, journal, or_fatal};
use crate::roots::owners::{self, Class, Fields};
use crate::state::{self, Body};
use crate::tools;
use core::alloc::Layout;
use core::ptr::NonNull;
use core::slice::from_raw_parts;
use cowrt_abi::alloc::{GRANULE_BYTES, InlineKind};
use cowrt_attributes::{never_inlined, never_suspends};
use cowrt_gc::{LayoutId, PAGE_BYTES, Type, WeakId, Word};
use cowrt_sched::{Allocator, Vector};

/// The layout for a new class, whose word it fills in. `visitor` is what runs every visit.
#[never_suspends]
pub fn new_type(class: Class, of: Type, visitor: Body) -> LayoutId {
    if of.is_owner {
        enable_finalizers();
        state::with_inline(|runtime| owners::set_visitor(&mut runtime.heap, visitor));
    }
    add_type(class, of)
}

fn add_type(class: Class, of: Type) -> LayoutId {
    let place = state::with_inline(|runtime| {
        runtime.heap.allocate(Layout::new::<Class>()).unwrap_or_else(|_| fatal("out of memory"))
    });
    // SAFETY: the block is fresh, and is never released.
    unsafe { place.cast().write(class) };
    or_fatal(with_heap(|heap| heap.allocator.new_type(Type { class: place.addr().get(), ..of })))
}

/// A zeroed object of a type. The pass inlines its fast path. Past that, the destructors that are due run before an
/// owner is made.
#[never_inlined]
pub fn alloc_typed(layout: LayoutId) -> NonNull<u8> {
    #[never_suspends]
    fn take_slot(layout: LayoutId) -> Option<NonNull<u8>> {
        state::with_inline(|runtime| runtime.heap.as_is().allocator.alloc_fast_struct(layout))
    }
    #[never_suspends]
    fn owes_destructors(layout: LayoutId) -> bool {
        state::with_inline(|runtime| {
            let heap = runtime.heap.as_is();
            heap.weak().has_due_finalizer(false) && heap.allocator.is_owner(layout)
        }) && tools::takes_slow_path()
    }
    intrinsics::is_alloc_struct();
    if let Some(object) = take_slot(layout) {
        return object;
    }
    if owes_destructors(layout) {
        finalize_in_place();
    }
    past_small_numbers(alloc_array(layout, 1), || take_slot(layout))
}

/// A zeroed object for a slice that is all pointers, or has none.
#[never_inlined]
pub fn alloc_slice(kind: InlineKind, size: usize) -> NonNull<u8> {
    #[inline(always)]
    fn take_slot(kind: InlineKind, size: usize) -> Option<NonNull<u8>> {
        state::with_inline(|runtime| runtime.heap.as_is().allocator.alloc_fast(kind, size))
    }
    /// It is a function of its own so that the usual case saves no registers.
    #[never_inlined]
    fn refill(kind: InlineKind, size: usize) -> NonNull<u8> {
        past_small_numbers(alloc_kind(kind, size), || take_slot(kind, size))
    }
    take_slot(kind, size).unwrap_or_else(|| refill(kind, size))
}

/// Slices share their spans, and so have no type. If a heap snapshot is to come, this gives a layout that names the type of
/// one. It is chosen here, where there are no polls, so that the schedule stays the same.
#[inline(always)]
pub fn slice_layout(
    name: &'static str,
    kind: InlineKind,
    size: usize,
    align: usize,
) -> Option<LayoutId> {
    #[never_suspends]
    fn find(
        name: *const u8,
        length: usize,
        kind: InlineKind,
        size: usize,
        align: usize,
    ) -> LayoutId {
        type Key = (*const u8, usize, InlineKind, usize, usize);
        static mut KNOWN: Vector<(Key, LayoutId)> = Vector::new();
        // There are eight sizes to each doubling.
        let size = size
            .max(1)
            .next_multiple_of((size.next_power_of_two() / 16).max(align).max(GRANULE_BYTES));
        let (key, known) = ((name, length, kind, size, align), &raw mut KNOWN);
        // SAFETY: there is one thread, and no other reference to the static. The name is the caller's.
        let (known, text) =
            unsafe { (&mut *known, str::from_utf8_unchecked(from_raw_parts(name, length))) };
        known.iter().find(|it| it.0 == key).map(|it| it.1).unwrap_or_else(|| {
            let pointer_bits = (kind == InlineKind::NoScan).then_some(&[][..]);
            let class = Class { name: text, fields: Fields::NONE, visit: None };
            let layout =
                add_type(class, Type { class: 0, size, align, pointer_bits, is_owner: false });
            _ = state::with_inline(|runtime| known.push(&mut runtime.heap, (key, layout)));
            layout
        })
    }
    let is_named = tools::expects_snapshot() && size <= isize::MAX as usize / 2 && !is_recorded();
    is_named.then(|| find(name.as_ptr(), name.len(), kind, size, align))
}

/// Stacks are read at every byte, and there a small number `n` beside a pointer reads as an address
/// near the start of page `n`. So the slots there are passed over, and such a word keeps nothing.
#[inline(always)]
fn past_small_numbers(
    mut object: NonNull<u8>,
    next: impl Fn() -> Option<NonNull<u8>>,
) -> NonNull<u8> {
    /// A pointer's upper half is under this in the first 64 MiB.
    const NEAR_BYTES: usize = 1 << 10;
    while object.addr().get() % PAGE_BYTES < NEAR_BYTES
        // A replay at other addresses must make the same allocations.
        && !is_recorded()
        && let Some(further) = next()
    {
        object = further;
    }
    object
}

/// Whether the run is being recorded or replayed.
#[inline(always)]
pub fn is_recorded() -> bool {
    journal::is_on()
}

/// As [`Heap::disturb_claims`](cowrt_gc::Heap::disturb_claims).
#[never_suspends]
pub fn disturb_claims(round: u32, mask: u32) {
    state::with_inline(|runtime| runtime.heap.as_is().disturb_claims(round, mask));
}

/// The record of a `Weak`, which the calls for weak references do not accept.
///
/// # Safety
///
/// The owner is a collected object that starts with the record's number, which the heap sets to 0 as it frees the record.
pub unsafe fn new_sealed_weak(owner: *const u8, key: *const u8) -> WeakId {
    // SAFETY: that method has the same condition.
    or_fatal(with_heap(|heap| unsafe { heap.weak().add_sealed(owner.into(), key.into()) }))
}

/// Whether the key of such a record lives.
#[never_suspends]
pub fn is_alive(weak: WeakId) -> bool {
    state::with_inline(|runtime| runtime.heap.as_is().weak().read_sealed(weak)) != Word::NULL
}
