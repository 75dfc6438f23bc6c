//! From a type to the memory for its values. The way is chosen at compile time, and the usual ones
//! are [the inline paths](cowrt_abi::alloc).

use super::census;
use crate::api::trace::{Pointers, Trace};
use alloc::vec::Vec;
use core::cell::Cell;
use core::ptr::NonNull;
use cowrt_abi::alloc::{self as abi, InlineKind, MAX_INLINE_BYTES, Run};
use cowrt_gc::PAGE_BYTES;
use cowrt_runtime::{self as runtime, LayoutId, owners};

/// Every object has this alignment if its size is a multiple of it.
const FREE_ALIGN: usize = 16;

#[derive(Clone, Copy)]
enum Way {
    /// All words are pointers, or none.
    Uniform(InlineKind),
    Layout,
    /// It needs more than [`FREE_ALIGN`], and all its words are scanned.
    Aligned,
}

const fn way<T: Trace>() -> Way {
    match T::POINTERS {
        _ if align_of::<T>() > FREE_ALIGN => Way::Aligned,
        pointers if pointers.is_none() => Way::Uniform(InlineKind::NoScan),
        pointers if pointers.fill(size_of::<T>()) => Way::Uniform(InlineKind::Scan),
        _ => Way::Layout,
    }
}

/// Zeroed memory for a value. A safepoint.
#[inline(always)]
pub fn one<T: Trace>() -> NonNull<T> {
    match const { way::<T>() } {
        Way::Uniform(kind) if const { matches!(size_of::<T>(), 1..=MAX_INLINE_BYTES) } => {
            let size = size_of::<T>();
            bump(kind, size).unwrap_or_else(|| refill(kind, size)).cast()
        }
        Way::Layout => {
            let layout = layout::<T>();
            bump_struct(layout).unwrap_or_else(|| refill_struct(layout)).cast()
        }
        _ => many(1),
    }
}

/// Zeroed memory for `count` values side by side. A safepoint.
#[inline]
pub fn many<T: Trace>(count: usize) -> NonNull<T> {
    let size = size_of::<T>().saturating_mul(count);
    match const { way::<T>() } {
        Way::Uniform(kind) => uniform(kind, size),
        Way::Layout => array(layout::<T>(), count),
        Way::Aligned => runtime::alloc_aligned(align_of::<T>(), size.max(1)),
    }
    .cast()
}

/// Zeroed memory for a value, any word of which may be a pointer. A safepoint.
#[inline]
pub fn scanned<T>() -> NonNull<T> {
    match align_of::<T>() {
        ..=FREE_ALIGN => uniform(InlineKind::Scan, size_of::<T>()),
        align => runtime::alloc_aligned(align, size_of::<T>()),
    }
    .cast()
}

/// A channel, whose buffer is scanned word by word. A safepoint.
#[inline(never)]
pub fn channel(element_bytes: usize, capacity: usize) -> runtime::Channel {
    census::before_refill();
    runtime::new_channel(element_bytes, capacity)
}

/// The cursor is volatile so that LLVM carries it round no loop, where a poll may be inserted.
#[inline(always)]
fn take_slot(run: *mut Run, slot_bytes: usize) -> Option<NonNull<u8>> {
    // SAFETY: callers give one of the heap's runs, and a run that has a slot does not start at 0.
    unsafe {
        let object = (&raw const (*run).cursor).read_volatile();
        if object == (*run).limit {
            core::hint::cold_path();
            return None;
        }
        (&raw mut (*run).cursor).write_volatile(object + slot_bytes);
        Some(NonNull::new_unchecked(object as *mut u8))
    }
}

#[inline(always)]
fn bump(kind: InlineKind, size: usize) -> Option<NonNull<u8>> {
    let run = owners::RUNS.cast::<Run>().cast_mut().wrapping_add(abi::run_index(kind, size));
    take_slot(run, abi::slot_bytes(size))
}

