//! The roots that belong to no goroutine, and that the heap does not know of itself.
#![allow(unsafe_code)]

pub mod callback_stack;
pub mod callbacks;
pub mod custom;
pub mod owners;
mod statics;

use crate::platform::{image, intrinsics};
use cowrt_gc::{Tracer, Word};
use cowrt_sched::RootPolicy;
pub use statics::{is_written_without_barrier, large_variables, trace_statics};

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
