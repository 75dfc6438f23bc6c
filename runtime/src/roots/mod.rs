//! The roots that belong to no goroutine, and that the heap does not know of itself.
#![allow(unsafe_code)]

pub mod callback_stack;
pub mod callbacks;
pub mod owners;

use crate::platform::{image, intrinsics, linker};
use crate::state;
use core::cmp::Ordering;
use core::ops::Range;
use cowrt_gc::{Address, Tracer, Word};
use cowrt_sched::RootPolicy;

const NUMBER: usize = cowrt_abi::intrinsic::NUMBER_BIT as usize;

/// Reports static data, less what is read-only, the runtime's own, the state of its `tools`, or a
/// variable that holds only numbers.
#[inline(always)]
pub fn trace_statics(tracer: &mut impl Tracer, tools: Range<usize>) {
    let [heap, runtime] = state::extents();
    let holes = [image::readonly(), image::extent(), heap, runtime, tools];
    let mut rest = linker::data();
    let count = if intrinsics::HAS_PASS { intrinsics::static_words() } else { 0 };
    let known = (0..count).map(|number| intrinsics::static_word(number));
    let mut numbers = known.filter(|word| word & NUMBER != 0).map(|word| word - NUMBER).peekable();
    while !rest.is_empty() {
        while numbers.next_if(|&number| number < rest.start).is_some() {}
        let mut next = numbers.peek().map_or(rest.end..rest.end, |&it| it..it + size_of::<usize>());
        for hole in &holes {
            if hole.end > rest.start && hole.start < next.start {
                next = hole.clone();
            }
        }
        // SAFETY: the range is static data, or empty.
        unsafe {
            tracer.range(Address(rest.start), Address(next.start.min(rest.end).max(rest.start)))
        };
        rest.start = next.end;
    }
}

/// Whether the program stores to this word of static data at a constant address, and so with no
/// barrier.
pub fn is_written_without_barrier(slot: usize) -> bool {
    let (mut low, mut high) = (0, intrinsics::static_words());
    while low < high {
        let middle = low + (high - low) / 2;
        match (intrinsics::static_word(middle) & !NUMBER).cmp(&slot) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return true,
            Ordering::Greater => high = middle,
        }
    }
    false
}

/// Reports the words of the module's mutable wasm globals.
#[inline(always)]
pub fn trace_globals(tracer: &mut impl Tracer) {
    (0..intrinsics::global_words())
        .for_each(|number| tracer.word(Word(intrinsics::global_word(number))));
}

/// How much of a goroutine's stacks is scanned.
#[inline(always)]
pub fn stack_policy() -> RootPolicy {
    match image::roots_published() {
        true => RootPolicy::Published,
        // Safe code can put a packed value on any stack.
        false if cfg!(feature = "owners") => {
            intrinsics::finds_unaligned();
            RootPolicy::EveryByte
        }
        false => RootPolicy::Automatic,
    }
}