#[inline(always)]
fn bump_struct(LayoutId(layout): LayoutId) -> Option<NonNull<u8>> {
    let layout = Some(layout as usize).filter(|&layout| layout < abi::STRUCT_RUNS)?;
    // SAFETY: the layout's run is there, and the size of its slots follows it.
    unsafe {
        let words = abi::STRUCT_RUNS_OFFSET_WORDS + layout * abi::STRUCT_RUN_WORDS;
        let run = owners::RUNS.cast::<usize>().add(words).cast::<Run>().cast_mut();
        take_slot(run, run.add(1).cast::<usize>().read())
    }
}

#[inline(never)]
fn uniform(kind: InlineKind, size: usize) -> NonNull<u8> {
    let ready = owners::with_heap_as_is(|heap| heap.allocator.alloc_fast(kind, size));
    ready.unwrap_or_else(|| refill(kind, size))
}

#[inline(never)]
fn array(layout: LayoutId, count: usize) -> NonNull<u8> {
    census::before_refill();
    runtime::alloc_array(layout, count)
}

#[inline(never)]
fn refill(kind: InlineKind, size: usize) -> NonNull<u8> {
    census::before_refill();
    let object = match kind {
        InlineKind::Scan => runtime::alloc(size),
        InlineKind::NoScan => runtime::alloc_noscan(size),
    };
    let is_inline = (1..=MAX_INLINE_BYTES).contains(&size);
    past_small_numbers(object, || is_inline.then(|| bump(kind, size))?)
}

#[inline(never)]
fn refill_struct(layout: LayoutId) -> NonNull<u8> {
    past_small_numbers(array(layout, 1), || bump_struct(layout))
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
        && !owners::is_recorded()
        && let Some(further) = next()
    {
        object = further;
    }
    object
}

/// Rust has no static for each type, so types share a table of the layouts that they have asked for.
const KNOWN_BITS: u32 = 7;

struct Known {
    key: Cell<[u64; 2]>,
    /// Inverted, as the key is.
    layout: Cell<u32>,
}
crate::api::for_one_thread!(Known);

/// A layout is at its home or, if another has taken that since, in the place after it.
static KNOWN: [Known; (1 << KNOWN_BITS) + 1] =
    [const { Known { key: Cell::new([0; 2]), layout: Cell::new(0) } }; _];

const fn home([head, tail]: [u64; 2]) -> usize {
    ((head ^ tail.rotate_left(16)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - KNOWN_BITS))
        as usize
}

#[inline(always)]
fn layout<T: Trace>() -> LayoutId {
    // This is evaluated for every type, and not only for those that take this way.
    let key = const {
        if let Way::Layout = way::<T>() { T::POINTERS.key(size_of::<T>()) } else { [0; 2] }
    };
    let known = &KNOWN[home(key)];
    let [head, tail] = known.key.get();
    if head == key[0] && tail == key[1] {
        LayoutId(!known.layout.get())
    } else {
        find_layout(const { &T::POINTERS }, size_of::<T>())
    }
}

#[cold]
#[inline(never)]
fn find_layout(pointers: &Pointers, size: usize) -> LayoutId {
    let key = pointers.key(size);
    let (first, second) = (&KNOWN[home(key)], &KNOWN[home(key) + 1]);
    if second.key.get() == key {
        return LayoutId(!second.layout.get());
    }
    let byte = |index| (0..8).map(|bit| u8::from(pointers.has_word(8 * index + bit)) << bit).sum();
    let bits: Vec<u8> = (0..(size / size_of::<usize>()).div_ceil(8)).map(byte).collect();
    let layout = runtime::new_layout(size, &bits);
    let displaced = (first.key.replace(key), first.layout.replace(!layout.0));
    if displaced.0 != [0; 2] {
        second.key.set(displaced.0);
        second.layout.set(displaced.1);
    }
    layout
}
