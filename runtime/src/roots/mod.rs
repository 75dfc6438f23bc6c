//! The roots that belong to no goroutine, and that the heap does not know of itself.
#![allow(unsafe_code)]

pub mod callback_stack;
pub mod callbacks;
pub mod owners;

use crate::platform::{image, intrinsics, linker};
use crate::state;
use core::ops::Range;
use cowrt_gc::{Address, Tracer, Word};
use cowrt_sched::RootPolicy;

/// Reports static data, less what is read-only, the runtime's own, or the state of its `tools`.
#[inline(always)]
pub fn trace_statics(tracer: &mut impl Tracer, tools: Range<usize>) {
    let [heap, runtime] = state::extents();
    let holes = [image::readonly(), image::extent(), heap, runtime, tools];
    let mut rest = linker::data();
    while !rest.is_empty() {
        let mut next = rest.end..rest.end;
        for hole in &holes {
            if hole.end > rest.start && hole.start < next.start {
                next = hole.clone();
            }
        }
        // SAFETY: the range is static data, or empty.
        unsafe { tracer.range(Address(rest.start), Address(next.start.max(rest.start))) };
        rest.start = next.end;
    }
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
